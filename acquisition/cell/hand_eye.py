"""Where a camera stands on or beside a robot: AX = XB by Park and Martin (1994), refined on the board's corners.

Both mountings are one problem: `camera_in_mount @ board_in_camera = link @ board_in_holder`. A wrist camera's mount is
the flange, and the base holds the board; a fixed camera's mount is the base, and the flange holds the board.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal, get_args

import cv2
import numpy as np

from acquisition.calibration import CalibrationError
from acquisition.cell.lens import board_pose, error_px, nudged
from acquisition.cell.pose_formats import FORMATS, PoseError, PoseFormat
from acquisition.charuco import Corners
from viewsphere_core.camera import Intrinsics
from viewsphere_core.geometry import Floats, nearest_rotation, separation
from viewsphere_core.transform import Transform

Mount = Literal["fixed", "wrist"]

FEWEST_POSES = 6
LEAST_TURN = 5.0  # degrees, root mean square, by which every direction of the flange must swing
LEAST_TRAVEL_MM = 10.0  # root mean square, of the point of the flange's frame that moves least
LONGEST_TOOL_MM = 2000.0
WORST_MISS = 0.006  # of the board's distance, root mean square
WORST_SCALE = 0.005  # between the board's millimetres and the robot's
OUTLIER = 5.0  # times the other pictures' miss
ROBOT_ERROR = (0.3, 0.3, 0.3, 5e-4, 5e-4, 5e-4)  # of a usual robot's stated pose, in millimetres and radians
_STEP = 1e-6


@dataclass(frozen=True)
class Station:
    """One stop of the robot."""

    name: str
    corners: Corners
    flange: Sequence[float]  # in the base, as the robot states it


@dataclass(frozen=True)
class Residual:
    """Between the board as the camera sees it, and as the robot's pose predicts it."""

    name: str
    mm: float  # root mean square over its corners
    degrees: float


@dataclass(frozen=True)
class HandEye:
    camera: Transform  # in the base if it is fixed, and else in the flange
    residuals: list[Residual]

    @property
    def mm(self) -> float:
        return _rms([each.mm for each in self.residuals])

    @property
    def degrees(self) -> float:
        return _rms([each.degrees for each in self.residuals])


def fit_hand_eye(stations: Sequence[Station], lens: Intrinsics, mount: Mount, format: PoseFormat) -> HandEye:
    """Refuses poses that another format or mounting explains better, and motions that leave the answer open."""
    if len(stations) < FEWEST_POSES:
        raise CalibrationError(
            f"The board was found at {len(stations)} poses, and {FEWEST_POSES} are the fewest. Take some 15."
        )
    boards = [board_pose(station.corners, lens) for station in stations]
    _require_turns(boards)
    limit = WORST_MISS * float(np.median([np.linalg.norm(board.translation_mm) for board in boards]))
    readings = {}
    for reading in ((each, other) for each in get_args(Mount) for other in FORMATS):
        with suppress(PoseError):
            readings[reading] = _Chain(stations, boards, *reading)
    misses = {reading: chain.rough_miss() for reading, chain in readings.items()}
    best = min(misses, key=misses.__getitem__, default=None)
    if best and misses[best] < min(limit, misses.get((mount, format), np.inf) / 2):
        inverted = " (Or they give the base in the flange: invert them.)" if best[0] != mount else ""
        raise CalibrationError(
            f"The poses do not fit the pictures as {format} with a {mount} camera, but they do, within "
            f"{misses[best]:.1f} mm, with --mount {best[0]} --pose-format {best[1]}. Check that against the robot's "
            f"manual, and run this again with it.{inverted}"
        )
    chain = readings.get((mount, format)) or _Chain(stations, boards, mount, format)
    chain.require_travel()
    camera, board, _ = chain.refined(lens)
    fit = HandEye(camera, chain.residuals(camera, board))
    _require_no_outlier(chain, fit, limit)
    camera, board, scale = chain.refined(lens, scaled=True)
    rescaled = _rms([each.mm for each in chain.residuals(camera, board, scale)])
    if abs(scale - 1) > WORST_SCALE and rescaled < min(fit.mm / 2, limit * scale):
        raise CalibrationError(
            f"By the robot's motions, the board is {scale:.1%} of the size given. Measure its squares and give "
            "--square; if that is right, calibrate the camera again."
        )
    if not fit.mm < limit:
        raise CalibrationError(
            f"The poses and the pictures disagree by {fit.mm:.1f} mm, in every format. Check that each line has its "
            "own picture, taken at rest, that neither board nor camera slipped, and that the camera is this one."
        )
    return fit


