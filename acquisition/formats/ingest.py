"""Storing a source's views: pictures are checked and written on all cores, and committed in batches."""

import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from acquisition.formats.source import Origin, Source, SourceView, read_mask
from acquisition.store import Dataset, DatasetError, PictureError, Progress
from acquisition.store.files import stored_form
from acquisition.store.parallel import parallel_map
from acquisition.store.pictures import picture_bytes
from acquisition.store.records import NewView

_COMMIT_EVERY_S = 2.0
_PROBLEMS_SHOWN = 5


@dataclass(frozen=True)
class ImportReport:
    kind: str  # the layout that was recognised
    objects: tuple[str, ...]
    added: int
    already_there: int
    notes: tuple[str, ...] = ()  # what was assumed or left out


def ingest(source: Source, dataset: Dataset, progress: Progress | None = None) -> ImportReport:
    """Add the views that the dataset lacks. Unreadable pictures raise one error, after the others are stored."""
    _set_properties(source, dataset)
    objects: dict[str, None] = {}
    problems = dict.fromkeys(_add_backdrops(source, dataset))
    batch: list[NewView] = []
    added, readable, committed_at = 0, 0, time.monotonic()
    # Pictures that are made in memory must not pile up ahead of the workers.
    chunk = 16 if isinstance(source.views, list) else 1
    for done, result in enumerate(parallel_map(partial(_write_files, dataset), source.views, chunk=chunk), 1):
        if isinstance(result, str):
            problems[result] = None
        else:
            batch.append(result)
            objects[result.object] = None
            readable += 1
        if time.monotonic() - committed_at > _COMMIT_EVERY_S:
            added += dataset.add_views(batch)
            batch, committed_at = [], time.monotonic()
        if progress:
            progress(done, source.count)
    added += dataset.add_views(batch)
    if problems:
        raise DatasetError(_summary(list(problems), readable))
    return ImportReport(source.kind, tuple(objects), added, readable - added, source.notes)


def _set_properties(source: Source, dataset: Dataset) -> None:
    with dataset.index.transaction():
        for name, origin in source.origins.items():
            _claim(dataset, name, origin)
        for name, calibration in source.calibrations.items():
            dataset.adopt_calibration(name, calibration)
        for name, symmetry in source.symmetries.items():
            if dataset.symmetry(name) == "none":
                dataset.set_symmetry(name, symmetry)


def _add_backdrops(source: Source, dataset: Dataset) -> list[str]:
    """Store the pictures of the empty table that the dataset lacks, and return what is wrong with any of them."""
    problems = []
    names = {backdrop.object for backdrop in source.backdrops}
    held = {(name, lamp, elevation) for name in names for lamp, elevation, _ in dataset.backdrops(name)}
    for backdrop in source.backdrops:
        if (place := (backdrop.object, backdrop.illumination, backdrop.elevation)) not in held:
            try:
                picture = stored_form(picture_bytes(backdrop.file), str(backdrop.file))
                dataset.link_backdrop(*place, dataset.files.put(picture.data, picture.suffix))
            except PictureError as error:
                problems.append(str(error))
    return problems


def _claim(dataset: Dataset, name: str, origin: Origin) -> None:
    """Refuse to put unrelated views, or the same ones with other labels, under a name that is in use."""
    in_use = dataset.view_count(name) > 0
    origins = (dataset.note(name, "origins") or {}) if in_use else {}
    if origins.get(origin.digest, origin.labelling) != origin.labelling:
        raise DatasetError(
            f"{dataset.path} has these views of {name!r} with other labels. "
            "Take the object out with `viewsphere dataset remove`, then import again."
        )
    if in_use and origin.digest not in origins and not origin.may_join:
        raise DatasetError(
            f"{dataset.path} has other views of {name!r}. Give this one another name with --object. "
            "A further video of the same object must start at the same azimuth, and needs --elevation."
        )
    dataset.set_note(name, "origins", origins | {origin.digest: origin.labelling})


def _write_files(dataset: Dataset, view: SourceView) -> NewView | str:
    """The view, ready for the index, or what is wrong with its picture."""
    try:
        if isinstance(view.file, Path):
            data, suffix, width, height, mask = stored_form(picture_bytes(view.file), str(view.file))
            if view.mask:
                mask = read_mask(view.mask, width, height)
            file = dataset.files.put(data, suffix)
            mask_file = None if mask is None else dataset.put_mask(mask, width, height)
        else:
            image, mask = view.file()
            height, width = image.shape[:2]
            file, mask_file = dataset.put_picture(image, mask)
    except PictureError as error:
        return str(error)
    return NewView(view.object, view.azimuth, view.elevation, view.illumination, width, height, file, mask_file)


def _summary(problems: list[str], readable: int) -> str:
    more = [f"And {len(problems) - _PROBLEMS_SHOWN} more."] if len(problems) > _PROBLEMS_SHOWN else []
    others = [f"The other {readable} views are in the dataset; import again to add the rest."] if readable else []
    return " ".join(problems[:_PROBLEMS_SHOWN] + more + others)
