"""A surface in a pose, and what is known of that pose."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from recognition.shape.surface import Surface
from viewsphere_core.geometry import Floats, covariance_about, from_rotation_vectors

# A table or another picture can mislead: the part lies on a spacer, or has moved. So a corrected estimate has the
# covariance of a mixture with the uncorrected one. That one's share puts it within the bounds of a large correction.
MISLED = 0.3
LARGE_BY_PICTURE = 3.0  # standard deviations


@dataclass(frozen=True, eq=False)
class Solid:
    """A surface about the middle of its bounding box, where turns and shifts are least entangled."""

    surface: Surface

    @cached_property
    def middle(self) -> Floats:
        return (self.surface.vertices.min(axis=0) + self.surface.vertices.max(axis=0)) / 2

    @cached_property
    def vertices(self) -> Floats:
        return self.surface.vertices - self.middle

    @cached_property
    def radius(self) -> float:
        return float(np.linalg.norm(self.vertices, axis=1).max())

    @cached_property
    def centroid(self) -> Floats:
        """Of its surface, which stands in for its centre of mass. By area: a CAD mesh has its vertices at details."""
        corners = self.vertices[self.surface.faces]
        areas = np.linalg.norm(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]), axis=1)
        return areas @ corners.mean(axis=1) / areas.sum()

    @cached_property
    def extremes(self) -> Floats:
        """The vertices that can touch a plane: those farthest in directions some ten degrees apart."""
        directions = np.random.default_rng(0).normal(size=(3, 600)).astype(np.float32)
        return self.vertices[np.unique((directions.T @ self.vertices.T.astype(np.float32)).argmax(axis=1))]

    @cached_property
    def winding(self) -> int:
        """1 or -1, for faces that run counter-clockwise or clockwise from outside; 0 if it is open."""
        faces = self.surface.faces.astype(np.int64)
        after = faces[:, [1, 2, 0]]
        if not np.array_equal(np.sort(faces << 32 | after, axis=None), np.sort(after << 32 | faces, axis=None)):
            return 0
        return int(np.sign(np.linalg.det(self.vertices[faces]).sum()))


class Estimate(NamedTuple):
    """A point X lies at `turn @ X + place`. A change is a shift and a rotation vector about `place`, in those axes."""

    turn: Floats
    place: Floats
    covariance: Floats  # (6, 6), of a change

    def changed(self, change: Floats) -> "Estimate":
        return self._replace(turn=from_rotation_vectors(change[3:6]) @ self.turn, place=self.place + change[:3])

    def updated(self, misses: Floats, slopes: Floats, covariance: Floats, large: float) -> "Estimate":
        """A Kalman update. `slopes` are the misses' by a change, and their `covariance` includes this estimate's.

        A correction by `large` standard deviations is doubted in full, and a small one hardly.
        """
        gain = np.linalg.solve(covariance, slopes @ self.covariance).T
        step, left = -gain @ misses, self.covariance - gain @ slopes @ self.covariance
        share = MISLED * min(step @ np.linalg.solve(self.covariance, step) / large**2, 1) ** 2
        mixed = (1 - share) * (left + left.T) / 2 + share * (self.covariance + np.outer(step, step))
        return self.changed(step)._replace(covariance=mixed)

    def fused(self, other: "Estimate") -> "Estimate":
        """With an independent estimate in the same axes."""
        misses = np.append(self.place - other.place, cv2.Rodrigues(self.turn @ other.turn.T)[0]).astype(np.float64)
        return self.updated(misses, np.eye(6), self.covariance + other.covariance, LARGE_BY_PICTURE)

    def about(self, point: Floats) -> "Estimate":
        """With this point of the object as its origin."""
        arm = self.turn @ point
        return Estimate(self.turn, self.place + arm, covariance_about(self.covariance, arm))

    def seen_by(self, camera_pose: Floats) -> "Estimate":
        """In other axes, to which a (4, 4) transform leads."""
        turn = camera_pose[:3, :3]
        both = np.kron(np.eye(2), turn)
        return Estimate(turn @ self.turn, turn @ self.place + camera_pose[:3, 3], both @ self.covariance @ both.T)
