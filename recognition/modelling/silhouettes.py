"""What outlines say about cameras in any poses: whether they show one rigid body, and where that body is."""

from collections.abc import Sequence
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from viewsphere_core.frame import Mask
from viewsphere_core.framing import CameraPose
from viewsphere_core.geometry import Floats

CORNERS = 64  # of an outline's convex hull
VOXELS = 40
MOST_CARVING_VIEWS = 48
DISSENT = 0.08  # the share of views whose outline may miss a part of the body


class Silhouette:
    """A mask, with the pose and camera of its own pixels."""

    def __init__(self, pose: CameraPose, mask: Mask) -> None:
        self.pose, self.mask = pose.resized((mask.shape[1], mask.shape[0])), mask
        outline = np.concatenate(cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0])[:, 0]
        turn = np.linspace(0, 2 * np.pi, CORNERS, endpoint=False)
        corners = outline[(outline @ [np.cos(turn), np.sin(turn)]).argmax(axis=0)]
        self.cut = ((corners < 2) | (corners > np.array(mask.shape[::-1]) - 3)).any(axis=1)  # by the picture's edge
        self.rays = _unit(self.pose.camera.rays(corners.astype(float))) @ self.pose.turn  # in the object's axes

    @cached_property
    def axis(self) -> Floats:
        return _unit(self.rays.min(axis=0) + self.rays.max(axis=0))

    @cached_property
    def spread(self) -> float:
        """The body's radius over its distance."""
        return float(np.linalg.norm(self.rays - self.axis, axis=1).max())

    def misses(self, points: Floats) -> NDArray[np.bool_]:
        """Which points (N, 3) the picture shows to lie beside the body."""
        seen = points @ self.pose.turn.T + self.pose.position
        pixels = np.rint(self.pose.camera.project(np.maximum(seen, (-np.inf, -np.inf, 1e-9))).clip(-1, 1e6)).astype(int)
        shown = ((pixels >= 0) & (pixels < self.mask.shape[::-1])).all(axis=1)
        missed = np.full(len(points), not self.cut.any())
        missed[shown] = self.mask[pixels[shown, 1], pixels[shown, 0]] == 0
        return missed


def meeting_point(silhouettes: Sequence[Silhouette]) -> Floats:
    """The point nearest to the lines of sight through their middles, with Cauchy weights."""
    centres, axes = np.array([each.pose.centre for each in silhouettes]), np.array([each.axis for each in silhouettes])
    across, weights = np.eye(3) - axes[:, :, None] * axes[:, None], np.ones(len(axes))
    for _ in range(4):
        weighted = across * weights[:, None, None]
        point = np.linalg.lstsq(weighted.sum(axis=0), np.einsum("nij,nj->i", weighted, centres))[0]
        misses = np.linalg.norm(np.einsum("nij,nj->ni", across, point - centres), axis=1)
        weights = 1 / (1 + np.square(misses / (2 * np.median(misses) + 1e-12)))
    return point


def tangency_errors(first: Sequence[Silhouette], second: Sequence[Silhouette], middle: Floats) -> Floats:
    """For each pair, shape (first, second, 2), by how many radii they disagree on where the body ends.

    The two planes through both cameras that touch a body touch both of its outlines (Rieger, 1986). The answer is NaN
    where the cameras are in line with the body, or a picture's edge cuts it there.
    """
    centres, rays, cut = (
        [np.array([part(each) for each in views]) for views in (first, second)]
        for part in (lambda each: each.pose.centre, lambda each: each.rays, lambda each: each.cut)
    )
    along = _unit(centres[1] - centres[0][:, None])
    inward = middle - centres[0][:, None]
    inward = inward - along * (inward * along).sum(axis=2, keepdims=True)
    reach = np.linalg.norm(inward, axis=2, keepdims=True)
    inward, aside = _unit(inward), _unit(np.cross(along, inward))
    ends = []
    for own, edge, axes in zip(rays, cut, ("ij,ik->ijk", "ij,jk->ijk"), strict=True):
        product = axes.replace(",", "x,").replace("->", "x->")
        angles = np.arctan2(np.einsum(product, aside, own, optimize=True), np.einsum(product, inward, own, optimize=True))
        extremes = np.stack([angles.argmin(axis=2), angles.argmax(axis=2)], axis=2)
        found = np.take_along_axis(angles, extremes, 2)
        unknown = np.take_along_axis(np.einsum(axes, np.ones(angles.shape[:2], bool), edge), extremes, 2)
        ends.append(np.where(unknown | (np.ptp(found, axis=2, keepdims=True) > 2), np.nan, found))
    radius = radius_of([*first, *second], middle)
    return np.where(reach > 1.5 * radius, (ends[0] - ends[1]) * reach / radius, np.nan)


def radius_of(silhouettes: Sequence[Silhouette], middle: Floats) -> float:
    return float(np.median([each.spread * np.linalg.norm(each.pose.centre - middle) for each in silhouettes]))


def carve(silhouettes: Sequence[Silhouette]) -> Floats:
    """Points (N, 3) that fill the visual hull. Each of two passes draws the box tighter."""
    middle, views = meeting_point(silhouettes), silhouettes[:: len(silhouettes) // MOST_CARVING_VIEWS + 1]
    reach = 2 * radius_of(silhouettes, middle)
    low, high = middle - reach, middle + reach
    for _ in range(2):
        points = np.stack(np.meshgrid(*np.linspace(low, high, VOXELS).T), -1).reshape(-1, 3)
        against = np.zeros(len(points))
        for view in views:
            against += view.misses(points)
            kept = against <= DISSENT * len(views)
            points, against = points[kept], against[kept]
        if not len(points):
            break
        pitch = (high - low) / (VOXELS - 1)
        low, high = points.min(axis=0) - 2 * pitch, points.max(axis=0) + 2 * pitch
    return points


def _unit(vectors: Floats) -> Floats:
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-300)
