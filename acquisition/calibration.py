"""From pictures of a board on the table to the camera's intrinsics, the table's axis and their distance.

The board's poses are measured without the angles that the rig claims, so those can be checked against them.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from acquisition.charuco import CharucoBoard, Corners
from acquisition.check.findings import Finding
from acquisition.check.gearing import wrong_elevation, wrong_ratio
from drivers.devices import Rig
from drivers.rig_file import RigFile
from drivers.settings import HAND
from viewsphere_core.camera import Calibration, Intrinsics
from viewsphere_core.errors import ViewsphereError
from viewsphere_core.geometry import Floats, rotation

ELEVATIONS = (35.0, 50.0, 65.0)
FEWEST_A_RING = 4
WORST_ERROR = 0.002  # of the picture's diagonal
TOLERANCE = 1.0  # degrees


class CalibrationError(ViewsphereError):
    """The pictures of the board do not fix the geometry that was sought."""


@dataclass(frozen=True)
class Ring:
    """The board, seen all round from one elevation."""

    elevation: float
    azimuths: list[float]
    corners: list[Corners]


@dataclass(frozen=True)
class Measurement:
    calibration: Calibration
    size: tuple[int, int]
    error_px: float  # root mean square, between the corners seen and those predicted
    views: int
    elevations: dict[float, float]  # measured, by the one that the rig claims
    roll: float  # of the table's axis in the picture
    gear_ratio: float  # degrees that the table turned for each one asked


def calibrate(rig: Rig, board: CharucoBoard, progress: Callable[[int, int], None] | None = None) -> Measurement:
    """Moves the rig. The board lies or leans on the table, and must not slip."""
    rings, size = _photograph(rig, board, progress)
    if not rings:
        raise CalibrationError(
            "The board was not found in enough pictures. Lay it face up in the middle of the table, sharp, lit and "
            "filling a third of the picture or more. Under a low camera, prop it up by some 30°."
        )
    intrinsics, error, rotations, translations = _fit_camera([seen for ring in rings for seen in ring.corners], size)
    require_flat(error, size)
    by_ring = np.split(rotations, np.cumsum([len(ring.azimuths) for ring in rings])[:-1])
    axes = [_axis(ring, turns) for ring, turns in zip(rings, by_ring, strict=True)]
    x, y, z = _pivot(rotations, translations, axes[0] if len(rings) == 1 else None).tolist()
    return Measurement(
        Calibration(intrinsics, (x, y, z)),
        size,
        error,
        len(rotations),
        {ring.elevation: float(np.degrees(np.arcsin(-axis[2]))) for ring, axis in zip(rings, axes, strict=True)},
        float(np.degrees(np.arctan2(-axes[0][0], -axes[0][1]))),
        float(np.median([_gear_ratio(*each) for each in zip(rings, by_ring, axes, strict=True)])),
    )


def judge_angles(measured: Measurement, file: RigFile) -> Iterator[Finding]:
    """Whether the angles that label the views are the ones that the board shows."""
    if abs(measured.gear_ratio - 1) * 360 > (10 if file.table.controller == HAND else 2) * TOLERANCE:
        yield wrong_ratio("table", file.table, measured.gear_ratio)
    errors = np.array([true - claimed for claimed, true in measured.elevations.items()])
    if (file.arm and np.ptp(errors) > 2 * TOLERANCE) or abs(errors.mean()) > TOLERANCE:
        yield wrong_elevation(file, measured.elevations, 2 * TOLERANCE)
    else:
        yield Finding("ok", "elevation", f"It is right within {np.abs(errors).max():.1f}°.")
    if abs(measured.roll) > TOLERANCE:
        yield Finding(
            "problem", "roll", f"The table's axis leans by {measured.roll:.1f}° in the picture. Level the camera."
        )


def _photograph(
    rig: Rig, board: CharucoBoard, progress: Callable[[int, int], None] | None
) -> tuple[list[Ring], tuple[int, int]]:
    elevations = [rig.fixed_elevation]
    if rig.arm and rig.arm.limits:
        low, high = rig.arm.limits
        elevations = np.unique(np.clip(np.array(ELEVATIONS) - max(ELEVATIONS[-1] - high, 0), low, high)).tolist()
    first, last = rig.table.limits or (0.0, 360.0)
    count = (6 if rig.by_hand else 12) * (1 if len(elevations) > 1 else 2)
    azimuths = np.linspace(first, min(last, first + 360), count, endpoint=False)
    rings, size = list[Ring](), (0, 0)
    for number, elevation in enumerate(elevations):
        ring = Ring(rig.arm.move_to(elevation) if rig.arm else elevation, [], [])
        for done, azimuth in enumerate(azimuths, number * count + 1):
            reached = rig.table.move_to(float(azimuth))
            if rig.lamps:
                rig.lamps.switch(rig.lamps.names[0])
            rig.clock.sleep(rig.settle_s)
            image = rig.camera.capture().image
            rig.table.position()  # raises if a fault has struck meanwhile
            size = (image.shape[1], image.shape[0])
            if corners := board.find(image):
                ring.azimuths.append(reached)
                ring.corners.append(corners)
            if progress:
                progress(done, count * len(elevations))
        if not (rings or ring.corners) and elevation >= ELEVATIONS[0]:
            break  # from this high a board shows, if there is one
        if len(ring.corners) >= FEWEST_A_RING:
            rings.append(ring)
    return rings, size


def require_flat(error_px: float, size: tuple[int, int]) -> None:
    if not error_px < max(WORST_ERROR * np.hypot(*size), 1.0):
        raise CalibrationError(f"The corners are {error_px:.1f} pixels from where they should be. Glue the board flat.")


def fit_pinhole(
    views: Sequence[Corners], size: tuple[int, int], flags: int
) -> tuple[Intrinsics, float, Floats, Floats, Floats]:
    """Also the error, the board's rotations and translations, and the standard deviations of fx, fy, cx and cy."""
    on_board, in_picture = zip(*views, strict=True)
    guess = Intrinsics(1.5 * max(size), 1.5 * max(size), (size[0] - 1) / 2, (size[1] - 1) / 2).matrix
    error, matrix, distortion, turns, shifts, doubts, _, _ = cv2.calibrateCameraExtended(
        on_board, in_picture, size, guess, np.zeros(5), flags=flags
    )
    fx, fy, cx, cy = matrix[[0, 1, 0, 1], [0, 1, 2, 2]].tolist()
    rotations = np.array([cv2.Rodrigues(turn)[0] for turn in turns], np.float64)
    intrinsics = Intrinsics(fx, fy, cx, cy, tuple(distortion.ravel().tolist()[:8]), size=size)
    return intrinsics, error, rotations, np.reshape(shifts, (-1, 3)), np.asarray(doubts, np.float64).ravel()


