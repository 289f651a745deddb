"""Lowe's SIFT, made lean: gradients are sampled on a fixed grid around each keypoint rather than at every pixel."""

import functools

import cv2
import numpy as np
from numpy.typing import NDArray

from viewsphere_core.jit import kernel

Floats = NDArray[np.float32]

LEVELS = 3  # in an octave
FIRST_BLUR = 1.1
CONTRAST = 0.005  # in log brightness, so that shade and dark paint keep their keypoints
EDGE_RATIO = 24.0
BORDER = 3
BATCH = 48  # keypoints whose samples fit the processor's nearest cache
ORIENTATION_GRID, ORIENTATION_STEP, ORIENTATION_BINS = 9, 0.9, 24  # steps are in the keypoint's sigmas
DESCRIPTOR_GRID, DESCRIPTOR_STEP = 12, 0.75

_LOG_BRIGHTNESS = np.log(np.arange(256, dtype=np.float32) + 48)  # the offset keeps noise in the dark down


def sift(grey: NDArray[np.uint8], limit: int, mask: NDArray[np.uint8] | None = None) -> tuple[Floats, Floats]:
    """About the `limit` strongest keypoints on `mask`.

    Returns rows of x, y, sigma and orientation (radians, from x towards y), and 128-value RootSIFT descriptors.
    """
    octaves = _scale_space(np.asarray(cv2.LUT(grey, _LOG_BRIGHTNESS), np.float32))
    blobs = [_extrema(octave, CONTRAST, EDGE_RATIO) for octave in octaves]
    if mask is not None:
        blobs = [b[mask[(b[:, 1] * 2**o).astype(int), (b[:, 0] * 2**o).astype(int)] > 0] for o, b in enumerate(blobs)]
    strengths = np.sort(np.concatenate([found[:, 3] for found in blobs]))
    weakest = strengths[-limit] if len(strengths) > limit else 0
    frames, histograms = [np.empty((0, 4), np.float32)], [np.empty((0, 128), np.float32)]
    for number, (octave, found) in enumerate(zip(octaves, blobs, strict=True)):
        if len(found := found[found[:, 3] >= weakest]):
            oriented, levels = _orient(octave, found)
            histograms.append(_gradient_histograms(octave, levels, oriented, DESCRIPTOR_GRID, DESCRIPTOR_STEP, 4, 8))
            frames.append(oriented * np.array([2**number] * 3 + [1], np.float32))
    descriptors = np.concatenate(histograms)
    return np.concatenate(frames), np.sqrt(descriptors / (descriptors.sum(axis=1, keepdims=True) + 1e-12))


def _scale_space(picture: Floats) -> list[Floats]:
    sigmas = FIRST_BLUR * 2 ** (np.arange(LEVELS + 3) / LEVELS)
    octaves: list[Floats] = []
    base = _blur(picture, np.sqrt(FIRST_BLUR**2 - 0.5**2), np.empty_like(picture))
    while not octaves or min(base.shape) >= 16:
        octave = np.empty((LEVELS + 3, *base.shape), np.float32)
        octave[0] = base
        for level, sigma in enumerate(np.sqrt(np.diff(sigmas**2))):
            _blur(octave[level], sigma, octave[level + 1])
        octaves.append(octave)
        base = octave[LEVELS, ::2, ::2]
    return octaves


def _blur(picture: Floats, sigma: float, out: Floats) -> Floats:
    side = 2 * round(3 * sigma) + 1
    cv2.GaussianBlur(picture, (side, side), sigma, dst=out)
    return out


