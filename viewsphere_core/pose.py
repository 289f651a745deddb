"""The pose that every recogniser finds and the tracker follows."""

from dataclasses import dataclass

import numpy as np

from viewsphere_core.camera import Intrinsics
from viewsphere_core.geometry import Floats, facing


@dataclass(frozen=True)
class Pose:
    """Kept along the line of sight, where it can be found without knowing the camera."""

    rotation: Floats  # from the object's axes to those of a camera turned to face its origin
    origin: Floats  # the pixel at which that is seen
    scale: float  # pixels there for each pixel of the training pictures

    def in_camera(self, camera: Intrinsics, pixel_mm: float) -> tuple[Floats, Floats]:
        """The rotation and the translation in the camera's own axes, given a training pixel's length."""
        ray = camera.rays(self.origin[None])[0]
        distance = camera.magnification(ray) * pixel_mm / self.scale
        return facing(ray).T @ self.rotation, ray * (distance / np.linalg.norm(ray))

    @classmethod
    def from_camera(cls, rotation: Floats, translation: Floats, camera: Intrinsics, pixel_mm: float) -> "Pose":
        scale = camera.magnification(translation) * pixel_mm / float(np.linalg.norm(translation))
        return cls(facing(translation) @ rotation, camera.project(translation[None])[0], scale)
