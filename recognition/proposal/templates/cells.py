"""The coarsest features: for each cell of 2x2 pixels, its colours and the directions of its Haar details."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from recognition.kernels.simd import WIDTH, aligned_zeros, kernel, load, splat, store

# A cell's sixteen channels: the edge direction doubled (cos, sin) and quadrupled (cos, sin), edge strength,
# lightness, dark grey, light grey, and eight hues.
EDGE_CHANNELS = 5
HUES = (0.0, 28.0, 56.0, 110.0, 180.0, 222.0, 275.0, 335.0)  # closer where people tell more colours apart
BORDER = 8  # cells of "nothing known" around a map, so that a window may overhang it
EDGE_FLOOR = 0.12  # the relative contrast at which an edge counts half
LEVELS = 32
USUAL = np.array(
    [0, 0, 0, 0, 0.35, -0.1, 0.25, 0.25] + [0.5 / 8] * 8, np.float32
)  # taken off, so that zero says nothing


@cache
def colour_table() -> NDArray[np.float32]:
    """The channels of each colour, indexed by the square roots of blue, green and red in 32 steps."""
    steps = ((np.arange(LEVELS, dtype=np.float32) + 0.5) / LEVELS) ** 2 * 256
    blue, green, red = (axis.ravel() for axis in np.meshgrid(steps, steps, steps, indexing="ij"))
    high, low = np.maximum(np.maximum(blue, green), red), np.minimum(np.minimum(blue, green), red)
    saturation = ((high - low) / (high + 20)) ** 3
    vivid = saturation / (saturation + 0.27**3)
    hue = np.degrees(np.arctan2(3**0.5 * (green - blue), 2 * red - green - blue))
    lightness = np.log((high + (blue + green + red) / 3) / 2 + 15) - np.log(110)
    light = np.clip(0.5 + 0.6 * lightness, 0, 1)
    table = np.zeros((LEVELS**3, WIDTH), np.float32)
    table[:, 5:8] = np.column_stack([0.6 * lightness, (1 - vivid) * (1 - light), (1 - vivid) * light])
    for channel, peak in enumerate(np.eye(len(HUES)), 8):
        table[:, channel] = vivid * np.interp(hue, HUES, peak, period=360)
    return table - USUAL


_ROOTS = (np.sqrt(np.arange(256) / 256) * LEVELS).astype(np.int32)


def map_shape(picture: NDArray[np.uint8]) -> tuple[int, int]:
    return picture.shape[0] // 2 + 2 * BORDER, picture.shape[1] // 2 + 2 * BORDER


def cell_features(picture: NDArray[np.uint8], cells: NDArray[np.float32] | None = None) -> NDArray[np.float32]:
    """The features of a BGRA picture's cells inside a BORDER of zeros, shape (*map_shape, 16), into `cells`."""
    shape = (*map_shape(picture), WIDTH)
    cells = aligned_zeros(shape) if cells is None else cells
    if picture.shape[2:] != (4,) or picture.dtype != np.uint8 or min(picture.shape) < 2 or cells.shape != shape:
        raise ValueError(f"need uint8 BGRA of at least 2x2 and its map; got {picture.shape} and {cells.shape}")
    _cell_features(np.ascontiguousarray(picture).view(np.uint32)[..., 0], colour_table(), cells)
    return cells


@kernel
def _cell_features(pixels: NDArray, table: NDArray, cells: NDArray) -> None:
    height, width = pixels.shape
    planes = np.empty((3, 3, width + 2), np.float32)  # the last three rows, by channel
    edges = np.zeros((2, EDGE_CHANNELS, width), np.float32)
    half, floor, quarter = np.float32(0.5), np.float32(EDGE_FLOOR**2), np.float32(0.25)
    for y in range(-2, height // 2 * 2):
        source, below = pixels[min(max(y + 1, 0), height - 1)], planes[(y + 1) % 3]
        for channel in range(3):
            row = below[channel]
            for x in range(width):
                row[x + 1] = np.int32((source[x] >> np.uint32(8 * channel)) & np.uint32(255))
            row[0], row[width + 1] = row[1], row[width]
        if y < 0:
            continue
        above, middle, out = planes[(y - 1) % 3], planes[y % 3], edges[y % 2]
        for x in range(width):
            xx = yy = xy = level = np.float32(0)
            for channel in range(3):
                # The details of the four Haar cells that meet at this pixel.
                falling, rising = below[channel, x + 2] - above[channel, x], above[channel, x + 2] - below[channel, x]
                across = middle[channel, x + 2] - middle[channel, x] + half * (falling + rising)
                down = below[channel, x + 1] - above[channel, x + 1] + half * (falling - rising)
                xx, yy, xy = xx + across * across, yy + down * down, xy + across * down
                level += middle[channel, x + 1]
            level += np.float32(90)
            cosine, sine, energy = xx - yy, xy + xy, xx + yy
            damp = np.float32(1) / (energy + floor * level * level)
            turn = damp / (energy + np.float32(1))
            out[0, x], out[1, x], out[4, x] = cosine * damp, sine * damp, energy * damp
            out[2, x], out[3, x] = (cosine * cosine - sine * sine) * turn, (cosine + cosine) * sine * turn
        if y % 2:
            target = cells[y // 2 + BORDER, BORDER:]
            for x in range(width // 2):
                colours = splat(0)
                for corner in range(4):
                    pixel = pixels[y - corner // 2, 2 * x + corner % 2]
                    index = (_ROOTS[pixel & 255] * LEVELS + _ROOTS[pixel >> 8 & 255]) * LEVELS + _ROOTS[
                        pixel >> 16 & 255
                    ]
                    colours += load(table, index * WIDTH)
                store(target, x * WIDTH, colours * quarter)
            for channel in range(EDGE_CHANNELS):
                upper, lower = edges[0, channel], edges[1, channel]
                for x in range(width // 2):
                    target[x, channel] += (upper[2 * x] + upper[2 * x + 1] + lower[2 * x] + lower[2 * x + 1]) * quarter
