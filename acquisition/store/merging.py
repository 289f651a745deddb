"""Copying one dataset into another."""

from pathlib import Path

from acquisition.store.admission import Admission, Arrival, admit
from acquisition.store.editor import DatasetEditor
from acquisition.store.errors import DatasetError
from acquisition.store.parallel import parallel_map
from acquisition.store.reader import OBJECT_ID, DatasetReader
from acquisition.store.records import NewView, Progress, View


def merge(source: DatasetReader, target: DatasetEditor, progress: Progress | None) -> Admission:
    """Everything arrives, or nothing does."""
    names = source.objects()
    wanted: list[View] = []
    outdated: set[int] = set()
    for name in names:
        views, retaken = _compare(source, target, name)
        wanted += views
        outdated |= retaken

    def copy_file(file: str) -> None:
        target.files.put(source.files.get(file), Path(file).suffix)

    def copy_view(view: View) -> NewView:
        for file in filter(None, (view.file, view.mask_file)):
            copy_file(file)
        return NewView.like(view)

    copies = []
    for done, copy in enumerate(parallel_map(copy_view, wanted), 1):
        copies.append(copy)
        if progress:
            progress(done, len(wanted))
    backdrops = {name: source.backdrops(name) for name in names}
    for file in {file for listed in backdrops.values() for _, _, file in listed}:
        copy_file(file)
    arrival = Arrival(
        copies,
        calibrations={name: calibration for name in names if (calibration := source.calibration(name))},
        symmetries={name: source.symmetry(name) for name in names},
        backdrops=backdrops,
        outdated=outdated,
    )
    held = {name: {view.file for view in target.proven_views(name)} for name in names if target.view_count(name)}
    return admit(target, arrival, then=lambda: _copy_notes(source, target, held))


def _compare(source: DatasetReader, target: DatasetReader, name: str) -> tuple[list[View], set[int]]:
    """The source's views that are to be copied, and the ids of the target's that it has since taken again.

    Two captures under one name need not share their zero of azimuth, so mixing them would make labels wrong.
    """

    def place(view: View) -> object:
        return view.key or (view.azimuth, view.elevation, view.illumination, view.placement)

    offered, held = source.views(name), target.views(name)
    places, files = {place(view): view for view in held}, {view.file for view in held}
    withdrawn, superseded = source.removed_files(name), target.removed_files(name)
    unproven = {view.id for view in held} - {view.id for view in target.proven_views(name)}
    one_capture = any(view.file in files for view in offered)
    wanted, retaken = [], set()
    for view in offered:
        if (rival := places.get(place(view))) and view.file not in files:
            if view.file in superseded:
                continue
            if rival.file not in withdrawn and not (one_capture and rival.id in unproven):
                raise DatasetError(
                    f"{source.path} and {target.path} hold different pictures of {name!r} at azimuth "
                    f"{view.azimuth:g}, elevation {view.elevation:g}. Rename or remove one of the two objects, then "
                    "merge again."
                )
            retaken.add(rival.id)
        wanted.append(view)
    return wanted, retaken


def _copy_notes(source: DatasetReader, target: DatasetEditor, proven_before: dict[str, set[str]]) -> None:
    """A view's label is checked if either dataset has checked it."""
    for name in source.objects():
        if name not in proven_before:
            for (note,) in source.index.rows(f"SELECT name FROM notes WHERE object = {OBJECT_ID}", [name]):
                target.set_note(name, note, source.note(name, note))
        elif notes := [note for each in (source, target) if (note := each.note(name, "capture"))]:
            proven = proven_before[name] | {view.file for view in source.proven_views(name)}
            keys = {view.key for view in target.views(name) if view.key and view.file in proven}
            lists = {
                standing: sorted({key for note in notes for key in note.get(standing, ())} - keys)
                for standing in ("open", "unconfirmed")
            }
            target.set_note(name, "capture", notes[-1] | lists)
