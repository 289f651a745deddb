"""Which thing the photographer meant: the one that is central, whole, changing, and alike in all views."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from recognition.outlines.segmenter import GRID, Singles
from recognition.outlines.sighting import CELL_PLACES, Cells, Region, Sighting, blurred, box_overlap, overlap, peaks
from recognition.outlines.supports import FLAT, ROUND, bare, convex, discs, odd_part, sheets
from viewsphere_core.frame import Image

CENTRAL = 0.14  # the standard deviation of the object's place
CHANGE = 12  # grey levels that noise and flicker stay below
CLICKS, CLICK_SPACING = 7, 0.1
HALF_BOXES = np.array([(0.15, 0.2), (0.15, 0.4), (0.27, 0.3), (0.27, 0.45), (0.45, 0.2), (0.45, 0.4)])
BESIDE = np.array([(-0.28, 0.2), (0.28, 0.2), (0, 0.33)])  # where a turntable shows
BOXES, SAME_BOX = 12, 0.85  # how many are tried in a view, and the overlap at which two count as one
GOOD = 0.75  # the quality that most of an object's views reach, and a heap of things does not


class Look(NamedTuple):
    """What a survey makes out in one view."""

    sighting: Sighting
    changed: Cells | None
    likely: Singles  # the chance that each cell shows the object; the sum is 1
    things: list[Region]
    others: list[Region]  # rougher readings, and what lies beside and below

    @property
    def still(self) -> Cells:
        return np.zeros((GRID, GRID), bool) if self.changed is None else blurred(self.changed, 0.01) < 0.1

    def share(self, region: Region) -> float:
        return float(self.likely[region.cells].sum())


class Candidate(NamedTuple):
    region: Region
    votes: float
    colours: NDArray  # square roots of their shares, so that a dot product is the Bhattacharyya coefficient


def look_round(sighting: Sighting, others: Sequence[Image], hints: NDArray | None, aim: ArrayLike = 0.5) -> Look:
    """`others` are more pictures at the size of the grid, of the object or of the empty table.

    The object is sought round `aim`. A click seldom gives all of a thing clearly, but the box round one of its
    rougher readings does.
    """
    changed = _changes(sighting.small, others)
    likely = _attention(changed, hints, np.asarray(aim))
    middle = np.tensordot(likely, CELL_PLACES)
    rough = [region for place, _ in peaks(likely, CLICKS, CLICK_SPACING) for region in sighting.regions([place])]
    for half in HALF_BOXES:
        rough += sighting.regions(box=np.clip([middle - half, middle + half], 0, 1))
    rough.sort(key=lambda each: -likely[each.cells].sum() * (0.2 + each.quality))
    enclosed = [each for each in rough if each.enclosure > 0]
    boxes: list[NDArray] = []
    for box in [odd_part(sighting, each.cells) for each in enclosed[:2]] + [each.box for each in enclosed]:
        if box is not None and len(boxes) < BOXES and all(box_overlap(box, other) < SAME_BOX for other in boxes):
            boxes.append(box)
    rough += [region for step in BESIDE for region in sighting.regions([np.clip(middle + step, 0, 1)])]
    things = [each for each in map(sighting.boxed, boxes) if each and each.is_thing]
    return Look(sighting, changed, likely, things, [each for each in rough if each.is_thing])


def elect(looks: Sequence[Look], click: tuple[int, NDArray] | None = None) -> list[Region | None]:
    """In each view, the thing that gets most votes in all. Nothing, if it is not clear in half of them.

    A `click`, in one of the views, admits only the things there that lie under it, and leaves no doubt.
    """
    grounds = _grounds(looks)
    views = list(map(_candidates, looks, grounds))
    seeds = [each for view in views for each in view]
    if click:
        column, row = (click[1] * GRID).astype(int)
        seeds = views[click[0]] = [each for each in views[click[0]] if each.region.cells[row, column]]

    def support(seed: Candidate, each: Candidate) -> float:
        smaller, larger = sorted([seed.region.size, each.region.size])
        return each.votes * float(seed.colours @ each.colours) ** 2 * (smaller / larger) ** 0.3

    def total(seed: Candidate) -> float:
        return sum(max((support(seed, each) for each in view), default=0) for view in views)

    elected: list[Region | None] = [None] * len(looks)
    if (seed := max(seeds, key=total, default=None)) is None:
        return elected
    clear = 0
    for index, (look, ground, view) in enumerate(zip(looks, grounds, views, strict=True)):
        best = max(view, key=lambda each: support(seed, each), default=None)
        if best and support(seed, best) > 0.3 * total(seed) / len(views) and _may_be_meant(look, best.region, ground):
            clear += _is_clear(look, best.region)
            elected[index] = _completed(look, best.region, ground)
    return elected if click or clear >= len(looks) / 2 else [None] * len(looks)


def clicked(sighting: Sighting, place: NDArray) -> Region | None:
    """The thing that a user's click means: a bottle rather than its label, but not the table too."""
    column, row = (place * GRID).astype(int)
    boxes = [each.box for each in sighting.regions([place])]
    found = [each for each in map(sighting.boxed, boxes) if each and each.is_thing and each.cells[row, column]]
    best = max(found, key=lambda each: each.quality**6 * each.size**0.15, default=None)
    if best is None:
        return None
    beneath = np.maximum.accumulate(best.cells, axis=0)  # what it stands on; handles and caps are beside and above
    beneath[np.flatnonzero(best.cells.any(axis=1))[-1] :] = True
    return sighting.whole(best, beneath)


