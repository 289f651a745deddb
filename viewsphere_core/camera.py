"""The camera model, and a rig's calibration."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Intrinsics:
    """A pinhole camera in OpenCV's convention, in pixels."""

    fx: float
    fy: float
    cx: float
    cy: float
    distortion: tuple[float, ...] = ()  # k1, k2, p1, p2, k3

    @property
    def matrix(self) -> NDArray[np.float64]:
        return np.array([[self.fx, 0, self.cx], [0, self.fy, self.cy], [0, 0, 1]], np.float64)


@dataclass(frozen=True)
class Calibration:
    """A rig's geometry: an object's point X lies at `rotation(azimuth, elevation) @ X + pivot_mm` in the camera."""

    intrinsics: Intrinsics
    pivot_mm: tuple[float, float, float]  # where the table's and the arm's axes meet, in camera axes

    @property
    def distance_mm(self) -> float:
        return float(np.linalg.norm(self.pivot_mm))
