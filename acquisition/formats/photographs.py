"""A folder of photographs that have no angles, as phones and cameras save them."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import cv2

from acquisition.store import Dataset, DatasetError, PictureError, Progress, list_pictures, parallel_map
from acquisition.store.files import encode_png
from acquisition.store.pictures import Exif, decode_picture, exif_of, picture_bytes, plain_picture
from viewsphere_core.camera import Size
from viewsphere_core.frame import Image
from viewsphere_core.shrinking import shrunk

MOST_PHOTOGRAPHS = 400
WORKING_SIDE = 1000  # the longer one: a quarter of a phone's, which a JPEG is quickly decoded to
_LOSSY = (".avif", ".heic", ".heif", ".jfif", ".jpe", ".jpeg", ".jpg", ".webp")
_JPEG = (cv2.IMWRITE_JPEG_QUALITY, 95)


@dataclass(frozen=True)
class Photograph:
    name: str  # as a message calls it
    file: str  # among the dataset's pictures, where no view names it yet
    size: Size
    picture: Image  # shrunk to WORKING_SIDE
    exif: Exif


@contextmanager
def tidying(dataset: Dataset) -> Iterator[None]:
    """Delete the files that the block writes, unless a view has come to name them."""
    with dataset.files.noting() as written:
        try:
            yield
        finally:
            with dataset.index.transaction():
                dataset.files.delete(map(dataset.files.path, written - dataset.named_files()))


def read_photographs(folder: Path, dataset: Dataset, progress: Progress) -> tuple[list[Photograph], list[str]]:
    """In the order of their taking, as far as times or names tell it; and notes on those that were passed over."""
    paths = sorted(list_pictures(folder), key=lambda path: re.sub(r"\d+", lambda n: n[0].zfill(20), path.name))
    if len(paths) > MOST_PHOTOGRAPHS:
        raise DatasetError(
            f"{folder} has {len(paths)} pictures, and up to {MOST_PHOTOGRAPHS} can be placed. Keep 30 to 60."
        )
    kept: dict[str, Photograph] = {}
    notes, copies = [], []
    for done, read in enumerate(parallel_map(partial(_read, dataset), paths, chunk=1), 1):
        if isinstance(read, PictureError):
            notes.append(f"Left out: {read}")
        elif kept.setdefault(read.file, read) is not read:
            copies.append(read.name)
        progress(done, len(paths))
    photographs = list(kept.values())
    if sum(bool(each.exif.taken) for each in photographs) > len(photographs) / 2:
        photographs.sort(key=lambda each: (not each.exif.taken, each.exif.taken))  # a stray is never the first
    return photographs, notes + ([f"Left out, as copies of others: {listed(copies)}."] if copies else [])


def stored_frame(dataset: Dataset, name: str, frame: Image) -> Photograph:
    """A video's frame. A small one is kept exactly."""
    small = max(frame.shape) <= 1.3 * WORKING_SIDE
    file = dataset.files.put(encode_png(frame)) if small else dataset.files.put(_as_jpeg(frame), ".jpg")
    return Photograph(name, file, (frame.shape[1], frame.shape[0]), working_picture(frame), Exif())


def listed(names: Sequence[str], most: int = 40) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def _read(dataset: Dataset, path: Path) -> Photograph | PictureError:
    try:
        data = picture_bytes(path)
        exif = exif_of(data, str(path))
        if plain := plain_picture(data, str(path)):
            file, size = dataset.files.put(data, plain[0]), plain[1:]
            image = dataset.files.decode_reduced(file, size, min(size) * WORKING_SIDE / max(size))
        else:  # as PNG, a turned or HEIC photograph would take ten times the room
            image = decode_picture(data, str(path))
            lossy, size = path.suffix.lower() in _LOSSY, (image.shape[1], image.shape[0])
            file = dataset.files.put(_as_jpeg(image), ".jpg") if lossy else dataset.files.put(encode_png(image))
    except PictureError as error:
        return error
    return Photograph(path.name, file, size, working_picture(image), exif)


def _as_jpeg(image: Image) -> bytes:
    return cv2.imencode(".jpg", image, _JPEG)[1].tobytes()


def working_picture(image: Image) -> Image:
    """One that is hardly too large is not worth the blur."""
    return shrunk(image, longer=WORKING_SIDE) if 0.75 * max(image.shape) >= WORKING_SIDE else image
