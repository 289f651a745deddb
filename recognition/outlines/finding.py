"""One object's outlines in pictures that need no poses: a survey settles which thing it is, and each view follows."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest

import numpy as np
from numpy.typing import NDArray

from acquisition.store import Progress, parallel_map
from recognition.errors import ModelError
from recognition.outlines.appearance import Appearance
from recognition.outlines.edges import sharp_mask
from recognition.outlines.plain import is_plain, plain_area
from recognition.outlines.segmenter import GRID
from recognition.outlines.sighting import Region, Sighting, on_grid
from recognition.outlines.subject import Look, clicked, elect, look_round
from viewsphere_core.frame import Image, Mask

SURVEY_VIEWS = 8
AGREES = 0.5  # the overlap with what looks like the object, from which a region is taken for it


@dataclass(frozen=True)
class Prompt:
    """Which thing is meant, in the pixels of one view: a point on it, or a box (left, top, width, height) round it."""

    view: int
    point: Sequence[float] | None = None
    box: Sequence[float] | None = None

    def shares(self, width: int, height: int, called: str = "") -> NDArray:
        """The point (1, 2) or the box's corners (2, 2), as shares of a picture of this size, which is so `called`."""
        if self.point is not None and self.box is None and len(self.point) == 2:
            places = (np.array([self.point]) + 0.5) / (width, height)
            inside = ((places >= 0) & (places < 1)).all()
        elif self.point is None and self.box is not None and len(self.box) == 4:
            places = (np.cumsum(np.reshape(self.box, (2, 2)), axis=0) / (width, height)).clip(0, 1)
            inside = (places[1] - places[0] >= 2 / GRID).all()
        else:
            raise ModelError("Give either a point (x, y) on the object or a box (left, top, width, height) round it.")
        if not inside:
            raise ModelError(
                f"{self.point or self.box} marks nothing in {called or f'view {self.view}'}, which is "
                f"{width}x{height}. Count pixels from its top left corner, and give a box as left, top, width and "
                "height."
            )
        return places


def find_outlines(
    pictures: Sequence[Image],
    *,
    marks: Mapping[int, NDArray] | None = None,
    empty_tables: Sequence[Image | None] = (),
    progress: Progress | None = None,
) -> list[Mask | None]:
    """The object's mask in each picture, or None where it is not sure. `marks` are as from `Prompt.shares`."""
    views = list(zip_longest(pictures, empty_tables))
    found: Iterator[Mask | None]
    if not marks and is_plain(views[index] for index in evenly(len(views), 3 * SURVEY_VIEWS)):
        found = (area if area.any() else None for area in parallel_map(lambda view: plain_area(*view), views, chunk=1))
    else:
        found = segmented(len(views), pictures.__getitem__, marks or {}, empty_table=lambda index: views[index][1])
    masks = []
    for mask in found:
        masks.append(mask)
        if progress:
            progress(len(masks), len(pictures))
    return masks


def segmented(
    count: int,
    read: Callable[[int], Image],
    marks: Mapping[int, NDArray],
    *,
    hints: Callable[[int], NDArray | None] = lambda index: None,
    empty_table: Callable[[int], Image | None] = lambda index: None,
) -> Iterator[Mask | None]:
    """Each picture's mask by the network, holding only a few at a time. Marks and hints are shares of a picture.

    `marks` are as from `Prompt.shares`, and may be in further pictures, from `count` on.
    """
    surveyed = sorted({*evenly(count, SURVEY_VIEWS), *marks})
    sightings = dict(zip(surveyed, parallel_map(lambda index: Sighting(read(index)), surveyed, chunk=1), strict=True))

    def survey(index: int) -> Look:
        others = [each.small for other, each in sightings.items() if other != index]
        if (empty := empty_table(index)) is not None:
            others.append(on_grid(empty))
        look = look_round(sightings[index], others, hints(index), click[1] if click else 0.5)
        if click and index == surveyed[click[0]]:
            look.things.extend(filter(None, [clicked(look.sighting, click[1])]))
        return look

    def follow(index: int) -> Region | None:
        found = appearance.locate(sightings[index], hints(index))
        return found.region if found and found.agreement > AGREES else None

    click = next(((surveyed.index(index), places[0]) for index, places in marks.items() if len(places) == 1), None)
    examples: dict[int, Region | None] = {}
    if click or not marks:  # a click may mean a part, or the table too; all views together tell what the whole is
        examples = dict(zip(surveyed, elect(list(parallel_map(survey, surveyed, chunk=1)), click), strict=True))
    for index, places in marks.items():
        examples[index] = (examples[index] if len(places) == 1 else None) or _marked_thing(sightings[index], places)
    for again in (True, False):  # the first fit outvotes a wrong example, and finds the object where there was none
        if not any(examples.values()):
            yield from [None] * count
            return
        appearance = Appearance([(sightings[index], each.cells) for index, each in examples.items() if each])
        if again:
            kept = {index: examples[index] for index in marks} if click else examples if marks else {}
            examples = dict(zip(surveyed, parallel_map(follow, surveyed, chunk=1), strict=True)) | kept

    def outline(index: int) -> Mask | None:
        picture = read(index)
        sighting = sightings.get(index) or Sighting(picture)
        found = appearance.locate(sighting, hints(index))
        return sharp_mask(picture, sighting, found.region) if found and found.agreement > AGREES else None

    yield from parallel_map(outline, range(count), chunk=1)


def evenly(count: int, most: int) -> list[int]:
    return sorted(set(np.linspace(0, count - 1, min(count, most)).round().astype(int).tolist()))


def _marked_thing(sighting: Sighting, places: NDArray) -> Region | None:
    if len(places) == 1:
        return clicked(sighting, places[0])
    return sighting.boxed(places) or next(iter(sighting.regions(box=places)), None)


def outline_in_box(picture: Image, corners: NDArray) -> Mask | None:
    """The mask of the thing that fills a box, given by two corners (2, 2) in pixels."""
    sighting = Sighting(picture)
    region = _marked_thing(sighting, ((corners + 0.5) / picture.shape[1::-1]).clip(0, 1))
    return sharp_mask(picture, sighting, region) if region else None
