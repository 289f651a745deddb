"""A surface in a pose, and what is known of that pose."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from recognition.shape.surface import Surface
from viewsphere_core.geometry import Floats, covariance_about, from_rotation_vectors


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
        """Of its surface, which stands in for its centre of mass."""
        return self.vertices.mean(axis=0)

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

    def about(self, point: Floats) -> "Estimate":
        """With this point of the object as its origin."""
        arm = self.turn @ point
        return Estimate(self.turn, self.place + arm, covariance_about(self.covariance, arm))

    def seen_by(self, camera_pose: Floats) -> "Estimate":
        """In other axes, to which a (4, 4) transform leads."""
        turn = camera_pose[:3, :3]
        both = np.kron(np.eye(2), turn)
        return Estimate(turn @ self.turn, turn @ self.place + camera_pose[:3, 3], both @ self.covariance @ both.T)
