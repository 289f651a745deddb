"""Any camera's intrinsics from pictures of the board (Zhang, 2000), and the board's pose through a known camera."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import cv2
import numpy as np

from acquisition.calibration import CalibrationError, fit_pinhole, require_flat
from acquisition.charuco import Corners
from viewsphere_core.camera import Intrinsics, Size
from viewsphere_core.errors import CameraError
from viewsphere_core.geometry import Floats, from_rotation_vectors
from viewsphere_core.transform import Transform

FEWEST_PICTURES = 6
LEAST_TILT = 20.0  # degrees between the two boards that differ most
LEAST_COVER = 0.4  # of the picture, within the corners' convex hull; beyond it distortion is extrapolated
MOST_DOUBT = 0.005  # the focal length's standard deviation, as a share of it
CLEARLY_BETTER = 0.9  # a model with more freedom is taken only if it cuts the error to this share
# OpenCV's pinhole with k1, k2, p1 and p2; with k3 too; and rational.
PINHOLES = (cv2.CALIB_FIX_K3, 0, cv2.CALIB_RATIONAL_MODEL)


@dataclass(frozen=True)
class LensFit:
    intrinsics: Intrinsics
    errors_px: list[float]  # of each picture: root mean square, between the corners seen and those predicted
    focal_doubt: float  # one standard deviation, as a share; a distance is off by the same share

    @property
    def error_px(self) -> float:
        return float(np.sqrt(np.mean(np.square(self.errors_px))))


def fit_lens(views: Sequence[Corners], size: Size) -> LensFit:
    """With the plainest lens model that explains the corners."""
    if len(views) < FEWEST_PICTURES:
        raise CalibrationError(
            f"The board was found in {len(views)} pictures, and {FEWEST_PICTURES} are the fewest. Take some 15, with "
            "the board sharp, lit and filling a third of the picture."
        )
    cameras = []
    for flags in PINHOLES:
        with suppress(cv2.error, CameraError):  # it diverges on a lens that it cannot describe
            cameras.append(fit_pinhole(views, size, flags)[0])
    with suppress(cv2.error, CameraError):
        cameras.insert(1, _fit_fisheye(views, size))
    best = None
    for camera in cameras:
        poses = [board_pose(corners, camera) for corners in views]
        errors = [error_px(corners, camera, pose) for corners, pose in zip(views, poses, strict=True)]
        fit = LensFit(camera, errors, _focal_doubt(views, camera, poses))
        if best is None or fit.error_px < CLEARLY_BETTER * best[0].error_px:
            best = fit, np.array([pose.rotation for pose in poses])[:, :, 2]
    if best is None or (best[1] @ best[1].T).min() > np.cos(np.radians(LEAST_TILT)):
        raise CalibrationError(
            "The board faces the same way in every picture, which does not fix the focal length. Tilt it by some 30°, "
            "to every side."
        )
    _require_sound(best[0], views, size)
    return best[0]


def board_pose(corners: Corners, camera: Intrinsics) -> Transform:
    """The board in the camera. The corners are taken as rays, so that any lens will do."""
    on_board, rays = corners[0].astype(float), camera.rays(corners[1].astype(float))
    seen, none = rays[:, :2] / rays[:, 2:], np.zeros(5)
    # A plane has two poses that look much alike; each is refined, since the closed form may rank them wrongly.
    _, turns, shifts, _ = cv2.solvePnPGeneric(on_board, seen, np.eye(3), none, flags=cv2.SOLVEPNP_IPPE)
    refined = (cv2.solvePnP(on_board, seen, np.eye(3), none, *start, True) for start in zip(turns, shifts, strict=True))
    poses = [Transform.of(cv2.Rodrigues(turn)[0], shift) for _, turn, shift in refined]
    return min(poses, key=lambda pose: error_px(corners, camera, pose))


def error_px(corners: Corners, camera: Intrinsics, board: Transform) -> float:
    return float(np.sqrt(np.square(camera.project(board.points(corners[0])) - corners[1]).sum(axis=1).mean()))


def nudged(pose: Transform, step: Floats) -> Transform:
    """Shifted by the first three values and turned by the last three, both in its own axes."""
    return pose @ Transform.of(from_rotation_vectors(step[3:6]), step[:3])


def _fit_fisheye(views: Sequence[Corners], size: Size) -> Intrinsics:
    on_board, in_picture = ([each.astype(float)[None] for each in part] for part in zip(*views, strict=True))
    guess = Intrinsics(max(size) / 2.5, max(size) / 2.5, (size[0] - 1) / 2, (size[1] - 1) / 2).matrix
    flags = cv2.fisheye.CALIB_USE_INTRINSIC_GUESS | cv2.fisheye.CALIB_RECOMPUTE_EXTRINSIC | cv2.fisheye.CALIB_FIX_SKEW
    _, matrix, distortion, _, _ = cv2.fisheye.calibrate(on_board, in_picture, size, guess, np.zeros(4), flags=flags)
    fx, fy, cx, cy = matrix[[0, 1, 0, 1], [0, 1, 2, 2]].tolist()
    return Intrinsics(fx, fy, cx, cy, tuple(distortion.ravel().tolist()), "fisheye", size)


def _focal_doubt(views: Sequence[Corners], camera: Intrinsics, poses: Sequence[Transform]) -> float:
    """From the Jacobian of the focal length, the principal point and two radial terms, less what the poses absorb."""
    columns, misses = [], []
    for (on_board, seen), pose in zip(views, poses, strict=True):
        pixels = camera.project(pose.points(on_board))
        aside = (pixels - (camera.cx, camera.cy)) / camera.focal
        square = np.square(aside).sum(axis=1, keepdims=True)
        lens = [aside * camera.focal, 0 * aside + (1, 0), 0 * aside + (0, 1), aside * square, aside * square**2]
        moves = [camera.project(nudged(pose, step).points(on_board)) - pixels for step in 1e-5 * np.eye(6)]
        own, basis = np.reshape(lens, (5, -1)).T, np.linalg.qr(np.reshape(moves, (6, -1)).T)[0]
        columns.append(own - basis @ (basis.T @ own))
        misses.append(pixels - seen)
    jacobian = np.concatenate(columns)
    others = np.linalg.qr(jacobian[:, 1:])[0]
    return float(np.concatenate(misses).std() / np.linalg.norm(jacobian[:, 0] - others @ (others.T @ jacobian[:, 0])))


def _require_sound(fit: LensFit, views: Sequence[Corners], size: Size) -> None:
    require_flat(fit.error_px, size)
    cover = cv2.contourArea(cv2.convexHull(np.concatenate([seen for _, seen in views]))) / (size[0] * size[1])
    if cover < LEAST_COVER:
        raise CalibrationError(
            f"The board's corners reach {cover:.0%} of the picture, so the lens is unknown in the rest. Add pictures "
            "with the board at the edges and in the corners; it may stick out."
        )
    if not fit.focal_doubt < MOST_DOUBT:
        raise CalibrationError(
            f"The pictures fix the focal length only to {fit.focal_doubt:.1%}. Add some with the board nearer and "
            "tilted further."
        )
