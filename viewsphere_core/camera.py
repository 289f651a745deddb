"""The camera model, and a rig's calibration."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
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

    def __post_init__(self) -> None:
        object.__setattr__(self, "distortion", tuple(np.ravel(self.distortion).astype(float).tolist()))

    @property
    def matrix(self) -> NDArray[np.float64]:
        return np.array([[self.fx, 0, self.cx], [0, self.fy, self.cy], [0, 0, 1]], np.float64)

    @property
    def focal(self) -> float:
        return math.sqrt(self.fx * self.fy)

    @property
    def coefficients(self) -> NDArray[np.float64]:
        """The distortion, as OpenCV's functions take it."""
        return np.array(self.distortion + (0.0,) * (5 - len(self.distortion)), np.float64)

    def project(self, points: NDArray[np.float64]) -> NDArray[np.float64]:
        """The pixels (N, 2) at which points (N, 3) in the camera's axes are seen."""
        still = np.zeros(3)
        return np.reshape(
            cv2.projectPoints(points.astype(float), still, still, self.matrix, self.coefficients)[0], (-1, 2)
        )

    def rays(self, pixels: NDArray[np.float64]) -> NDArray[np.float64]:
        """The points (N, 3) at a depth of 1 that are seen at these pixels (N, 2)."""
        rays = rough = self._undistorted(pixels)
        for _ in range(4 * any(self.distortion)):  # OpenCV stops after five rounds, which is pixels off for a wide lens
            rays = rays + rough - self._undistorted(self.project(rays))
        return rays

    def _undistorted(self, pixels: NDArray[np.float64]) -> NDArray[np.float64]:
        flat = np.reshape(cv2.undistortPoints(pixels[:, None].astype(float), self.matrix, self.coefficients), (-1, 2))
        return np.column_stack([flat, np.ones(len(flat))])

    def magnification(self, ray: NDArray[np.float64]) -> float:
        """Pixels for each radian round a ray: the geometric mean over the directions across it."""
        step, flat = 1e-4, ray / ray[2]
        here, right, down = self.project(flat + step * np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0]]))
        (a, b), (c, d) = right - here, down - here
        return math.sqrt(abs(a * d - b * c) * float(flat @ flat) ** 1.5) / step

    def undistortion_maps(self, straight: "Intrinsics", size: Sequence[int]) -> tuple[NDArray, NDArray]:
        """For `cv2.remap`, from this camera's pictures to those of a `straight` one."""
        return cv2.initUndistortRectifyMap(
            self.matrix, self.coefficients, np.eye(3), straight.matrix, size, cv2.CV_16SC2
        )


@dataclass(frozen=True)
class Calibration:
    """A rig's geometry: an object's point X lies at `rotation(azimuth, elevation) @ X + pivot_mm` in the camera."""

    intrinsics: Intrinsics
    pivot_mm: tuple[float, float, float]  # where the table's and the arm's axes meet, in camera axes

    @property
    def distance_mm(self) -> float:
        return float(np.linalg.norm(self.pivot_mm))
