"""The camera model of every stage, as kernels use it.

A pose is kept along its line of sight. With P an object's point in axes that face the object's origin, and L the
pose's `projection`, P is seen at `(x, y) + (L[0] @ P, L[1] @ P) / (1 + L[2] @ P)`. That is exact for a pinhole camera.
Where the camera is unknown, L is `diag(zoom, zoom, inverse_depth)`: a camera that looks straight at the object.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from recognition.kernels.records import MAX_INVERSE_DEPTH, Record
from recognition.kernels.simd import Vector, inlined, kernel, part
from viewsphere_core.geometry import Floats

Triple = tuple[Vector, Vector, Vector]


class Pinhole(NamedTuple):
    """An `Intrinsics` without distortion, in a form that numba takes. Focal lengths of 0 mean an unknown camera."""

    fx: float = 0.0
    fy: float = 0.0
    cx: float = 0.0
    cy: float = 0.0


@inlined
def turned(turn: NDArray, x: Vector, y: Vector, z: Vector) -> Triple:
    return (
        turn[0, 0] * x + turn[0, 1] * y + turn[0, 2] * z,
        turn[1, 0] * x + turn[1, 1] * y + turn[1, 2] * z,
        turn[2, 0] * x + turn[2, 1] * y + turn[2, 2] * z,
    )


@inlined
def projected(hypothesis: Record, point: Triple) -> tuple[Vector, Vector]:
    """Query pixels of a point in the axes that face the object. Numbers will do in place of vectors."""
    across, down, depth = turned(hypothesis["projection"], point[0], point[1], point[2])
    shrink = 1 / (1 + depth)
    return hypothesis["x"] + across * shrink, hypothesis["y"] + down * shrink


@part
def _set_projection(hypothesis: Record, camera: Pinhole) -> None:
    matrix, zoom = hypothesis["projection"], hypothesis["zoom"]
    if not camera.fx:
        matrix[:] = 0
        matrix[0, 0], matrix[1, 1], matrix[2, 2] = zoom, zoom, hypothesis["inverse_depth"]
        return
    u, v = (hypothesis["x"] - camera.cx) / camera.fx, (hypothesis["y"] - camera.cy) / camera.fy
    c = 1 / math.sqrt(1 + u * u + v * v)
    a, b, focal = u * c, v * c, math.sqrt(camera.fx * camera.fy)
    # Off the axis, a pinhole magnifies by 1 / cos across the radius and 1 / cos² along it; zoom is their mean.
    inverse_depth = hypothesis["inverse_depth"] = min(zoom * c**1.5 / focal, MAX_INVERSE_DEPTH)
    gain = zoom * math.sqrt(c) / focal
    for axis, (right, down, ahead) in enumerate(  # the facing axes in the camera's: `geometry.facing`, transposed
        ((1 - a * a / (1 + c), -a * b / (1 + c), -a), (-a * b / (1 + c), 1 - b * b / (1 + c), -b), (a, b, c))
    ):
        matrix[0, axis], matrix[1, axis] = gain * camera.fx * (right - u * ahead), gain * camera.fy * (down - v * ahead)
        matrix[2, axis] = inverse_depth * ahead / c


@part
def usual_inverse_depth(known: Record, zoom: float) -> float:
    """For an unknown camera: the training camera's at this size, within the range that ordinary lenses give."""
    return known["inverse_depth"] * min(max(zoom / known["unit"], 0.4), 1.2)


@part
def turn_from_view(hypothesis: Record, view: Record, turn: NDArray) -> None:
    """Set `turn` to the rotation from a view's camera axes to those that face the object in the query."""
    for i in range(3):
        for j in range(3):
            turn[i, j] = 0
            for k in range(3):
                turn[i, j] += hypothesis["rotation"][i, k] * view["rotation"][j, k]


@inlined
def _cosine(view: Record, rotation: NDArray) -> float:
    """Between a view's line of sight and a pose's."""
    own = view["rotation"]
    return own[2, 0] * rotation[2, 0] + own[2, 1] * rotation[2, 1] + own[2, 2] * rotation[2, 2]


@part
def face_nearest_view(hypothesis: Record, objects: NDArray, views: NDArray, camera: Pinhole, turn: NDArray) -> None:
    """Set all that follows from a pose: its projection, its nearest view and its circle; and `turn` for that view."""
    rotation, best, known = hypothesis["rotation"], -2.0, objects[hypothesis["object"]]
    first, end, last = known["first_view"], known["end_view"], hypothesis["view"]
    if not (first <= last < end and _cosine(views[last], rotation) > views[last]["nearest_from"]):
        for index in range(first, end):
            alike = _cosine(views[index], rotation)
            if alike > best:
                best, hypothesis["view"] = alike, index
    view = views[hypothesis["view"]]
    turn_from_view(hypothesis, view, turn)
    _set_projection(hypothesis, camera)
    centre = turned(turn, view["centre"][0], view["centre"][1], view["centre"][2])
    hypothesis["centre"][0], hypothesis["centre"][1] = projected(hypothesis, centre)
    hypothesis["radius"] = hypothesis["zoom"] * view["radius"]


@kernel
def complete(hypotheses: NDArray, objects: NDArray, views: NDArray, camera: Pinhole) -> None:
    """`face_nearest_view` for each."""
    turn = np.empty((3, 3))
    for hypothesis in hypotheses:
        face_nearest_view(hypothesis, objects, views, camera, turn)


def project(hypotheses: NDArray | Record, points: Floats) -> Floats:
    """Query pixels (..., N, 2) of points (..., N, 3) in the object's own axes, under completed hypotheses (...)."""
    seen = points @ (hypotheses["projection"] @ hypotheses["rotation"]).swapaxes(-1, -2)
    return np.stack([hypotheses["x"], hypotheses["y"]], -1)[..., None, :] + seen[..., :2] / (1 + seen[..., 2:])
