"""`viewsphere dataset VERB DATASET`"""

import argparse
import json
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from viewsphere.commands._dataset_frame import add_frame_options, frame
from viewsphere.options import count, limit_threads, positive
from viewsphere.progress import progress_bar
from viewsphere_core.errors import ViewsphereError

if TYPE_CHECKING:
    from acquisition.store import Dataset, View

Verb = Callable[["Dataset", argparse.Namespace], None]


def register(subparsers: argparse._SubParsersAction) -> None:
    summary = "inspect, check and edit a dataset"
    verbs = subparsers.add_parser("dataset", help=summary, description=f"{summary.capitalize()}.").add_subparsers(
        metavar="VERB", required=True
    )

    def verb(run: Callable[..., None], *, as_json: bool = False) -> argparse.ArgumentParser:
        name = run.__name__.replace("_", "-")
        parser = verbs.add_parser(name, help=run.__doc__, description=run.__doc__)
        parser.add_argument("dataset", type=Path, metavar="DATASET")
        if as_json:
            parser.add_argument("--json", action="store_true", help="print JSON")
        parser.set_defaults(run=partial(_on_dataset, run))
        return parser

    verb(info, as_json=True)
    verb(verify, as_json=True)
    verb(views, as_json=True).add_argument("object", metavar="OBJECT")
    verb(review, as_json=True).add_argument("objects", nargs="*", metavar="OBJECT", help="default: all")
    verb(set_aside)
    verb(rebuild).set_defaults(run=rebuild)
    target = verb(remove).add_mutually_exclusive_group(required=True)
    target.add_argument("--object", metavar="NAME")
    target.add_argument("--views", type=count, nargs="+", metavar="ID", help="as `dataset views` lists them")
    verb(undo)
    verb(removed)
    verb(purge)
    parser = verb(rename)
    parser.add_argument("object", metavar="OBJECT")
    parser.add_argument("new_name", metavar="NEW_NAME")
    verb(merge).add_argument("others", type=Path, nargs="+", metavar="OTHER", help="left as it is")
    parser = verb(join)
    parser.add_argument("object", metavar="OBJECT")
    parser.add_argument("other", metavar="OTHER", help="the same thing, lying another way")
    parser = verb(symmetry)
    parser.add_argument("object", metavar="OBJECT")
    parser.add_argument("symmetry", choices=("none", "half-turn", "round"))
    add_frame_options(verb(frame, as_json=True))
    parser = verb(calibrate)
    parser.add_argument("--intrinsics", required=True, metavar="CAMERA", help="fx,fy,cx,cy or a camera file")
    parser.add_argument("--distance", required=True, type=positive, metavar="MM", help="from camera to pivot")
    parser.add_argument("--object", action="append", default=[], metavar="NAME", help="default: those without one")


def _on_dataset(run: Verb, options: argparse.Namespace) -> None:
    limit_threads(None)
    from acquisition.store import Dataset

    with (Dataset.create if run is merge else Dataset.open)(options.dataset) as dataset:
        run(dataset, options)


def info(dataset: "Dataset", options: argparse.Namespace) -> None:
    """List the objects and what each has."""
    summary = dataset.info()
    if options.json:
        print(json.dumps(summary))
        return
    rows = [
        [
            name,
            entry["views"],
            entry["masks"],
            "yes" if entry["empty_table"] else "no",
            "{}x{}".format(*entry["size"]),
            "{:.4g} to {:.4g}".format(*entry["elevations"]),
            len(entry["illuminations"]),
            "yes" if entry["calibrated"] else "no",
            entry["symmetry"],
        ]
        for name, entry in summary["objects"].items()
    ]
    header = ["object", "views", "masks", "empty table", "size", "elevation", "lamps", "calibrated", "symmetry"]
    _print_table(header, rows)
    print(f"{summary['views']} views in all; {summary['removed_views']} removed and not yet purged.")
    for warning in dataset.warnings(list(summary["objects"])):
        print(warning)


def verify(dataset: "Dataset", options: argparse.Namespace) -> None:
    """Check the index and every file; exit 1 on damage."""
    with progress_bar("Verifying") as progress:
        damage = dataset.verify(progress)
    if options.json:
        entries = [{"problem": item.problem, "view": item.view and _fields(item.view)} for item in damage]
        print(json.dumps({"ok": not damage, "damage": entries}))
    else:
        print("\n".join(map(str, damage)) or f"All {dataset.view_count()} views are whole.")
    if damage:
        more = f" And {len(damage) - 1} more." if len(damage) > 1 else ""
        remedy = f" Run `viewsphere dataset set-aside {dataset.path}`, then capture or import again."
        raise ViewsphereError(f"{damage[0]}{more}{remedy if damage[0].view or damage[0].backdrop else ''}")


def views(dataset: "Dataset", options: argparse.Namespace) -> None:
    """List an object's views with their ids and files."""
    listed = dataset.views(dataset.require_object(options.object))
    if options.json:
        print(json.dumps([_fields(view) | {"file": str(dataset.files.path(view.file))} for view in listed]))
    else:
        rows = [[*_label(view), dataset.files.path(view.file)] for view in listed]
        _print_table(["id", "azimuth", "elevation", "lamp", "file"], rows)


