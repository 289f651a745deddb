"""Whether the difference from a plain backdrop, or from the empty table, can be trusted as an object's outline."""

from collections.abc import Iterable

import cv2
import numpy as np
from numpy.typing import NDArray

from recognition.kernels.pyramid import resized
from recognition.modelling.masks import SHOWS_SHADOWS, SQUARE, Contrast, object_area
from recognition.modelling.views import WORKING_SIDE
from recognition.outlines.supports import FLAT, disc_flatness
from viewsphere_core.frame import Image, Mask
from viewsphere_core.shrinking import shrunk

PLAIN = 16  # grey levels by which a plain backdrop's border departs from a smooth surface, at most
DOUBTFUL_SHARE = 0.2  # of the views
SHADOW_SHARE = 0.09  # of an area, in the median view
SHADOW_EDGES = np.geomspace(0.2, 0.9, 31)  # a shadow's brightness over the backdrop's, in steps of 5%


def is_plain(views: Iterable[tuple[Image, Image | None]]) -> bool:
    """For some of an object's pictures, each with the empty table if there is one."""
    seen = []
    for image, empty_table in views:
        image = shrunk(image, shorter=WORKING_SIDE)
        empty_table = None if empty_table is None else resized(empty_table, (image.shape[1], image.shape[0]))
        contrast = Contrast.of(image, empty_table)
        seen.append((object_area(image, empty_table, contrast), contrast, empty_table is not None))
    cropped = all(np.divide(cv2.boundingRect(area)[2:], area.shape[::-1]).max() > 0.9 for area, _, _ in seen)
    doubts = [_takes_in_more(*each, cropped) for each in seen]
    # An object's own grey changes as it turns. A hard shadow is equally dark in every view.
    shadow = np.median([_shades(area, contrast) for area, contrast, _ in seen], axis=0).max()
    return bool(np.mean(doubts) < DOUBTFUL_SHARE and shadow < SHADOW_SHARE)


def plain_area(image: Image, empty_table: Image | None = None) -> Mask:
    """`object_area`, which is made for small pictures, as a mask of this picture's size."""
    small = shrunk(image, shorter=2 * WORKING_SIDE)
    area = object_area(small, None if empty_table is None else resized(empty_table, (small.shape[1], small.shape[0])))
    return (resized(area, (image.shape[1], image.shape[0])) > 127) * np.uint8(255)


def _takes_in_more(area: Mask, contrast: Contrast, has_empty_table: bool, cropped: bool) -> bool:
    """Signs of a room, a desk, a hand or a turntable in the area. Pictures may be `cropped` to their object."""
    if contrast.noise > PLAIN and not has_empty_table:
        return True
    if not area.any():
        return False
    outlines = cv2.findContours(area, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    solid = sum(map(cv2.contourArea, outlines)) / (1 + cv2.contourArea(cv2.convexHull(np.concatenate(outlines))))
    inner = cv2.erode(area, SQUARE, iterations=2)
    rim = contrast.difference[inner > cv2.erode(inner, SQUARE)]
    strong = np.quantile(contrast.difference[area > 0][::7], 0.9)
    faint = np.count_nonzero(rim < 0.15 * strong) / max(len(rim), 1)
    sides = [side.mean() / 255 for side in (area[1], area[-2], area[:, 1], area[:, -2])]
    may_touch = (cropped and solid > 0.7) or (has_empty_table and solid > 0.8 and faint < 0.2)
    if max(sides) > (0.95 if may_touch else 0) or (faint > 0.45 and not has_empty_table):
        return True
    # The empty table takes a plain disc away, but not a pattern that turns.
    patterned = np.mean(cv2.mean(cv2.absdiff(contrast.backdrop, cv2.blur(contrast.backdrop, (9, 9))), area)[:3]) > 2
    return (patterned or not has_empty_table) and disc_flatness(area > 0) < FLAT


def _shades(area: Mask, contrast: Contrast) -> NDArray:
    """For each two steps of `SHADOW_EDGES`, the share of the area that is the backdrop darkened so much."""
    inside = area[::3, ::3] > 0
    seen, table = (each[::3, ::3][inside].astype(np.float32) for each in (contrast.smooth, contrast.backdrop))
    share = (seen.sum(axis=1) + 1) / (table.sum(axis=1) + 1)
    shaded = (abs(seen - table * share[:, None]).max(axis=1) < 6) & (table.max(axis=1) > SHOWS_SHADOWS)
    counts = np.histogram(share[shaded], SHADOW_EDGES)[0]
    return (counts[1:] + counts[:-1]) / max(len(share), 1)
