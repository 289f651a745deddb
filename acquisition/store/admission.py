"""Adding views from elsewhere so that the dataset never contradicts itself.

What corrects the dataset replaces it, as one removal that can be undone. What shows something else is refused.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Any

from acquisition.store.editor import DatasetEditor
from acquisition.store.errors import DatasetError
from acquisition.store.identity import require_same_object
from acquisition.store.records import CUT_FROM, NewView, Successor, Symmetry, View
from viewsphere_core.camera import Calibration

_SAME_LABEL_DEG = 1e-3

Backdrop = tuple[str, float, str]
"""Lamp, elevation and file."""


@dataclass(frozen=True)
class Arrival:
    """Views and facts on their way in. Their files are in the dataset already."""

    views: Sequence[NewView]
    source: str = ""  # the same whenever this source is imported: a digest, or those of a folder and a list, with `/`
    whole: bool = False  # it is one video or mesh, whose views replace all that it gave before
    in_scenes: bool = False  # the views are cut out of scenes, so their light varies widely
    calibrations: Mapping[str, Calibration] = field(default_factory=dict)
    symmetries: Mapping[str, Symmetry] = field(default_factory=dict)
    backdrops: Mapping[str, Sequence[Backdrop]] = field(default_factory=dict)
    outdated: Collection[int] = ()  # ids of views that the source is known to have taken again


@dataclass(frozen=True)
class Admission:
    added: int  # those that replace others included
    replaced: int
    notes: tuple[str, ...] = ()


def admit(dataset: DatasetEditor, arrival: Arrival, *, then: Callable[[], None]) -> Admission:
    """All of it is stored, or none. `then` makes further changes in the same transaction."""
    files = {file for view in arrival.views for file in (view.file, view.mask_file) if file}
    files |= {file for backdrops in arrival.backdrops.values() for _, _, file in backdrops}
    dataset.files.sync(files)
    try:
        with dataset.index.transaction():
            admission = _Admitting(dataset, arrival).run()
            then()
    except DatasetError:
        with dataset.index.transaction():
            dataset.files.delete(map(dataset.files.path, files - dataset.named_files()))
        raise
    return admission


def imported_from(dataset: DatasetEditor, source: str) -> set[int]:
    """The ids of the views that a source gave; `*` in it stands for any text. Call it inside a transaction."""
    runs = dataset.index.rows("SELECT first_view, last_view FROM imports WHERE source GLOB ?", [source])
    return {id for first, last in runs for id in range(first, last + 1)}


class _Admitting:
    def __init__(self, dataset: DatasetEditor, arrival: Arrival) -> None:
        self._dataset, self._arrival = dataset, arrival
        self._earlier = imported_from(dataset, arrival.source)
        self._frames = {view.settings.get(CUT_FROM) for view in arrival.views} - {None}
        self._confirmed: set[int] = set()  # ids of views that arrive just as they are held
        self._outdated = set(arrival.outdated)
        self._facts_before: dict[str, Any] = {}
        self._notes: list[str] = []

    def run(self) -> Admission:
        dataset, arriving = self._dataset, _grouped(self._arrival.views, "object")
        fresh = [view for name, views in arriving.items() for view in self._compare(name, views)]
        self._find_renamed(arriving, {view.file for view in fresh})
        removal = dataset.begin_removal("replaced by an import") if self._outdated or self._facts_before else 0
        for id in self._outdated:
            dataset.index.rows("UPDATE views SET removal = ? WHERE id = ?", (removal, id))
        ids = dataset.insert_views(fresh)
        if removal:
            dataset.note_successor(removal, Successor(None, (ids[0], ids[-1]) if ids else None, self._facts_before))
            replaced = f"{len(self._outdated)} earlier views were replaced. " if self._outdated else ""
            self._notes.append(f"{replaced}`viewsphere dataset undo {dataset.path}` takes the correction back.")
        if self._arrival.source:
            for first, last in _runs((self._confirmed | set(ids)) - self._earlier):
                dataset.index.rows("INSERT INTO imports VALUES (?, ?, ?)", (self._arrival.source, first, last))
        return Admission(len(ids), len(self._outdated), tuple(self._notes))

    def _compare(self, name: str, views: list[NewView]) -> list[NewView]:
        """The views that the object lacks. Those that it has are sorted into confirmed, outdated and others."""
        held = self._dataset.views(name)
        by_file, fresh = _grouped(held, "file"), []
        for view in views:
            same_picture = by_file.get(view.file, [])
            twins = [other for other in same_picture if _same_label(view, other)]
            if equal := [other.id for other in twins if self._same_mask(view, other)]:
                self._confirmed.update(equal)
            elif same_picture and view.time is None:  # a captured view that was exported, corrected and imported
                key = twins[0].key if twins else None
                fresh.append(replace(view, time=same_picture[0].time, settings=same_picture[0].settings, key=key))
            else:
                fresh.append(view)
        files, places = {view.file for view in views}, set(map(_place, views))
        others = [view for view in held if view.id not in self._confirmed and view.id not in self._outdated]
        corrected = {
            view.id
            for view in others
            if view.file in files
            or view.settings.get(CUT_FROM) in self._frames
            or (view.id in self._earlier and _place(view) in places)
        }
        unlisted = {view.id for view in others if view.id in self._earlier} - corrected
        if self._arrival.whole or len(corrected) > len(unlisted):  # then their labels are no better than the rest's
            corrected |= unlisted
        elif unlisted and not files.isdisjoint(by_file):
            self._notes.append(
                f"{len(unlisted)} views of {name!r} are no longer in this source, and were kept. "
                "`viewsphere dataset remove` takes views out."
            )
        self._outdated |= corrected
        others = [view for view in others if view.id not in corrected]
        strange = others and files.isdisjoint(by_file)  # a source that has some of the pictures vouches for its others
        if strange and not require_same_object(self._dataset, others, fresh, in_scenes=self._arrival.in_scenes):
            self._notes.append(f"These views lie too far from the others of {name!r} to compare their looks.")
        self._set_facts(name, held, views, sole_source=not others)
        return fresh

    def _same_mask(self, view: NewView, held: View) -> bool:
        if view.mask_file is None:
            return held.mask_origin != "given" or held.id not in self._earlier
        return view.mask_file == held.mask_file or (view.mask_origin, held.mask_origin) == ("found", "given")

    def _find_renamed(self, arriving: Mapping[str, list[NewView]], files: set[str]) -> None:
        """Views whose picture, or the frame that it was cut from, now arrives under another object's name."""
        folder, listed, _ = self._arrival.source.partition("/")
        from_here = imported_from(self._dataset, f"{folder}/*") if listed else set()
        doubled = set()
        for id, name, file, frame in self._dataset.index.each(
            f"SELECT views.id, name, file, json_extract(settings, '$.{CUT_FROM}') "
            "FROM views JOIN objects ON objects.id = object WHERE views.removal IS NULL"
        ):
            if id in self._confirmed or id in self._outdated:
                continue
            recut = frame in self._frames and id in self._earlier
            if recut or (file in files and (id in from_here or name in arriving)):
                self._outdated.add(id)
            elif file in files:
                doubled.add(name)
        if doubled:
            self._notes.append(f"Some of these pictures are also views of {', '.join(map(repr, sorted(doubled)))}.")

    def _set_facts(self, name: str, held: list[View], views: list[NewView], *, sole_source: bool) -> None:
        """A source that gives all of an object's views may correct its facts; another may only add to them."""
        dataset, arrival = self._dataset, self._arrival
        had = dataset.calibration(name), dataset.symmetry(name), dataset.backdrops(name)
        row = dataset.stored_facts(name)
        calibration, symmetry = arrival.calibrations.get(name), arrival.symmetries.get(name, "none")
        new_pictures = {view.file for view in held}.isdisjoint(view.file for view in views)
        other_camera = not held or arrival.whole or (held[0].width, held[0].height) != (views[0].width, views[0].height)
        if calibration and not sole_source:
            dataset.adopt_calibration(name, calibration)
        elif calibration and not (had[0] and had[0].agrees_with(calibration)):
            dataset.set_calibration(name, calibration)
        elif not calibration and sole_source and new_pictures and other_camera:
            dataset.set_calibration(name, None)
        if symmetry != "none" and (sole_source or had[1] == "none"):
            dataset.set_symmetry(name, symmetry)
        covered = {backdrop[:2] for backdrop in had[2]}
        for backdrop in arrival.backdrops.get(name, ()):
            if backdrop not in had[2] and (sole_source or backdrop[:2] not in covered):
                dataset.link_backdrop(name, *backdrop)
        changed = {
            "calibration": had[0] not in (None, dataset.calibration(name)),
            "symmetry": had[1] not in ("none", dataset.symmetry(name)),
            "empty table": not set(had[2]) <= set(dataset.backdrops(name)),
        }
        if held and (any(changed.values()) or any(view.id in self._outdated for view in held)):
            self._facts_before |= row
            self._notes += [f"The {fact} of {name!r} was replaced." for fact, differs in changed.items() if differs]


def _same_label(view: NewView, held: View) -> bool:
    apart = abs((view.azimuth - held.azimuth + 180) % 360 - 180), abs(view.elevation - held.elevation)
    same = (view.illumination, view.pose, view.placement) == (held.illumination, held.pose, held.placement)
    return same and max(apart) < _SAME_LABEL_DEG


def _place(view: NewView | View) -> tuple[float, float, str]:
    return round(view.azimuth, 2) % 360, round(view.elevation, 2), view.illumination


def _grouped(views: Iterable[Any], attribute: str) -> dict[str, list[Any]]:
    groups = defaultdict(list)
    for view in views:
        groups[getattr(view, attribute)].append(view)
    return groups


def _runs(ids: Iterable[int]) -> Iterable[tuple[int, int]]:
    for _, run in groupby(enumerate(sorted(ids)), lambda pair: pair[1] - pair[0]):
        numbers = [id for _, id in run]
        yield numbers[0], numbers[-1]
