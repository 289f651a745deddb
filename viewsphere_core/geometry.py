"""The pose convention of every frame. Object z is up; camera x is right, y down, z forward; angles are degrees."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
PERIODS = {"none": 360.0, "half-turn": 180.0, "round": 0.0}  # for each symmetry, the turn after which it looks the same
_LEVI_CIVITA = np.cross(np.eye(3), np.eye(3)[:, None]).reshape(3, 9)


def rotation(azimuth: ArrayLike, elevation: ArrayLike, roll: ArrayLike = 0.0) -> Floats:
    """The rotation (..., 3, 3) from the object's axes to those of a camera that looks straight at it.

    Roll is counter-clockwise in the picture. Away from the picture's centre, the real camera's axes differ from those
    by the angle of the line of sight: `Detection.rotation` allows for that.
    """
    a, e, r = np.radians(azimuth), np.radians(elevation), np.radians(roll)
    cos_a, sin_a, cos_e, sin_e, cos, sin = np.cos(a), np.sin(a), np.cos(e), np.sin(e), np.cos(r), np.sin(r)
    right, down = (cos_a, -sin_a, 0.0), (-sin_e * sin_a, -sin_e * cos_a, -cos_e)
    matrix = np.empty((*np.shape(a + e + r), 3, 3))
    for axis, forward in enumerate((cos_e * sin_a, cos_e * cos_a, -sin_e)):
        matrix[..., 0, axis] = cos * right[axis] + sin * down[axis]
        matrix[..., 1, axis] = cos * down[axis] - sin * right[axis]
        matrix[..., 2, axis] = forward
    return matrix


def roll_matrix(roll: ArrayLike) -> Floats:
    """The turn in the picture alone, shape (..., 3, 3)."""
    return rotation(0, -90, roll)


def cross_matrix(vectors: Floats) -> Floats:
    """The matrices (..., 3, 3) that take the cross product with vectors (..., 3) from the left."""
    return (vectors @ _LEVI_CIVITA).reshape(*vectors.shape, 3)


def from_rotation_vectors(vectors: Floats) -> Floats:
    """Rodrigues' formula, for vectors (..., 3) whose lengths are radians."""
    angle = np.linalg.norm(vectors, axis=-1)[..., None, None]
    cross = cross_matrix(vectors)
    return np.eye(3) + np.sinc(angle / np.pi) * cross + np.sinc(angle / (2 * np.pi)) ** 2 / 2 * cross @ cross


def nearest_rotation(matrix: Floats) -> Floats:
    """To a (3, 3) matrix, in the least squares. That of a sum of rotations is their mean."""
    left, _, right = np.linalg.svd(matrix)
    return left * (1, 1, np.sign(np.linalg.det(left @ right))) @ right


def covariance_about(covariance: Floats, arm: Floats) -> Floats:
    """That (6, 6) of a body's shift and rotation vector, for its point which lies `arm` away."""
    lever = np.eye(6)
    lever[:3, 3:] = -cross_matrix(arm)
    return lever @ covariance @ lever.T


def facing(ray: Floats) -> Floats:
    """The least rotation that takes a ray to the optical axis."""
    x, y, z = ray / np.linalg.norm(ray)
    cross = np.array([[0, 0, -x], [0, 0, -y], [x, y, 0]])
    return np.eye(3) + cross + cross @ cross / (1 + z)


def angles(matrix: Floats) -> tuple[float, float, float]:
    """Azimuth in [0, 360), elevation and roll of one rotation: the inverse of `rotation`."""
    azimuth = np.degrees(np.arctan2(matrix[2, 0], matrix[2, 1]))
    elevation = np.degrees(np.arcsin(np.clip(-matrix[2, 2], -1, 1)))
    in_picture = matrix @ rotation(azimuth, elevation).T
    return wrap(azimuth), float(elevation), float(np.degrees(np.arctan2(in_picture[0, 1], in_picture[0, 0])))


def wrap(azimuth: float) -> float:
    """The same angle in [0, 360)."""
    return float(azimuth % 360 % 360)  # a tiny negative angle rounds to 360 the first time


def separation(first: Floats, second: Floats) -> Floats:
    """The angle of the rotation between two rotations; broadcasts over leading axes."""
    return np.degrees(np.arccos(np.clip(((first * second).sum(axis=(-2, -1)) - 1) / 2, -1, 1)))


def nearest_equivalent(own: Floats, period: Floats, other: Floats) -> Floats:
    """Of the rotations that look like `own`, for an object with this `period` in degrees, that nearest `other`."""
    between = own.swapaxes(-1, -2) @ other
    spin = np.degrees(np.arctan2(between[..., 0, 1] - between[..., 1, 0], between[..., 0, 0] + between[..., 1, 1]))
    return own @ roll_matrix(np.where(period, period * np.round(spin / (period + 1e-9)), spin))
