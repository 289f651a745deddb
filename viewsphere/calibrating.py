"""Calibrating a camera, a robot and a table from picture files."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from acquisition.calibration import CalibrationError, require_flat
from acquisition.cell.hand_eye import Mount, Station, fit_hand_eye
from acquisition.cell.lens import board_pose, error_px, fit_lens
from acquisition.cell.pose_formats import PoseError, PoseFormat
from acquisition.cell.pose_table import read_pose_table
from acquisition.charuco import SQUARE_MM, CharucoBoard, Corners
from acquisition.store import Progress, list_pictures, read_picture
from acquisition.store.parallel import parallel_map
from viewsphere.camera_file import Camera, Mounting, RobotPose
from viewsphere_core.camera import Size

MOST_PICTURES = 200  # OpenCV's fit grows with the cube of their number


@dataclass(frozen=True)
class Calibrated:
    camera: Camera  # `camera.text()` is its file
    summary: str
    residuals: dict[str, dict[str, float]]  # for each picture used, by unit
    notes: Sequence[str] = ()


def calibrate_camera(pictures: str | os.PathLike[str], *, progress: Progress | None = None) -> Calibrated:
    """A lens, from a folder of pictures of the board. The size of its squares does not matter here."""
    files = list_pictures(Path(pictures))
    if not 0 < len(files) <= MOST_PICTURES:
        raise CalibrationError(f"{pictures} holds {len(files)} pictures. Give 15 or so, and {MOST_PICTURES} at most.")
    seen, size, notes = _boards(files, SQUARE_MM, progress)
    fit = fit_lens(list(seen.values()), size)
    lens = fit.intrinsics
    summary = (
        f"{len(seen)} pictures fit a {lens.model} lens within {fit.error_px:.2f} pixels. Focal length {lens.fx:.1f} "
        f"pixels (±{fit.focal_doubt:.2%}), principal point ({lens.cx:.1f}, {lens.cy:.1f})."
    )
    residuals = {file.name: {"px": error} for file, error in zip(seen, fit.errors_px, strict=True)}
    return Calibrated(Camera(lens), summary, residuals, notes)


def calibrate_robot(
    poses: str | os.PathLike[str],
    camera: Camera,
    *,
    mount: Mount,
    pose_format: str,
    square_mm: float = SQUARE_MM,
    progress: Progress | None = None,
) -> Calibrated:
    """Where the camera stands, from a table of pictures of the board and the flange's pose at each."""
    if mount not in ("fixed", "wrist"):
        raise CalibrationError(f"{mount!r} is no mounting. Give 'fixed' or 'wrist'.")
    format, rows = PoseFormat.named(pose_format), read_pose_table(Path(poses))
    lines: dict[Path, int] = {}
    for row in rows:
        if len(row.values) != len(rows[0].values):
            raise PoseError(f"{poses}, lines {rows[0].line} and {row.line} differ in their number of values. Mend one.")
        if lines.setdefault(row.picture, row.line) != row.line:
            raise PoseError(f"{poses}, lines {lines[row.picture]} and {row.line} name the same picture. Remove one.")
    seen, size, notes = _boards(list(lines), square_mm, progress)
    stations = [
        Station(os.path.relpath(row.picture, Path(poses).parent.resolve()), seen[row.picture], row.values)
        for row in rows
        if row.picture in seen
    ]
    fit = fit_hand_eye(stations, camera.intrinsics.for_picture(size), mount, format)
    robot = Mounting(
        mount=mount,
        pose_format=str(format),
        translation_mm=fit.camera.translation_mm,
        quaternion_xyzw=fit.camera.quaternion_xyzw,
        residual_mm=round(fit.mm, 3),
        residual_degrees=round(fit.degrees, 3),
    )
    table = camera.table
    if table and not camera.robot:  # it was in the camera's frame, and is kept in the base's from now on
        table = fit.camera.plane(table) if mount == "fixed" else None
        notes += (
            [] if table else ["The table was dropped, as the camera moves. Run `viewsphere calibrate table` again."]
        )
    place = f"{'base' if mount == 'fixed' else 'flange'} at {fit.camera}"
    summary = f"{len(stations)} poses fit within {fit.mm:.2f} mm and {fit.degrees:.2f}°. The camera is in the {place}."
    residuals = {each.name: {"mm": each.mm, "degrees": each.degrees} for each in fit.residuals}
    return Calibrated(replace(camera, robot=robot, table=table), summary, residuals, notes)


def calibrate_table(
    picture: str | os.PathLike[str],
    camera: Camera,
    *,
    square_mm: float,
    thickness_mm: float = 0.0,
    robot_pose: RobotPose | None = None,
) -> Calibrated:
    """The plane that parts lie on, from a picture of the board lying on it."""
    in_base = camera.in_base(robot_pose)
    if camera.robot and in_base is None:
        raise CalibrationError("The camera rides on the wrist. Give the robot's pose for this picture: --robot-pose.")
    seen, size, _ = _boards([Path(picture)], square_mm, None)
    (corners,), lens = seen.values(), camera.intrinsics.for_picture(size)
    board = board_pose(corners, lens)
    require_flat(error := error_px(corners, lens, board), size)
    table = board.plane((0.0, 0.0, -1.0, -thickness_mm))  # OpenCV's board has z pointing into the paper
    slant = np.degrees(np.arccos(np.clip(-table[2], -1, 1)))
    summary = f"The table is {-table[3]:.1f} mm below the camera, which looks {slant:.1f}° off its normal."
    table = in_base.plane(table) if in_base else table
    return Calibrated(replace(camera, table=table), summary, {Path(picture).name: {"px": error}})


def _boards(
    files: Sequence[Path], square_mm: float, progress: Progress | None
) -> tuple[dict[Path, Corners], Size, list[str]]:
    """The corners in each picture that shows the board, the size that they all have, and a note on the rest."""

    def look(file: Path) -> tuple[Corners | None, Size]:
        image = read_picture(file)
        return CharucoBoard(square_mm).find(image), (image.shape[1], image.shape[0])

    seen, sizes = {}, dict[Size, Path]()
    for done, (file, (corners, size)) in enumerate(zip(files, parallel_map(look, files), strict=True), 1):
        if corners:
            seen[file] = corners
            sizes.setdefault(size, file)
        if progress:
            progress(done, len(files))
    if not seen:
        raise CalibrationError(
            f"The board was not found in {files[0]}{' or the others' if files[1:] else ''}. Print the one from "
            "`viewsphere calibrate board`, and show it sharp, lit, unmirrored and filling a third of the picture."
        )
    if len(sizes) > 1:
        named = " and ".join(f"{file.name} is {width}x{height}" for (width, height), file in list(sizes.items())[:2])
        raise CalibrationError(f"{named}. Take all pictures at one size, with the camera held one way.")
    missed = [file.name for file in files if file not in seen]
    return seen, next(iter(sizes)), [f"The board was not found in {', '.join(missed)}."] if missed else []
