"""Pictures of the empty table that come beside a source. Which ring and lamp each is of, its look tells."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import cv2
import numpy as np

from acquisition.store import Dataset, DatasetError, list_pictures, read_picture
from acquisition.store.looks import shares_backdrop
from acquisition.store.review import rings_of
from viewsphere_core.frame import Image

MOST_PICTURES = 100
_COMPARED = (48, 48)


def read_empty_tables(paths: Sequence[str | Path]) -> dict[Path, Image]:
    """Each path is a picture, or a folder of them."""
    files = [file for path in map(Path, paths) for file in (list_pictures(path) if path.is_dir() else [path])]
    if paths and not 0 < len(files) <= MOST_PICTURES:
        raise DatasetError(f"{len(files)} pictures of the empty table were given. Give one for each height and lamp.")
    return {file: read_picture(file) for file in files}


def empty_table_of(picture: Image, empty_tables: Sequence[Image]) -> Image | None:
    """The one most like this picture's backdrop, if any shows it."""

    def difference(other: Image) -> float:
        first, second = (cv2.resize(each, _COMPARED, interpolation=cv2.INTER_AREA) for each in (picture, other))
        return float(np.sqrt(cv2.absdiff(first, second).astype(float)).mean())

    return min((each for each in empty_tables if shares_backdrop(picture, each)), key=difference, default=None)


def add_empty_tables(dataset: Dataset, objects: Sequence[str], empty_tables: Mapping[Path, Image]) -> list[str]:
    """Give each ring of these objects its picture. Returns a note on those that fit none."""
    used = []
    for name in objects if empty_tables else ():
        views = dataset.views(name)
        for lamp in {view.illumination for view in views}:
            for first, *_ in rings_of([view for view in views if view.illumination == lamp and not view.pose]):
                if (image := empty_table_of(dataset.read(first), list(empty_tables.values()))) is not None:
                    dataset.link_backdrop(name, lamp, first.elevation, dataset.put_picture(image)[0])
                    used.append(image)
    return unused_note(empty_tables, used)


def unused_note(empty_tables: Mapping[Path, Image], used: Sequence[Image | None]) -> list[str]:
    names = ", ".join(path.name for path, image in empty_tables.items() if not any(image is each for each in used))
    return [f"Not used, as the camera, light or backdrop is not that of the views: {names}."] if names else []