def _changes(small: Image, others: Sequence[Image]) -> Cells | None:
    """The cells that differ in any other picture that the camera took from the same place, if there is one."""
    rim = abs(CELL_PLACES - 0.5).max(axis=2) > 0.42
    own, changed = cv2.blur(small, (3, 3)).astype(np.float32) + 8, []
    for other in others:
        seen = cv2.blur(other, (3, 3)).astype(np.float32) + 8
        gain = np.median(own[rim] / seen[rim], axis=0)  # a phone sets each exposure anew
        differs = abs(own - gain * seen).max(axis=2) > CHANGE
        if differs[rim].mean() < 0.15:
            changed.append(differs)
    return np.any(changed, axis=0) if changed else None


def _attention(changed: Cells | None, hints: NDArray | None, aim: NDArray) -> Singles:
    """Where the object is likely, before anything is known of its look."""
    apart = np.square((CELL_PLACES - aim) / (CENTRAL if changed is None else 1.3 * CENTRAL)).sum(axis=2)
    likely = np.exp(-apart / 2) + 4 * np.exp(-6 * apart)  # a quarter of the weight is on the very middle
    if changed is not None:
        likely *= 0.1 + blurred(changed, 0.03)
    if hints is not None:
        counts = np.histogram2d(hints[:, 1], hints[:, 0], GRID, [(0, 1), (0, 1)])[0]
        likely = likely / likely.sum() + blurred(counts, 0.01)
    return (likely / likely.sum()).astype(np.float32)


def _grounds(looks: Sequence[Look]) -> list[Cells]:
    """In each view, the bare cells of what the object stands on. A shape that few views show is a coincidence."""
    regions = [[each.cells for each in look.things + look.others if each.quality > 0.7] for look in looks]
    central = [
        [each.cells for each in look.things if look.share(each) > 0.03 and each.quality > 0.65] for look in looks
    ]
    supports = [sheets(look.sighting, own, things) for look, own, things in zip(looks, regions, central, strict=True)]
    if sum(map(bool, supports)) < len(looks) / 3:
        supports = [[] for _ in looks]
    # From above, a turntable is as round as an apple. It is known by its other views.
    if sum(bool(discs(look.sighting, own, FLAT)) for look, own in zip(looks, regions, strict=True)) >= len(looks) / 4:
        for look, own, found in zip(looks, regions, supports, strict=True):
            found += discs(look.sighting, own, ROUND)
    return list(map(bare, supports, central))


def _candidates(look: Look, ground: Cells) -> list[Candidate]:
    # As a round thing turns, its rings stand still. Upright edges that do so are the backdrop's.
    upright = abs(cv2.Sobel(look.sighting.small, cv2.CV_32F, 1, 0)).max(axis=2) > 4 * 2 * CHANGE
    fixed, stand = upright & look.still, convex(ground)
    found = []
    for region in look.things:
        votes = look.share(region) ** 0.7 * region.quality**3 * region.enclosure
        votes *= max(1 - 3 * ground[region.cells].mean(), 0.05)
        votes *= 0.1 if ground.any() and stand[region.cells].mean() < 0.03 else 1
        votes /= 1 + 10 * np.count_nonzero(fixed & (blurred(region.cells, 0.01) > 0.95)) / region.size
        counts = look.sighting.histogram(region.cells)
        found.append(Candidate(region, votes, np.sqrt(counts / counts.sum())))
    return found


def _completed(look: Look, region: Region, ground: Cells) -> Region:
    """On a turntable before a fixed camera, whatever adjoins it and is neither table nor backdrop is a part of it."""
    if look.changed is None or not ground.any():
        return look.sighting.whole(region, ground | look.still)
    lighter = (look.sighting.small - np.median(look.sighting.small[ground], axis=0)).max(axis=2) > 3 * CHANGE
    return look.sighting.whole(region, (ground & ~lighter) | look.still, 0.3, look.things)


def _is_clear(look: Look, region: Region) -> bool:
    """The network is less sure of an intricate thing, but before a fixed camera its turning vouches for it."""
    return region.quality > GOOD or (look.changed is not None and look.changed[region.cells].mean() > 0.7)


def _may_be_meant(look: Look, region: Region, ground: Cells) -> bool:
    """Not an empty turntable, nor part of a room. What never changes must be round about the picture's upright axis."""
    if ground[region.cells].mean() > 0.3:
        return False
    if look.changed is None or look.changed[region.cells].mean() > 0.01:
        return True
    width, height = np.ptp(region.box, axis=0)
    return (
        look.share(region) > 0.4
        and height * look.sighting.aspect > 0.15 * width
        and overlap(region.cells, region.cells[:, ::-1]) > 0.85
    )
