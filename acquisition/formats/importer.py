"""Recognising what kind of source a path is, and importing it."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import astuple, replace
from pathlib import Path

from acquisition.formats.ingest import ImportReport, ingest
from acquisition.formats.named_views import read_collection
from acquisition.formats.poses import COLUMNS, POSES_NAME, find_poses, read_table
from acquisition.formats.source import Source, SourceView, identity_of
from acquisition.store import Dataset, DatasetError, Progress
from acquisition.store.index import INDEX_NAME, has_stored_data
from acquisition.store.merging import merge


def import_views(
    source: str | Path, dataset: str | Path | Dataset, *, progress: Progress | None = None
) -> ImportReport:
    """Add a folder of views, COIL, ETH-80, BOP scenes or another dataset to a dataset, made if it is new.

    Views that the dataset has are not added again.
    """
    path = Path(source)
    if not path.exists():
        raise DatasetError(f"{path} does not exist. Give a folder of photographs or views, a video or a mesh.")
    if _is_dataset(path):
        with Dataset.open(path) as other, created(dataset) as target:
            added, replaced, notes = astuple(merge(other, target, progress))
            return ImportReport("dataset", tuple(other.objects()), added, other.view_count() - added, notes, replaced)
    views = _read(path, dataset)
    with created(dataset) as target:
        return ingest(views, target, progress)


def labels_its_views(path: Path) -> bool:
    return bool(_is_dataset(path) or find_poses(path) or (path.is_dir() and (_scenes(path) or read_collection(path))))


def _is_dataset(path: Path) -> bool:
    return (path / INDEX_NAME).is_file() or (path.is_dir() and has_stored_data(path) and not find_poses(path))


def _scenes(path: Path) -> list[Path]:
    return sorted(truth.parent for depth in range(3) for truth in path.glob("*/" * depth + "scene_gt.json"))


def created(dataset: str | Path | Dataset) -> AbstractContextManager[Dataset]:
    """The dataset, which is closed afterwards only if it was opened here."""
    return nullcontext(dataset) if isinstance(dataset, Dataset) else Dataset.create(dataset)


def _read(path: Path, dataset: str | Path | Dataset) -> Source:
    if poses := find_poses(path):
        return _read_folder(poses)
    if path.is_dir() and (source := _read_scenes(path, dataset) or read_collection(path)):
        return replace(source, identity=identity_of(path))
    if inner := next(path.glob(f"*/{POSES_NAME}"), None):
        raise DatasetError(f"{path} has no {POSES_NAME}, but {inner.parent} has. Import that folder.")
    raise DatasetError(
        f"{path} is not a folder with a {POSES_NAME}, nor COIL, ETH-80, BOP scenes, a video or a mesh. "
        "For photographs of one object, give its name with --object. If you know their angles, list them in a "
        f"{POSES_NAME} beside them, with the columns {','.join(COLUMNS)}."
    )


def _read_folder(poses: Path) -> Source:
    from acquisition.formats.sidecar import with_sidecar

    views, notes = read_table(poses)
    identity = identity_of(poses.parent, poses)
    source = Source("folder of views", views, len(views), notes=(*notes, *_doubts(views)), identity=identity)
    return with_sidecar(source, poses.parent)


def _doubts(views: list[SourceView]) -> Iterator[str]:
    """What is allowed in a list, but is more often a slip of the keyboard."""
    first: dict[str, SourceView] = {}
    relabelled = 0
    for view in views:
        earlier = first.setdefault(str(view.file), view)
        relabelled += (earlier.azimuth % 360, earlier.elevation) != (view.azimuth % 360, view.elevation)
    if relabelled:
        yield f"{relabelled} rows give a picture a second pose; `viewsphere dataset review` lists them."
    for kind, column in (("objects", "object"), ("lamps", "illumination")):
        spellings = defaultdict(list)
        for name in sorted({getattr(view, column) for view in views}):
            spellings[unicodedata.normalize("NFKC", name).casefold().rstrip(". ")].append(repr(name))
        yield from (
            f"{' and '.join(alike)} were taken as different {kind}." for alike in spellings.values() if alike[1:]
        )


def _read_scenes(path: Path, dataset: str | Path | Dataset) -> Source | None:
    path = path.resolve()
    if not (scenes := _scenes(path)):
        return None
    from acquisition.formats.bop import read_bop

    # Learning the test split would spoil every figure measured on it.
    training = [scene for scene in scenes if scene.parent.name.startswith("train")] or scenes
    exists = isinstance(dataset, Dataset) or Path(dataset, INDEX_NAME).is_file()
    with created(dataset) if exists else nullcontext() as held:
        source = read_bop(path, training, held)
    if len(training) < len(scenes):
        return replace(source, notes=(*source.notes, "Only the training splits were read; name another to import it."))
    return source
