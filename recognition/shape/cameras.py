"""The cameras of an object's key views, as matrices."""

from typing import NamedTuple

import numpy as np

from recognition.modelling.hull import Projection
from recognition.modelling.keyviews import RADIUS, SIDE, KeyView
from viewsphere_core.geometry import Floats


class PosedView(NamedTuple):
    """A key view with its camera. Lengths are in the object's unit."""

    key: KeyView
    rotation: Floats
    matrix: Floats  # (3, 4), to the working picture's pixels; its last row is 1 at the pivot

    @property
    def cutout_matrix(self) -> Floats:
        zoom = RADIUS / self.key.radius
        shift = (SIDE - 1) / 2 - zoom * self.key.centre
        return np.array([[zoom, 0, shift[0]], [0, zoom, shift[1]], [0, 0, 1]]) @ self.matrix


def posed_views(keys: list[KeyView], rotations: Floats, projection: Projection, ray: Floats) -> list[PosedView]:
    """`ray` leads from the camera to the pivot, which need not lie on its axis."""
    return [
        PosedView(key, turn, projection.matrix(turn, key.nearness, ray))
        for key, turn in zip(keys, rotations, strict=True)
    ]
