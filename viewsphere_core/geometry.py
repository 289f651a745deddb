"""The pose convention of every frame. Object z is up; camera x is right, y down, z forward; angles are degrees."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]


def rotation(azimuth: ArrayLike, elevation: ArrayLike, roll: ArrayLike = 0.0) -> Floats:
    """Object-to-camera rotation, shape (..., 3, 3). Roll is counter-clockwise in the picture."""
    a, e, r = np.radians(np.broadcast_arrays(azimuth, elevation, roll))
    right = np.stack([np.cos(a), -np.sin(a), np.zeros_like(a)], -1)
    down = np.stack([-np.sin(e) * np.sin(a), -np.sin(e) * np.cos(a), -np.cos(e)], -1)
    forward = np.stack([np.cos(e) * np.sin(a), np.cos(e) * np.cos(a), -np.sin(e)], -1)
    cos, sin = np.cos(r)[..., None], np.sin(r)[..., None]
    return np.stack([cos * right + sin * down, cos * down - sin * right, forward], -2)


def roll_matrix(roll: ArrayLike) -> Floats:
    """The turn in the picture alone, shape (..., 3, 3)."""
    return rotation(0, -90, roll)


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
