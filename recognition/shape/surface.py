"""An object's surface: making it, and keeping it among a model's arrays."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from recognition.learned import Arrays
from recognition.modelling.hull import Projection
from recognition.modelling.keyviews import KeyView
from recognition.modelling.views import farthest_first
from recognition.shape.cameras import PosedView, posed_views
from recognition.shape.carving import PITCH, carve
from recognition.shape.hollows import hollowed
from recognition.shape.meshing import subdivided
from recognition.shape.painting import paint
from viewsphere_core.camera import Calibration
from viewsphere_core.geometry import Floats
from viewsphere_core.raster import Faces

PREFIX = "surface."
CARVING_VIEWS, STEREO_VIEWS, PAINTING_VIEWS = 96, 24, 32
HIGHEST_RING = 0.8  # the sine of the elevation above which views say nothing of a base
RIM_SLOPES = np.radians([10.0, 30.0])
GIVEN_EDGE = 2.5 * PITCH


class Surface(NamedTuple):
    """In the object's frame: millimetres if it is calibrated."""

    vertices: Floats
    faces: Faces
    colours: NDArray[np.uint8]  # blue, green and red of each vertex
    exact: bool  # it is a given mesh

    @classmethod
    def stored_in(cls, arrays: Arrays) -> "Surface | None":
        if PREFIX + "vertices" not in arrays:
            return None
        vertices, faces, colours, exact = (arrays[PREFIX + name] for name in cls._fields)
        return cls(vertices.astype(np.float64), faces.astype(np.int32), colours, bool(exact[0]))

    def arrays(self) -> dict[str, NDArray]:
        small = self.faces.astype(np.min_scalar_type(len(self.vertices)))
        values: list[NDArray] = [self.vertices.astype(np.float32), small, self.colours, np.array([self.exact])]
        return {PREFIX + name: value for name, value in zip(self._fields, values, strict=True)}


def make_surface(
    keys: list[KeyView],
    rotations: Floats,
    projection: Projection,
    rig: Calibration | None,
    mesh: tuple[Floats, Faces] | None,
) -> Surface | None:
    """From the `mesh`, in the rig camera's distances, or else from the views. None if their outlines share no space."""
    pivot = np.array(rig.pivot_mm if rig else (0.0, 0.0, 1.0))
    length = projection.inverse_depth * pivot[2] if rig else 1.0
    views = posed_views(keys, rotations, projection, pivot)
    order = farthest_first(rotations[:, 2], CARVING_VIEWS)
    if mesh and rig:
        vertices, faces = subdivided(mesh[0] / projection.inverse_depth, mesh[1], GIVEN_EDGE)
    else:
        volume = carve([views[index] for index in order], projection.unit)
        vertices, faces = hollowed(volume, views, order[:STEREO_VIEWS]).surface()
        if not len(faces):
            return None
        _flatten_base(vertices, views)
    colours = paint(vertices, faces, [views[index] for index in order[:PAINTING_VIEWS]])
    return Surface(vertices * length, faces, colours, bool(mesh and rig))


def _flatten_base(vertices: Floats, views: list[PosedView]) -> None:
    """Seen only from above, a hull tapers on below the object.

    Planes a little steeper than the lowest line of sight touch the object itself. Two such slopes give the rounding of
    its rim, and so the height at which that ends.
    """
    lowest = min(-view.rotation[2, 2] - view.matrix[2, :3] @ view.rotation[2] * vertices[:, 2].min() for view in views)
    if not 0 < lowest < HIGHEST_RING:
        return
    slopes, around = np.arcsin(lowest) + RIM_SLOPES, np.arange(16) * np.pi / 8
    heights = []
    for slope in slopes:
        normals = np.column_stack(
            [np.sin(slope) * np.cos(around), np.sin(slope) * np.sin(around), [-np.cos(slope)] * 16]
        )
        heights.append(np.quantile(vertices[(normals @ vertices.T).argmax(axis=1), 2], 0.25))
    rises = 1 - np.cos(slopes)
    vertices[:, 2] = vertices[:, 2].clip(heights[0] - (heights[1] - heights[0]) * rises[0] / (rises[1] - rises[0]))
