"""`viewsphere outline`"""

import argparse
from pathlib import Path

from viewsphere.options import count, limit_threads
from viewsphere.progress import progress_bar


def register(subparsers: argparse._SubParsersAction) -> None:
    parser = subparsers.add_parser(
        "outline",
        help="find, correct or draw the objects' outlines",
        description="Find and store the masks that a dataset's views lack. `train` does so by itself; use this to "
        "look at them, or to say which thing is meant. Masks that you gave are never replaced.",
    )
    parser.add_argument("dataset", type=Path, metavar="DATASET")
    parser.add_argument("--object", action="append", default=[], metavar="NAME", help="only this one; may be repeated")
    parser.add_argument("--draw", type=Path, metavar="FOLDER", help="write each view with its outline, as view-ID.jpg")
    parser.add_argument("--again", action="store_true", help="forget what was found or marked before")
    parser.add_argument("--method", choices=("plain", "network"), help="default: whichever the backdrop needs")
    group = parser.add_argument_group("which thing is meant, in the pixels of one view")
    group.add_argument("--view", type=count, metavar="ID", help="as in the names of the drawn pictures")
    mark = group.add_mutually_exclusive_group()
    mark.add_argument("--point", type=float, nargs=2, metavar=("X", "Y"), help="on the object")
    mark.add_argument("--box", type=float, nargs=4, metavar=("LEFT", "TOP", "WIDTH", "HEIGHT"), help="close round it")
    parser.set_defaults(run=run, usage_error=parser.error)


def run(options: argparse.Namespace) -> None:
    if bool(options.view) != bool(options.point or options.box):
        options.usage_error("--view goes with --point or --box")
    limit_threads(None)
    from recognition.outlines import Prompt, outline
    from recognition.outlines.stored import named

    with progress_bar("Outlining") as progress:
        reports = outline(
            options.dataset,
            objects=options.object,
            prompt=options.view and Prompt(options.view, options.point, options.box),
            method=options.method,
            again=options.again,
            draw=options.draw,
            progress=progress,
        )
    for report in reports:
        left_out = f" Left out: {named(report.left_out)}." if report.left_out else ""
        outlined = report.views - len(report.left_out)
        print(f"{report.object}: {outlined} of {report.views} views are outlined, {report.found} newly.{left_out}")
    if options.draw:
        print(f"Drew them in {options.draw}.")
