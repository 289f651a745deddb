"""Placing a view's points in a query, and reading colours there in a way that a change of light hardly alters."""

import math

import numpy as np
from numpy.typing import NDArray

from recognition.kernels.pyramid import STEP, Pyramid
from recognition.kernels.records import COLOUR, COLOUR_POINT, FIELDS, FIXED_POINT, GRADIENT, NORMAL_X, X
from recognition.kernels.simd import (
    WIDTH,
    Vector,
    bilinear,
    inlined,
    kernel,
    load,
    load_at,
    part,
    root,
    splat,
    total,
)

Colour = tuple[Vector, Vector, Vector]
Record = np.void
ROW_BYTES = 2 * WIDTH


@inlined
def colour_at(pixels: NDArray, level: tuple, x: Vector, y: Vector) -> Colour:
    """Blue, green and red with a little grey added, so that ratios of nearly empty channels stay calm."""
    blue, green, red = bilinear(pixels, level[0], level[1], level[2], x, y)
    grey = (blue + green + red) * 0.08 + 9
    return blue + grey, green + grey, red + grey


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
    at = points + (block * FIELDS + field) * ROW_BYTES
    return load_at(at) * scale, load_at(at + ROW_BYTES) * scale, load_at(at + 2 * ROW_BYTES) * scale


@inlined
def appearance(points: int, block: int) -> tuple[Colour, Colour]:
    """A block's trained colours, and their contrast along the normal."""
    return triple(points, block, COLOUR, 1 / COLOUR_POINT), triple(points, block, GRADIENT, 1 / FIXED_POINT)


@inlined
def turned(turn: NDArray, x: Vector, y: Vector, z: Vector) -> Colour:
    return (
        turn[0, 0] * x + turn[0, 1] * y + turn[0, 2] * z,
        turn[1, 0] * x + turn[1, 1] * y + turn[1, 2] * z,
        turn[2, 0] * x + turn[2, 1] * y + turn[2, 2] * z,
    )


@kernel
def face_nearest_view(hypothesis: Record, objects: NDArray, views: NDArray, turn: NDArray) -> None:
    """Set a hypothesis' view and circle, and `turn` to the rotation from that view's camera axes to the query's."""
    rotation, best = hypothesis["rotation"], -2.0
    for index in range(objects[hypothesis["object"]]["first_view"], objects[hypothesis["object"]]["end_view"]):
        other = views[index]["rotation"]
        alike = other[2, 0] * rotation[2, 0] + other[2, 1] * rotation[2, 1] + other[2, 2] * rotation[2, 2]
        if alike > best:
            best, hypothesis["view"] = alike, index
    view = views[hypothesis["view"]]
    for i in range(3):
        for j in range(3):
            turn[i, j] = 0
            for k in range(3):
                turn[i, j] += rotation[i, k] * view["rotation"][j, k]
    x, y, z = turned(turn, view["centre"][0], view["centre"][1], view["centre"][2])
    zoom = hypothesis["zoom"] / (1 + hypothesis["inverse_depth"] * z)
    hypothesis["centre"][0], hypothesis["centre"][1] = hypothesis["x"] + zoom * x, hypothesis["y"] + zoom * y
    hypothesis["radius"] = hypothesis["zoom"] * view["radius"]


@inlined
def level_for(pyramid: Pyramid, pitch: float) -> tuple:
    """The level whose pixels are about `pitch` query pixels: start, width, height, its zooms, and that pitch in it."""
    index = min(max(int(math.log(pitch * pyramid.zooms[0, 0]) / math.log(STEP) + 0.4), 0), len(pyramid.levels) - 1)
    level, zooms = pyramid.levels[index], pyramid.zooms[index]
    return level[0], level[1], level[2], zooms[0], zooms[1], pitch * zooms[0]


@inlined
def place(hypothesis: Record, turn: NDArray, level: tuple, points: int, block: int) -> tuple:
    """A block's points in the query's camera axes, then their places and unit normals in a level."""
    x, y, z = triple(points, block, X, 1 / FIXED_POINT)
    point = turned(turn, x, y, z)
    zoom = hypothesis["zoom"] / (1 + hypothesis["inverse_depth"] * point[2])
    column = (hypothesis["x"] + 0.5 + zoom * point[0]) * level[3] - 0.5
    row = (hypothesis["y"] + 0.5 + zoom * point[1]) * level[4] - 0.5
    along_x, along_y, _ = triple(points, block, NORMAL_X, 1.0)
    normal_x, normal_y = turn[1, 1] * along_x - turn[1, 0] * along_y, turn[0, 0] * along_y - turn[0, 1] * along_x
    length = 1 / root(normal_x * normal_x + normal_y * normal_y + 1)
    return point, column, row, normal_x * length, normal_y * length


@part
def row_mean(rows: NDArray, first: int, end: int, field: int) -> float:
    values = splat(0)
    for block in range(first, end):
        values += load(rows[block, field], 0)
    return total(values) / ((end - first) * WIDTH)
