"""`viewsphere calibrate`"""

import argparse
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from viewsphere.options import add_robot_pose, add_square, limit_threads, pdf, positive
from viewsphere.progress import progress_bar
from viewsphere_core.errors import CameraError

if TYPE_CHECKING:
    from acquisition.store import Progress
    from viewsphere.calibrating import Calibrated
    from viewsphere.camera_file import Camera

Measure = Callable[[argparse.Namespace, "Progress"], "Calibrated"]


def register(subparsers: argparse._SubParsersAction) -> None:
    summary = "measure a camera, where it stands beside a robot, and the table"
    steps = subparsers.add_parser("calibrate", help=summary, description=f"{summary.capitalize()}.").add_subparsers(
        metavar="WHAT", required=True
    )

    def step(measure: Measure, source: str, help: str) -> argparse.ArgumentParser:
        parser = steps.add_parser(measure.__name__, help=measure.__doc__, description=measure.__doc__)
        parser.add_argument("source", type=Path, metavar=source, help=help)
        parser.add_argument("camera", type=Path, metavar="CAMERA.yaml", help="where the result is kept")
        if measure is not camera:
            add_square(parser, required=measure is table)  # one picture cannot show that a size is wrong
            parser.add_argument("--intrinsics", metavar="CAMERA", help="start from this camera, not from CAMERA.yaml")
        parser.set_defaults(run=lambda options: _run(measure, options))
        return parser

    parser = steps.add_parser("board", help="Write the board to print.")
    parser.add_argument("board", type=pdf, metavar="FILE.pdf")
    add_square(parser)
    parser.set_defaults(run=write_board)

    step(camera, "PICTURES", "a folder of some 15 pictures: the board tilted to every side, all over the frame")

    parser = step(robot, "POSES.csv", "for each picture of the board a line: its file, then the flange's pose")
    parser.add_argument(
        "--mount",
        choices=("fixed", "wrist"),
        required=True,
        help="fixed: the camera stands and the robot holds the board; wrist: the other way round",
    )
    parser.add_argument(
        "--pose-format",
        required=True,
        metavar="FORMAT",
        help="abb, fanuc, kuka, ros, ur or yaskawa; or UNIT,ROTATION such as mm,rpy or m,wxyz",
    )

    parser = step(table, "PICTURE", "of the board lying on the table")
    parser.add_argument(
        "--thickness", type=positive, default=0.0, metavar="MM", help="of the plate that it is glued to"
    )
    add_robot_pose(parser)


def write_board(options: argparse.Namespace) -> None:
    from acquisition.charuco import CharucoBoard
    from acquisition.store import OwnedFolder

    OwnedFolder(options.board.parent).write(options.board, CharucoBoard(options.square).pdf())
    print(f"Print {options.board} at 100%, and glue it flat.")


def camera(options: argparse.Namespace, progress: "Progress") -> "Calibrated":
    """Measure a camera's lens, for --intrinsics."""
    from viewsphere.calibrating import calibrate_camera
    from viewsphere.camera_file import read_camera

    if _has_content(options.camera) and ((held := read_camera(options.camera)).robot or held.table):
        raise CameraError(f"{options.camera} also has a robot or a table, measured with its lens. Name a new file.")
    return calibrate_camera(options.source, progress=progress)


def robot(options: argparse.Namespace, progress: "Progress") -> "Calibrated":
    """Hand-eye calibration, for results in the robot's base frame."""
    from viewsphere.calibrating import calibrate_robot

    settings = {"mount": options.mount, "pose_format": options.pose_format, "square_mm": options.square}
    return calibrate_robot(options.source, _start(options), **settings, progress=progress)


def table(options: argparse.Namespace, progress: "Progress") -> "Calibrated":
    """Measure the plane that parts lie on, which pins their distance."""
    from viewsphere.calibrating import calibrate_table

    settings = {"square_mm": options.square, "thickness_mm": options.thickness, "robot_pose": options.robot_pose}
    return calibrate_table(options.source, _start(options), **settings)


def _start(options: argparse.Namespace) -> "Camera":
    from viewsphere.camera_file import read_camera

    if not (options.intrinsics or _has_content(options.camera)):
        raise CameraError(
            f"There is no camera at {options.camera}. Make it with `viewsphere calibrate camera`, or give --intrinsics."
        )
    return read_camera(options.intrinsics or options.camera)


def _has_content(path: Path) -> bool:
    return path.is_file() and path.stat().st_size > 0


def _run(measure: Measure, options: argparse.Namespace) -> None:
    limit_threads(None)
    from acquisition.store import OwnedFolder, OwnershipError

    folder = OwnedFolder(options.camera.parent)
    try:
        folder.require_replaceable(options.camera)
    except OwnershipError as error:
        remedy = "" if measure is camera else " To start from it, give it as --intrinsics and name a new file."
        raise OwnershipError(f"{error}{remedy}") from None
    with progress_bar("Finding the board", "pictures") as progress:
        measured = measure(options, progress)
    folder.write(options.camera, measured.camera.text().encode())
    for note in measured.notes:
        print(f"viewsphere: note: {note}", file=sys.stderr)
    for name, residuals in measured.residuals.items():
        print(f"  {name}", *(f"{value:.2f} {unit}" for unit, value in residuals.items()), sep="  ")
    print(f"{measured.summary}\nSaved in {options.camera}, which --intrinsics reads.")
