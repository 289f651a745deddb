"""`viewsphere recognize`"""

import argparse
import json
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from viewsphere.options import (
    add_bop_ids,
    add_outline,
    add_robot_pose,
    add_search,
    add_threads,
    limit_threads,
    search_from,
)
from viewsphere.progress import progress_bar

if TYPE_CHECKING:
    from recognition.batch import Result


def register(subparsers: argparse._SubParsersAction) -> None:
    parser = subparsers.add_parser(
        "recognize",
        help="find known objects and their poses in pictures",
        description="Find known objects and their poses in pictures. Gives one result for each picture, in order.",
    )
    parser.add_argument("model", type=Path, metavar="MODEL")
    parser.add_argument("pictures", type=Path, nargs="+", metavar="IMAGE_OR_FOLDER")
    add_search(parser)
    add_robot_pose(parser, "append")
    parser.add_argument(
        "--together",
        action="store_true",
        help="the pictures show one scene: give one result, with --intrinsics or --robot-pose repeated for each",
    )
    add_threads(parser)
    output = parser.add_argument_group("output")
    output.add_argument("--json", action="store_true", help="print one JSON line for each picture")
    add_outline(output)
    output.add_argument("--draw", type=Path, metavar="FOLDER", help="save the pictures with outline, name and axes")
    output.add_argument("--bop", type=Path, metavar="FILE", help="write a BOP results file; needs --intrinsics")
    add_bop_ids(output)
    parser.set_defaults(run=run, robot_pose=[])


def run(options: argparse.Namespace) -> int:
    if options.bop and not options.intrinsics:
        options.usage_error("--bop needs --intrinsics, since a BOP pose is in millimetres")
    if options.robot_pose[1:] and not options.together:
        options.usage_error("--robot-pose is given more than once; for several pictures of one scene, add --together")
    threads, failed = limit_threads(options.threads), False
    from recognition.batch import Result

    for result in [_together(options)] if options.together else _one_by_one(options, threads):
        if isinstance(result, Result):
            print(json.dumps(result.as_json(outline=options.outline)) if options.json else describe(result), flush=True)
        else:
            print(f"viewsphere: {result}", file=sys.stderr)
            failed = True
    return int(failed)


def _one_by_one(options: argparse.Namespace, threads: int) -> Iterator["Result | Exception"]:
    from viewsphere.picture_files import recognize_files

    with ExitStack() as stack:
        # On a terminal the results themselves show the progress.
        progress = None if sys.stdout.isatty() else stack.enter_context(progress_bar("Recognising", "pictures"))
        yield from recognize_files(
            options.model,
            options.pictures,
            search_from(options, *options.robot_pose),
            threads=threads,
            draw_into=options.draw,
            bop_file=options.bop,
            bop_ids=dict(options.bop_ids),
            progress=progress,
            on_note=lambda note: print(f"viewsphere: note: {note}", file=sys.stderr),
        )


def _together(options: argparse.Namespace) -> "Result":
    count = len(options.pictures)
    if (
        len(options.intrinsics) not in (1, count)
        or options.draw
        or options.bop
        or any(map(Path.is_dir, options.pictures))
    ):
        options.usage_error("--together takes files, with --intrinsics once or for each, and neither --draw nor --bop")
    from acquisition.store import read_picture
    from recognition.batch import warm_up
    from recognition.model.opened import Model
    from viewsphere.camera_file import read_camera
    from viewsphere.together import recognize_scene

    model, search = Model.load(options.model), search_from(options)
    cameras = [*map(read_camera, options.intrinsics)] * (count // len(options.intrinsics))
    warm_up(model, search)
    images = [*map(read_picture, options.pictures)]
    return recognize_scene(model, str(options.pictures[0]), images, cameras, options.robot_pose, search)


def describe(result: "Result") -> str:
    name = result.image.encode(errors="replace").decode()  # a file's name need not be text
    lines = [f"{name} ({result.ms:.1f} ms){'' if result.detections else ': no known object'}"]
    for found in result.detections:
        line = (
            f"  {found.object}  score {found.score:.2f}  at ({found.x:.1f}, {found.y:.1f})  azimuth {found.azimuth:.1f}"
            f"  elevation {found.elevation:.1f}  roll {found.roll:.1f}  scale {found.scale:.3g}"
        )
        place = "  ({:.0f}, {:.0f}, {:.0f}) mm".format(*found.translation_mm) if found.translation_mm else ""
        lines.append(line + place + _bounds(found.uncertainty))
        lines += [f"    in the base: {found.base}"] if found.base else []
        for grasp, pose in (found.base or found).grasps.items():
            lines.append(
                f"    grasp {grasp}, in the {'base' if found.base else 'camera'}: {pose}{_bounds(pose.uncertainty)}"
            )
        for rival in found.alternatives:
            angles = f"azimuth {rival.azimuth:.1f}  elevation {rival.elevation:.1f}  roll {rival.roll:.1f}"
            lines.append(f"    or {rival.object}  {angles}")
    return "\n".join(lines)


def _bounds(uncertainty: tuple[float, float] | None) -> str:
    return "  within {:.1f} mm and {:.1f}°".format(*uncertainty) if uncertainty else ""
