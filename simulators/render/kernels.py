"""The renderer's loops. `points` rows are x and y in samples, with samples at whole numbers, and 1 / depth."""

import math

import numpy as np
from numpy.typing import NDArray

from simulators.render.mesh import Faces, Singles
from viewsphere_core.geometry import Floats
from viewsphere_core.jit import kernel


@kernel
def shade(
    points: Floats,
    faces: Faces,
    nearest: Faces,
    closeness: Singles,
    attributes: Singles,
    texel_areas: Singles,
    texels: NDArray[np.uint8],
    levels: NDArray[np.int64],
    lights: Floats,
    colour: Singles,
    coverage: Singles,
) -> None:
    """Fill the pixels from their 2 x 2 samples: shaded once on a smooth surface, and sample by sample at an edge.

    A row of `lights` is, in the object's axes, the directions to the lamp, of its highlight and of the sky;
    then diffuse, ambient and gloss; then its colour.
    """
    for row in range(coverage.shape[0]):
        for column in range(coverage.shape[1]):
            top, left = 2 * row, 2 * column
            first = nearest[top, left]
            covered, smooth = 0, True
            for sample in range(4):
                face = nearest[top + sample // 2, left + sample % 2]
                covered += face >= 0
                if face != first and face >= 0 and first >= 0:
                    a, b = faces[face, 0], faces[first, 0]
                    alike = 0.0  # in normal and in colour
                    for k in range(3):
                        alike += attributes[a, k] * attributes[b, k] - abs(attributes[a, k + 3] - attributes[b, k + 3])
                    step = abs(closeness[top + sample // 2, left + sample % 2] / closeness[top, left] - 1)
                    smooth = smooth and alike > 0.85 and step < 0.004
            coverage[row, column] = covered / 4
            once = smooth and covered == 4
            blue = green = red = 0.0
            for sample in range(1 if once else 4 if covered else 0):
                face = nearest[top + sample // 2, left + sample % 2]
                if face < 0:
                    continue
                x, y = left + (0.5 if once else sample % 2), top + (0.5 if once else sample // 2)
                a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
                ax, ay, bx, by = points[a, 0] - x, points[a, 1] - y, points[b, 0] - x, points[b, 1] - y
                cx, cy = points[c, 0] - x, points[c, 1] - y
                wa, wb, wc = bx * cy - cx * by, cx * ay - ax * cy, ax * by - bx * ay
                area = wa + wb + wc
                side = 1.0 if area > 0 else -1.0  # y runs down, so a face seen from its front has a negative area
                wa, wb = max(wa * side, 0) * points[a, 2], max(wb * side, 0) * points[b, 2]
                wc = max(wc * side, 0) * points[c, 2]
                inverse = 1 / (wa + wb + wc)
                weights = (wa * inverse, wb * inverse, wc * inverse)

                level, footprint = 0, area * side * (0.6 if once else 1.0)
                while texel_areas[face] > footprint and level < len(levels) - 1:
                    level, footprint = level + 1, footprint * 4
                u, v = _mix(attributes, a, b, c, weights, 6), _mix(attributes, a, b, c, weights, 7)
                texel = _texel(texels, levels[level, 0], levels[level, 1], levels[level, 2], u, v)
                albedo_blue = texel[0] * _mix(attributes, a, b, c, weights, 3)
                albedo_green = texel[1] * _mix(attributes, a, b, c, weights, 4)
                albedo_red = texel[2] * _mix(attributes, a, b, c, weights, 5)

                nx, ny = _mix(attributes, a, b, c, weights, 0), _mix(attributes, a, b, c, weights, 1)
                nz = _mix(attributes, a, b, c, weights, 2)
                length = -side / math.sqrt(nx * nx + ny * ny + nz * nz + 1e-12)
                for k in range(len(lights)):
                    facing = max((nx * lights[k, 0] + ny * lights[k, 1] + nz * lights[k, 2]) * length, 0)
                    mirror = max((nx * lights[k, 3] + ny * lights[k, 4] + nz * lights[k, 5]) * length, 0)
                    sky = (nx * lights[k, 6] + ny * lights[k, 7] + nz * lights[k, 8]) * length
                    matt = lights[k, 9] * facing + lights[k, 10] * (0.85 + 0.2 * sky)
                    shine = lights[k, 11] * mirror**48
                    blue += (albedo_blue * matt + shine) * lights[k, 12]
                    green += (albedo_green * matt + shine) * lights[k, 13]
                    red += (albedo_red * matt + shine) * lights[k, 14]
            share = 1.0 if once else 0.25
            colour[row, column, 0] = blue * share
            colour[row, column, 1] = green * share
            colour[row, column, 2] = red * share


@kernel
def _mix(attributes: Singles, a: int, b: int, c: int, weights: tuple[float, float, float], k: int) -> float:
    return attributes[a, k] * weights[0] + attributes[b, k] * weights[1] + attributes[c, k] * weights[2]


@kernel
def _texel(
    texels: NDArray[np.uint8], start: int, width: int, height: int, u: float, v: float
) -> tuple[float, float, float]:
    """Bilinear. The texture repeats outside 0 to 1."""
    if abs(u - 0.5) > 0.501 or abs(v - 0.5) > 0.501:
        u, v = u - math.floor(u), v - math.floor(v)
    x, y = min(max(u * width - 0.5, 0), width - 1), min(max(v * height - 0.5, 0), height - 1)
    column, row = int(x), int(y)
    x, y = x - column, y - row
    a = start + row * width + column
    b, c = a + (column < width - 1), a + width * (row < height - 1)
    d = b + c - a
    wa, wb, wc, wd = (1 - x) * (1 - y), x * (1 - y), (1 - x) * y, x * y
    return (
        texels[a, 0] * wa + texels[b, 0] * wb + texels[c, 0] * wc + texels[d, 0] * wd,
        texels[a, 1] * wa + texels[b, 1] * wb + texels[c, 1] * wc + texels[d, 1] * wd,
        texels[a, 2] * wa + texels[b, 2] * wb + texels[c, 2] * wc + texels[d, 2] * wd,
    )


@kernel
def composite(scene: Singles, left: int, top: int, colour: Singles, coverage: Singles) -> None:
    for row in range(coverage.shape[0]):
        for column in range(coverage.shape[1]):
            if coverage[row, column] > 0:
                for k in range(3):
                    behind = scene[top + row, left + column, k] * (1 - coverage[row, column])
                    scene[top + row, left + column, k] = behind + colour[row, column, k]
