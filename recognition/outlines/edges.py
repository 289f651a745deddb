"""From a region of the segmenter's coarse grid to a mask whose edge lies on the picture's own."""

import cv2
import numpy as np
from numpy.typing import NDArray

from recognition.modelling.masks import tidy
from recognition.outlines.segmenter import GRID, SIDE, Singles
from recognition.outlines.sighting import Region, Sighting, overlap
from viewsphere_core.frame import Image, Mask

MARGIN = 0.15  # of the object's length, round it in a close-up
WORTH_A_CLOSE_UP = 0.4  # the close-up's share of the picture's area
CLEAR_CONTRAST = 20.0  # grey levels across an edge at which the colours count as much as the network


def sharp_mask(picture: Image, sighting: Sighting, region: Region) -> Mask:
    size = np.array(picture.shape[1::-1])
    box = region.box * size
    reach = np.maximum(np.ptp(box, axis=0) / 2 + MARGIN * np.ptp(box, axis=0).max(), SIDE / 8)
    low, high = (np.clip(box.mean(axis=0) + way * reach, 0, size).astype(int) for way in (-1, 1))
    window = slice(low[1], high[1]), slice(low[0], high[0])
    logits = cv2.resize(region.logits, tuple(size))[window]
    if np.prod((high - low) / size) < WORTH_A_CLOSE_UP:
        sighting, box, cell = Sighting(picture[window]), (box - low) / (high - low), (high - low).max() / GRID
        rough = cv2.resize(logits, (GRID, GRID)) > 0
        closer = max(
            sighting.regions(box=box), key=lambda each: overlap(each.cells, rough) * each.quality, default=None
        )
        if closer and overlap(closer.cells, rough) > 0.6:
            logits = cv2.resize(closer.logits, tuple(high - low))
    else:
        cell = size.max() / GRID
    mask = np.zeros(picture.shape[:2], np.uint8)
    mask[window] = _matted(picture[window], tidy((logits > 0).view(np.uint8)), max(cell, 1.5))
    return mask


def _matted(picture: Image, rough: Mask, cell: float) -> Mask:
    """Within a cell of the edge, a pixel goes to the side whose nearby colour makes up most of it.

    That is where an edge lies under any blur. An outline further out would make every object seem further away.
    """
    depth = cv2.distanceTransform(rough, cv2.DIST_L2, 3) - cv2.distanceTransform(~rough, cv2.DIST_L2, 3)
    colours = picture.astype(np.float32)
    inside, outside = (
        _nearby(colours, np.clip(way * depth / cell, 0.02, 1) ** 2 * (way * depth > 0), cell) for way in (1, -1)
    )
    contrast = np.square(inside - outside).sum(axis=2)
    share = ((colours - outside) * (inside - outside)).sum(axis=2) / (contrast + 1)
    unexplained = np.square(colours - outside - share[..., None] * (inside - outside)).sum(axis=2)
    trust = contrast / (contrast + CLEAR_CONTRAST**2 + 4 * unexplained)
    odds = depth / cell + 3 * trust * (share.clip(0, 1) - 0.5)
    return tidy((cv2.GaussianBlur(odds, (0, 0), 0.2 * cell) > 0).view(np.uint8))


def _nearby(colours: Singles, weights: NDArray, cell: float) -> Singles:
    """The weighted mean colour round each pixel."""
    weighted = cv2.GaussianBlur(np.dstack([colours * weights[..., None], weights]), (0, 0), cell)
    return weighted[..., :3] / (weighted[..., 3:] + 1e-9)
