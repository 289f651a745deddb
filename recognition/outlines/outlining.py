"""Outlining a dataset's objects on request, and drawing the result."""

import contextlib
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

import cv2
import numpy as np

from acquisition.store import Dataset, OwnedFolder, Progress, View, parallel_map
from recognition.errors import ModelError, NoOutline
from recognition.outlines.finding import Prompt
from recognition.outlines.stored import Outlines, Way
from viewsphere_core.frame import Image, Mask

OUTLINE_COLOUR = (255, 0, 255)


@dataclass(frozen=True)
class OutlineReport:
    object: str
    views: int
    found: int  # masks that this call made
    left_out: list[View]


def outline(
    dataset: Dataset | str | os.PathLike[str],
    *,
    objects: Sequence[str] = (),
    prompt: Prompt | None = None,
    method: Way | None = None,
    again: bool = False,
    draw: str | os.PathLike[str] | None = None,
    progress: Progress | None = None,
) -> list[OutlineReport]:
    """Find and store the masks that the views of all objects, or of those named, lack.

    A `prompt` names a view by its id, and outlines its object anew; so do `method` and `again`. Masks that were given
    stay. An object with no sound outline keeps what it had, and is refused once the others are done and drawn.
    """
    if method not in (None, *get_args(Way)) or (prompt and method == "plain"):
        raise ModelError('The method is "plain" or "network", and a point or a box needs the network.')
    with contextlib.ExitStack() as stack:
        source = dataset if isinstance(dataset, Dataset) else stack.enter_context(Dataset.open(Path(dataset)))
        names, mark = [source.require_object(name) for name in objects], None
        if prompt:
            view = source.view(prompt.view)
            if set(names) - {view.object}:
                raise ModelError(f"View {view.id} is of {view.object!r}. Name that object alone, or another view.")
            names, mark = [view.object], (view, prompt.shares(view.width, view.height))
        reports, refusals = [], []
        for name in dict.fromkeys(names or source.objects()):
            outlines, views = Outlines(source, name), source.proven_views(name)
            if mark or method or again:
                outlines.forget(mark)
            try:
                if lacking := outlines.lacking(views):
                    outlines.find(lacking, method, progress or (lambda done, total: None))
            except NoOutline as refusal:
                refusals.append(str(refusal))
            views = source.proven_views(name)
            left_out = outlines.left_out(views)
            found = {view.id for view in lacking} - {view.id for view in left_out}
            reports.append(OutlineReport(name, len(views), len(found), left_out))
            if draw is not None:
                _draw(outlines, views, OwnedFolder(Path(draw)))
    if refusals:
        raise NoOutline(" ".join(refusals))
    return reports


def drawn(picture: Image, mask: Mask | None) -> Image:
    """The picture with the outline on it and the backdrop dimmed; without a mask, all dimmed."""
    canvas = picture // 2
    if mask is not None:
        inside = (cv2.resize(mask, picture.shape[1::-1]) > 127).view(np.uint8)
        cv2.copyTo(picture, inside, canvas)
        outlines = cv2.findContours(inside, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
        cv2.drawContours(canvas, outlines, -1, OUTLINE_COLOUR, max(picture.shape) // 640 + 1)
    return canvas


def _draw(outlines: Outlines, views: list[View], folder: OwnedFolder) -> None:
    def write(view: View) -> None:
        encoded = cv2.imencode(".jpg", drawn(outlines.read(view), outlines.read_mask(view)))[1]
        folder.write(folder.path / f"view-{view.id:04}.jpg", encoded.tobytes(), durable=False)

    list(parallel_map(write, views, chunk=1))
