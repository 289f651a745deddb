"""`viewsphere recognize`"""

import argparse
import json
import sys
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
    add_robot_pose(parser)
    add_threads(parser)
    output = parser.add_argument_group("output")
    output.add_argument("--json", action="store_true", help="print one JSON line for each picture")
    add_outline(output)
    output.add_argument("--draw", type=Path, metavar="FOLDER", help="save the pictures with outline, name and axes")
    output.add_argument("--bop", type=Path, metavar="FILE", help="write a BOP results file; needs --intrinsics")
    add_bop_ids(output)
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> int:
    if options.bop and not options.intrinsics:
        options.usage_error("--bop needs --intrinsics, since a BOP pose is in millimetres")
    threads = limit_threads(options.threads)
    from recognition.batch import Result
    from viewsphere.picture_files import recognize_files

    failed = False
    with ExitStack() as stack:
        # On a terminal the results themselves show the progress.
        progress = None if sys.stdout.isatty() else stack.enter_context(progress_bar("Recognising", "pictures"))
        for result in recognize_files(
            options.model,
            options.pictures,
            search_from(options, options.robot_pose),
            threads=threads,
            draw_into=options.draw,
            bop_file=options.bop,
            bop_ids=dict(options.bop_ids),
            progress=progress,
        ):
            if isinstance(result, Result):
                print(
                    json.dumps(result.as_json(outline=options.outline)) if options.json else describe(result),
                    flush=True,
                )
            else:
                print(f"viewsphere: {result}", file=sys.stderr)
                failed = True
    return int(failed)


def describe(result: "Result") -> str:
    name = result.image.encode(errors="replace").decode()  # a file's name need not be text
    lines = [f"{name} ({result.ms:.1f} ms){'' if result.detections else ': no known object'}"]
    for found in result.detections:
        line = (
            f"  {found.object}  score {found.score:.2f}  at ({found.x:.1f}, {found.y:.1f})  azimuth {found.azimuth:.1f}"
            f"  elevation {found.elevation:.1f}  roll {found.roll:.1f}  scale {found.scale:.3g}"
        )
        lines.append(
            line + ("  ({:.0f}, {:.0f}, {:.0f}) mm".format(*found.translation_mm) if found.translation_mm else "")
        )
        if place := found.base or (found.grasps and found):
            frame = "base" if found.base else "camera"
            lines += [f"    in the base: {found.base}"] if found.base else []
            lines += [f"    grasp {grasp}, in the {frame}: {pose}" for grasp, pose in place.grasps.items()]
    return "\n".join(lines)
