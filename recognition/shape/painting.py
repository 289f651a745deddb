"""Colouring a surface from the views that see it most squarely."""

import numpy as np
from numpy.typing import NDArray

from recognition.kernels.simd import kernel
from recognition.modelling.keyviews import SIDE
from recognition.shape.cameras import PosedView
from viewsphere_core.geometry import Floats
from viewsphere_core.raster import Faces, rasterise

SHARPNESS = 6  # the power of a view's cosine that is its weight
HIDDEN_BEHIND = 0.05  # of the object's unit
GRAZING = 0.2  # the cosine below which a view shows nothing of a place


def paint(vertices: Floats, faces: Faces, views: list[PosedView]) -> NDArray[np.uint8]:
    """Each vertex's blue, green and red. Those that no view shows get the mean colour."""
    normals, sums = _normals(vertices, faces), np.zeros((len(vertices), 4))
    for view in views:
        _add_view(vertices, faces, normals, view.cutout_matrix, view.rotation[2].copy(), view.key.cutout.image, sums)
    sums[sums[:, 3] == 0] = sums.sum(axis=0) + 1e-9
    return (sums[:, :3] / sums[:, 3:] + 0.5).astype(np.uint8)


@kernel
def _normals(vertices: Floats, faces: Faces) -> Floats:
    normals = np.zeros_like(vertices)
    for face in faces:
        a, b, c = vertices[face[0]], vertices[face[1]], vertices[face[2]]
        for axis in range(3):
            i, j = (axis + 1) % 3, (axis + 2) % 3
            area = (b[i] - a[i]) * (c[j] - a[j]) - (b[j] - a[j]) * (c[i] - a[i])
            for corner in face:
                normals[corner, axis] += area
    return normals / np.sqrt((normals * normals).sum(axis=1) + 1e-30).reshape(-1, 1)


@kernel
def _add_view(
    vertices: Floats, faces: Faces, normals: Floats, m: Floats, direction: Floats, image: NDArray, sums: Floats
) -> None:
    points = np.empty_like(vertices)
    for n, (x, y, z) in enumerate(vertices):
        shrink = 1 / (m[2, 0] * x + m[2, 1] * y + m[2, 2] * z + m[2, 3])
        points[n, 0] = (m[0, 0] * x + m[0, 1] * y + m[0, 2] * z + m[0, 3]) * shrink
        points[n, 1] = (m[1, 0] * x + m[1, 1] * y + m[1, 2] * z + m[1, 3]) * shrink
        points[n, 2] = 10 - direction[0] * x - direction[1] * y - direction[2] * z  # only the order matters
    closeness = np.zeros((SIDE, SIDE), np.float32)
    rasterise(points, faces, np.empty((SIDE, SIDE), np.int32), closeness)
    for n, (x, y, close) in enumerate(points):
        cosine = abs(normals[n, 0] * direction[0] + normals[n, 1] * direction[1] + normals[n, 2] * direction[2])
        if cosine < GRAZING or not (0 <= x < SIDE - 1 and 0 <= y < SIDE - 1):
            continue
        if close < closeness[int(y + 0.5), int(x + 0.5)] - HIDDEN_BEHIND:
            continue
        column, row, weight = int(x), int(y), cosine**SHARPNESS
        u, v = x - column, y - row
        for k in range(3):
            above = image[row, column, k] * (1 - u) + image[row, column + 1, k] * u
            below = image[row + 1, column, k] * (1 - u) + image[row + 1, column + 1, k] * u
            sums[n, k] += weight * (above * (1 - v) + below * v)
        sums[n, 3] += weight
