"""`viewsphere import`"""

import argparse
import sys
from pathlib import Path

from viewsphere.options import limit_threads, positive
from viewsphere.progress import progress_bar


def register(subparsers: argparse._SubParsersAction) -> None:
    parser = subparsers.add_parser(
        "import",
        help="add existing views, a video or a mesh to a dataset",
        description="Add a folder with a poses.csv, COIL-20, COIL-100, ETH-80, BOP scenes, a video of one steady turn "
        "or a mesh. The kind is recognised. Views that the dataset has are not added again, and corrected ones "
        "replace them.",
    )
    parser.add_argument("source", type=Path, metavar="SOURCE")
    parser.add_argument("dataset", type=Path, metavar="DATASET", help="made if it is new")
    both = parser.add_argument_group("for a video or a mesh")
    both.add_argument("--object", metavar="NAME", help="default: the file's name")
    both.add_argument("--step", type=positive, metavar="DEG", help="between views (default: video 3, mesh 9)")
    video = parser.add_argument_group("for a video, in place of what is found in it")
    video.add_argument("--elevation", type=float, metavar="DEG", help="of the camera: 0 level, 90 from above")
    video.add_argument("--period", type=float, metavar="SECONDS", help="of a turn; negative if clockwise from above")
    mesh = parser.add_argument_group("for a mesh, for poses in millimetres").add_mutually_exclusive_group()
    mesh.add_argument("--unit", choices=("mm", "cm", "m", "in"), help="of its coordinates; keeps its origin and axes")
    mesh.add_argument("--length", type=positive, metavar="MM", help="of its bounding box, whose middle is the origin")
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> None:
    limit_threads(None)
    from viewsphere.importing import import_views

    with progress_bar("Importing") as progress:
        report = import_views(
            options.source,
            options.dataset,
            object=options.object,
            step=options.step,
            elevation=options.elevation,
            period=options.period,
            length=options.length,
            unit=options.unit,
            progress=progress,
        )
    for note in report.notes:
        print(f"viewsphere: note: {note}", file=sys.stderr)
    objects = report.objects[0] if len(report.objects) == 1 else f"{len(report.objects)} objects"
    already = f" {report.already_there} were there already." if report.already_there else ""
    print(f"Added {report.added} views of {objects} to {options.dataset} ({report.kind}).{already}")
