"""What the comparator is shown of a view and of the query warped onto it. Its fitting uses the same kernel."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from recognition.kernels.records import (
    CELL,
    CELLS,
    COVERAGE,
    DEPTH,
    DEPTH_POINT,
    DEPTH_ZERO,
    PATCH_PLANES,
    PATCH_SIDE,
)
from recognition.kernels.simd import (
    WIDTH,
    Vector,
    inlined,
    kernel,
    larger,
    load,
    pair_sums,
    part,
    splat,
    store,
    store_pixels,
    total,
    vector_rows,
)

POINT, ZERO = 28, 128  # of the pictures' bytes: levels to a unit, and the level of 0
COVERED, CELL_PLANES = 21, 23
AREA = PATCH_SIDE**2


class Planes(NamedTuple):
    """The pictures hold log colours less most of their mean, so that exposure and white balance hardly show."""

    views: NDArray[np.uint8]  # (N, 64, 64, 4): those colours times the coverage, then the coverage
    queries: NDArray[np.uint8]  # the same, with 1 inside the query for the coverage
    cells: NDArray[np.float32]  # (N, CELL_PLANES, 16, 16): mean colours, and how they differ


def planes_of(views: NDArray[np.uint8], queries: NDArray[np.float32]) -> Planes:
    """For views' patches, and what `refinement.flow.warp_onto_views` gives."""
    count = len(views)
    if views.shape[1:] != (PATCH_PLANES, PATCH_SIDE, PATCH_SIDE) or queries.shape != (count, 4, PATCH_SIDE, PATCH_SIDE):
        raise ValueError(f"need shapes (N, 5, 64, 64) and (N, 4, 64, 64); got {views.shape} and {queries.shape}")
    pictures, cells = _planes(np.ascontiguousarray(views, np.uint8), np.ascontiguousarray(queries, np.float32))
    taught, seen = pictures.view(np.uint8).reshape(2, count, PATCH_SIDE, PATCH_SIDE, 4)
    return Planes(taught, seen, cells)


@inlined
def _log(level: Vector) -> Vector:
    """log(level + 12) - 4.5, within 0.01 for levels of 0 to 255."""
    ratio = (level - 45) / (level + 69)
    square = ratio * ratio
    return ratio * (2.005 + square * (0.584 + square * 0.743)) - 0.457


@inlined
def _opponents(blue: Vector, green: Vector, red: Vector) -> tuple[Vector, Vector, Vector]:
    """Brightness, red against blue, and green against both."""
    return (blue + green + red) * 0.5, (red - blue) * 2, green * 3 - (blue + red) * 1.5


@kernel
def _planes(views: NDArray, queries: NDArray) -> tuple[NDArray, NDArray]:
    pictures = np.empty((2, len(views), AREA), np.uint32)
    cells = np.empty((len(views), CELL_PLANES, CELLS, CELLS), np.float32)
    # Four planes for each picture, and the view's depths.
    logs, pooled, means = vector_rows(9, AREA // WIDTH), vector_rows(9, CELLS), np.empty(9, np.float32)
    for index in range(len(views)):
        view, query = views[index], queries[index]
        for at in range(0, AREA, WIDTH):
            for channel in range(3):
                store(logs, channel * AREA + at, _log(load(view, channel * AREA + at)))
                store(logs, (4 + channel) * AREA + at, _log(load(query, channel * AREA + at)))
            store(logs, 3 * AREA + at, load(view, COVERAGE * AREA + at) * (1 / 255))
            store(logs, 7 * AREA + at, load(query, 3 * AREA + at) * (1 / 255))
            store(logs, 8 * AREA + at, (load(view, DEPTH * AREA + at) - DEPTH_ZERO) * (1 / DEPTH_POINT))
        _pool(logs, pooled, means)
        for side in range(2):
            _pack(logs[4 * side :], means[4 * side :], pictures[side, index])
        _describe_cells(pooled, means, cells[index])
    return pictures, cells


@part
def _pool(logs: NDArray, pooled: NDArray, means: NDArray) -> None:
    """Each plane's means in the cells, and over the object."""
    covered = splat(1e-4 * AREA / WIDTH)
    for at in range(0, AREA, WIDTH):
        covered += load(logs, 3 * AREA + at)
    for plane in range(len(logs)):
        weighted = splat(0)
        for row in range(CELLS):
            a = b = c = d = splat(0)  # the four quarters of a line
            for line in range(row * CELL, (row + 1) * CELL):
                own, cover = plane * AREA + line * PATCH_SIDE, 3 * AREA + line * PATCH_SIDE
                p, q = load(logs, own), load(logs, own + WIDTH)
                r, s = load(logs, own + 2 * WIDTH), load(logs, own + 3 * WIDTH)
                a, b, c, d = a + p, b + q, c + r, d + s
                weighted += p * load(logs, cover) + q * load(logs, cover + WIDTH)
                weighted += r * load(logs, cover + 2 * WIDTH) + s * load(logs, cover + 3 * WIDTH)
            store(pooled[plane, row], 0, pair_sums(pair_sums(a, b), pair_sums(c, d)) * (1 / CELL**2))
        means[plane] = total(weighted) / total(covered)


@part
def _pack(logs: NDArray, means: NDArray, picture: NDArray) -> None:
    for at in range(0, AREA, WIDTH):
        weight = load(logs, 3 * AREA + at) * POINT
        blue = (load(logs, at) - 0.8 * means[0]) * weight * 2 + ZERO
        green = (load(logs, AREA + at) - 0.8 * means[1]) * weight * 2 + ZERO
        red = (load(logs, 2 * AREA + at) - 0.8 * means[2]) * weight * 2 + ZERO
        store_pixels(picture, at, blue, green, red, weight + ZERO)


@part
def _describe_cells(pooled: NDArray, means: NDArray, out: NDArray) -> None:
    taught_mean = _opponents(splat(means[0]), splat(means[1]), splat(means[2]))
    seen_mean = _opponents(splat(means[4]), splat(means[5]), splat(means[6]))
    for row in range(CELLS):
        taught = _opponents(load(pooled[0, row], 0), load(pooled[1, row], 0), load(pooled[2, row], 0))
        seen = _opponents(load(pooled[4, row], 0), load(pooled[5, row], 0), load(pooled[6, row], 0))
        covered = load(pooled[3, row], 0)
        for k in range(3):
            change, usual, apart = seen[k] - taught[k], seen_mean[k] - taught_mean[k], seen[k] - taught_mean[k]
            store(out[k, row], 0, taught[k])
            store(out[3 + k, row], 0, change)
            store(out[6 + k, row], 0, larger(change, 0 - change))
            store(out[9 + k, row], 0, larger(change - usual, usual - change))
            store(out[12 + k, row], 0, larger(apart, 0 - apart))
            store(out[15 + k, row], 0, usual * covered)
            store(out[18 + k, row], 0, taught_mean[k] * covered)
        store(out[COVERED, row], 0, covered)
        store(out[COVERED + 1, row], 0, load(pooled[8, row], 0) * covered)
