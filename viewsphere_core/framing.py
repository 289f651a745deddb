"""An object seen anywhere in a calibrated picture, and the view that makes: centred, upright and at a set scale.

The camera is turned about its own centre to face the object, which is exact whatever the object's shape. Only the
perspective stays that of the picture's own distance.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from viewsphere_core.camera import Calibration, Intrinsics, Size
from viewsphere_core.errors import CameraError
from viewsphere_core.geometry import Floats, angles, facing, rotation, wrap

Triple = tuple[float, float, float]
ASSUMED_DISTANCE = 700.0  # of a camera, where no length is known
_MOST_SUPERSAMPLING = 6


@dataclass(frozen=True)
class CameraPose:
    """An object before a camera: its point X lies at `rotation @ X + translation` in the camera's axes."""

    camera: Intrinsics
    rotation: tuple[Triple, Triple, Triple]
    translation: Triple
    metric: bool = True  # lengths are millimetres; otherwise an object's views only share one unknown unit

    def __post_init__(self) -> None:
        if not (abs(self.turn @ self.turn.T - np.eye(3)).max() < 1e-4 and np.linalg.det(self.turn) > 0):
            raise CameraError("A view's rotation is not one. Give an orthonormal matrix that does not mirror.")
        if not 0 < self.distance < np.inf:
            raise CameraError("A view's translation is zero or not finite. Give the place of the object's origin.")

    @classmethod
    def of(cls, camera: Intrinsics, turn: ArrayLike, position: ArrayLike, *, metric: bool = True) -> "CameraPose":
        right, down, forward = map(tuple, np.asarray(turn, float).tolist())
        return cls(camera, (right, down, forward), tuple(np.asarray(position, float).tolist()), metric)

    @classmethod
    def on_rig(cls, calibration: Calibration, azimuth: float, elevation: float, *, metric: bool = True) -> "CameraPose":
        return cls.of(calibration.intrinsics, rotation(azimuth, elevation), calibration.pivot_mm, metric=metric)

    @cached_property
    def turn(self) -> Floats:
        return np.array(self.rotation)

    @cached_property
    def position(self) -> Floats:
        return np.array(self.translation)

    @property
    def distance(self) -> float:
        return float(np.linalg.norm(self.position))

    @property
    def centre(self) -> Floats:
        """Of the camera, in the object's axes."""
        return -self.position @ self.turn

    @cached_property
    def labels(self) -> tuple[float, float]:
        """Azimuth and elevation along the line of sight."""
        return upright_labels(facing(self.position) @ self.turn)

    @property
    def to_upright(self) -> Floats:
        """From the camera's axes to those of the upright camera that faces the object."""
        return rotation(*self.labels) @ self.turn.T

    @property
    def resolution(self) -> float:
        """Pixels for each unit of length, at the object's origin."""
        return self.camera.magnification(self.position) / self.distance

    def project(self, points: Floats) -> Floats:
        """The pixels (N, 2) of points (N, 3) in the object's axes."""
        return self.camera.project(points @ self.turn.T + self.position)

    def upright(self, pixels: Floats) -> Floats:
        """Where pixels (N, 2) lie from the object's origin, on the plane through it that the upright camera faces."""
        rays = self.camera.rays(pixels) @ self.to_upright.T
        return rays[:, :2] / rays[:, 2:].clip(1e-3) * self.distance

    def resized(self, size: Size) -> "CameraPose":
        return replace(self, camera=self.camera.for_picture(size))

    def in_frame(self, turn: Floats, shift: ArrayLike, scale: float = 1.0) -> "CameraPose":
        """The same camera, with the object's point X renamed `scale * turn @ X + shift`."""
        moved = self.turn @ turn.T
        return self.of(self.camera, moved, scale * self.position - moved @ np.asarray(shift), metric=self.metric)


def upright_labels(turn: Floats) -> tuple[float, float]:
    """Azimuth and elevation of a rotation, without its roll; at a pole, where they are one, the roll is azimuth."""
    azimuth, elevation, _ = angles(turn)
    if abs(elevation) > 89.99:
        azimuth, elevation = np.degrees(np.arctan2(-turn[0, 1], turn[0, 0])), np.copysign(90, elevation)
    return wrap(round(float(azimuth), 6)), round(float(elevation), 6) + 0.0


def common_camera(poses: Sequence[CameraPose], radius: float, sides: tuple[float, float] = (16, np.inf)) -> Calibration:
    """A camera at the usual distance and scale of these poses, whose square picture reaches `radius` from the origin.

    The scale gives way where the picture's side would lie outside `sides`.
    """
    distance = float(np.median([pose.distance for pose in poses]))
    resolution = np.median([pose.resolution for pose in poses])
    side = 16 * int(np.ceil(np.clip(2 * radius * resolution, *sides) / 16))
    focal = float(np.clip(resolution, sides[0] / (2 * radius), sides[1] / (2 * radius))) * distance
    return Calibration(Intrinsics(focal, focal, (side - 1) / 2, (side - 1) / 2, size=(side, side)), (0, 0, distance))


def reframe(pixels: NDArray[np.uint8], pose: CameraPose, common: Calibration, size: Size, border: int) -> NDArray:
    """A picture or mask as the common camera would show it. Both cameras are for the sizes at hand."""
    lens, zoom = common.intrinsics, pose.distance / common.distance_mm
    lens = Intrinsics(lens.fx * zoom, lens.fy * zoom, lens.cx, lens.cy)
    # A warp only samples, so a picture that shrinks is warped larger and then averaged.
    finer = int(np.clip(np.ceil(pose.resolution * pose.distance / lens.focal - 0.3), 1, _MOST_SUPERSAMPLING))
    maps = pose.camera.maps_to(lens.scaled(finer, finer), (size[0] * finer, size[1] * finer), pose.to_upright)
    large = cv2.remap(pixels, *maps, cv2.INTER_LINEAR if finer > 1 else cv2.INTER_CUBIC, borderMode=border)
    return np.asarray(cv2.resize(large, size, interpolation=cv2.INTER_AREA), np.uint8)