def _fit_camera(views: Sequence[Corners], size: tuple[int, int]) -> tuple[Intrinsics, float, Floats, Floats]:
    """Also the error, and the board's poses. A board that always faces one way cannot fix the principal point."""
    plain = cv2.CALIB_USE_INTRINSIC_GUESS | cv2.CALIB_FIX_ASPECT_RATIO | cv2.CALIB_ZERO_TANGENT_DIST | cv2.CALIB_FIX_K3
    fitted = fit_pinhole(views, size, plain | cv2.CALIB_FIX_PRINCIPAL_POINT | cv2.CALIB_FIX_K2)
    normals = fitted[2][:, :, 2]
    if (normals @ normals.T).min() < np.cos(np.radians(20)):
        free = fit_pinhole(views, size, plain)
        fitted = free if free[4][2:4].max() < 0.005 * max(size) else fitted
    if not fitted[4][1] < 0.02 * fitted[0].fy:
        raise CalibrationError(
            "The pictures do not fix the focal length. Prop the board up by some 30°, and try again."
        )
    return fitted[:4]


def _axis(ring: Ring, rotations: Floats) -> Floats:
    """The table's upward axis in the camera: the one direction that all the board's rotations agree on."""
    directions, strengths, _ = np.linalg.svd(rotations.mean(axis=0))
    if strengths[1] > 0.98:
        raise CalibrationError("The board hardly turned. Check the table with `viewsphere rig check`.")
    return directions[:, 0] * np.sign(directions[:, 0] @ rotation(0.0, ring.elevation)[:, 2])


def _pivot(rotations: Floats, translations: Floats, only_axis: Floats | None) -> Floats:
    """The point of the board's space that never moves in the camera's.

    From one elevation all of the axis stands still, and its point nearest to the line of sight is taken.
    """
    unknowns = np.concatenate([rotations, np.broadcast_to(-np.eye(3), rotations.shape)], axis=2).reshape(-1, 6)
    point = np.linalg.lstsq(unknowns, -translations.ravel(), rcond=None if only_axis is None else 0.02)[0][3:]
    if only_axis is None:
        return point
    return point - only_axis * (point[:2] @ only_axis[:2]) / max(only_axis[:2] @ only_axis[:2], 0.01)


def _gear_ratio(ring: Ring, rotations: Floats, axis: Floats) -> float:
    steps = rotations[1:] @ rotations[:-1].transpose(0, 2, 1)
    turned = np.degrees([cv2.Rodrigues(step)[0].ravel() @ axis for step in steps])
    asked = np.diff(ring.azimuths) % 360
    short = asked < 1.5 * asked.min()  # over a gap, the turn could have gone either way
    return float(turned[short].sum() / asked[short].sum())
