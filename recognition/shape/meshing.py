"""Triangles that are small enough for their corners' colours to show an object's print."""

import numpy as np
from numpy.typing import NDArray

from recognition.kernels.simd import kernel
from viewsphere_core.geometry import Floats
from viewsphere_core.raster import Faces

MOST_FACES = 60_000


def simplified(vertices: Floats, faces: Faces) -> tuple[Floats, Faces]:
    """With shared corners joined, and at most MOST_FACES."""
    extent = float(np.ptp(vertices, axis=0).max())
    (vertices, faces), cell = _clustered(vertices, faces, extent * 1e-5), extent / 400
    while len(faces) > MOST_FACES:
        (vertices, faces), cell = _clustered(vertices, faces, cell), cell * 1.25
    return vertices, faces


def subdivided(vertices: Floats, faces: Faces, edge: float) -> tuple[Floats, Faces]:
    """A simplified surface with edges of up to `edge`, or longer ones if that would need too many faces."""
    while (finer := _bisected(vertices[faces], edge)) is None:
        edge *= 1.25
    return simplified(finer.reshape(-1, 3), np.arange(finer.size // 3, dtype=np.int32).reshape(-1, 3))


def _bisected(triangles: Floats, edge: float) -> Floats | None:
    """Triangles (N, 3, 3) halved across their longest edges until those are short enough; None if too many."""
    done = []
    while len(triangles):
        lengths = np.linalg.norm(triangles - triangles[:, [1, 2, 0]], axis=2)
        long = lengths.max(axis=1) > edge
        done.append(triangles[~long])
        if sum(map(len, done)) + 2 * long.sum() > MOST_FACES:
            return None
        order = (lengths[long].argmax(axis=1)[:, None] + np.arange(3)) % 3
        a, b, c = np.take_along_axis(triangles[long], order[..., None], 1).swapaxes(0, 1)
        triangles = np.concatenate([np.stack([a, (a + b) / 2, c], 1), np.stack([(a + b) / 2, b, c], 1)])
    return np.concatenate(done)


def _clustered(vertices: Floats, faces: Faces, cell: float) -> tuple[Floats, Faces]:
    """Vertex clustering (Rossignac and Borrel, 1993): those in one cell of a grid become their mean."""
    cells = ((vertices - vertices.min(axis=0)) / cell).astype(np.int64)
    _, owners, counts = np.unique(cells @ (1 << 40, 1 << 20, 1), return_inverse=True, return_counts=True)
    means = np.column_stack([np.bincount(owners, column) for column in vertices.T]) / counts[:, None]
    faces = owners[faces].astype(np.int32)
    return means, faces[(faces != faces[:, [1, 2, 0]]).all(axis=1)]


@kernel
def surface_nets(field: NDArray) -> tuple[Floats, Faces]:
    """The surface at 0 of a field whose border is negative, in voxels, with a vertex in each cell (Gibson, 1998).

    Each grid edge that the surface crosses pulls at its four cells' vertices, and joins them.
    """
    values, strides = field.ravel(), (field.shape[1] * field.shape[2], field.shape[2], 1)
    crossings = [
        (at, axis)
        for at in range(len(values) - strides[0])
        for axis in range(3)
        if (values[at] > 0) != (values[at + strides[axis]] > 0)
    ]
    count = len(crossings)
    owners, sums, used = np.full(len(values), -1, np.int32), np.zeros((4 * count, 4)), 0
    faces, quad = np.empty((2 * count, 3), np.int32), np.empty(4, np.int32)
    for number, (at, axis) in enumerate(crossings):
        first, second = strides[(axis + 1) % 3], strides[(axis + 2) % 3]
        for corner, cell in enumerate((at - first - second, at - second, at, at - first)):
            if owners[cell] < 0:
                owners[cell], used = used, used + 1
            total = sums[owners[cell]]
            total[0] += at // strides[0]
            total[1] += at % strides[0] // strides[1]
            total[2] += at % strides[1]
            total[3] += 1
            total[axis] += values[at] / (values[at] - values[at + strides[axis]])
            quad[corner if values[at] > 0 else 3 - corner] = owners[cell]
        for corner in range(3):
            faces[2 * number, corner], faces[2 * number + 1, corner] = quad[corner], quad[(corner + 2) % 4]
    return sums[:used, :3] / sums[:used, 3:], faces
