"""The mesh that an object was taught from, kept as a note in its dataset."""

import base64
import zlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from acquisition.store import View
from recognition.shape.meshing import simplified
from viewsphere_core.geometry import Floats
from viewsphere_core.raster import Faces

MESH_NOTE = "mesh"


def mesh_note(vertices: Floats, faces: Faces, views: Sequence[View]) -> dict[str, Any]:
    """`vertices` are in the frame of the views made from it, and in their camera's distances."""
    vertices, faces = simplified(vertices, faces)
    data = zlib.compress(vertices.astype("<f4").tobytes() + faces.astype("<i4").tobytes(), 1)
    marks = [view.digest for view in views[:: len(views) // 8 + 1]]
    return {"views": marks, "vertices": len(vertices), "data": base64.b64encode(data).decode()}


def noted_mesh(note: Mapping[str, Any] | None, views: Sequence[View]) -> tuple[Floats, Faces] | None:
    """Unless the object's views have since been replaced."""
    if not note or {view.digest for view in views}.isdisjoint(note["views"]):
        return None
    data, count = zlib.decompress(base64.b64decode(note["data"])), 3 * note["vertices"]
    vertices, faces = np.frombuffer(data, "<f4", count), np.frombuffer(data, "<i4", offset=4 * count)
    return vertices.reshape(-1, 3).astype(np.float64), faces.reshape(-1, 3).astype(np.int32)
