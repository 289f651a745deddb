"""Triangles with colours and a texture."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from viewsphere_core.frame import Image
from viewsphere_core.geometry import Floats
from viewsphere_core.raster import Faces

Symmetry = Literal["none", "half-turn", "round"]
Singles = NDArray[np.float32]


@dataclass(frozen=True, eq=False)
class Mesh:
    """An object in millimetres, z up. A point's colour is its vertex colour times the texture there."""

    vertices: Floats  # (N, 3)
    faces: Faces  # (M, 3)
    normals: Floats  # (N, 3), on the side from which the faces run counter-clockwise; both sides are drawn
    colours: Floats  # (N, 3): blue, green, red, 0 to 255
    uv: Floats  # (N, 2): 0 to 1 from the texture's top left corner
    texture: Image | None = None
    gloss: float = 0.15  # a highlight's share of white
    name: str = ""
    symmetry: Symmetry = "none"
    from_file: Floats | None = None  # (4, 4): the turn, scale and shift that brought a file's coordinates here

    @classmethod
    def from_picture(cls, picture: Image, width_mm: float, height_mm: float) -> "Mesh":
        """A sheet lying face up and centred at z = 0. The picture's right is +x and its top is +y."""
        uv = np.array([[0.0, 0.0], [1.0, 0.0], [1.0, 1.0], [0.0, 1.0]])
        vertices = np.column_stack([(uv - 0.5) * (width_mm, -height_mm), np.zeros(4)])
        faces = np.array([[0, 2, 1], [0, 3, 2]], np.int32)
        texture = np.dstack([picture] * 3) if picture.ndim == 2 else picture
        return cls(vertices, faces, vertex_normals(vertices, faces), np.full((4, 3), 255.0), uv, texture, gloss=0.0)

    @cached_property
    def diameter(self) -> float:
        """Of the smallest sphere around the origin that holds the object."""
        return 2 * float(np.linalg.norm(self.vertices, axis=1).max())

    @cached_property
    def base(self) -> float:
        """The height on which it stands."""
        return float(self.vertices[:, 2].min())

    def moved(self, shift: ArrayLike = 0.0, turn: ArrayLike = (0.0, 0.0, 0.0)) -> "Mesh":
        """Turned by a rotation vector in degrees, then shifted."""
        matrix = cv2.Rodrigues(np.radians(np.asarray(turn, np.float64)))[0]
        return replace(self, vertices=self.vertices @ matrix.T + np.asarray(shift), normals=self.normals @ matrix.T)

    def fitted(self, diameter: float) -> "Mesh":
        """With the middle of its bounding box at the origin, and scaled to this diameter."""
        centred = self.moved(-(self.vertices.min(axis=0) + self.vertices.max(axis=0)) / 2)
        return replace(centred, vertices=centred.vertices * (diameter / centred.diameter))

    def named(self, name: str, symmetry: Symmetry = "none") -> "Mesh":
        return replace(self, name=name, symmetry=symmetry)

    @cached_property
    def shading_inputs(self) -> tuple[Singles, Singles, NDArray[np.uint8], NDArray[np.int64]]:
        """What the shader reads: normal, colour and uv of each vertex; twice each face's area in texels; the
        texels of the texture at every halving, in one list; and each halving's start, width and height."""
        levels = [np.full((1, 1, 3), 255, np.uint8) if self.texture is None else self.texture]
        while min(levels[-1].shape[:2]) >= 8:
            height, width = levels[-1].shape[:2]
            levels.append(np.asarray(cv2.resize(levels[-1], (width // 2, height // 2), interpolation=cv2.INTER_AREA)))
        starts = np.cumsum([0] + [level.size // 3 for level in levels])
        table = np.array([(start, *level.shape[1::-1]) for start, level in zip(starts, levels, strict=False)], np.int64)
        first, second = ((self.uv[self.faces[:, k]] - self.uv[self.faces[:, 0]]) * table[0, 1:] for k in (1, 2))
        areas = np.abs(first[:, 0] * second[:, 1] - first[:, 1] * second[:, 0])
        attributes = np.ascontiguousarray(np.hstack([self.normals, self.colours / 255, self.uv]), np.float32)
        return attributes, areas.astype(np.float32), np.concatenate([level.reshape(-1, 3) for level in levels]), table


def unit(vectors: ArrayLike) -> Floats:
    """Along the last axis; a zero vector stays zero."""
    return np.asarray(vectors) / np.maximum(np.linalg.norm(np.asarray(vectors), axis=-1, keepdims=True), 1e-12)


def face_normals(vertices: Floats, faces: Faces) -> Floats:
    """As long as twice each face's area."""
    return np.cross(vertices[faces[:, 1]] - vertices[faces[:, 0]], vertices[faces[:, 2]] - vertices[faces[:, 0]])


def vertex_normals(vertices: Floats, faces: Faces) -> Floats:
    """Weighted by area, so that a large face stays flat beside a narrow bevel."""
    weights = np.repeat(face_normals(vertices, faces), 3, axis=0)
    return unit(np.column_stack([np.bincount(faces.ravel(), column, len(vertices)) for column in weights.T]))
