"""Which thing the photographer meant: the one that is central, whole, changing, and alike in all views.

Clicks are scattered where the object is likely. Each votes for the largest clear thing that holds it, so that clicks
on a label and on a cap both count for their bottle.
"""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from recognition.outlines.segmenter import GRID, Singles
from recognition.outlines.sighting import CELL_PLACES, Region, Sighting, blurred, border_share, overlap, peaks

CLICKS, CLICK_SPACING = 14, 0.1
CENTRAL = 0.14  # the standard deviation of the object's place, as a share of the picture
CLEAR = 0.55  # the quality from which a region is a thing
MOST_BORDER = 0.2  # a region that takes more of the border is backdrop
CHANGE = 12  # grey levels that noise and flicker stay below


class Candidate(NamedTuple):
    region: Region
    votes: float  # a share of all clicks' weight
    look: NDArray  # square roots of its colours' shares, so that a dot product is the Bhattacharyya coefficient


def changes(small: NDArray[np.uint8], others: Sequence[NDArray[np.uint8]]) -> NDArray[np.bool_] | None:
    """The cells that differ in any other picture that the camera took from the same place, if there is one."""
    rim = abs(CELL_PLACES - 0.5).max(axis=2) > 0.42
    own, changed = cv2.blur(small, (3, 3)).astype(np.float32), []
    for other in others:
        seen = cv2.blur(other, (3, 3)).astype(np.float32)
        gain = np.median((own[rim] + 8) / (seen[rim] + 8), axis=0)  # a phone sets each exposure anew
        differs = abs(own + 8 - gain * (seen + 8)).max(axis=2) > CHANGE
        if differs[rim].mean() < 0.15:
            changed.append(differs)
    return np.any(changed, axis=0) if changed else None


def attention(changed: NDArray[np.bool_] | None, hints: NDArray | None) -> Singles:
    """Where the object is likely, before anything is known of its look."""
    if hints is not None and len(hints):
        return blurred(np.histogram2d(*hints.T[::-1], GRID, [(0, 1)] * 2)[0], 0.01)
    spread = CENTRAL if changed is None else 1.3 * CENTRAL
    central = np.exp(-0.5 * np.square((CELL_PLACES - 0.5) / spread).sum(axis=2)).astype(np.float32)
    return central if changed is None else central * (0.1 + blurred(changed, 0.03))


def whole_thing(regions: Sequence[Region]) -> Region | None:
    """Of a click's readings, the largest that is clear and is not the backdrop."""
    things = [each for each in regions if each.quality > CLEAR and border_share(each.cells) < MOST_BORDER]
    return max(things, key=lambda each: each.cells.sum() * each.quality**3, default=None)


def candidates(sighting: Sighting, likely: Singles) -> list[Candidate]:
    clicks = peaks(likely, CLICKS, CLICK_SPACING)
    total, found = sum(weight for _, weight in clicks), []
    for place, weight in clicks:
        if region := whole_thing(sighting.regions([place])):
            found.append((region, weight / total))
    merged = []
    for region, _ in found:
        # A part's votes count for the whole too, but not for a table that only surrounds it.
        votes = sum(weight for other, weight in found if region.cells[other.cells].mean() > 0.8)
        counts = sighting.histogram(region.cells)
        worth = region.quality * (1 - border_share(region.cells) / MOST_BORDER) * (0.15 if is_disc(region.cells) else 1)
        merged.append(Candidate(region, votes * worth, np.sqrt(counts / counts.sum())))
    return merged


def elect(views: Sequence[Sequence[Candidate]]) -> tuple[list[Region | None], float]:
    """In each view, the region of the thing that gets most votes in all; and its mean share of them."""

    def support(seed: Candidate, each: Candidate) -> float:
        sizes = sorted([seed.region.cells.sum(), each.region.cells.sum()])
        return each.votes * float(seed.look @ each.look) * (sizes[0] / sizes[1]) ** 0.3

    def total(seed: Candidate) -> float:
        return sum(max((support(seed, each) for each in view), default=0) for view in views)

    seed = max((each for view in views for each in view), key=total, default=None)
    if seed is None:
        return [None] * len(views), 0.0
    best = [max(view, key=lambda each: support(seed, each), default=None) for view in views]
    mean = total(seed) / len(views)
    return [each.region if each and support(seed, each) > 0.4 * mean else None for each in best], mean


def is_disc(cells: NDArray[np.bool_]) -> bool:
    """Whether a region is a turntable: a wide, level ellipse, with a piece hidden by what stands on it."""
    hull = np.zeros(cells.shape, np.uint8)
    cv2.fillConvexPoly(hull, cv2.convexHull(cv2.findNonZero(cells.view(np.uint8))), 1)
    left, top, width, height = cv2.boundingRect(hull)
    ellipse = np.square((CELL_PLACES * GRID - (left + width / 2, top + height / 2)) / (width / 2, height / 2))
    return width > 0.35 * GRID and overlap(hull, ellipse.sum(axis=2) < 1) > 0.88 and cells.sum() < 0.9 * hull.sum()
