"""The visual hull (Laurentini, 1994), which gives each pixel of a view a depth, and so predicts the views between."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from recognition.kernels.records import MAX_INVERSE_DEPTH
from recognition.kernels.simd import kernel
from recognition.modelling.voxels import Distances, uncarved
from viewsphere_core.frame import Mask
from viewsphere_core.geometry import Floats

VOXELS = 40
OUTLINE_DIRECTIONS = 48
TYPICAL_INVERSE_DEPTH = 0.12


@dataclass(frozen=True)
class Projection:
    """A point P, in camera axes from the pivot, is seen at `pivot + unit * P.xy / (1 + inverse_depth * P.z)`."""

    pivot: Floats
    unit: float  # pixels; about the object's radius
    inverse_depth: float  # that length over the camera's distance
    misfit: float  # how far the silhouettes still disagree, in units

    def matrix(self, rotation: Floats, nearness: float, ray: ArrayLike = (0, 0, 1)) -> Floats:
        """(3, 4), from the object's axes to a view's pixels. The `ray` to the pivot need not be the camera's axis."""
        matrix, ray = np.zeros((3, 4)), np.asarray(ray)
        matrix[2] = *(self.inverse_depth * nearness * rotation[2]), 1
        matrix[:2, :3] = self.unit * (rotation[:2] - np.outer(ray[:2] / ray[2], rotation[2]))
        matrix[:2] += np.outer(self.pivot, matrix[2])
        return matrix


def fit_projection(
    outlines: list[Floats], rotations: Floats, centre: Floats, measured: tuple[Floats, float] | None = None
) -> Projection:
    """The pivot and perspective under which the silhouettes agree best, or a `measured` pivot and focal length.

    The two planes through a pair of cameras that touch the object touch both of its silhouettes.
    """
    turn = np.linspace(0, 2 * np.pi, OUTLINE_DIRECTIONS, endpoint=False)
    extremes = np.array([outline[(outline @ [np.cos(turn), np.sin(turn)]).argmax(axis=0)] for outline in outlines])
    unit = float(np.linalg.norm(extremes - centre, axis=2).max())
    if measured is not None:
        return Projection(measured[0], unit, unit / measured[1], 0.0)
    first, second = np.random.default_rng(0).integers(len(outlines), size=(2, 300))
    apart = abs((rotations[first, 2] * rotations[second, 2]).sum(axis=1)) < 0.8
    first, second = first[apart], second[apart]
    estimate = prior = np.array([0.0, 0.0, TYPICAL_INVERSE_DEPTH])

    def disagreement(values: Floats) -> Floats:
        points = (extremes - centre) / unit - values[:2]
        across = np.cross(rotations[first, 2], rotations[second, 2])
        between = rotations[first, 2] + rotations[second, 2]
        extents = []
        for views in (first, second):
            sideways, forward = (
                np.einsum("nij,nj->ni", rotations[views], axis / np.linalg.norm(axis, axis=1, keepdims=True))
                for axis in (across, between)
            )
            lean = forward[:, 2:] + values[2] * (points[views] @ forward[:, :2, None])[..., 0]
            slope = (points[views] @ sideways[:, :2, None])[..., 0] * forward[:, 2:] / lean
            extents.append(np.concatenate([slope.min(axis=1), slope.max(axis=1)]))
        return extents[0] - extents[1]

    for _ in range(6 if len(first) else 0):
        errors = disagreement(estimate)
        slopes = np.stack([(disagreement(estimate + step) - errors) / 1e-3 for step in np.eye(3) * 1e-3], 1)
        spread = 1.5 * np.median(abs(errors)) + 1e-3
        # Pairs share views, so they count as no more than the views do.
        weights = len(outlines) / len(errors) / (spread**2 + errors**2 / 4)
        stiffness = np.diag([1 / 0.3**2, 1 / 0.3**2, 1 / 0.05**2])
        normal = slopes.T @ (weights[:, None] * slopes) + stiffness
        estimate = estimate - np.linalg.solve(normal, slopes.T @ (weights * errors) + stiffness @ (estimate - prior))
        estimate[2] = np.clip(estimate[2], 0, MAX_INVERSE_DEPTH)
    misfit = float(abs(disagreement(estimate)).mean()) if len(first) else 0.0
    return Projection(centre + unit * estimate[:2], unit, float(estimate[2]), misfit)


