"""The file in which `rig calibrate` leaves a rig's geometry, beside the rig file."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import yaml
from pydantic import Field, PositiveFloat, PositiveInt

from drivers.devices import Camera
from drivers.errors import DeviceError
from drivers.settings import Section
from viewsphere_core.camera import Calibration, Intrinsics, LensModel
from viewsphere_core.frame import Frame


class CalibrationFile(Section):
    version: Annotated[int, Field(ge=1, le=1)] = 1
    size: tuple[PositiveInt, PositiveInt]  # width and height of the pictures that it is true for
    fx: PositiveFloat
    fy: PositiveFloat
    cx: float
    cy: float
    distortion: tuple[float, ...] = Field(default=(), max_length=14)
    model: LensModel = "pinhole"
    pivot_mm: tuple[float, float, float]

    @classmethod
    def of(cls, calibration: Calibration, size: tuple[int, int]) -> "CalibrationFile":
        return cls(pivot_mm=calibration.pivot_mm, **asdict(calibration.for_views(size).intrinsics))

    @property
    def calibration(self) -> Calibration:
        return Calibration(Intrinsics(**self.model_dump(exclude={"version", "pivot_mm"})), self.pivot_mm)

    def text(self) -> str:
        return yaml.safe_dump(self.model_dump(mode="json"), sort_keys=False, default_flow_style=None)


def calibration_path(rig_file: Path) -> Path:
    return rig_file.with_suffix(".calibration.yaml")


class CalibratedCamera:
    """Refuses pictures that the calibration is not true for."""

    def __init__(self, camera: Camera, size: tuple[int, int], path: Path) -> None:
        self._camera, self._size, self._path = camera, size, path

    def capture(self) -> Frame:
        frame = self._camera.capture()
        height, width = frame.image.shape[:2]
        if (width, height) != self._size:
            raise DeviceError(
                f"The camera sends {width}x{height} pictures, but {self._path} is for {self._size[0]}x{self._size[1]}. "
                "Set the camera's size back, or run `viewsphere rig calibrate` again."
            )
        return frame

    def close(self) -> None:
        self._camera.close()
