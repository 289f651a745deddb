"""Placing a view's points in a query, and reading colours there in a way that a change of light hardly alters."""

import math

import numpy as np
from numpy.typing import NDArray

from recognition.kernels.projection import projected, turned
from recognition.kernels.pyramid import STEP, Pyramid
from recognition.kernels.records import COLOUR, COLOUR_POINT, FIELDS, FIXED_POINT, GRADIENT, NORMAL_X, Record, X
from recognition.kernels.simd import (
    PROBE,
    WIDTH,
    Vector,
    aim,
    bilinear,
    blended,
    fetch,
    inlined,
    larger,
    load,
    load_at,
    part,
    root,
    smaller,
    splat,
    store,
    total,
)

Colour = tuple[Vector, Vector, Vector]
LUMA = np.array([0.114, 0.587, 0.299], np.float32)
# From a contrast in brightness and two hues back to one in blue, green and red: the inverse of `contrast`.
BY_CHANNEL = np.linalg.inv(np.array([[1 / 3, 1 / 3, 1 / 3], [-1, 0, 1], [-0.6, 1.2, -0.6]])).astype(np.float32)
ROW_BYTES = 2 * WIDTH
BLOCK_BYTES = FIELDS * ROW_BYTES


@inlined
def _lifted(colour: Colour) -> Colour:
    """With a little grey added, so that ratios of nearly empty channels stay calm."""
    grey = (colour[0] + colour[1] + colour[2]) * 0.08 + 9
    return colour[0] + grey, colour[1] + grey, colour[2] + grey


@inlined
def colour_at(pixels: NDArray, level: tuple, x: Vector, y: Vector) -> Colour:
    """Blue, green and red, lifted."""
    return _lifted(bilinear(pixels, level[0], level[1], level[2], x, y))


@inlined
def aim_at(probes: NDArray, number: int, level: tuple, x: Vector, y: Vector) -> None:
    aim(probes, number * PROBE * WIDTH, level[1], level[2], x, y)


@part
def read_colours(probes: NDArray, count: int, pixels: NDArray, level: tuple) -> None:
    """`colour_at` for the first probes, which have been aimed. `colour_in` then gives each one's."""
    for number in range(count):
        fetch(probes, number * PROBE * WIDTH, pixels, level[0], level[1])
    for number in range(count):
        colour = _lifted(blended(probes, number * PROBE * WIDTH))
        for channel in range(3):
            store(probes, (number * PROBE + channel) * WIDTH, colour[channel])


@inlined
def colour_in(probes: NDArray, number: int) -> Colour:
    at = number * PROBE * WIDTH
    return load(probes, at), load(probes, at + WIDTH), load(probes, at + 2 * WIDTH)


@inlined
def contrast(first: Colour, second: Colour) -> Colour:
    """About half the log ratio of two colours: in brightness, in red against blue, and in green against both."""
    blue = (first[0] - second[0]) / (first[0] + second[0])
    green = (first[1] - second[1]) / (first[1] + second[1])
    red = (first[2] - second[2]) / (first[2] + second[2])
    return (blue + green + red) * (1 / 3), red - blue, (green + green - red - blue) * 0.6


@inlined
def between(first: Colour, second: Colour) -> Colour:
    return (first[0] + second[0]) * 0.5, (first[1] + second[1]) * 0.5, (first[2] + second[2]) * 0.5


@inlined
def dot(first: Colour, second: Colour) -> Vector:
    return first[0] * second[0] + first[1] * second[1] + first[2] * second[2]


@inlined
def triple(points: int, block: int, field: int, scale: float) -> Colour:
    at = points + block * BLOCK_BYTES + field * ROW_BYTES
    return load_at(at) * scale, load_at(at + ROW_BYTES) * scale, load_at(at + 2 * ROW_BYTES) * scale


@inlined
def appearance(view: Record, block: int) -> tuple[Colour, Colour]:
    """A block's trained colours, and their contrast along the normal; for a grey view, as if it was taken in grey."""
    blue, green, red = colour = triple(view["points"], block, COLOUR, 1 / COLOUR_POINT)
    gradient = triple(view["points"], block, GRADIENT, 1 / FIXED_POINT)
    if not view["grey"]:
        return colour, gradient
    level = shares = splat(0)
    for channel in range(3):
        share, parts = colour[channel] * LUMA[channel], BY_CHANNEL[channel]
        level, shares = level + share, shares + share * dot(gradient, (parts[0], parts[1], parts[2]))
    # Sampling lifts each channel by a share of their sum, and grey has more of the brightest than that sum has.
    grey = larger(level + 0.24 * (level - (blue + green + red) * (1 / 3)), 1 / COLOUR_POINT)
    return (grey, grey, grey), (shares / level, splat(0), splat(0))


@inlined
def level_for(pyramid: Pyramid, pitch: float) -> tuple:
    """The level whose pixels are about `pitch` query pixels: start, width, height, its zooms, and that pitch in it."""
    index = min(max(int(math.log(pitch * pyramid.zooms[0, 0]) / math.log(STEP) + 0.4), 0), len(pyramid.levels) - 1)
    level, zooms = pyramid.levels[index], pyramid.zooms[index]
    return level[0], level[1], level[2], zooms[0], zooms[1], pitch * zooms[0]


@inlined
def in_level(level: tuple, pixel: tuple[Vector, Vector]) -> tuple[Vector, Vector]:
    return (pixel[0] + 0.5) * level[3] - 0.5, (pixel[1] + 0.5) * level[4] - 0.5


@inlined
def margin(level: tuple, x: Vector, y: Vector) -> Vector:
    """How far inside a level these places of it lie."""
    return smaller(smaller(x, level[1] - 1 - x), smaller(y, level[2] - 1 - y))


@inlined
def place(hypothesis: Record, turn: NDArray, level: tuple, points: int, block: int) -> tuple:
    """A block's points in the query's camera axes, then their places and unit normals in a level."""
    x, y, z = triple(points, block, X, 1 / FIXED_POINT)
    point = turned(turn, x, y, z)
    column, row = in_level(level, projected(hypothesis, point))
    # A normal turns with the cofactors of the map that moves its edge, and against them where that map mirrors.
    along_x, along_y, _ = triple(points, block, NORMAL_X, 1.0)
    faced_x, faced_y = turn[1, 1] * along_x - turn[1, 0] * along_y, turn[0, 0] * along_y - turn[0, 1] * along_x
    lens = hypothesis["projection"]
    normal_x, normal_y = lens[1, 1] * faced_x - lens[1, 0] * faced_y, lens[0, 0] * faced_y - lens[0, 1] * faced_x
    length = math.copysign(1, turn[0, 0] * turn[1, 1] - turn[0, 1] * turn[1, 0]) / root(
        normal_x * normal_x + normal_y * normal_y + 1
    )
    return point, column, row, normal_x * length, normal_y * length


@part
def row_mean(rows: NDArray, first: int, end: int, field: int) -> float:
    values = splat(0)
    for block in range(first, end):
        values += load(rows[block, field], 0)
    return total(values) / ((end - first) * WIDTH)
