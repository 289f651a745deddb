"""`viewsphere export`"""

import argparse
import sys
from pathlib import Path

from viewsphere.options import limit_threads
from viewsphere.progress import progress_bar


def register(subparsers: argparse._SubParsersAction) -> None:
    parser = subparsers.add_parser(
        "export",
        help="write a dataset's views, poses or labels, or a model's shapes, for other tools",
        description="Write a dataset's views, poses or labels, or with --format mesh a model's shapes.",
    )
    parser.add_argument("dataset", type=Path, metavar="DATASET", help="or for --format mesh, a model")
    parser.add_argument("out", type=Path, metavar="OUT", help="a new or empty folder")
    parser.add_argument(
        "--format",
        choices=("folder", "bop", "colmap", "nerfstudio", "coco", "yolo", "mesh"),
        default="folder",
        help="default: folder",
    )
    parser.add_argument("--object", action="append", default=[], metavar="NAME", help="only this one; may be repeated")
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> None:
    limit_threads(None)
    if options.format == "mesh":
        _meshes(options)
        return
    from viewsphere.exporting import export_views

    with progress_bar("Exporting") as progress:
        report = export_views(options.dataset, options.out, options.format, objects=options.object, progress=progress)
    for note in report.notes:
        print(f"viewsphere: warning: {note}", file=sys.stderr)
    print(f"Wrote {report.views} views to {options.out} ({options.format}).")


def _meshes(options: argparse.Namespace) -> None:
    from recognition.model.opened import Model
    from viewsphere.exporting import export_meshes

    model = Model.load(options.dataset)
    for name, file in export_meshes(model, options.out, objects=options.object).items():
        unit = "in no unit, as its size is unknown" if model.labelling(name).rig is None else "in millimetres"
        print(f"Wrote {file}, {unit}.")
