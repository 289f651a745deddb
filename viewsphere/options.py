"""Options that several commands share. Nothing heavy is imported until their values are used."""

import argparse
import math
import os
import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from recognition.detection import Search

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
        action="extend",
        default=[],
        metavar="NAME[=N]",
        help="these objects are there, N of each: report their best poses whatever they score",
    )
    group.add_argument(
        "--objects", nargs="+", action="extend", default=[], metavar="NAME", help="look for these objects alone"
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
        metavar="CAMERA",
        help="a camera file, or fx,fy,cx,cy[,DISTORTION][,fisheye][,WxH]; adds a rotation matrix and millimetres",
    )


def search_from(options: argparse.Namespace) -> "Search":
    from recognition.detection import Search
    from viewsphere.intrinsics import read_intrinsics

    return Search(
        mode=options.search,
        closed_set=options.closed_set,
        max_objects=options.max_objects,
        max_roll=options.max_roll,
        sizes=options.sizes and tuple(options.sizes),
        min_score=options.min_score,
        objects=options.objects,
        expect={name: sum(number for each, number in options.expect if each == name) for name, _ in options.expect},
        region=options.region,
        intrinsics=read_intrinsics(options.intrinsics) if options.intrinsics else None,
    )
