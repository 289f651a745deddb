"""Moulded shapes: lumps that melt into each other, as a distance field turned into triangles (surface nets)."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.typing import ArrayLike, NDArray

from simulators.render.mesh import Faces, Mesh, Singles, unit, vertex_normals
from viewsphere_core.geometry import Floats

_CELLS = 45_000
Axes = Sequence[Singles]  # x, y and z, which broadcast against each other


@dataclass(frozen=True)
class Lump:
    """A rounded box or, with `end`, a rounded cone from `centre` to there."""

    centre: tuple[float, float, float]
    radius: float
    colour: ArrayLike
    end: tuple[float, float, float] | None = None
    end_radius: float | None = None
    core: tuple[float, float, float] = (0.0, 0.0, 0.0)  # half the sides of the box that the radius rounds
    carve: bool = False  # cut it out of the lumps before it

    def distance(self, axes: Axes) -> Singles:
        offsets = [axis - np.float32(middle) for axis, middle in zip(axes, self.centre, strict=True)]
        radius = np.asarray(self.radius, np.float32)
        if self.end is not None:
            way = np.subtract(self.end, self.centre).astype(np.float32)
            share = np.clip(sum(o * (w / (way @ way)) for o, w in zip(offsets, way, strict=True)), 0, 1)
            offsets = [o - share * w for o, w in zip(offsets, way, strict=True)]
            radius = radius + share * np.float32((self.end_radius or self.radius) - self.radius)
        if any(self.core):
            offsets = [np.maximum(np.abs(o) - np.float32(c), 0) for o, c in zip(offsets, self.core, strict=True)]
        return np.sqrt(offsets[0] ** 2 + offsets[1] ** 2 + offsets[2] ** 2) - radius

    def corners(self) -> Floats:
        reach = max(self.radius, self.end_radius or 0) + np.array(self.core)
        return np.array([point + sign * reach for point in (self.centre, self.end or self.centre) for sign in (-1, 1)])


def sculpt(lumps: Sequence[Lump], melt: float) -> Mesh:
    """Lumps within `melt` of each other run together. Hollows are darkened, as little light gets there."""
    solid = [lump for lump in lumps if not lump.carve]
    corners = np.vstack([lump.corners() for lump in solid])
    sides = np.ptp(corners, axis=0) + melt
    cell = (sides.prod() / _CELLS) ** (1 / 3)
    origin = corners.min(axis=0) - melt / 2 - cell
    lines = [(origin[k] + cell * np.arange(sides[k] / cell + 3)).astype(np.float32) for k in range(3)]
    points, faces = _surface_net(_field(lumps, np.ix_(*lines), melt))
    vertices = origin + cell * points

    def field_at(places: Floats) -> Singles:
        return _field(lumps, list(np.ascontiguousarray(places.T, np.float32)), melt)

    steps = 0.5 * cell * np.array([[1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]])
    slopes = field_at((vertices + steps[:, None]).reshape(-1, 3)).reshape(4, -1).T @ steps
    normals = unit(unit(slopes) + 0.2 * vertex_normals(vertices, faces))
    distances = np.array([lump.distance(list(vertices.T.astype(np.float32))) for lump in solid])
    weights = np.exp((distances.min(axis=0) - distances) / (0.2 * cell)).T
    colours = weights @ [np.broadcast_to(lump.colour, 3) for lump in solid] / weights.sum(axis=1, keepdims=True)
    openness = np.clip(field_at(vertices + 3 * cell * normals) / (3 * cell), 0, 1)
    return Mesh(vertices, faces, normals, colours * (0.55 + 0.45 * openness[:, None]), np.zeros((len(vertices), 2)))


def _field(lumps: Sequence[Lump], axes: Axes, melt: float) -> Singles:
    field = lumps[0].distance(axes)
    for lump in lumps[1:]:
        sign, reach = (-1, np.float32(melt / 3)) if lump.carve else (1, np.float32(melt))
        field, other = sign * field, lump.distance(axes)
        field = sign * (np.minimum(field, other) - np.maximum(reach - np.abs(field - other), 0) ** 2 / (4 * reach))
    return field


def _surface_net(field: Singles) -> tuple[Floats, Faces]:
    """A vertex in each cell that the surface crosses, and a quad across each crossed edge; in grid units."""
    inside: NDArray[np.bool_] = np.pad(field[1:-1, 1:-1, 1:-1] < 0, 1)
    strides = np.array([field.shape[1] * field.shape[2], field.shape[2], 1])
    quads, crossings = [], []
    for axis in range(3):
        starts = np.argwhere(np.diff(inside, axis=axis))
        edges = starts @ strides
        near, far = field.flat[edges], field.flat[edges + strides[axis]]
        crossings.append(starts + np.outer(np.clip(near / (near - far + 1e-12), 0, 1), np.eye(3)[axis]))
        around = np.array([back @ np.roll(strides, -axis)[1:] for back in np.array([*product((0, 1), repeat=2)])])
        cells = edges[:, None] - around[[0, 2, 3, 1]]
        quads.append(np.where(inside.flat[edges][:, None], cells, cells[:, ::-1]))
    corners = np.unique(np.vstack(quads).ravel(), return_inverse=True)[1]
    sums = [np.bincount(corners, np.repeat(column, 4)) for column in np.vstack(crossings).T]
    faces = corners.reshape(-1, 4)[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)
    return np.column_stack(sums) / np.bincount(corners)[:, None], np.ascontiguousarray(faces, np.int32)
