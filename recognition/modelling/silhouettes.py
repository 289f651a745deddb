"""What outlines say about cameras in any poses: whether they show one rigid body, and where that body is."""

from collections.abc import Sequence
from copy import copy
from itertools import combinations

import cv2
import numpy as np
from numpy.typing import NDArray

from viewsphere_core.frame import Mask
from viewsphere_core.framing import CameraPose
from viewsphere_core.geometry import Floats

CORNERS = 64  # of an outline's convex hull
SLACK, SLACK_PIXELS = 0.025, 1.0  # of the body's radius, and of a mask, by which sound outlines may disagree


class Silhouette:
    """The cone from a camera round the convex hull of a mask, which may be of the picture shrunk."""

    def __init__(self, pose: CameraPose, mask: Mask) -> None:
        self.pose = pose.resized((mask.shape[1], mask.shape[0]))
        outline = np.concatenate(cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0])[:, 0]
        turn = np.linspace(0, 2 * np.pi, CORNERS, endpoint=False)
        corners = outline[(outline @ [np.cos(turn), np.sin(turn)]).argmax(axis=0)]
        self.cut = ((corners < 2) | (corners > np.array(mask.shape[::-1]) - 3)).any(axis=1)  # by the picture's edge
        self.rays = _unit(self.pose.camera.rays(corners.astype(float))) @ self.pose.turn  # in the object's axes

    @property
    def axis(self) -> Floats:
        return _unit(self.rays.min(axis=0) + self.rays.max(axis=0))

    @property
    def spread(self) -> float:
        """The body's radius over its distance."""
        return float(np.linalg.norm(self.rays - self.axis, axis=1).max())

    def moved(self, turn: Floats, shift: Floats, scale: float) -> "Silhouette":
        """See `CameraPose.in_frame`."""
        other = copy(self)
        other.pose, other.rays = self.pose.in_frame(turn, shift, scale), self.rays @ turn.T
        return other

    def holds(self, points: Floats, margin: float = 0.0) -> NDArray[np.bool_]:
        """Which points (N, 3) may lie within `margin` of the body."""
        following = np.roll(self.rays, -1, axis=0)
        inward = _unit(np.cross(self.rays, following))[~(self.cut & np.roll(self.cut, -1))]
        return ((points - self.pose.centre) @ inward.T >= -margin).all(axis=1)


def nearest_point(origins: Floats, directions: Floats) -> Floats:
    """The point nearest to these lines, with Cauchy weights."""
    directions = _unit(directions)
    across, weights = np.eye(3) - directions[:, :, None] * directions[:, None], np.ones(len(origins))
    for _ in range(4):
        weighted = across * weights[:, None, None]
        point = np.linalg.lstsq(weighted.sum(axis=0), np.einsum("nij,nj->i", weighted, origins))[0]
        misses = np.linalg.norm(np.einsum("nij,nj->ni", across, point - origins), axis=1)
        weights = 1 / (1 + np.square(misses / (2 * np.median(misses) + 1e-12)))
    return point


def bounding_sphere(silhouettes: Sequence[Silhouette]) -> tuple[Floats, float]:
    """About the body's middle and radius."""
    centres = np.array([each.pose.centre for each in silhouettes])
    middle = nearest_point(centres, np.array([each.axis for each in silhouettes]))
    return middle, float(np.median([each.spread for each in silhouettes] * np.linalg.norm(centres - middle, axis=1)))


def disagreements(first: Sequence[Silhouette], second: Sequence[Silhouette], middle: Floats, radius: float) -> Floats:
    """For each pair, its larger tangency error, of which sound outlines stay below 1; NaN if there is none."""
    pixels = [np.array([1 / (each.spread * each.pose.camera.focal) for each in views]) for views in (first, second)]
    errors = np.fmax.reduce(abs(tangency_errors(first, second, middle, radius)), axis=2)
    return errors / (SLACK + SLACK_PIXELS * np.maximum.outer(*pixels))


def tangency_errors(first: Sequence[Silhouette], second: Sequence[Silhouette], middle: Floats, radius: float) -> Floats:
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
        angles = np.arctan2(
            np.einsum(product, aside, own, optimize=True), np.einsum(product, inward, own, optimize=True)
        )
        extremes = np.stack([angles.argmin(axis=2), angles.argmax(axis=2)], axis=2)
        found = np.take_along_axis(angles, extremes, 2)
        unknown = np.take_along_axis(np.einsum(axes, np.ones(angles.shape[:2], bool), edge), extremes, 2)
        ends.append(np.where(unknown | (np.ptp(found, axis=2, keepdims=True) > 2), np.nan, found))
    return np.where(reach > 1.5 * radius, (ends[0] - ends[1]) * reach / radius, np.nan)


def frontier_points(silhouettes: Sequence[Silhouette], widest: float) -> Floats:
    """Points (N, 3) of the surface: where a plane through two cameras, 15° to `widest` apart, touches the body."""
    middle, _ = bounding_sphere(silhouettes)
    points = []
    for one, other in combinations(silhouettes, 2):
        if np.cos(np.radians(widest)) < one.axis @ other.axis < 0.97:
            along = other.pose.centre - one.pose.centre
            aside = _unit(np.cross(along, middle - one.pose.centre))
            slopes = [each.rays @ aside / (each.rays @ np.cross(aside, along)) for each in (one, other)]
            for end in (np.argmin, np.argmax):
                rays = np.column_stack([one.rays[end(slopes[0])], -other.rays[end(slopes[1])]])
                points.append(one.pose.centre + rays[:, 0] * np.linalg.solve(rays.T @ rays, rays.T @ along)[0])
    return np.reshape(points, (-1, 3))


def carve(silhouettes: Sequence[Silhouette], points: Floats, margin: float = 0.0) -> Floats:
    """Those of the points (N, 3) that every cone holds."""
    for each in silhouettes:
        points = points[each.holds(points, margin)]
    return points


def _unit(vectors: Floats) -> Floats:
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-300)
