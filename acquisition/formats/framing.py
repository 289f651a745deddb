"""Turning an object seen anywhere in a calibrated picture into a view: centred, upright and at a set scale.

The camera is turned about its own centre to face the object, which is exact whatever the object's shape.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from viewsphere_core.camera import Calibration, Intrinsics
from viewsphere_core.frame import Mask
from viewsphere_core.geometry import Floats, angles, rotation, wrap

_SMALLEST_SIDE = 128
_LARGEST_SIDE = 1024
_MARGIN = 1.1


@dataclass(frozen=True)
class Placement:
    """An object before a camera: its point X lies at `turn @ X + position`, in millimetres."""

    camera: Floats
    turn: Floats
    position: Floats

    @property
    def distance(self) -> float:
        return float(np.linalg.norm(self.position))

    @cached_property
    def pose(self) -> tuple[float, float]:
        """Azimuth and elevation along the line of sight."""
        ray = self.position / self.distance
        axis = np.array([ray[1], -ray[0], 0])
        facing = cv2.Rodrigues(axis / (np.linalg.norm(axis) or 1) * np.arccos(ray[2]))[0]
        return upright_pose(facing @ self.turn)

    @property
    def to_upright(self) -> Floats:
        """From the picture's pixels to rays of the upright camera that faces the object."""
        return rotation(*self.pose) @ self.turn.T @ np.linalg.inv(self.camera)

    def reach(self, box: Sequence[float]) -> float:
        """How far from the object's origin a box (left, top, width, height) in the picture reaches, in millimetres."""
        left, top, width, height = box
        rays = [[x, y, 1] for x in (left, left + width) for y in (top, top + height)] @ self.to_upright.T
        return float(np.abs(rays[:, :2] / rays[:, 2:]).max() * self.distance)


def upright_pose(turn: Floats) -> tuple[float, float]:
    """Azimuth and elevation of a rotation, without its roll; at a pole, where they are one, the roll is azimuth."""
    azimuth, elevation, _ = angles(turn)
    if abs(elevation) > 89.99:
        azimuth, elevation = np.degrees(np.arctan2(-turn[0, 1], turn[0, 0])), np.copysign(90, elevation)
    return wrap(round(float(azimuth), 6)), round(float(elevation), 6) + 0.0


def common_camera(placements: Sequence[Placement], radius_mm: float) -> Calibration:
    """A camera at the usual distance and scale of these placements, whose square picture holds the object."""
    distance = float(np.median([placement.distance for placement in placements]))
    pixels_per_mm = np.median([placement.camera[0, 0] / placement.distance for placement in placements])
    across_mm = 2 * radius_mm * _MARGIN
    side = 16 * int(np.ceil(np.clip(across_mm * pixels_per_mm, _SMALLEST_SIDE, _LARGEST_SIDE) / 16))
    focal, centre = side / across_mm * distance, (side - 1) / 2
    return Calibration(Intrinsics(focal, focal, centre, centre, size=(side, side)), (0.0, 0.0, distance))


def is_centred(calibration: Calibration) -> bool:
    """Whether `reframe` can make views for this camera."""
    return calibration.pivot_mm[:2] == (0, 0) and not calibration.intrinsics.distorts


def reframe(
    pixels: NDArray[np.uint8], placement: Placement, calibration: Calibration, size: tuple[int, int], border: int
) -> NDArray[np.uint8]:
    """A picture or mask as the common camera would show it."""
    zoom = placement.distance / calibration.distance_mm
    warp = calibration.intrinsics.matrix @ np.diag([zoom, zoom, 1]) @ placement.to_upright
    # A warp only samples, so a picture that shrinks is warped larger and then averaged.
    finer = int(np.clip(np.ceil(placement.camera[0, 0] / (zoom * calibration.intrinsics.fx) - 0.3), 1, 4))
    enlarge = np.array([[finer, 0, (finer - 1) / 2], [0, finer, (finer - 1) / 2], [0, 0, 1]])
    large = cv2.warpPerspective(pixels, enlarge @ warp, (size[0] * finer, size[1] * finer), borderMode=border)
    return np.asarray(cv2.resize(large, size, interpolation=cv2.INTER_AREA), np.uint8)


def silhouette(
    vertices: Floats, faces: NDArray[np.int64], placement: Placement, calibration: Calibration, size: tuple[int, int]
) -> Mask:
    """The mask of a mesh in the picture that `reframe` gives."""
    points = vertices @ rotation(*placement.pose).T + (0, 0, placement.distance)
    rays = points[:, :2] / np.maximum(points[:, 2:], 1e-6) * (placement.distance / calibration.distance_mm)
    lens = calibration.intrinsics
    pixels = np.clip(rays * (lens.fx, lens.fy) + (lens.cx, lens.cy), -1e4, 1e4)
    mask = np.zeros(size[::-1], np.uint8)
    for triangle in np.rint(pixels * 16).astype(np.int32)[faces]:
        cv2.fillConvexPoly(mask, triangle, (255,), shift=4)  # fillPoly would leave overlaps empty
    return mask
