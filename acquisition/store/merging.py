"""Copying one dataset into another."""

from dataclasses import fields
from pathlib import Path

from acquisition.store.errors import DatasetError
from acquisition.store.parallel import parallel_map
from acquisition.store.reader import OBJECT_ID, DatasetReader
from acquisition.store.records import NewView, Progress, View
from acquisition.store.writer import DatasetWriter


def merge(source: DatasetReader, target: DatasetWriter, progress: Progress | None) -> int:
    """Each object arrives whole or not at all, and none does if any of them clashes."""
    names, held = source.objects(), set(target.objects())
    for name in held.intersection(names):
        _check_agreement(source, target, name)

    def copy_file(file: str) -> None:
        target.files.put(source.files.get(file), Path(file).suffix)

    def copy_view(view: View) -> NewView:
        for file in filter(None, (view.file, view.mask_file)):
            copy_file(file)
        return NewView(**{field.name: getattr(view, field.name) for field in fields(NewView)})

    added, done, total = 0, 0, source.view_count()
    for name in names:
        views = []
        for view in parallel_map(copy_view, source.views(name)):
            views.append(view)
            done += 1
            if progress:
                progress(done, total)
        backdrops = source.backdrops(name)
        for _, _, file in backdrops:
            copy_file(file)
        with target.index.transaction():
            if name not in held:
                target.set_calibration(name, source.calibration(name))
                for (note,) in source.index.rows(f"SELECT name FROM notes WHERE object = {OBJECT_ID}", [name]):
                    target.set_note(name, note, source.note(name, note))
            if target.symmetry(name) == "none":
                target.set_symmetry(name, source.symmetry(name))
            covered = {backdrop[:2] for backdrop in target.backdrops(name)}
            for backdrop in backdrops:
                if backdrop[:2] not in covered:
                    target.link_backdrop(name, *backdrop)
            added += target.add_views(views)
    return added


def _check_agreement(source: DatasetReader, target: DatasetWriter, name: str) -> None:
    """Two captures under one name need not share their zero of azimuth, so mixing them would make labels wrong."""
    if calibration := source.calibration(name):
        target.adopt_calibration(name, calibration)

    def place(view: View) -> object:
        return view.key or (view.azimuth, view.elevation, view.illumination)

    views = target.views(name)
    places, files = set(map(place, views)), {view.file for view in views}
    for view in source.views(name):
        if place(view) in places and view.file not in files:
            raise DatasetError(
                f"{source.path} and {target.path} hold different pictures of {name!r} at azimuth {view.azimuth:g}, "
                f"elevation {view.elevation:g}. Rename or remove one of the two objects, then merge again."
            )
