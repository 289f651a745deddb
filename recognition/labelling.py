"""The boundary between poses and what users see of them: a dataset's own angles, and millimetres."""

import math
from dataclasses import dataclass, replace
from typing import TypedDict

import numpy as np

from recognition.detection import Detection
from viewsphere_core.camera import Calibration, Intrinsics
from viewsphere_core.geometry import Floats, angles, facing, roll_matrix, rotation, wrap
from viewsphere_core.pose import Pose


class Labels(TypedDict):
    x: float
    y: float
    azimuth: float
    elevation: float
    roll: float
    scale: float


def rig_geometry(calibration: Calibration, size: tuple[int, int]) -> Floats:
    """What a model keeps of its rig: millimetres per training pixel, the pivot from the picture's centre, its ray."""
    camera, pivot = calibration.intrinsics, np.array(calibration.pivot_mm)
    seen = camera.project(pivot[None])[0] - (np.array(size) - 1) / 2
    return np.array([calibration.distance_mm / camera.magnification(pivot), *seen, *pivot / calibration.distance_mm])


@dataclass(frozen=True)
class Labelling:
    """How one object's labels relate to its true geometry."""

    centre: tuple[float, float] = (0.0, 0.0)  # of the training picture, in its pixels from the object's origin
    sense: float = 1.0  # -1 where the table turned clockwise
    tilt: float = 0.0  # the camera's elevation, less its label
    rig: Floats | None = None  # see `rig_geometry`

    def pose(self, found: Detection) -> Pose:
        turn = rotation(found.azimuth * self.sense, found.elevation + self.tilt, found.roll)
        return Pose(turn, (found.x, found.y) - found.scale * self._centre(found.roll), found.scale)

    def labels(self, pose: Pose, max_roll: float = 180.0) -> Labels:
        """With the angles nearest to the pose that roll no more than `max_roll`."""
        roll = min(max(angles(pose.rotation)[2], -max_roll), max_roll) + 0.0 if max_roll else 0.0
        level = roll_matrix(-roll) @ pose.rotation if roll else pose.rotation
        # From the entries that stay well defined straight above the table.
        azimuth = math.degrees(math.atan2(-level[0, 1], level[0, 0]))
        elevation = min(max(math.degrees(math.atan2(-level[2, 2], -level[1, 2])), -90.0), 90.0)
        x, y = (pose.origin + pose.scale * self._centre(roll)).tolist()
        return Labels(
            x=x, y=y, azimuth=wrap(azimuth * self.sense), elevation=elevation - self.tilt, roll=roll, scale=pose.scale
        )

    def located(self, found: Detection, camera: Intrinsics | None) -> Detection:
        """With the rotation and the translation that its labels mean in this camera, if both cameras are known."""
        if camera is None or self.rig is None:
            return found
        pose, roll = replace(self, centre=tuple(-self.rig[1:3])).pose(found), roll_matrix(found.roll)
        # A pivot off the training camera's axis was seen from a little aside.
        turn, place = replace(pose, rotation=roll @ facing(self.rig[3:]) @ roll.T @ pose.rotation).in_camera(
            camera, self.rig[0]
        )
        return replace(found, rotation=tuple(map(tuple, turn.tolist())), translation_mm=tuple(place.tolist()))

    def relocated(
        self, found: Detection, turn: Floats, place: Floats, camera: Intrinsics, *, upright: bool
    ) -> Detection:
        """The inverse of `located`, for a pose near the detection's own. Upright labels stay as they are."""
        assert self.rig is not None
        found = replace(found, rotation=tuple(map(tuple, turn.tolist())), translation_mm=tuple(place.tolist()))
        if upright:
            return found
        pose, roll = Pose.from_camera(turn, place, camera, self.rig[0]), roll_matrix(found.roll)
        pose = replace(pose, rotation=roll @ facing(self.rig[3:]).T @ roll.T @ pose.rotation)
        return replace(found, **replace(self, centre=tuple(-self.rig[1:3])).labels(pose))

    def _centre(self, roll: float) -> Floats:
        cos, sin, (x, y) = math.cos(math.radians(roll)), math.sin(math.radians(roll)), self.centre
        return np.array([cos * x + sin * y, cos * y - sin * x])
