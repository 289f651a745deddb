"""`viewsphere demo`"""

import argparse
import shlex
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path

from viewsphere.options import limit_threads
from viewsphere.progress import progress_bar


def register(subparsers: argparse._SubParsersAction) -> None:
    parser = subparsers.add_parser(
        "demo",
        help="capture, train and recognise on the simulated rig",
        description="Capture objects on the simulated rig, train a model, and measure it on cluttered pictures.",
    )
    parser.add_argument(
        "folder",
        nargs="?",
        type=Path,
        default=Path("viewsphere-demo"),
        metavar="FOLDER",
        help="where to leave `dataset`, `model` and `queries` (default: %(default)s)",
    )
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> None:
    limit_threads(None)
    print("No hardware is used: the rig is simulated.", file=sys.stderr)
    from recognition.evaluation import tables
    from viewsphere.demo import OBJECTS, QUERIES, demo

    report = demo(options.folder, stage=_stage)
    took = ", ".join(f"{title.lower()} {seconds:.0f} s" for title, seconds in report.seconds.items())
    kinds = ", ".join(f"{count} {kind}" for kind, count in QUERIES.items())
    model, queries, folder = (shlex.quote(str(options.folder / name)) for name in ("model", "queries", ""))
    print(f"\nTaught {', '.join(OBJECTS)} from {report.views:,} views ({took}).")
    print(f"Tested on new simulated pictures, searching every roll and size: {kinds}.\n")
    print(tables.rates(report.evaluation), tables.spreads(report.evaluation), sep="\n\n")
    print(f"\nA picture of the detections: {report.picture}\n\nNext:")
    print(f"  viewsphere recognize {model} {queries}")
    print(f"  viewsphere ui {folder}")


def _stage(title: str, unit: str) -> AbstractContextManager[Callable[[int, int], None]]:
    print(f"{title}...", file=sys.stderr, flush=True)
    return progress_bar(title, unit)
