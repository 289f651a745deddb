"""What a camera should see of a solid, under the light that the picture shows."""

import numpy as np
from numpy.typing import NDArray

from recognition.kernels.simd import kernel, part
from recognition.metric.solid import Solid
from viewsphere_core.geometry import Floats
from viewsphere_core.raster import Faces, rasterise

Planes = NDArray[np.float32]
ALBEDO, NORMAL, COVERAGE, DEPTH, PLANES = 0, 3, 6, 7, 8
HARMONICS = 9
BLACK = 10.0  # added to all levels, so that ratios of dark ones stay calm
LIGHT_SAMPLES = 400
LIGHT_SPREAD = 0.08  # the contrast from which a pixel is taken to show something else


def render(solid: Solid, turn: Floats, place: Floats, focal: float, side: int) -> Planes:
    """Shape (side, side, PLANES), for a pinhole with its axis in the middle. Four samples make a pixel."""
    points, faces = _projected(solid.vertices, solid.surface.faces, solid.winding, turn, place, focal, side)
    return _drawn(points, faces, solid.surface.colours, focal, side)


@kernel
def _projected(
    vertices: Floats, faces: Faces, winding: int, turn: Floats, place: Floats, focal: float, side: int
) -> tuple[Floats, Faces]:
    """The points that `rasterise` takes, and the faces that are not turned away."""
    points = np.empty_like(vertices)
    for n in range(len(vertices)):
        x, y, z = vertices[n, 0], vertices[n, 1], vertices[n, 2]
        close = points[n, 2] = 1 / (turn[2, 0] * x + turn[2, 1] * y + turn[2, 2] * z + place[2])
        for k in range(2):
            points[n, k] = (
                (turn[k, 0] * x + turn[k, 1] * y + turn[k, 2] * z + place[k]) * close * 2 * focal + side - 0.5
            )
    front, count = np.empty_like(faces), 0
    for n in range(len(faces)):
        a, b, c = front[count, 0], front[count, 1], front[count, 2] = faces[n, 0], faces[n, 1], faces[n, 2]
        x, y = points[a, 0], points[a, 1]
        count += winding * ((points[b, 0] - x) * (points[c, 1] - y) - (points[c, 0] - x) * (points[b, 1] - y)) <= 0
    return points, front[:count]


@kernel
def _drawn(points: Floats, faces: Faces, colours: NDArray, focal: float, side: int) -> Planes:
    nearest, closeness = np.full((2 * side, 2 * side), -1, np.int32), np.zeros((2 * side, 2 * side), np.float32)
    rasterise(points, faces, nearest, closeness)
    planes = np.zeros((side, side, PLANES), np.float32)
    for row in range(side):
        for column in range(side):
            covered = y = x = 0
            for sample in range(4):
                if nearest[2 * row + sample // 2, 2 * column + sample % 2] >= 0:
                    covered, y, x = covered + 1, 2 * row + sample // 2, 2 * column + sample % 2
            if covered:
                # A pixel is shaded once: in its middle, unless that may lie off the solid.
                middle = (2 * column + 0.5, 2 * row + 0.5) if covered == 4 else (float(x), float(y))
                _shade(points, faces, nearest[y, x], colours, middle, 2 * focal, planes, row, column)
                planes[row, column, COVERAGE], planes[row, column, DEPTH] = covered / 4, 1 / closeness[y, x]
    return planes


@part
def _shade(
    points: Floats,
    faces: Faces,
    face: int,
    colours: NDArray,
    at: tuple,
    focal: float,
    planes: Planes,
    row: int,
    column: int,
) -> None:
    """Set a pixel's colour and normal from a face."""
    (x, y), a, b, c, out = at, faces[face, 0], faces[face, 1], faces[face, 2], planes[row, column]
    ax, ay, bx, by = points[a, 0] - x, points[a, 1] - y, points[b, 0] - x, points[b, 1] - y
    cx, cy = points[c, 0] - x, points[c, 1] - y
    wa, wb, wc = bx * cy - cx * by, cx * ay - ax * cy, ax * by - bx * ay
    share = 1 / (wa + wb + wc)
    for k in range(3):
        out[ALBEDO + k] = min(max((wa * colours[a, k] + wb * colours[b, k] + wc * colours[c, k]) * share, 0), 255)
    to_b, to_c, gain = points[b, 2] - points[a, 2], points[c, 2] - points[a, 2], share * focal / points[a, 2]
    across, down = (to_b * (cy - ay) - to_c * (by - ay)) * gain, (to_c * (bx - ax) - to_b * (cx - ax)) * gain
    length = 1 / np.sqrt(across * across + down * down + 1)
    out[NORMAL], out[NORMAL + 1], out[NORMAL + 2] = across * length, down * length, length


def lit(planes: Planes, picture: NDArray[np.uint8]) -> Planes:
    """Blue, green and red times the coverage, then the coverage.

    The light is a colour and nine spherical harmonics (Ramamoorthi and Hanrahan, 2001), fitted with Cauchy's weights.
    """
    flat, light, cast = planes.reshape(-1, PLANES), np.eye(HARMONICS)[0], np.ones(3)
    inside = np.flatnonzero(flat[:, COVERAGE] == 1)
    if len(inside := inside[:: len(inside) // LIGHT_SAMPLES + 1]) > HARMONICS:
        albedo, seen = flat[inside, :NORMAL] + BLACK, picture.reshape(-1, 3)[inside] + BLACK
        harmonics, weights, grey = _harmonics(flat[inside]), np.ones(len(inside)), albedo.sum(axis=1)
        terms = harmonics * grey[:, None]
        for _ in range(3):
            weighted, ridge = terms.T * weights, 0.003 * (weights @ grey**2) * np.diag(np.arange(HARMONICS) > 0)
            light = np.linalg.solve(weighted @ terms + ridge, weighted @ seen.sum(axis=1))
            expected = albedo * (harmonics @ light).clip(0.05)[:, None]
            cast = (weights @ seen) / (weights @ expected)
            misfit = (abs(seen - expected * cast) / (seen + expected * cast)).max(axis=1)
            weights = 1 / (1 + (misfit / LIGHT_SPREAD) ** 2) ** 2
    return _lit(flat, light, cast).reshape(*planes.shape[:2], 4)


@part
def _terms(pixel: NDArray) -> tuple:
    x, y, z = np.float64(pixel[NORMAL]), np.float64(pixel[NORMAL + 1]), np.float64(pixel[NORMAL + 2])
    return 1.0, x, y, z, x * y, x * z, y * z, x * x - y * y, z * z


@kernel
def _harmonics(flat: Planes) -> Floats:
    terms = np.empty((len(flat), HARMONICS))
    for n in range(len(flat)):
        for k, term in enumerate(_terms(flat[n])):
            terms[n, k] = term
    return terms


@kernel
def _lit(flat: Planes, light: Floats, cast: Floats) -> Planes:
    out = np.zeros((len(flat), 4), np.float32)
    for n in range(len(flat)):
        coverage = flat[n, COVERAGE]
        if coverage > 0:
            shade, terms = 0.0, _terms(flat[n])
            for k in range(HARMONICS):
                shade += light[k] * terms[k]
            for k in range(3):
                out[n, k] = ((flat[n, ALBEDO + k] + BLACK) * max(shade, 0.05) * cast[k] - BLACK) * coverage
            out[n, 3] = coverage
    return out
