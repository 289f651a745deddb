"""`viewsphere import`"""

import argparse
import sys
from pathlib import Path

from viewsphere.options import limit_threads, positive
from viewsphere.progress import progress_bar


def register(subparsers: argparse._SubParsersAction) -> None:
    parser = subparsers.add_parser(
        "import",
        help="add photographs, a video, a mesh or labelled views to a dataset",
        description="Add a folder of photographs, a video, a mesh, a folder with a poses.csv, COIL, ETH-80 "
        "or BOP scenes. The kind is recognised. Views that the dataset has are not added again, and corrected ones "
        "replace them. Photographs or a video under a name in use show that object lying another way.",
    )
    parser.add_argument("source", type=Path, metavar="SOURCE")
    parser.add_argument("dataset", type=Path, metavar="DATASET", help="made if it is new")
    parser.add_argument("--object", metavar="NAME", help="needed for photographs; a video or mesh has its file's name")
    parser.add_argument("--step", type=positive, metavar="DEG", help="between the views of a video or a mesh")
    parser.add_argument(
        "--empty-table", type=Path, nargs="+", default=[], metavar="PICTURE", help="from the same camera, without it"
    )
    size = parser.add_argument_group("for poses in millimetres").add_mutually_exclusive_group()
    size.add_argument("--length", type=positive, metavar="MM", help="the longest side of the box round the object")
    size.add_argument("--unit", choices=("mm", "cm", "m", "in"), help="of a mesh; keeps its origin and axes")
    which = parser.add_argument_group("which thing is meant, in the pixels of the first photograph or frame")
    mark = which.add_mutually_exclusive_group()
    mark.add_argument("--point", type=float, nargs=2, metavar=("X", "Y"), help="on the object")
    mark.add_argument("--box", type=float, nargs=4, metavar=("LEFT", "TOP", "WIDTH", "HEIGHT"), help="close round it")
    which.add_argument("--picture", metavar="FILE", help="the photograph that is marked, in place of the first")
    video = parser.add_argument_group("for a video of a steady turn, in place of what is found in it")
    video.add_argument("--elevation", type=float, metavar="DEG", help="of the camera: 0 level, 90 from above")
    video.add_argument("--period", type=float, metavar="SECONDS", help="of a turn; negative if clockwise from above")
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> None:
    limit_threads(None)
    from viewsphere.importing import import_views

    names = ("object", "step", "elevation", "period", "length", "unit", "point", "box", "picture", "empty_table")
    with progress_bar("Importing", "steps") as progress:
        given = {name: getattr(options, name) for name in names}
        report = import_views(options.source, options.dataset, progress=progress, **given)
    for note in report.notes:
        print(f"viewsphere: note: {note}", file=sys.stderr)
    objects = report.objects[0] if len(report.objects) == 1 else f"{len(report.objects)} objects"
    already = f" {report.already_there} were there already." if report.already_there else ""
    print(f"Added {report.added} views of {objects} to {options.dataset} ({report.kind}).{already}")