class _Chain:
    """The stations under one reading of the robot's numbers."""

    def __init__(self, stations: Sequence[Station], boards: Sequence[Transform], mount: Mount, format: PoseFormat):
        self.stations, self.boards, self.mount, self.format = stations, boards, mount, format
        self._flanges = [format.pose(station.flange) for station in stations]
        self._links = [self._link(flange) for flange in self._flanges]

    def solved(self) -> tuple[Transform, Transform]:
        """The camera in its mount and the board in its holder, in closed form."""
        mounts = np.array([each.inverse.matrix for each in self._links])
        boards = np.array([each.matrix for each in self.boards])
        a, b, c, d = (list(part.copy()) for poses in (mounts, boards) for part in _parts(poses))
        camera = Transform.of(*cv2.calibrateHandEye(a, b, c, d, method=cv2.CALIB_HAND_EYE_PARK))
        mean = np.nan_to_num(mounts @ camera.matrix @ boards).mean(axis=0)
        return camera, Transform.of(nearest_rotation(mean[:3, :3]), mean[:3, 3])

    def rough_miss(self) -> float:
        """Infinite where no robot could be meant: motions about one point fit in any unit."""
        camera, board = self.solved()
        tool = np.linalg.norm((board if self.mount == "fixed" else camera).translation_mm)
        if not tool < LONGEST_TOOL_MM or np.ptp([each.translation_mm for each in self._flanges], axis=0).max() < 3:
            return np.inf
        return _rms([each.mm for each in self.residuals(camera, board)])

    def residuals(self, camera: Transform, board: Transform, scale: float = 1.0) -> list[Residual]:
        residuals, back = [], camera.inverse
        for station, seen, link in zip(self.stations, self.boards, self._links, strict=True):
            predicted, points = back @ link @ board, station.corners[0]
            mm = _rms(np.linalg.norm(predicted.points(scale * points) - scale * seen.points(points), axis=1))
            degrees = float(separation(np.array(predicted.rotation), np.array(seen.rotation)))
            residuals.append(Residual(station.name, mm, degrees))
        return residuals

    def refined(self, lens: Intrinsics, *, scaled: bool = False) -> tuple[Transform, Transform, float]:
        """Gauss-Newton on the corners' reprojection errors; if `scaled`, with the board's size as a further unknown.

        Each station's flange pose may be a little off too. Those six unknowns are eliminated by Schur's complement.
        """
        (camera, board), change = self.solved(), np.zeros(12 + scaled)
        noise = _rms(
            [error_px(each.corners, lens, seen) for each, seen in zip(self.stations, self.boards, strict=True)]
        )

        def state(change: Floats) -> tuple[Transform, Transform, float]:
            return nudged(camera, change), nudged(board, change[6:]), 1 + float(change[12:].sum())

        def pixels(station: Station, flange: Transform, moved: Transform, held: Transform, scale: float) -> Floats:
            points = (moved.inverse @ self._link(flange) @ held).points(scale * station.corners[0].astype(float))
            return lens.project(points).ravel()

        for _ in range(3 + 2 * scaled):
            now, *steps = (state(change + step) for step in _STEP * np.eye(len(change) + 1)[:, 1:])
            normal = np.zeros((len(change), len(change) + 1))
            for station, flange in zip(self.stations, self._flanges, strict=True):
                here = pixels(station, flange, *now)
                slopes = np.transpose([pixels(station, flange, *step) - here for step in steps]) / _STEP
                own = np.transpose(
                    [pixels(station, nudged(flange, step), *now) - here for step in np.diag(ROBOT_ERROR)]
                )
                both = np.column_stack([slopes, here - station.corners[1].ravel()])
                normal += slopes.T @ (both - own @ np.linalg.solve(own.T @ own + noise**2 * np.eye(6), own.T @ both))
            if not np.isfinite(normal).all():
                raise CalibrationError("The poses show no turn that the pictures do. Check that they are the flange's.")
            change -= np.linalg.lstsq(normal[:, :-1], normal[:, -1])[0]
        return state(change)

    def _link(self, flange: Transform) -> Transform:
        return flange if self.mount == "fixed" else flange.inverse

    def require_travel(self) -> None:
        """Turns about one point would hide a wrong unit, and a board printed at the wrong size."""
        turns, places = _parts(np.array([flange.matrix for flange in self._flanges]))
        swings, shifts = (turns - turns.mean(axis=0)).reshape(-1, 3), (places - places.mean(axis=0)).ravel()
        travel = np.linalg.norm(shifts - swings @ np.linalg.lstsq(swings, shifts)[0]) / np.sqrt(len(turns))
        if travel < LEAST_TRAVEL_MM or travel > 5 * LONGEST_TOOL_MM:
            raise CalibrationError(
                f"Read in {self.format.unit}, the flange travels {travel:.1f} mm besides turning about one point. "
                "Check the unit; and move it by 100 mm or so between pictures, nearer, farther and to the sides."
            )


def _require_turns(boards: Sequence[Transform]) -> None:
    """By the pictures alone, which no convention can confuse. About one axis, the place along it stays unknown."""
    steadiest = np.linalg.svd(np.mean([board.rotation for board in boards], axis=0), compute_uv=False)[0]
    if (swing := np.degrees(np.arccos(min(steadiest, 1)))) < LEAST_TURN:
        raise CalibrationError(
            f"The flange turns about one axis at most (by {swing:.1f}° about any other), which leaves the camera's "
            "place open. Tilt it by some 20° about each of two axes, both ways. A four-axis robot cannot do that."
        )


def _require_no_outlier(chain: _Chain, fit: HandEye, limit: float) -> None:
    """One wrong line spreads its error over all, so each is left out in turn."""

    def without(index: int) -> tuple[float, Residual]:
        kept = [number for number in range(len(chain.boards)) if number != index]
        rest = _Chain([chain.stations[n] for n in kept], [chain.boards[n] for n in kept], chain.mount, chain.format)
        residuals = chain.residuals(*rest.solved())
        return float(np.nan_to_num(_rms([residuals[n].mm for n in kept]), nan=np.inf)), residuals[index]

    suspects = np.argsort([-each.mm for each in fit.residuals])[:5]
    others, odd = min(map(without, suspects), key=lambda pair: pair[0])
    if others < limit < odd.mm and odd.mm > OUTLIER * others:
        raise CalibrationError(
            f"{odd.name} is {odd.mm:.1f} mm from where its pose puts the board; the others fit within {others:.1f} mm. "
            "Correct or remove its line."
        )


def _parts(matrices: Floats) -> tuple[Floats, Floats]:
    return matrices[:, :3, :3], matrices[:, :3, 3]


def _rms(values: Sequence[float] | Floats) -> float:
    return float(np.sqrt(np.mean(np.square(values))))
