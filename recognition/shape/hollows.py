"""Hollows and flat faces, which no silhouette shows: plane-sweep stereo, fused as in Curless and Levoy (1996).

Only print and texture tell a depth. Shading moves with the lamps, so it is filtered out, and a plain hollow stays full.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from recognition.kernels.simd import WIDTH, Vector, bilinear, inlined, kernel, load, part, splat, total
from recognition.modelling.keyviews import SIDE
from recognition.shape.cameras import PosedView
from recognition.shape.carving import BAND, Volume
from viewsphere_core.geometry import Floats

STRIDE = 4  # cut-out pixels between depths
CELLS = SIDE // STRIDE
NEIGHBOURS, NEAREST_DEG, FARTHEST_DEG = 4, 8.0, 36.0
SWEEP_STEP = 1.5  # pitches
STEEPEST = 14.0  # pitches between a cell's two neighbours; a steeper window straddles an edge, or is too distorted
LEAST_CONTRAST = 3.0  # grey levels, after the band-pass filter
GOOD_MATCH, SURE_MATCH, CLEAR_LEAD = 0.7, 0.85, 0.08  # normalised correlations
LEAST_VOTES = 2
SPARED = 0.4  # pitches, so that where the hull is right its smoother surface stands
_WINDOW = np.ascontiguousarray(np.mgrid[-3:4:2, -3:4:2].reshape(2, WIDTH), np.float32)
_PIXELS = np.moveaxis(np.mgrid[:CELLS, :CELLS][::-1], 0, -1) * STRIDE + (STRIDE - 1) / 2


def hollowed(volume: Volume, views: list[PosedView], references: list[int]) -> Volume:
    """The volume without the space through which the references see their surface."""
    pictures = np.stack([_texture(view) for view in views]).view(np.uint32).ravel()
    matrices = np.array([volume.voxel_matrix(view.cutout_matrix) for view in views])
    directions, far = np.array([view.rotation[2] for view in views]), sum(volume.distances.shape)
    sums, votes = np.zeros((2, *volume.distances.shape), np.float32)
    for index in references:
        apart = np.degrees(np.arccos((directions @ directions[index]).clip(-1, 1)))
        near = np.flatnonzero((apart > NEAREST_DEG) & (apart < FARTHEST_DEG))
        if len(near) < 2:
            continue
        neighbours = near[abs(apart[near] - 2.5 * NEAREST_DEG).argsort()[:NEIGHBOURS]]
        depth_row = np.append(directions[index], far)  # a voxel's depth in pitches, which is always positive
        rays = _rays(matrices[index], depth_row)
        entries = _entries(volume.distances, rays)
        # Next to the outline a window matches the contour, which slides over the surface from view to view.
        entries *= cv2.erode((entries > 0).view(np.uint8), np.ones((3, 3), np.uint8))
        depths = _sweep(volume.distances, rays, entries, pictures, matrices, index, neighbours)
        _vote(volume.distances, sums, votes, matrices[index], depth_row, _supported(depths, entries))
    seen = np.where(votes >= LEAST_VOTES, sums / np.maximum(votes, 1) + SPARED, BAND)
    return volume._replace(distances=np.minimum(volume.distances, seen, dtype=np.float32))


def _texture(view: PosedView) -> NDArray[np.uint8]:
    image = cv2.cvtColor(view.key.cutout.image, cv2.COLOR_BGR2BGRA)
    return np.asarray(cv2.addWeighted(cv2.GaussianBlur(image, (3, 3), 0), 1, cv2.blur(image, (7, 7)), -1, 128), "u1")


def _rays(matrix: Floats, depth_row: Floats) -> Floats:
    """Shape (CELLS, CELLS, 2, 3): the voxel that each cell shows at depth 0, and its change with each pitch."""
    first, second = (matrix[axis] - _PIXELS[..., axis, None] * matrix[2] for axis in (0, 1))
    planes = np.stack([first, second, np.broadcast_to(depth_row, first.shape)], -2)
    inverse = np.linalg.inv(planes[..., :3])
    return np.stack([-(inverse @ planes[..., 3:])[..., 0], inverse[..., 2]], -2)


def _supported(depths: NDArray[np.float32], entries: NDArray[np.float32]) -> NDArray[np.float32]:
    """Without lone depths, such as a highlight's, and with small gaps filled."""
    gaps = np.where(depths > 0, depths - entries, np.inf)
    around = np.lib.stride_tricks.sliding_window_view(np.pad(gaps, 2, constant_values=np.inf), (5, 5))
    around = np.sort(around.reshape(CELLS, CELLS, 25))
    median = np.take_along_axis(around, (around < np.inf).sum(axis=2, keepdims=True) // 2, 2).clip(max=1e6)
    agreeing, median = (abs(around - median) < 2 + 0.25 * median).sum(axis=2), median[..., 0]
    depths = np.where(abs(gaps - median) < 2 + 0.25 * median, depths, entries + median)
    return np.where((agreeing >= 6) & (entries > 0), depths, 0).astype(np.float32)


@part
def _clearance(hull: NDArray, ray: Floats, depth: float) -> float:
    i, j, k = ray[0, 0] + depth * ray[1, 0], ray[0, 1] + depth * ray[1, 1], ray[0, 2] + depth * ray[1, 2]
    within = 0 <= i < hull.shape[0] - 1 and 0 <= j < hull.shape[1] - 1 and 0 <= k < hull.shape[2] - 1
    return hull[int(i + 0.5), int(j + 0.5), int(k + 0.5)] if within else -BAND


@kernel
def _entries(hull: NDArray, rays: Floats) -> NDArray[np.float32]:
    """The depth at which each cell's ray enters the hull, or 0."""
    entries, far = np.zeros((CELLS, CELLS), np.float32), hull.shape[0] + hull.shape[1] + hull.shape[2]
    for row in range(CELLS):
        for column in range(CELLS):
            ray = rays[row, column]
            for depth in range(0, 2 * far, 2):
                inside = _clearance(hull, ray, depth)
                if inside > 0:
                    entries[row, column] = depth - min(inside, 2)
                    break
    return entries


@inlined
def _window(pictures: NDArray, view: int, x: Vector, y: Vector) -> tuple[Vector, Vector, Vector]:
    blue, green, red = bilinear(pictures, view * SIDE * SIDE, SIDE, SIDE, x, y)
    return blue - total(blue) / WIDTH, green - total(green) / WIDTH, red - total(red) / WIDTH


@inlined
def _window_points(rays: Floats, entries: NDArray, row: int, column: int, depth: float, axis: int) -> Vector:
    """One coordinate of a cell's window at this depth, where it slants as the hull does."""
    points = splat(rays[row, column, 0, axis] + depth * rays[row, column, 1, axis])
    for way, (down, right) in enumerate(((0, 1), (1, 0))):
        after, before = rays[row + down, column + right], rays[row - down, column - right]
        slant = (entries[row + down, column + right] - entries[row - down, column - right]) * after[1, axis]
        span = after[0, axis] - before[0, axis] + depth * (after[1, axis] - before[1, axis]) + slant
        points += load(_WINDOW[way], 0) * (span / (2 * STRIDE))
    return points


@kernel
def _sweep(
    hull: NDArray, rays: Floats, entries: NDArray, pictures: NDArray, matrices: Floats, own: int, others: NDArray
) -> NDArray[np.float32]:
    """For each cell, the depth at which its window clearly matches the other views best, or 0."""
    depths, scores = np.zeros((CELLS, CELLS), np.float32), np.empty(hull.shape[0] + hull.shape[1] + hull.shape[2])
    for row in range(1, CELLS - 1):
        for column in range(1, CELLS - 1):
            around = entries[row - 1 : row + 2, column - 1 : column + 2]
            if around.min() <= 0 or around.max() - around.min() > STEEPEST:
                continue
            x, y = (column + 0.5) * STRIDE - 0.5, (row + 0.5) * STRIDE - 0.5
            a, b, c = _window(pictures, own, load(_WINDOW[0], 0) + x, load(_WINDOW[1], 0) + y)
            energy, first, count, best = total(a * a + b * b + c * c), entries[row, column] - 2 * SWEEP_STEP, 0, 0
            while energy > 3 * WIDTH * LEAST_CONTRAST**2:
                depth = first + count * SWEEP_STEP
                i = _window_points(rays, entries, row, column, depth, 0)
                j = _window_points(rays, entries, row, column, depth, 1)
                k = _window_points(rays, entries, row, column, depth, 2)
                score, worst = 0.0, 1.0
                for other in others:
                    m = matrices[other]
                    shrink = 1 / (m[2, 0] * i + m[2, 1] * j + m[2, 2] * k + m[2, 3])
                    u = (m[0, 0] * i + m[0, 1] * j + m[0, 2] * k + m[0, 3]) * shrink
                    v = (m[1, 0] * i + m[1, 1] * j + m[1, 2] * k + m[1, 3]) * shrink
                    d, e, f = _window(pictures, other, u, v)
                    match = total(a * d + b * e + c * f) / np.sqrt(energy * total(d * d + e * e + f * f) + 1)
                    score, worst = score + match, min(worst, match)
                # One neighbour may have the place hidden.
                scores[count] = (score - worst) / (len(others) - 1) if len(others) > 2 else score / 2
                best, count = count if scores[count] > scores[best] else best, count + 1
                sure = scores[best] > SURE_MATCH and count > best + 4
                if sure or (count > 6 and _clearance(hull, rays[row, column], depth) < -1):
                    break
            if 0 < best < count - 1 and scores[best] > GOOD_MATCH:
                rival = -1.0
                for step in range(count):
                    rival = max(rival, scores[step]) if abs(step - best) > 2 else rival
                if scores[best] > rival + CLEAR_LEAD:
                    before, here, after = scores[best - 1 : best + 2]
                    depths[row, column] = first + SWEEP_STEP * (
                        best + (after - before) / (4 * here - 2 * before - 2 * after)
                    )
    return depths


@kernel
def _vote(hull: NDArray, sums: NDArray, votes: NDArray, m: Floats, depth_row: Floats, depths: NDArray) -> None:
    """Add each voxel's truncated distance behind the surface that one view sees."""
    for i in range(hull.shape[0]):
        for j in range(hull.shape[1]):
            for k in range(hull.shape[2]):
                if hull[i, j, k] < -1.5:
                    continue
                shrink = 1 / (STRIDE * (m[2, 0] * i + m[2, 1] * j + m[2, 2] * k + m[2, 3]))
                x = (m[0, 0] * i + m[0, 1] * j + m[0, 2] * k + m[0, 3]) * shrink - (STRIDE - 1) / (2 * STRIDE)
                y = (m[1, 0] * i + m[1, 1] * j + m[1, 2] * k + m[1, 3]) * shrink - (STRIDE - 1) / (2 * STRIDE)
                if not (0 <= x < CELLS - 1 and 0 <= y < CELLS - 1):
                    continue
                column, row = int(x), int(y)
                a, b, c, d = (
                    depths[row, column],
                    depths[row, column + 1],
                    depths[row + 1, column],
                    depths[row + 1, column + 1],
                )
                if min(a, b, c, d) > 0:
                    u, v = x - column, y - row
                    surface = (a + (b - a) * u) * (1 - v) + (c + (d - c) * u) * v
                    behind = depth_row[0] * i + depth_row[1] * j + depth_row[2] * k + depth_row[3] - surface
                    if behind < 2 * BAND:
                        sums[i, j, k] += min(max(behind, -BAND), BAND)
                        votes[i, j, k] += 1
