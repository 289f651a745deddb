"""One object's outlines in pictures that need no poses: a survey settles which thing it is, and each view follows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from acquisition.store import Progress, parallel_map
from recognition.outlines.appearance import Appearance
from recognition.outlines.edges import sharp_mask
from recognition.outlines.sighting import Region, Sighting
from recognition.outlines.subject import attention, candidates, changes, elect, whole_thing
from viewsphere_core.frame import Image, Mask

SURVEY_VIEWS = 10
AGREES = 0.5


@dataclass(frozen=True)
class Prompt:
    """Which thing is meant, in the pixels of one view: a point on it, or a box (left, top, width, height) round it."""

    view: int
    point: tuple[float, float] | None = None
    box: tuple[float, float, float, float] | None = None


def find_outlines(
    pictures: Sequence[Image],
    *,
    prompt: Prompt | None = None,
    hints: Sequence[NDArray | None] | None = None,
    progress: Progress | None = None,
) -> list[Mask | None]:
    """The object's mask in each picture, or None where it is not sure. `hints` are pixels (N, 2) that lie on it."""
    surveyed = sorted(
        {*np.linspace(0, len(pictures) - 1, SURVEY_VIEWS).astype(int).tolist(), prompt.view if prompt else 0}
    )
    sightings = dict(
        zip(surveyed, parallel_map(lambda index: Sighting(pictures[index]), surveyed, chunk=1), strict=True)
    )

    def hinted(index: int) -> NDArray | None:
        pixels = hints[index] if hints else None
        return None if pixels is None else (pixels + 0.5) / pictures[index].shape[1::-1]

    regions: dict[int, Region | None]
    if prompt:
        size, sighting = np.array(pictures[prompt.view].shape[1::-1]), sightings[prompt.view]
        if prompt.box:
            corner = np.array(prompt.box[:2])
            regions = {prompt.view: sighting.regions(box=np.array([corner, corner + prompt.box[2:]]) / size)[0]}
        else:
            regions = {prompt.view: whole_thing(sighting.regions([np.add(prompt.point, 0.5) / size]))}
    else:
        likely = {
            index: attention(
                changes(own.small, [each.small for each in sightings.values() if each is not own]), hinted(index)
            )
            for index, own in sightings.items()
        }
        elected, votes = elect(
            list(parallel_map(lambda index: candidates(sightings[index], likely[index]), surveyed, chunk=1))
        )
        regions = dict(zip(surveyed, elected, strict=True))
    for _ in range(2):
        examples = [(sightings[index], region.cells) for index, region in regions.items() if region]
        if not examples:
            return [None] * len(pictures)
        look = Appearance(examples)
        if _ == 0:
            located = {index: look.locate(sightings[index], hinted(index)) for index in surveyed}
            regions = {index: each.region for index, each in located.items() if each and each.agreement > AGREES}

    def outline(index: int) -> Mask | None:
        picture = pictures[index]
        sighting = sightings.get(index) or Sighting(picture)
        found = look.locate(sighting, hinted(index))
        return sharp_mask(picture, sighting, found.region) if found and found.agreement > AGREES else None

    masks = []
    for mask in parallel_map(outline, range(len(pictures)), chunk=1):
        masks.append(mask)
        if progress:
            progress(len(masks), len(pictures))
    return masks
