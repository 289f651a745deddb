"""A z-buffer for triangles, which the simulator and the recogniser share."""

import math

import numpy as np
from numpy.typing import NDArray

from viewsphere_core.geometry import Floats
from viewsphere_core.jit import kernel

Faces = NDArray[np.int32]


@kernel
def rasterise(points: Floats, faces: Faces, nearest: Faces, closeness: NDArray[np.float32]) -> None:
    """Write, for every sample, the nearest face that covers it and its 1 / depth there.

    `points` rows are x and y in samples, with samples at whole numbers, and 1 / depth.
    """
    height, width = nearest.shape
    for face in range(len(faces)):
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        if points[a, 1] > points[b, 1]:
            a, b = b, a
        if points[b, 1] > points[c, 1]:
            b, c = c, b
        if points[a, 1] > points[b, 1]:
            a, b = b, a
        ax, ay, aw = points[a, 0], points[a, 1], points[a, 2]
        bx, by, bw = points[b, 0], points[b, 1], points[b, 2]
        cx, cy, cw = points[c, 0], points[c, 1], points[c, 2]
        area = (bx - ax) * (cy - ay) - (cx - ax) * (by - ay)
        if abs(area) < 1e-9 or aw <= 0 or bw <= 0 or cw <= 0:
            continue
        per_x = ((bw - aw) * (cy - ay) - (cw - aw) * (by - ay)) / area
        per_y = ((cw - aw) * (bx - ax) - (bw - aw) * (cx - ax)) / area
        for y in range(max(math.ceil(ay), 0), min(math.ceil(cy), height)):
            # Each edge is followed from its upper end, so two faces that share it leave no crack.
            long = ax + (y - ay) * (cx - ax) / (cy - ay)
            short = ax + (y - ay) * (bx - ax) / (by - ay) if y < by else bx + (y - by) * (cx - bx) / (cy - by)
            at_zero = aw + per_y * (y - ay) - per_x * ax
            for x in range(max(math.ceil(min(long, short)), 0), min(math.ceil(max(long, short)), width)):
                here = at_zero + per_x * x
                if here > closeness[y, x]:
                    closeness[y, x] = here
                    nearest[y, x] = face
