"""Parts to build objects from. A part's paint is one colour (blue, green, red) or a picture."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np
from numpy.typing import ArrayLike

from simulators.render.mesh import Mesh, unit, vertex_normals
from viewsphere_core.frame import Image
from viewsphere_core.geometry import Floats

_ATLAS_MARGIN = 8  # texels around each part's picture, so that reduced textures do not bleed


def surface(grid: Floats, paint: ArrayLike, uv: Floats | None = None, *, closed: bool = True) -> Mesh:
    """The surface through a (rows, columns, 3) grid. If closed, its last column repeats its first."""
    rows, columns = grid.shape[:2]
    index = np.arange(rows * columns, dtype=np.int32).reshape(rows, columns)
    a, b, c, d = index[:-1, :-1], index[:-1, 1:], index[1:, 1:], index[1:, :-1]
    faces = np.stack([a, b, c, a, c, d], axis=-1).reshape(-1, 3)
    if closed:
        index[:, -1] = index[:, 0]
    vertices, welded = grid.reshape(-1, 3), index.ravel()
    normals = vertex_normals(vertices, welded[faces])[welded]
    if uv is None:
        uv = np.stack(np.meshgrid(np.linspace(0, 1, columns), np.linspace(1, 0, rows)), axis=-1)
    paint = np.asarray(paint)
    colour, texture = (255.0, paint) if paint.ndim == 3 else (paint, None)
    return Mesh(vertices, faces, normals, np.full(vertices.shape, colour, np.float64), uv.reshape(-1, 2), texture)


def lathe(
    profile: ArrayLike, paint: ArrayLike, *, depth: float = 1.0, squareness: float = 2.0, segments: int = 40
) -> Mesh:
    """A (radius, z) profile turned about z; a point given twice is a sharp edge. A picture wraps around it.

    The section is a superellipse, `depth` times as deep as wide: round at a squareness of 2, boxy above.
    """
    radius, z = np.asarray(profile, np.float64).T
    angle = np.linspace(0, 2 * np.pi, segments + 1)
    ring = np.array([-np.sin(angle), np.cos(angle)])
    ring = ring / (np.abs(ring) ** squareness).sum(axis=0) ** (1 / squareness) * [[1], [depth]]
    grid = np.stack(np.broadcast_arrays(np.outer(radius, ring[0]), np.outer(radius, ring[1]), z[:, None]), axis=-1)
    uv = np.stack(np.meshgrid(_along(*ring), 1 - _along(radius, z)), axis=-1)
    return surface(grid, paint, uv)


def ball(radii: tuple[float, float, float], paint: ArrayLike, *, segments: int = 20) -> Mesh:
    latitude = np.linspace(0, np.pi, segments // 2 + 1)
    profile = np.column_stack([radii[0] * np.sin(latitude), -radii[2] * np.cos(latitude)])
    return lathe(profile, paint, depth=radii[1] / radii[0], segments=segments)


def tube(path: ArrayLike, radius: ArrayLike, paint: ArrayLike, *, width: float = 1.0, segments: int = 12) -> Mesh:
    """A capped tube along a path of (x, z) points in the plane y = 0, `width` times as wide across that plane."""
    x, z = np.asarray(path, np.float64).T
    centres = np.column_stack([x, np.zeros_like(x), z])
    sideways = np.cross(unit(np.gradient(centres, axis=0)), (0, 1, 0))
    radii = np.interp(np.linspace(0, 1, len(x)), np.linspace(0, 1, np.size(radius)), np.atleast_1d(radius))
    angle = np.linspace(0, 2 * np.pi, segments + 1)[:, None]
    rings = radii[:, None, None] * (np.cos(angle) * sideways[:, None] + np.sin(angle) * (0, width, 0))
    grid = np.pad(centres[:, None] + rings, ((2, 2), (0, 0), (0, 0)), mode="edge")
    grid[0], grid[-1] = centres[0], centres[-1]
    return surface(grid, paint)


def box(size: ArrayLike, paints: Sequence[ArrayLike], bevel: float = 2.0) -> list[Mesh]:
    """A centred box. Its paints are for the front (-y), back, right, left, top and bottom, repeated if fewer."""
    half = np.asarray(size, np.float64) / 2
    bevel = min(bevel, 0.9 * half.min())
    x, y, z = np.eye(3)
    sides = []
    for number, (right, up) in enumerate([(x, z), (-x, z), (y, z), (-y, z), (x, y), (x, -y)]):
        reach = [half @ np.abs(direction) for direction in (right, up)]
        across, upward = np.meshgrid(*([-r, bevel / 2 - r, bevel - r, r - bevel, r - bevel / 2, r] for r in reach))
        sharp = across[..., None] * right + upward[..., None] * up + np.cross(right, up) * half
        core = np.clip(sharp, bevel - half, half - bevel)
        uv = np.stack([0.5 + across / (2 * reach[0]), 0.5 - upward / (2 * reach[1])], axis=-1)
        side = surface(core + bevel * unit(sharp - core), paints[number % len(paints)], uv, closed=False)
        sides.append(replace(side, normals=unit(sharp - core).reshape(-1, 3)))
    return sides


def arc(centre: tuple[float, float], radii: tuple[float, float], start: float, end: float, points: int = 14) -> Floats:
    """Points of an ellipse between two angles in degrees: a path or a piece of a profile."""
    angle = np.radians(np.linspace(start, end, points))
    return np.column_stack([np.cos(angle), np.sin(angle)]) * radii + centre


def rounded(corners: ArrayLike, times: int = 2) -> Floats:
    """The same line with its corners cut (Chaikin's scheme)."""
    line = np.asarray(corners, np.float64)
    for _ in range(times):
        cuts = np.stack([0.75 * line[:-1] + 0.25 * line[1:], 0.25 * line[:-1] + 0.75 * line[1:]], axis=1)
        line = np.vstack([line[:1], cuts.reshape(-1, 2)[1:-1], line[-1:]])
    return line


def combine(parts: Sequence[Mesh], mottle: Image | None = None) -> Mesh:
    """One mesh with one texture. Parts that have no picture are stained with `mottle`, if given."""
    plain = np.full((8, 8, 3), 255, np.uint8) if mottle is None else mottle
    pictures = [plain, *(part.texture for part in parts if part.texture is not None)]
    width, margin = max(picture.shape[1] for picture in pictures) + 2 * _ATLAS_MARGIN, _ATLAS_MARGIN
    strips = [
        cv2.copyMakeBorder(picture, margin, margin, margin, width - margin - picture.shape[1], cv2.BORDER_REPLICATE)
        for picture in pictures
    ]
    tops = np.cumsum([0] + [len(strip) for strip in strips])
    vertices = np.vstack([part.vertices for part in parts])
    slant = np.array([[0.7, 0.35], [-0.45, 0.5], [0.3, -0.75]]) / (2 * np.linalg.norm(vertices, axis=1).max())
    uv, faces, printed, first_vertex = [], [], 0, 0
    for part in parts:
        printed += part.texture is not None
        strip, own = (0, 0.5 + part.vertices @ slant) if part.texture is None else (printed, part.uv)
        uv.append((own * pictures[strip].shape[1::-1] + (margin, tops[strip] + margin)) / (width, tops[-1]))
        faces.append(part.faces + np.int32(first_vertex))
        first_vertex += len(part.vertices)
    normals, colours = np.vstack([part.normals for part in parts]), np.vstack([part.colours for part in parts])
    return Mesh(vertices, np.vstack(faces), normals, colours, np.vstack(uv), np.vstack(strips))


def _along(x: Floats, y: Floats) -> Floats:
    """Each point's share of the way along a line."""
    lengths = np.concatenate([[0], np.cumsum(np.hypot(np.diff(x), np.diff(y)))])
    return lengths / lengths[-1]
