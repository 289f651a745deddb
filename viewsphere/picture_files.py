"""Recognition of picture files, with their drawings and their BOP results file."""

import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

import cv2

from acquisition.store import OwnedFolder, PictureError, Progress, list_pictures, read_picture
from recognition import bop_results
from recognition.batch import Result, recognize_all
from recognition.detection import Search
from recognition.drawing import draw
from recognition.model.opened import Model
from viewsphere_core.errors import ViewsphereError
from viewsphere_core.frame import Image


def recognize_files(
    model_path: Path,
    places: Sequence[Path],
    search: Search,
    *,
    threads: int = 1,
    draw_into: Path | None = None,
    bop_file: Path | None = None,
    bop_ids: Mapping[str, str] | None = None,
    progress: Progress | None = None,
    on_note: Callable[[str], None] = lambda _: None,
) -> Iterator[Result | ViewsphereError]:
    """For each picture, named or in a named folder, its result or the error that says why it has none."""
    pictures = []
    for place in places:
        found = list_pictures(place) if place.is_dir() else [place]
        if not found:
            yield PictureError(f"The folder {place} holds no pictures. Name the folder that they are directly in.")
        pictures += found
    workers = max(1, min(threads, len(pictures)))  # a picture to a core is faster than every core on each picture
    model = Model.load(model_path, threads=threads // workers)
    if bop_file:
        objects, images = bop_results.object_ids(model.objects, bop_ids or {}), bop_results.image_ids(pictures)
        OwnedFolder(bop_file.parent).require_replaceable(bop_file)
        if not bop_ids and len(bop_results.stated_ids(model.objects)) < len(objects):
            numbering = " ".join(shlex.quote(f"{name}={id}") for name, id in objects.items())
            on_note(
                f"The objects are numbered by name, as by --bop-ids {numbering}. Another dataset's truth needs its own."
            )
    then = _drawer(draw_into, pictures) if draw_into else None
    named = [(str(picture), partial(read_picture, picture)) for picture in pictures]
    bop_rows = []
    for done, result in enumerate(recognize_all(model, named, search, threads=workers, then=then), 1):
        if bop_file and isinstance(result, Result):
            bop_rows += bop_results.rows(result, images[result.image], objects, model.frames)
        if progress:
            progress(done, len(pictures))
        yield result
    if bop_file:
        OwnedFolder(bop_file.parent).write(bop_file, bop_results.as_file(bop_rows))


def _drawer(folder: Path, pictures: Sequence[Path]) -> Callable[[Image, Result], None]:
    """Saves `NAME.drawn.jpg`, so that no original is replaced, with a number where pictures share a name."""
    folder.mkdir(parents=True, exist_ok=True)
    targets, taken = {}, set()
    for number, picture in enumerate(pictures, 1):
        stem = picture.stem
        while stem.casefold() in taken:
            stem = f"{stem}-{number}"
        taken.add(stem.casefold())
        targets[str(picture)] = folder / f"{stem}.drawn.jpg"
    owned = OwnedFolder(folder)
    owned.require_replaceable(*targets.values())

    def save(image: Image, result: Result) -> None:
        drawing = cv2.imencode(".jpg", draw(image, result.detections))[1].tobytes()
        owned.write(targets[result.image], drawing, durable=False)

    return save
