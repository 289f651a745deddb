"""`viewsphere train`"""

import argparse
import sys
from pathlib import Path

from viewsphere.options import limit_threads, positive
from viewsphere.progress import progress_bar


def register(subparsers: argparse._SubParsersAction) -> None:
    parser = subparsers.add_parser(
        "train",
        help="learn a dataset's objects",
        description="Learn a dataset's objects. Run again, it redoes only the objects that changed.",
    )
    parser.add_argument("dataset", type=Path, metavar="DATASET")
    parser.add_argument("model", type=Path, metavar="MODEL", help="the folder to write")
    parser.add_argument("--method", choices=("dense", "sparse", "fused"), default="fused", help="default: fused")
    parser.add_argument(
        "--config", default="default", metavar="NAME", help="a named configuration of the method, such as a paper's"
    )
    parser.add_argument("--view-step", type=positive, metavar="DEG", help="thin the views to this spacing")
    parser.add_argument("--replace", action="store_true", help="replace a model of another dataset's objects")
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> None:
    limit_threads(None)
    from recognition.model.training import train

    with progress_bar("Training", "objects") as progress, progress_bar("Outlining") as outlining:
        report = train(
            options.dataset,
            options.model,
            method=options.method,
            config=options.config,
            view_step=options.view_step,
            replace=options.replace,
            progress=progress,
            outlining=outlining,
        )
    for warning in report.warnings:
        print(f"viewsphere: warning: {warning}", file=sys.stderr)
    for title, names in (
        ("Trained", report.trained),
        ("Unchanged, so reused", report.reused),
        ("Dropped", report.dropped),
    ):
        if names:
            print(f"{title} ({len(names)}): {', '.join(names)}")
    print(f"Wrote the {options.method} model of {report.views} views to {options.model} in {report.seconds:.1f} s.")
