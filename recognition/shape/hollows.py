"""Hollows, which no silhouette shows: depths by plane-sweep stereo, fused as in Curless and Levoy (1996).

Only print and texture tell a depth. Shading moves with the lamps, so it is filtered out, and a plain hollow stays full.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from recognition.kernels.simd import WIDTH, Vector, bilinear, inlined, kernel, load, total
from recognition.modelling.keyviews import SIDE
from recognition.shape.cameras import Sight
from recognition.shape.carving import BAND, Volume
from viewsphere_core.geometry import Floats

STRIDE = 4  # cut-out pixels between depths
CELLS = SIDE // STRIDE
NEIGHBOURS, NEAREST_DEG, FARTHEST_DEG = 4, 8.0, 36.0
SWEEP_STEP = 1.5  # pitches
LEAST_CONTRAST = 4.0  # grey levels, after the band-pass filter
GOOD_MATCH, CLEAR_LEAD = 0.75, 0.2  # normalised correlations
LEAST_VOTES = 2
_WINDOW = np.ascontiguousarray(np.mgrid[-3:4:2, -3:4:2].reshape(2, WIDTH), np.float32)


def hollowed(volume: Volume, views: list[Sight], references: list[int]) -> Volume:
    """The volume without the space through which the references see their surface."""
    pictures = np.stack([_texture(view) for view in views]).view(np.uint32).ravel()
    matrices = np.array([volume.voxel_matrix(view.cutout_matrix) for view in views])
    directions = np.array([view.rotation[2] for view in views])
    sums, votes = np.zeros((2, *volume.distances.shape), np.float32)
    for index in references:
        apart = np.degrees(np.arccos((directions @ directions[index]).clip(-1, 1)))
        near = np.flatnonzero((apart > NEAREST_DEG) & (apart < FARTHEST_DEG))
        if len(near) < 2:
            continue
        neighbours = near[abs(apart[near] - 2 * NEAREST_DEG).argsort()[:NEIGHBOURS]]
        coverage = cv2.resize(views[index].key.cutout.coverage, (CELLS, CELLS), interpolation=cv2.INTER_AREA)
        depths, gaps = _sweep(volume.distances, pictures, matrices, index, neighbours, directions[index], coverage)
        depths = _supported(depths)
        if ((gaps > BAND) & (depths > 0)).any():
            _vote(volume.distances, sums, votes, matrices[index], directions[index], depths)
    # A pitch is spared, so that where the hull is right its sharper surface stands.
    seen = np.where(votes >= LEAST_VOTES, sums / np.maximum(votes, 1) + 1, BAND)
    return volume._replace(distances=np.minimum(volume.distances, seen, dtype=np.float32))


def _texture(view: Sight) -> NDArray[np.uint8]:
    image = cv2.cvtColor(view.key.cutout.image, cv2.COLOR_BGR2BGRA)
    return np.asarray(cv2.addWeighted(cv2.blur(image, (2, 2)), 1, cv2.blur(image, (8, 8)), -1, 128), np.uint8)


def _supported(depths: NDArray[np.float32]) -> NDArray[np.float32]:
    """Each cell's median of the depths round it, where enough of them agree; else 0. A highlight is one spot."""
    around = np.lib.stride_tricks.sliding_window_view(np.pad(depths, 2), (5, 5)).reshape(CELLS, CELLS, 25)
    known = np.count_nonzero(around, axis=2, keepdims=True)
    median = np.take_along_axis(np.sort(around), 24 - known // 2, 2)
    agreeing = ((abs(around - median) < 3 * SWEEP_STEP) & (around > 0)).sum(axis=2)
    return np.where(agreeing >= 6, median[..., 0], np.float32(0))


@inlined
def _depth_zero(shape: tuple) -> float:
    """Added to a voxel's place along a direction, to make every depth positive."""
    return float(shape[0] + shape[1] + shape[2])


@inlined
def _window(pictures: NDArray, view: int, x: Vector, y: Vector) -> tuple[Vector, Vector, Vector]:
    blue, green, red = bilinear(pictures, view * SIDE * SIDE, SIDE, SIDE, x, y)
    return blue - total(blue) / WIDTH, green - total(green) / WIDTH, red - total(red) / WIDTH


@kernel
def _sweep(
    hull: NDArray, pictures: NDArray, matrices: Floats, own: int, others: NDArray, direction: Floats, coverage: NDArray
) -> tuple[NDArray, NDArray]:
    """For each cell, the depth in pitches at which its window best matches the other views, or 0; and how far that
    lies behind the hull's surface."""
    depths, gaps = np.zeros((CELLS, CELLS), np.float32), np.zeros((CELLS, CELLS), np.float32)
    system, zero = np.empty((4, 4)), _depth_zero(hull.shape)
    system[:3], system[3, :3], system[3, 3] = matrices[own], direction, zero
    for row in range(CELLS):
        for column in range(CELLS):
            if coverage[row, column] < 0.99:
                continue
            x, y = (column + 0.5) * STRIDE - 0.5, (row + 0.5) * STRIDE - 0.5
            xs, ys = load(_WINDOW[0], 0) + x, load(_WINDOW[1], 0) + y
            a, b, c = _window(pictures, own, xs, ys)
            energy = total(a * a + b * b + c * c)
            if energy < 3 * WIDTH * LEAST_CONTRAST**2:
                continue
            # The points seen at (x, y) at each depth lie on a line, as do their windows' corners.
            start, step = _ray(system, x, y)
            across, down = _ray(system, x + 1, y), _ray(system, x, y + 1)
            best, at_surface, entry, depth = -1.0, -1.0, 0.0, 0.0
            while depth < 2 * zero:
                depth += SWEEP_STEP
                i, j, k = start[0] + depth * step[0], start[1] + depth * step[1], start[2] + depth * step[2]
                within = 0 <= i < hull.shape[0] - 1 and 0 <= j < hull.shape[1] - 1 and 0 <= k < hull.shape[2] - 1
                if not within or hull[int(i + 0.5), int(j + 0.5), int(k + 0.5)] < -1:
                    continue
                entry = entry or depth
                right, below = xs - x, ys - y
                points = (
                    i
                    + right * (across[0][0] + depth * across[1][0] - i)
                    + below * (down[0][0] + depth * down[1][0] - i),
                    j
                    + right * (across[0][1] + depth * across[1][1] - j)
                    + below * (down[0][1] + depth * down[1][1] - j),
                    k
                    + right * (across[0][2] + depth * across[1][2] - k)
                    + below * (down[0][2] + depth * down[1][2] - k),
                )
                score, worst = 0.0, 1.0
                for other in others:
                    m = matrices[other]
                    shrink = 1 / (m[2, 0] * points[0] + m[2, 1] * points[1] + m[2, 2] * points[2] + m[2, 3])
                    u = (m[0, 0] * points[0] + m[0, 1] * points[1] + m[0, 2] * points[2] + m[0, 3]) * shrink
                    v = (m[1, 0] * points[0] + m[1, 1] * points[1] + m[1, 2] * points[2] + m[1, 3]) * shrink
                    d, e, f = _window(pictures, other, u, v)
                    match = total(a * d + b * e + c * f) / np.sqrt(energy * total(d * d + e * e + f * f) + 1)
                    score, worst = score + match, min(worst, match)
                # One neighbour may have the place hidden.
                score = (score - worst) / (len(others) - 1) if len(others) > 2 else score / 2
                if depth - entry <= BAND + SWEEP_STEP:
                    at_surface = max(at_surface, score)
                elif at_surface > 1 - CLEAR_LEAD:
                    break
                if score > max(best, GOOD_MATCH) and (score >= at_surface + CLEAR_LEAD or score == at_surface):
                    best, depths[row, column], gaps[row, column] = score, depth, depth - entry
    return depths, gaps


@inlined
def _ray(system: Floats, x: float, y: float) -> tuple[tuple, tuple]:
    """The voxel seen at a pixel at depth 0, and its change for each pitch of depth. By Cramer's rule."""
    a = (system[0, 0] - x * system[2, 0], system[0, 1] - x * system[2, 1], system[0, 2] - x * system[2, 2])
    b = (system[1, 0] - y * system[2, 0], system[1, 1] - y * system[2, 1], system[1, 2] - y * system[2, 2])
    c = (system[3, 0], system[3, 1], system[3, 2])
    bc, ca, ab = _cross(b, c), _cross(c, a), _cross(a, b)
    share = 1 / (c[0] * ab[0] + c[1] * ab[1] + c[2] * ab[2])
    p, q, r = (
        (x * system[2, 3] - system[0, 3]) * share,
        (y * system[2, 3] - system[1, 3]) * share,
        -system[3, 3] * share,
    )
    start = (p * bc[0] + q * ca[0] + r * ab[0], p * bc[1] + q * ca[1] + r * ab[1], p * bc[2] + q * ca[2] + r * ab[2])
    return start, (ab[0] * share, ab[1] * share, ab[2] * share)


@inlined
def _cross(a: tuple, b: tuple) -> tuple[float, float, float]:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@kernel
def _vote(hull: NDArray, sums: NDArray, votes: NDArray, m: Floats, direction: Floats, depths: NDArray) -> None:
    """Add each voxel's truncated distance behind the surface that one view sees."""
    zero = _depth_zero(hull.shape)
    for i in range(hull.shape[0]):
        for j in range(hull.shape[1]):
            for k in range(hull.shape[2]):
                if hull[i, j, k] < -1:
                    continue
                shrink = 1 / (STRIDE * (m[2, 0] * i + m[2, 1] * j + m[2, 2] * k + m[2, 3]))
                column = int((m[0, 0] * i + m[0, 1] * j + m[0, 2] * k + m[0, 3]) * shrink + 0.5 / STRIDE)
                row = int((m[1, 0] * i + m[1, 1] * j + m[1, 2] * k + m[1, 3]) * shrink + 0.5 / STRIDE)
                if 0 <= row < CELLS and 0 <= column < CELLS and depths[row, column]:
                    behind = direction[0] * i + direction[1] * j + direction[2] * k + zero - depths[row, column]
                    if behind < 2 * BAND:
                        sums[i, j, k] += min(max(behind, -BAND), BAND)
                        votes[i, j, k] += 1
