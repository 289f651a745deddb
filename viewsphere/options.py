"""Options that several commands share. Nothing heavy is imported until their values are used."""

import argparse
import math
import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

if TYPE_CHECKING:
    from recognition.detection import Search
    from viewsphere.camera_file import Camera

MOST_THREADS = 1024


def count(text: str) -> int:
    """An argparse type: a whole number from 1 up."""
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of 1 or more")
    return int(text)


def positive(text: str) -> float:
    """An argparse type: a finite number above 0."""
    if not 0 < float(text) < math.inf:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number above 0")
    return float(text)


def half_turn(text: str) -> float:
    """An argparse type: 0 to 180 degrees."""
    if not 0 <= float(text) <= 180:
        raise argparse.ArgumentTypeError(f"{text!r} is not an angle from 0 to 180 degrees")
    return float(text)


def assignment(text: str) -> tuple[str, str]:
    """An argparse type: NAME=VALUE, where the name may itself hold an equals sign."""
    name, _, value = text.rpartition("=")
    if not name or not value:
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form NAME=VALUE")
    return name, value


def share(text: str) -> float:
    """An argparse type: 0 to 1."""
    if not 0 <= float(text) <= 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number from 0 to 1")
    return float(text)


def expectation(text: str) -> tuple[str, int]:
    """An argparse type: NAME or NAME=N."""
    name, _, number = text.rpartition("=")
    return (name, count(number)) if name and re.fullmatch(r"-?[\d.]+", number) else (text, 1)


def counted(expected: list[tuple[str, int]]) -> dict[str, int]:
    return {name: sum(number for each, number in expected if each == name) for name, _ in expected}


def port(text: str) -> int:
    """An argparse type: 0 to 65535."""
    if not text.isdecimal() or int(text) > 65535:
        raise argparse.ArgumentTypeError(f"{text!r} is not a port from 0 to 65535")
    return int(text)


def pdf(text: str) -> Path:
    """An argparse type: a PDF file's name."""
    if not text.lower().endswith(".pdf"):
        raise argparse.ArgumentTypeError("the name must end in .pdf, the format that prints at its true size")
    return Path(text)


def _square(text: str) -> float:
    if not 1 <= float(text) <= 500:
        raise argparse.ArgumentTypeError("give a length from 1 to 500 mm")
    return float(text)


class _Names(argparse.Action):
    """Collects a list. If that leaves the command without its arguments, the usage error says where they went."""

    def __call__(self, parser: argparse.ArgumentParser, options: Any, values: Any, option: str | None = None) -> None:
        setattr(options, self.dest, [*getattr(options, self.dest), *values])

        def error(message: str) -> NoReturn:
            if "required" in message and len(values) > 1:
                message += f". {option} took all {len(values)} words after it for objects: put it after the arguments"
            type(parser).error(parser, message)

        parser.error = error  # type: ignore[method-assign]


def add_square(parser: argparse.ArgumentParser, *, required: bool = False) -> None:
    help = "a square's side as printed" + ("" if required else " (default: 20)")
    parser.add_argument("--square", type=_square, default=20.0, required=required, metavar="MM", help=help)


def add_robot_pose(parser: argparse._ActionsContainer, action: str = "store") -> None:
    parser.add_argument(
        "--robot-pose",
        action=action,
        metavar="POSE",
        help="for a wrist camera: the flange's pose, in the format that it was calibrated with",
    )


def add_bop_ids(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--bop-ids", type=assignment, nargs="+", default=[], metavar="NAME=ID", help="the objects' numbers in BOP files"
    )


def add_outline(parser: argparse._ActionsContainer) -> None:
    parser.add_argument("--outline", action="store_true", help="add each object's outline to the JSON")


def add_threads(parser: argparse._ActionsContainer) -> None:
    parser.add_argument("--threads", type=count, metavar="N", help="use at most N cores (default: all)")


def limit_threads(threads: int | None) -> int:
    """Bound the libraries' own pools, and give the number of threads for ours. Call it before NumPy is imported."""
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # our matrices are small: a pool only costs start-up time and spins
    import cv2

    if threads is None:
        return cv2.getNumberOfCPUs()  # respects affinity and container quotas, unlike os.cpu_count
    threads = min(threads, MOST_THREADS)
    cv2.setNumThreads(min(threads, cv2.getNumberOfCPUs()))
    return threads


def add_search(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("what to look for")
    group.add_argument(
        "--search",
        choices=("free", "rig"),
        default="free",
        help="free: any roll and size (default); rig: upright and at the trained size, which is faster",
    )
    group.add_argument("--closed-set", action="store_true", help="always name an object")
    group.add_argument(
        "--expect",
        type=expectation,
        nargs="+",
        action=_Names,
        default=[],
        metavar="NAME[=N]",
        help="these objects are there, N of each: report their best poses whatever they score",
    )
    group.add_argument(
        "--objects", nargs="+", action=_Names, default=[], metavar="NAME", help="look for these objects alone"
    )
    group.add_argument("--min-score", type=share, metavar="S", help="report objects from this score (default: 0.5)")
    group.add_argument(
        "--region",
        type=int,
        nargs=4,
        metavar=("LEFT", "TOP", "WIDTH", "HEIGHT"),
        help="look at this part of the picture alone",
    )
    group.add_argument("--max-objects", type=count, metavar="N", help="report only the best N")
    group.add_argument(
        "--max-roll", type=half_turn, default=180.0, metavar="DEG", help="objects lean at most this far either way"
    )
    group.add_argument(
        "--sizes", type=positive, nargs=2, metavar=("MIN", "MAX"), help="objects are this many pixels across"
    )
    group.add_argument(
        "--intrinsics",
        action="append",
        default=[],
        metavar="CAMERA",
        help="a camera file, or fx,fy,cx,cy[,DISTORTION][,fisheye][,WxH]; adds a rotation matrix and millimetres",
    )
    parser.set_defaults(usage_error=parser.error)


def camera_from(options: argparse.Namespace) -> "Camera | None":
    if not options.intrinsics:
        return None
    if len(options.intrinsics) > 1 and not getattr(options, "together", False):
        options.usage_error("--intrinsics is given more than once")
    from viewsphere.camera_file import read_camera

    return read_camera(options.intrinsics[0])


def search_from(options: argparse.Namespace, robot_pose: str | None = None) -> "Search":
    from recognition.detection import Search

    if robot_pose and not options.intrinsics:
        options.usage_error("--robot-pose needs --intrinsics, with the file from `viewsphere calibrate robot`")
    search = Search(
        mode=options.search,
        closed_set=options.closed_set,
        max_objects=options.max_objects,
        max_roll=options.max_roll,
        sizes=options.sizes and tuple(options.sizes),
        min_score=options.min_score,
        objects=options.objects,
        expect=counted(options.expect),
        region=options.region,
    )
    return camera.aimed(search, robot_pose) if (camera := camera_from(options)) else search