@kernel
def _extrema(octave: Floats, contrast: float, edge_ratio: float) -> Floats:
    """Rows of x, y, level and strength, between the samples."""
    _, height, width = octave.shape
    rows = np.empty((3, width), np.float32)  # of the difference of Gaussians, which is never stored whole
    found = np.empty((height * width // 4, 4), np.float32)
    peaked = np.zeros(width, np.bool_)
    count = 0
    for level in range(1, LEVELS + 1):
        for y in range(BORDER - 2, height - BORDER):
            up, row, down = rows[(y - 1) % 3], rows[y % 3], rows[(y + 1) % 3]
            for x in range(width):
                down[x] = octave[level + 1, y + 1, x] - octave[level, y + 1, x]
            if y < BORDER:
                continue
            for x in range(width - 2):  # without branches, so that it vectorises; few pixels pass
                value = row[x + 1]
                highest = max(row[x], row[x + 2], up[x + 1], down[x + 1], np.float32(contrast))
                lowest = min(row[x], row[x + 2], up[x + 1], down[x + 1], np.float32(-contrast))
                peaked[x + 1] = (value > highest) | (value < lowest)
            for x in range(BORDER, width - BORDER):
                if not peaked[x]:
                    continue
                value = row[x]
                finer = octave[level, y, x] - octave[level - 1, y, x]
                coarser = octave[level + 2, y, x] - octave[level + 1, y, x]
                if max((finer - value) * value, (coarser - value) * value) >= 0:
                    continue
                beaten = False
                for near_level in range(level - 1, level + 2):
                    for near_y in range(y - 1, y + 2):
                        for near_x in range(x - 1, x + 2):
                            near = octave[near_level + 1, near_y, near_x] - octave[near_level, near_y, near_x]
                            beaten |= (near - value) * value > 0
                xx, yy = row[x - 1] + row[x + 1] - 2 * value, up[x] + down[x] - 2 * value
                xy = (down[x + 1] - down[x - 1] - up[x + 1] + up[x - 1]) / 4
                determinant = xx * yy - xy * xy
                if beaten or count == len(found) or (xx + yy) ** 2 * edge_ratio >= (edge_ratio + 1) ** 2 * determinant:
                    continue
                dx, dy = (row[x + 1] - row[x - 1]) / 2, (down[x] - up[x]) / 2
                found[count, 0] = x + min(max((xy * dy - yy * dx) / determinant, -1.0), 1.0)
                found[count, 1] = y + min(max((xy * dx - xx * dy) / determinant, -1.0), 1.0)
                found[count, 2] = level + (finer - coarser) / (2 * (finer + coarser - 2 * value))
                found[count, 3] = abs(value)
                count += 1
    return found[:count]


def _orient(octave: Floats, blobs: Floats) -> tuple[Floats, NDArray[np.int64]]:
    """One frame for each strong gradient direction around a blob, and the level to describe it at."""
    levels = np.rint(blobs[:, 2]).astype(np.int64)
    frames = np.column_stack([blobs[:, :2], FIRST_BLUR * 2 ** (blobs[:, 2] / LEVELS), np.zeros(len(blobs), np.float32)])
    votes = _gradient_histograms(octave, levels, frames, ORIENTATION_GRID, ORIENTATION_STEP, 1, ORIENTATION_BINS)
    before, after = np.arange(ORIENTATION_BINS) - 1, np.arange(ORIENTATION_BINS) + 1 - ORIENTATION_BINS
    votes = 2 * votes + votes[:, before] + votes[:, after]
    strong = votes > 0.8 * votes.max(axis=1, keepdims=True)
    blob, peak = np.nonzero(strong & (votes > votes[:, before]) & (votes >= votes[:, after]))
    left, middle, right = votes[blob, before[peak]], votes[blob, peak], votes[blob, after[peak]]
    frames = frames[blob]
    frames[:, 3] = (peak + (left - right) / (2 * (left + right - 2 * middle))) * (2 * np.pi / ORIENTATION_BINS)
    return frames, levels[blob]


def _gradient_histograms(
    octave: Floats, levels: NDArray[np.int64], frames: Floats, grid: int, step: float, cells: int, bins: int
) -> Floats:
    """For each frame, `cells` x `cells` histograms of gradient direction over `grid` x `grid` samples."""
    histograms = np.zeros((len(frames), cells * cells, bins), np.float32)
    for start in range(0, len(frames), BATCH):
        batch = slice(start, start + BATCH)
        strength, direction = cv2.cartToPolar(*_sample_gradients(octave, levels[batch], frames[batch], grid, step))
        _accumulate(strength, direction, *_cell_weights(grid, cells), histograms[batch])
    return histograms.reshape(len(frames), cells * cells * bins)


@functools.cache
def _cell_weights(grid: int, cells: int) -> tuple[NDArray[np.uint32], Floats]:
    """The cells (four at most) that share each sample, and their shares under a Gaussian window."""
    place = (np.arange(grid) + 0.5) / grid - 0.5
    shares = np.maximum(1 - np.abs(place[:, None] * cells - (np.arange(cells) - (cells - 1) / 2)), 0)
    shares *= np.exp(-2 * place**2)[:, None]
    weights = np.kron(shares, shares)
    nearest = np.argsort(-weights, axis=1)[:, :4]
    return nearest.astype(np.uint32), np.take_along_axis(weights, nearest, axis=1).astype(np.float32)


@kernel
def _sample_gradients(
    octave: Floats, levels: NDArray[np.int64], frames: Floats, grid: int, step: float
) -> tuple[Floats, Floats]:
    """Gradients along and across each frame, on a grid that turns and grows with it."""
    _, height, width = octave.shape
    along, across = np.empty((len(frames), grid * grid), np.float32), np.empty((len(frames), grid * grid), np.float32)
    side = grid + 2
    patch = np.empty(side * side, np.float32)
    one = np.uint64(1)  # unsigned indices spare numba its test for negative ones
    for k in range(len(frames)):
        picture = octave[levels[k]]
        cos, sin = step * frames[k, 2] * np.cos(frames[k, 3]), step * frames[k, 2] * np.sin(frames[k, 3])
        for row in range(side):
            for column in range(side):
                u, v = column - (side - 1) / 2, row - (side - 1) / 2
                x = min(max(frames[k, 0] + cos * u - sin * v, 0.0), width - 1.001)
                y = min(max(frames[k, 1] + sin * u + cos * v, 0.0), height - 1.001)
                left, top = np.uint64(np.int32(x)), np.uint64(np.int32(y))
                fx, fy = np.float32(x - np.int32(x)), np.float32(y - np.int32(y))
                upper = picture[top, left] + fx * (picture[top, left + one] - picture[top, left])
                lower = picture[top + one, left] + fx * (picture[top + one, left + one] - picture[top + one, left])
                patch[np.uint64(row * side + column)] = upper + fy * (lower - upper)
        for row in range(grid):
            for column in range(grid):
                sample, at = np.uint64(row * grid + column), (row + 1) * side + column + 1
                along[k, sample] = patch[np.uint64(at + 1)] - patch[np.uint64(at - 1)]
                across[k, sample] = patch[np.uint64(at + side)] - patch[np.uint64(at - side)]
    return along, across


@kernel
def _accumulate(
    strength: Floats, direction: Floats, cells: NDArray[np.uint32], shares: Floats, histograms: Floats
) -> None:
    bins = histograms.shape[2]
    for sample in range(strength.shape[1]):
        for k in range(len(strength)):
            place = direction[k, sample] * np.float32(bins / (2 * np.pi))
            below = min(np.int32(place), bins - 1)
            lower, upper = np.uint64(below), np.uint64(below + 1 if below + 1 < bins else 0)
            to_upper = strength[k, sample] * (place - np.float32(below))
            for share in range(cells.shape[1]):
                histograms[k, cells[sample, share], lower] += shares[sample, share] * (strength[k, sample] - to_upper)
                histograms[k, cells[sample, share], upper] += shares[sample, share] * to_upper
