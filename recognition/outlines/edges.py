"""From a region of the segmenter's coarse grid to a mask whose edge lies on the picture's own."""

import cv2
import numpy as np
from numpy.typing import NDArray

from recognition.modelling.masks import tidy
from recognition.outlines.segmenter import GRID, SIDE, Singles
from recognition.outlines.sighting import Region, Sighting, overlap
from viewsphere_core.frame import Image, Mask

MARGIN = 0.15  # of the object's length, round it in a close-up
WORTH_A_CLOSE_UP = 0.4  # the close-up's share of the picture's area, at most
CLEAR_CONTRAST = 20.0  # grey levels across an edge at which the colours count half
COLOUR_WEIGHT = 3.0  # clear colours move the edge by up to half as many cells


def sharp_mask(picture: Image, sighting: Sighting, region: Region) -> Mask:
    size = np.array(picture.shape[1::-1])
    box, cell = region.box * size, size.max() / GRID
    reach = np.maximum(np.ptp(box, axis=0) / 2 + MARGIN * np.ptp(box, axis=0).max(), SIDE / 8)
    low, high = (np.clip(box.mean(axis=0) + way * reach, 0, size).astype(int) for way in (-1, 1))
    window = slice(low[1], high[1]), slice(low[0], high[0])
    logits = cv2.resize(region.logits, tuple(size))[window]
    if np.prod((high - low) / size) < WORTH_A_CLOSE_UP:
        rough = cv2.resize(logits, (GRID, GRID)) > 0
        readings = Sighting(picture[window]).regions(box=(box - low) / (high - low))
        closer = max(readings, key=lambda each: overlap(each.cells, rough) * each.quality, default=None)
        if closer and overlap(closer.cells, rough) > 0.6:
            logits, cell = cv2.resize(closer.logits, tuple(high - low)), (high - low).max() / GRID
    mask = np.zeros(picture.shape[:2], np.uint8)
    mask[window] = _matted(picture[window], tidy((logits > 0).view(np.uint8)), max(cell, 1.5))
    return mask


def _matted(picture: Image, mask: Mask, cell: float) -> Mask:
    """Near the edge, a pixel goes to the side whose nearby colour makes up most of it.

    That is where an edge lies under any blur. An outline further out would make every object seem further away.
    """
    colours = picture.astype(np.float32)
    for _ in range(2):  # the second time, neither side's colour is mixed with the other's
        odds = (cv2.distanceTransform(mask, cv2.DIST_L2, 3) - cv2.distanceTransform(~mask, cv2.DIST_L2, 3)) / cell
        band = np.nonzero(abs(odds) < COLOUR_WEIGHT / 2)
        inside, outside = (_nearby(colours, np.clip(way * odds, 0, 1) ** 2, cell)[band] for way in (1, -1))
        step, seen = inside - outside, colours[band] - outside
        contrast = np.square(step).sum(axis=1)
        share = (seen * step).sum(axis=1) / (contrast + 1)
        unexplained = np.square(seen - share[:, None] * step).sum(axis=1)
        trust = contrast / (contrast + CLEAR_CONTRAST**2 + 4 * unexplained)
        odds[band] += COLOUR_WEIGHT * trust * (share.clip(0, 1) - 0.5)
        mask = tidy((cv2.GaussianBlur(odds, (0, 0), 0.2 * cell) > 0).view(np.uint8))
    return mask


def _nearby(colours: Singles, weights: NDArray, cell: float) -> Singles:
    """The weighted mean colour round each pixel."""
    weighted: NDArray = cv2.merge([*(plane * weights for plane in cv2.split(colours)), weights])
    for _ in range(3):  # as a Gaussian of a cell's spread, but in a time that does not grow with it
        weighted = cv2.blur(weighted, (2 * round(cell) - 1,) * 2)
    return weighted[..., :3] / (weighted[..., 3:] + 1e-6)
