"""The camera model, and a rig's calibration."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, get_args

import cv2
import numpy as np
from numpy.typing import NDArray

from viewsphere_core.errors import CameraError
from viewsphere_core.geometry import Floats

LensModel = Literal["pinhole", "fisheye"]
Size = tuple[int, int]  # width, height
Maps = tuple[NDArray, NDArray]

COEFFICIENTS = {
    "pinhole": ("k1", "k2", "p1", "p2", "k3", "k4", "k5", "k6", "s1", "s2", "s3", "s4", "taux", "tauy"),
    "fisheye": ("k1", "k2", "k3", "k4"),
}
LAST_ANGLE = {"pinhole": 85, "fisheye": 110}  # degrees from the axis
CELLS_PER_RADIAN = 80
LARGEST_VALUE = 1e9
OFF_CENTRE = 1 / 7  # of the picture's sides: a principal point farther from its middle suggests another picture size
USUALLY_CENTRED = 0.03  # of the sides: few principal points are farther from the middle
USUAL_SIZES = (
    *((320, 240), (352, 288), (424, 240), (640, 360), (640, 400), (640, 480), (752, 480), (800, 600), (848, 480)),
    *((960, 540), (1024, 768), (1280, 720), (1280, 800), (1280, 960), (1280, 1024), (1440, 1080), (1600, 1200)),
    *((1920, 1080), (1920, 1200), (2048, 1536), (2448, 2048), (2560, 1440), (2592, 1944), (3840, 2160), (4032, 3024)),
)
SHORTEST_FOCAL = 1 / 20  # of the picture's longer side; through a pinhole that is a field of 169°


@dataclass(frozen=True)
class Intrinsics:
    """A camera in OpenCV's convention: pixels, with the first one's centre at (0, 0).

    `distortion` is in the order of `COEFFICIENTS`. A pinhole with eight values is OpenCV's rational model, and a
    fisheye is Kannala and Brandt's (2006), as in `cv2.fisheye`.
    """

    fx: float
    fy: float
    cx: float
    cy: float
    distortion: tuple[float, ...] = ()
    model: LensModel = "pinhole"
    size: Size | None = None  # of the pictures that the numbers are true for

    def __post_init__(self) -> None:
        if self.model not in get_args(LensModel):
            raise CameraError(f"There is no lens model {self.model!r:.40}. Choose 'pinhole' or 'fisheye'.")
        try:
            distortion = () if self.distortion is None else tuple(np.asarray(self.distortion, float).ravel().tolist())
            usable = all(abs(value) < LARGEST_VALUE for value in (self.fx, self.fy, self.cx, self.cy, *distortion))
        except (TypeError, ValueError):
            usable = False
        if not (usable and min(self.fx, self.fy) > 0):
            raise CameraError("The intrinsics are not those of a camera. Give finite numbers, with positive fx and fy.")
        names = COEFFICIENTS[self.model]
        if any(distortion[len(names) :]):
            raise CameraError(
                f"A {self.model} lens has no {len(distortion)} distortion values. Give {', '.join(names)}."
            )
        object.__setattr__(self, "distortion", distortion[: len(names)])
        if self.size is not None:
            sides = np.ravel(self.size).tolist()
            if len(sides) != 2 or not all(type(side) in (int, float) and side >= 1 and side % 1 == 0 for side in sides):
                raise CameraError(f"The picture size is {self.size!r:.40}. Give its width and height in whole pixels.")
            object.__setattr__(self, "size", tuple(map(int, sides)))

    @property
    def matrix(self) -> Floats:
        return np.array([[self.fx, 0, self.cx], [0, self.fy, self.cy], [0, 0, 1]], np.float64)

    @property
    def focal(self) -> float:
        return math.sqrt(self.fx * self.fy)

    @property
    def coefficients(self) -> Floats:
        """Every distortion value of the model, as OpenCV's functions take them."""
        return np.array(self.distortion + (0.0,) * (len(COEFFICIENTS[self.model]) - len(self.distortion)))

    @property
    def distorts(self) -> bool:
        """Whether straight lines come out bent, as they do through a fisheye even with no coefficients."""
        return self.model == "fisheye" or any(self.distortion)

    def for_picture(self, size: Size) -> "Intrinsics":
        """The camera of a picture of this size, taken as the whole frame resized. Raises CameraError if it is not."""
        (width, height), (own_width, own_height) = size, self.size or size
        # Whichever way the sides were rounded, each is within a pixel of one common scale.
        if abs(width * own_height - height * own_width) >= own_width + own_height:
            raise CameraError(
                f"The picture is {width}x{height}, but the camera was calibrated at {own_width}x{own_height}, which "
                "is another shape: it may have been cropped, stretched or turned. Give the whole frame as the camera "
                "took it, or intrinsics for this size."
            )
        if max(self.fx, self.fy) < SHORTEST_FOCAL * max(own_width, own_height):
            raise CameraError(
                f"A focal length of {self.fx:g} is too short for a {own_width}x{own_height} picture. Give it in pixels."
            )
        if not self.size and self._suggests_another(size):
            raise CameraError(
                f"The principal point ({self.cx:g}, {self.cy:g}) is far from the middle of this {width}x{height} "
                "picture, so the intrinsics seem meant for another size. State the size that they are true for: as in "
                "fx,fy,cx,cy,640x480, with `width` and `height` in a camera file, or with `size` in Python."
            )
        if size == self.size:
            return self
        return replace(self.scaled(width / own_width, height / own_height), size=size)

    def scaled(self, across: float, down: float) -> "Intrinsics":
        """With so many new pixels for each old one. The picture's corner stays, and that lies at (-0.5, -0.5)."""
        cx, cy = (self.cx + 0.5) * across - 0.5, (self.cy + 0.5) * down - 0.5
        return Intrinsics(self.fx * across, self.fy * down, cx, cy, self.distortion, self.model)

    def project(self, points: Floats) -> Floats:
        """The pixels (N, 2) at which points (N, 3) in the camera's axes are seen."""
        return self._normalised(np.asarray(points, float)) * (self.fx, self.fy) + (self.cx, self.cy)

    def rays(self, pixels: Floats) -> Floats:
        """Points (N, 3) seen at these pixels (N, 2): at a depth of 1, or through a fisheye at a distance of 1.

        A pixel beyond the angles that the lens model covers gets the ray at the last of them.
        """
        wanted = aim = (pixels - (self.cx, self.cy)) / (self.fx, self.fy)
        if not self.distorts:
            return np.column_stack([wanted, np.ones(len(wanted))])
        rays = self._radial_inverse(aim)
        for _ in range(4 * self._lopsided):  # a fixed-point iteration takes out the small terms that are not radial
            aim = aim + wanted - self._normalised(rays)
            rays = self._radial_inverse(aim)
        return rays

    def magnification(self, ray: Floats) -> float:
        """Pixels for each radian round a ray: the geometric mean over the directions across it."""
        step, (x, y, z) = 1e-5, (ray / math.hypot(*ray)).tolist()
        bend = 1 / (1 + z)  # for two unit vectors across the ray, as in `geometry.facing`
        across = [[0, 0, 0], [1 - x * x * bend, -x * y * bend, -x], [-x * y * bend, 1 - y * y * bend, -y]]
        here, right, down = self._normalised(np.add(np.multiply(across, step), (x, y, z)))
        (a, b), (c, d) = (right - here).tolist(), (down - here).tolist()
        return self.focal * math.sqrt(abs(a * d - b * c)) / step

    def maps_to(self, other: "Intrinsics", size: Size, turn: Floats | None = None) -> Maps:
        """For `cv2.remap`, from this camera's pictures to another's. `turn` leads from its axes to the other's."""
        # The maps are smooth, so a coarse grid is enlarged, with a cell to spare all round where `resize` repeats.
        step = min(max(round(other.focal / CELLS_PER_RADIAN), 1), 16)
        columns, rows = (step * (np.arange(-1, side // step + 2) + 0.5) - 0.5 for side in size)
        rays = other.rays(np.stack(np.meshgrid(columns, rows), -1).reshape(-1, 2))
        rays = rays if turn is None else rays @ turn
        # Beyond its last angle the lens's polynomial turns back, and would show things twice.
        rays[:, 2] = np.maximum(rays[:, 2], np.hypot(rays[:, 0], rays[:, 1]) / math.tan(self._profile[0][-1]))
        grid = self.project(rays).clip(-3e4, 3e4).astype(np.float32).reshape(len(rows), len(columns), 2)
        across, down = (
            cv2.resize(plane, None, fx=step, fy=step)[step : step + size[1], step : step + size[0]]
            for plane in cv2.split(grid)
        )
        return cv2.convertMaps(across, down, cv2.CV_16SC2)

    def _suggests_another(self, size: Size) -> bool:
        """Whether the principal point is far off, or is the middle of this size scaled or of a usual one."""

        def offset(sides: Size) -> tuple[float, float]:
            return (self.cx + 0.5) / sides[0] - 0.5, (self.cy + 0.5) / sides[1] - 0.5

        across, down = offset(size)
        if (off := math.hypot(across, down)) <= max(USUALLY_CENTRED, 1 / min(size)):
            return False
        scaled = min(abs(across), abs(down)) > USUALLY_CENTRED and abs(across - down) < off / 3
        usual = min(math.hypot(*offset(sides)) for sides in USUAL_SIZES) < min(off / 3, USUALLY_CENTRED)
        return scaled or usual or off > OFF_CENTRE

    def _normalised(self, points: Floats) -> Floats:
        """Where points are seen, in focal lengths from the principal point."""
        if self.model == "fisheye":
            aside = np.hypot(points[:, 0], points[:, 1]) + 1e-300
            angle, (k1, k2, k3, k4) = np.arctan2(aside, points[:, 2]), self.coefficients.tolist()
            square = angle * angle
            radius = angle * (1 + square * (k1 + square * (k2 + square * (k3 + square * k4))))
            return points[:, :2] * (radius / aside)[:, None]
        if not self.distorts:
            return points[:, :2] / points[:, 2:]
        still = np.zeros(3)
        return np.reshape(cv2.projectPoints(points, still, still, np.eye(3), self.coefficients)[0], (-1, 2))

    @cached_property
    def _lopsided(self) -> bool:
        return any(
            value for name, value in zip(COEFFICIENTS[self.model], self.distortion, strict=False) if name[0] != "k"
        )

    @cached_property
    def _profile(self) -> tuple[Floats, Floats]:
        """Angles from the axis and the radii at which the radial terms show them, for as long as those grow."""
        angles = np.radians(np.linspace(0, LAST_ANGLE[self.model], 4096))
        radial = replace(
            self, distortion=tuple(self.coefficients * [name[0] == "k" for name in COEFFICIENTS[self.model]])
        )
        radii = radial._normalised(np.column_stack([np.sin(angles), 0 * angles, np.cos(angles)]))[:, 0]
        count = 1 + max(int(np.logical_and.accumulate(np.diff(radii) > 0).sum()), 1)
        return angles[:count], radii[:count]

    def _radial_inverse(self, places: Floats) -> Floats:
        """By a table, since OpenCV's iteration stops short or diverges near the rim of a wide lens."""
        (angles, radii), radius = self._profile, np.hypot(places[:, 0], places[:, 1]) + 1e-300
        angle, rays = np.interp(radius, radii, angles), np.ones((len(places), 3))
        if self.model == "fisheye":
            aside, rays[:, 2] = np.sin(angle), np.cos(angle)
        else:
            aside = np.tan(angle)
        rays[:, :2] = places * (aside / radius)[:, None]
        return rays


@dataclass(frozen=True)
class Calibration:
    """A rig's geometry: an object's point X lies at `rotation(azimuth, elevation) @ X + pivot_mm` in the camera."""

    intrinsics: Intrinsics
    pivot_mm: tuple[float, float, float]  # where the table's and the arm's axes meet, in camera axes

    @property
    def distance_mm(self) -> float:
        return float(np.linalg.norm(self.pivot_mm))

    def agrees_with(self, other: "Calibration") -> bool:
        """Equal, but that one of them may state no size."""
        size = self.intrinsics.size or other.intrinsics.size
        mine, theirs = (replace(each.intrinsics, size=each.intrinsics.size or size) for each in (self, other))
        return mine == theirs and tuple(self.pivot_mm) == tuple(other.pivot_mm)

    def for_views(self, size: Size) -> "Calibration":
        """For an object's views of this size. One that states no size was stored with them, and is theirs."""
        lens = self.intrinsics
        return replace(self, intrinsics=lens.for_picture(size) if lens.size else replace(lens, size=size))