def review(dataset: "Dataset", options: argparse.Namespace) -> None:
    """Find views that look wrong, and gaps between views."""
    from acquisition.store import find_gaps, find_suspects

    found = {}
    names = [dataset.require_object(name) for name in options.objects] or dataset.objects()
    with progress_bar("Reviewing", "objects") as progress:
        for done, name in enumerate(names, 1):
            found[name] = find_suspects(dataset, name), find_gaps(dataset.views(name))
            progress(done, len(names))
    if options.json:
        entries = {
            name: {
                "suspects": [_fields(suspect.view) | {"reason": suspect.reason} for suspect in suspects],
                "gaps": [asdict(gap) for gap in gaps],
            }
            for name, (suspects, gaps) in found.items()
        }
        print(json.dumps({"objects": entries}))
        return
    rows = []
    for name, (suspects, gaps) in found.items():
        rows += [[name, *_label(suspect.view), suspect.reason] for suspect in suspects]
        rows += [[name, "-", f"{gap.azimuth:g}", f"{gap.elevation:g}", gap.illumination, "a gap"] for gap in gaps]
    if rows:
        _print_table(["object", "id", "azimuth", "elevation", "lamp", "finding"], rows)
    else:
        print("No suspect views and no gaps.")


def set_aside(dataset: "Dataset", options: argparse.Namespace) -> None:
    """Remove damaged views, so that capturing or importing again retakes them."""
    with progress_bar("Verifying") as progress:
        damage = dataset.set_aside(progress)
    for item in damage:
        print(item)
    print(f"Set aside {len(damage)}. Capture or import again to retake them." if damage else "Nothing is damaged.")


def rebuild(options: argparse.Namespace) -> None:
    """Make a lost or damaged index anew from the dataset's journal."""
    from acquisition.store import rebuilding

    report = rebuilding.rebuild(options.dataset)
    print(f"Rebuilt the index, with {report.views} views. What was left of the old one is in {report.kept_in}.")
    if report.unlabelled:
        print(
            f"So are {report.unlabelled} pictures without labels. To use them, list them in a poses.csv and import it."
        )


def remove(dataset: "Dataset", options: argparse.Namespace) -> None:
    """Take out an object or some views; `undo` puts them back."""
    taken = dataset.remove_views(options.views) if options.views else dataset.remove_object(options.object)
    print(f"Removed {taken} views. `viewsphere dataset undo {dataset.path}` puts them back.")


def undo(dataset: "Dataset", options: argparse.Namespace) -> None:
    """Put back the last removal."""
    before, pending = dataset.view_count(), {removal.id for removal in dataset.removals()}
    restored = dataset.undo()
    taken_out = before + restored - dataset.view_count()
    print(f"Put back {restored} views{f', in place of {taken_out} later ones' if taken_out else ''}.")
    for removal in dataset.removals():
        if removal.id not in pending:
            name = removal.objects[0]
            print(f"Undoing again brings the later {name!r} back. To keep both, rename {name!r} first.")


def removed(dataset: "Dataset", options: argparse.Namespace) -> None:
    """List the removals that can be undone, the last one first."""
    rows = [
        [time.strftime("%Y-%m-%d %H:%M", time.localtime(item.time)), item.views, item.reason, ", ".join(item.objects)]
        for item in reversed(dataset.removals())
    ]
    _print_table(["when", "views", "why", "objects"], rows)


def purge(dataset: "Dataset", options: argparse.Namespace) -> None:
    """Delete what was removed, for good, to free its disk space."""
    print(f"Freed {dataset.purge() / 1e6:.1f} MB.")
    if kept := sum(1 for _ in dataset.unlabelled.glob("*")):
        print(f"{kept} pictures without labels are in {dataset.unlabelled}. Delete it if you have no use for them.")


def rename(dataset: "Dataset", options: argparse.Namespace) -> None:
    """Give an object another name."""
    dataset.rename_object(options.object, options.new_name)
    print(f"Renamed {options.object} to {options.new_name}.")


def merge(dataset: "Dataset", options: argparse.Namespace) -> None:
    """Copy other datasets into this one, which is made if it is new."""
    from acquisition.store import merging

    for path in options.others:
        with dataset.open(path) as other, progress_bar("Merging") as progress:
            admission = merging.merge(other, dataset, progress)
        for note in admission.notes:
            print(f"viewsphere: note: {note}", file=sys.stderr)
        print(f"Added {admission.added} views from {path}.")


def join(dataset: "Dataset", options: argparse.Namespace) -> None:
    """Make two placements of one thing into one object, with the axes of the first."""
    from recognition import placements

    joined = placements.join(dataset, options.object, options.other)
    for note in joined.notes:
        print(f"viewsphere: note: {note}", file=sys.stderr)
    print(f"Moved {joined.added} views of {options.other} into {options.object}.")


def symmetry(dataset: "Dataset", options: argparse.Namespace) -> None:
    """Declare that an object looks the same after a half turn, or after any turn."""
    dataset.set_symmetry(dataset.require_object(options.object), options.symmetry)
    print(f"The symmetry of {options.object} is now: {options.symmetry}.")


def calibrate(dataset: "Dataset", options: argparse.Namespace) -> None:
    """Give imported views their camera, for poses in millimetres."""
    from acquisition import formats
    from acquisition.intrinsics import read_intrinsics

    names = formats.calibrate(dataset, read_intrinsics(options.intrinsics), options.distance, options.object)
    print(f"Calibrated: {', '.join(names)}. Train again to use it.")


def _fields(view: "View") -> dict[str, object]:
    names = ("id", "object", "azimuth", "elevation", "illumination", "time", "settings", "width", "height")
    own = {"placement": view.placement, "mask_origin": view.mask_origin, "pose": view.pose and asdict(view.pose)}
    return {name: getattr(view, name) for name in names} | own


def _label(view: "View") -> list[object]:
    return [view.id, f"{view.azimuth:g}", f"{view.elevation:g}", view.illumination]


def _print_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    lines = [header, *([str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    sys.stdout.writelines("  ".join(map(str.ljust, line, widths)).rstrip() + "\n" for line in lines)