class Hull:
    """The space that lies inside every silhouette. A view's `nearness` multiplies the projection's inverse depth."""

    def __init__(
        self, silhouettes: list[Mask], rotations: Floats, projection: Projection, nearness: ArrayLike = 1.0
    ) -> None:
        self._projection = projection
        self._reach = 1.15 * max(_farthest(mask, projection) for mask in silhouettes)
        grids, places = uncarved((VOXELS,) * 3, 1e9), np.diag([2 * self._reach / (VOXELS - 1)] * 3 + [1.0])
        places[:3, 3] = -self._reach
        for mask, rotation, near in zip(silhouettes, rotations, np.broadcast_to(nearness, len(rotations)), strict=True):
            matrix = projection.matrix(rotation, near) @ places
            Distances.of(mask, cv2.BORDER_CONSTANT).carve(grids, matrix, 1 / projection.unit)
        # One bad mask must not cut a tunnel through the object.
        self._clearance = grids[int(len(silhouettes) >= 24)]

    def bulk(self) -> Floats:
        """The centre of the hull's thickest part, in the object's axes: a mug's axis, whatever its handle."""
        inside = np.argwhere(self._clearance >= self._clearance.max() - 0.5 * abs(self._clearance.max()))
        return (inside.mean(axis=0) * 2 / (VOXELS - 1) - 1) * self._reach

    def lift(self, pixels: Floats, rotation: Floats, on_contour: NDArray[np.bool_], nearness: float = 1.0) -> Floats:
        """The points (N, 3) seen at these pixels of a view, in its camera's axes from the pivot."""
        rays = np.ascontiguousarray((pixels - self._projection.pivot) / self._projection.unit)
        inverse_depth = self._projection.inverse_depth * nearness
        depths = self._reach * _depths(
            self._clearance, rays / self._reach, np.ascontiguousarray(rotation), inverse_depth * self._reach, on_contour
        )
        return np.column_stack([rays * (1 + inverse_depth * depths[:, None]), depths])


def _farthest(mask: Mask, projection: Projection) -> float:
    points = np.concatenate(cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0])[:, 0]
    return float(np.linalg.norm(points - projection.pivot, axis=1).max()) / projection.unit


@kernel
def _depths(clearance: NDArray, rays: Floats, rotation: Floats, inverse_depth: float, on_contour: NDArray) -> Floats:
    """Where each ray enters the hull; for a ray on the contour, or one that misses, where it passes closest."""
    depths, along, place = np.zeros(len(rays)), np.empty(VOXELS), np.empty(3)
    pitch = 2 / (VOXELS - 1)
    for n in range(len(rays)):
        best = -np.inf
        for step in range(VOXELS):
            z = step * pitch - 1
            x, y = rays[n, 0] * (1 + inverse_depth * z), rays[n, 1] * (1 + inverse_depth * z)
            for axis in range(3):
                place[axis] = (rotation[0, axis] * x + rotation[1, axis] * y + rotation[2, axis] * z + 1) / pitch
                place[axis] = min(max(place[axis], 0.0), VOXELS - 1.001)
            i, j, k = int(place[0]), int(place[1]), int(place[2])
            u, v, w = place[0] - i, place[1] - j, place[2] - k
            value = 0.0
            for side in range(2):
                near = clearance[i + side, j, k] * (1 - w) + clearance[i + side, j, k + 1] * w
                far = clearance[i + side, j + 1, k] * (1 - w) + clearance[i + side, j + 1, k + 1] * w
                value += (near * (1 - v) + far * v) * (u if side else 1 - u)
            along[step], best = value, max(best, value)
            if value > 0.02 and not on_contour[n]:
                break
        if on_contour[n]:
            weight = 0.0
            for step in range(VOXELS):
                share = math.exp((along[step] - best) / 0.01) if along[step] > best - 0.05 else 0.0
                depths[n] += share * (step * pitch - 1)
                weight += share
            depths[n] /= weight
        else:
            level, step = min(0.0, best - 0.01), 0
            while along[step] < level:
                step += 1
            back = (along[step] - level) / (along[step] - along[step - 1]) if step else 0.0
            depths[n] = (step - back) * pitch - 1
    return depths
