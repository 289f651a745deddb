"""A camera's file: its lens, and what `viewsphere calibrate` has measured of where it stands."""

import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import yaml
from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat, ValidationError, field_validator

from acquisition.cell.hand_eye import Mount
from acquisition.cell.pose_formats import PoseError, PoseFormat, read_pose
from acquisition.intrinsics import read_intrinsics
from acquisition.intrinsics.syntax import parse_file
from recognition.detection import Search
from viewsphere_core.camera import Intrinsics
from viewsphere_core.errors import CameraError
from viewsphere_core.transform import Transform

KEY = "extrinsics_viewsphere"
RobotPose = Transform | str | Sequence[float]
"""The flange in the base. Numbers and text are read in the format that the camera was calibrated with."""


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, frozen=True)


class Mounting(_Strict):
    """The result of a hand-eye calibration."""

    mount: Mount
    pose_format: str  # in which the robot states its poses
    translation_mm: tuple[float, float, float]  # of the camera: in the base if it is fixed, and else in the flange
    quaternion_xyzw: tuple[float, float, float, float]
    residual_mm: NonNegativeFloat = 0.0
    residual_degrees: NonNegativeFloat = 0.0

    @property
    def camera(self) -> Transform:
        return PoseFormat("mm", "xyzw").pose([*self.translation_mm, *self.quaternion_xyzw])


class Extrinsics(_Strict):
    robot: Mounting | None = None
    # The plane n.X = d, with n upward: in the robot's base, or without a robot in the camera.
    table: Annotated[tuple[float, ...], Field(min_length=4, max_length=4)] | None = None

    @field_validator("robot")
    @classmethod
    def _is_a_pose(cls, robot: Mounting | None) -> Mounting | None:
        return robot if robot and robot.camera and PoseFormat.named(robot.pose_format) else None

    @field_validator("table")
    @classmethod
    def _has_a_unit_normal(cls, table: tuple[float, ...] | None) -> tuple[float, ...] | None:
        if table and abs(np.linalg.norm(table[:3]) - 1) > 0.001:
            raise ValueError("its first three values must have a length of 1")
        return table


@dataclass(frozen=True)
class Camera:
    intrinsics: Intrinsics
    robot: Mounting | None = None
    table: tuple[float, ...] | None = None  # see `Extrinsics`

    def in_base(self, robot_pose: RobotPose | None = None) -> Transform | None:
        """None without a hand-eye calibration, and for a wrist camera without the robot's pose."""
        if self.robot is None or self.robot.mount == "fixed":
            if robot_pose is not None:
                raise PoseError(
                    "A robot's pose was given, but the camera is not known to ride on its wrist. Leave the pose out, "
                    "or run `viewsphere calibrate robot` with --mount wrist."
                )
            return self.robot.camera if self.robot else None
        if robot_pose is None:
            return None
        flange = robot_pose if isinstance(robot_pose, Transform) else read_pose(robot_pose, self.robot.pose_format)
        return flange @ self.robot.camera

    def search(self, robot_pose: RobotPose | None = None, **options: Any) -> Search:
        """A `Search` with these options through this camera: with its table, and with results in the robot's base."""
        return self.aimed(Search(**options), robot_pose)

    def aimed(self, search: Search, robot_pose: RobotPose | None = None) -> Search:
        pose = self.in_base(robot_pose)
        table = self.table if self.robot is None else self.table and pose and pose.inverse.plane(self.table)
        return replace(search, intrinsics=self.intrinsics, camera_pose=pose, table=table)  # type: ignore[arg-type]

    def text(self) -> str:
        content = {key: value for key, value in asdict(self.intrinsics).items() if value is not None}
        if where := Extrinsics(robot=self.robot, table=self.table).model_dump(mode="json", exclude_none=True):
            content[KEY] = where
        return yaml.safe_dump(content, sort_keys=False, default_flow_style=None, width=200)


def read_camera(source: str | os.PathLike[str]) -> Camera:
    """What `read_intrinsics` reads, with the robot and the table if the file has them."""
    lens = read_intrinsics(source)
    documents = parse_file(Path(source)) if os.path.isfile(source) else []  # noqa: PTH113 - it may be typed values
    try:
        where = Extrinsics.model_validate(next((d[KEY] for d in documents if isinstance(d, dict) and KEY in d), {}))
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        place = ".".join(str(part)[:40] for part in (KEY, *first["loc"]))
        raise CameraError(f"Camera {source}: `{place}`: {first['msg']}. Mend it, or calibrate again.") from None
    return Camera(lens, where.robot, where.table)
