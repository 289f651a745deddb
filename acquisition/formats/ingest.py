"""Storing a source's views: pictures are checked and written on all cores, and then admitted together."""

from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from acquisition.formats.sense import note_clockwise
from acquisition.formats.source import Source, SourceView, read_mask
from acquisition.store import Dataset, DatasetError, PictureError, Progress
from acquisition.store.admission import Arrival, Backdrop, admit, imported_from
from acquisition.store.files import digest_of, stored_form
from acquisition.store.parallel import parallel_map
from acquisition.store.pictures import picture_bytes
from acquisition.store.records import CUT_FROM, NewView
from viewsphere_core.errors import CameraError

_PROBLEMS_SHOWN = 5


@dataclass(frozen=True)
class ImportReport:
    kind: str  # the layout that was recognised
    objects: tuple[str, ...]
    added: int
    already_there: int
    notes: tuple[str, ...] = ()  # what was assumed, left out or replaced
    replaced: int = 0  # earlier views that went out; `Dataset.undo` brings them back


def ingest(source: Source, dataset: Dataset, progress: Progress | None = None) -> ImportReport:
    """Add the views that the dataset lacks. Unreadable pictures raise one error, after the others are stored."""
    if not may_join(dataset, source):
        raise DatasetError(
            f"{dataset.path} has other views of {next(iter(source.origins))!r}. Give this one another name with "
            "--object. A further video of the same object must start at the same azimuth, and needs --elevation."
        )
    views, bits, problems = _write_views(source, dataset, progress)
    backdrops: dict[str, list[Backdrop]] = defaultdict(list)
    for backdrop in source.backdrops:
        try:
            picture = stored_form(picture_bytes(backdrop.file), str(backdrop.file), bits.get(backdrop.object, 8))
            file = dataset.files.put(picture.data, picture.suffix)
            backdrops[backdrop.object].append((backdrop.illumination, backdrop.elevation, file))
        except PictureError as error:
            problems.append(str(error))

    def add_notes() -> None:
        if source.clockwise:
            note_clockwise(dataset, views)
        for name, frames in source.frames.items():
            frames.restore(dataset, name)
        for name, origin in source.origins.items():
            dataset.set_note(name, "origins", (dataset.note(name, "origins") or {}) | {origin.digest: ""})

    whole = bool(source.origins)
    arrival = Arrival(
        views, source.identity, whole, source.in_scenes, source.calibrations, source.symmetries, backdrops
    )
    admission = admit(dataset, arrival, then=add_notes)
    if problems:
        raise DatasetError(" ".join([_summary(list(dict.fromkeys(problems)), len(views)), *admission.notes]))
    objects = tuple(dict.fromkeys(view.object for view in views))
    notes = (*source.notes, *admission.notes)
    return ImportReport(source.kind, objects, admission.added, len(views) - admission.added, notes, admission.replaced)


def may_join(dataset: Dataset, source: Source) -> bool:
    """Not for a video or mesh, whose zero of azimuth is its own, under a name that is in use."""
    for name, origin in source.origins.items():
        with dataset.index.transaction():
            views, own = dataset.views(name), imported_from(dataset, source.identity)
        known = origin.digest in (dataset.note(name, "origins") or {}) or any(view.id in own for view in views)
        placed = any(view.placement or (view.pose and view.id not in own) for view in views)
        if placed or (views and not known and not origin.may_join):
            return False
    return True


def _write_views(
    source: Source, dataset: Dataset, progress: Progress | None
) -> tuple[list[NewView], dict[str, int], list[str]]:
    """The views, the bits that each object's 16-bit pictures use, and what is wrong with the unreadable ones."""
    views: list[NewView] = []
    problems: list[str] = []
    bits: dict[str, int] = {}
    deep: list[tuple[int, SourceView, int]] = []
    # Pictures that are made in memory must not pile up ahead of the workers.
    chunk = 16 if isinstance(source.views, list) else 1
    for done, result in enumerate(parallel_map(partial(_write_files, dataset, 8), source.views, chunk=chunk), 1):
        if isinstance(result, str):
            problems.append(result)
        else:
            view, written, used = result
            if used:
                bits[view.object] = max(used, bits.get(view.object, 0))
                deep.append((len(views), view, used))
            views.append(written)
        if progress:
            progress(done, source.count)
    for number, view, used in deep:  # a dark view alone would seem to have fewer bits, and come out too bright
        if used < bits[view.object] and not isinstance(again := _write_files(dataset, bits[view.object], view), str):
            views[number] = again[1]
    return views, bits, problems


def _write_files(dataset: Dataset, least_bits: int, view: SourceView) -> tuple[SourceView, NewView, int | None] | str:
    """The view, ready for the index, with `StoredForm.bits`; or what is wrong with its picture."""
    bits = None
    try:
        if isinstance(view.file, Path):
            data, suffix, width, height, mask, bits = stored_form(picture_bytes(view.file), str(view.file), least_bits)
            if view.mask:
                mask = read_mask(view.mask, width, height)
            file = dataset.files.put(data, suffix)
            mask_file = None if mask is None else dataset.put_mask(mask, width, height)
        else:
            image, mask = view.file()
            height, width = image.shape[:2]
            file, mask_file = dataset.put_picture(image, mask)
        labels = view.object, view.azimuth, view.elevation, view.illumination
        written = NewView(
            *labels,
            width,
            height,
            file,
            mask_file,
            settings={CUT_FROM: digest_of(picture_bytes(view.cut_from))} if view.cut_from else {},
            mask_origin=view.mask_origin,
            pose=view.pose,
            placement=view.placement,
        )
    except PictureError as error:
        return str(error)
    except CameraError as error:
        return f"{view.file} does not fit its camera. {error}"
    return view, written, bits


def _summary(problems: list[str], readable: int) -> str:
    more = [f"And {len(problems) - _PROBLEMS_SHOWN} more."] if len(problems) > _PROBLEMS_SHOWN else []
    others = [f"The other {readable} views are in the dataset; import again to add the rest."] if readable else []
    return " ".join(problems[:_PROBLEMS_SHOWN] + more + others)
