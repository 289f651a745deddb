"""How the table turned, read from the way points move between pictures."""

from collections.abc import Sequence
from itertools import pairwise

import cv2
import numpy as np
from numpy.typing import NDArray

from viewsphere_core.frame import Image, Mask
from viewsphere_core.geometry import Floats

Grey = NDArray[np.uint8]

WORKING_SIDE = 384
FEWEST_POINTS = 6
CHANGE = 20  # grey levels that noise does not reach


def reduced(image: Image) -> Image:
    scale = WORKING_SIDE / min(image.shape[:2])
    if scale >= 1:
        return image
    return np.asarray(cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA), np.uint8)


def grey(image: Image) -> Grey:
    return np.asarray(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), np.uint8)


def changing_area(pictures: Sequence[Image]) -> Mask:
    """Where something moved."""
    spread = np.ptp(np.stack([cv2.blur(picture, (3, 3)) for picture in pictures]), axis=0).max(axis=2)
    changed = (spread > CHANGE).astype(np.uint8) * 255
    return np.asarray(cv2.morphologyEx(changed, cv2.MORPH_OPEN, np.ones((3, 3), np.uint8)), np.uint8)


def difference(first: Grey, second: Grey) -> float:
    """The mean square, in which noise counts for little."""
    return cv2.norm(cv2.blur(first, (3, 3)), cv2.blur(second, (3, 3)), cv2.NORM_L2SQR) / first.size


def track(first: Grey, others: Sequence[Grey], area: Mask) -> Floats:
    """Corners of the first picture and where they are in each other one: shape (1 + others, points, 2)."""
    smooth = cv2.GaussianBlur(first, (0, 0), 1.0)  # with Harris's measure, this passes over the steps of a mere edge
    corners = cv2.goodFeaturesToTrack(smooth, 300, 0.001, 4, mask=area, blockSize=5, useHarrisDetector=True, k=0.06)
    if corners is None:
        return np.empty((1 + len(others), 0, 2))
    places, good = [corners], np.ones(len(corners), bool)
    for other in others:
        there, found, _ = cv2.calcOpticalFlowPyrLK(first, other, corners, corners.copy(), winSize=(11, 11))
        back, found_back, _ = cv2.calcOpticalFlowPyrLK(other, first, there, there.copy(), winSize=(11, 11))
        good &= np.logical_and(found, found_back).ravel() & (np.linalg.norm(back - corners, axis=2).ravel() < 0.5)
        places.append(there)
    return np.array(places, np.float64)[:, good, 0]


def rightwards(pictures: Sequence[Grey], area: Mask) -> bool | None:
    """Whether nearly all points move to the right, as an object's near side does when its azimuth grows."""
    before, after = _moved_points(pictures, area)
    steps = (after - before)[:, 0]
    agreement = np.sign(steps).sum()
    return bool(agreement > 0) if abs(agreement) >= max(10 * FEWEST_POINTS, 0.7 * len(steps)) else None


def swing(pictures: Sequence[Grey], area: Mask) -> float | None:
    """The degrees turned from one picture to the next, times the sine of the elevation; None if points disagree.

    A point that turns by t moves down by -sin(elevation) tan(t/2) times the sum of its two distances to the right of
    the axis, whatever the object's shape. The other terms take up perspective and the place of the axis.
    """
    before, after = _moved_points(pictures, area)
    if len(before) < 2 * FEWEST_POINTS:
        return None
    across, down = (before + after - np.array(pictures[0].shape[::-1])).T
    terms = np.column_stack([across, across * down, down, np.ones_like(down)])
    sinking, weights = (after - before)[:, 1], np.ones_like(down)
    for _ in range(20):  # reweighted, since outlines and highlights do not turn with the object
        fit = np.linalg.lstsq(terms * weights[:, None], sinking * weights, rcond=None)[0]
        misses = np.abs(terms @ fit - sinking)
        weights = 1 / np.sqrt(1 + (misses / (np.median(misses) + 1e-6)) ** 2)
    if np.median(misses) > max(0.6 * abs(fit[0]), 0.006) * across.std():
        return None
    return float(np.degrees(2 * np.arctan(-fit[0])))


def share_of_step(first: Grey, stepped: Grey, other: Grey, area: Mask) -> float | None:
    """How far `other` is turned from `first`, as a share of the turn to `stepped`."""
    start, step, there = track(first, [stepped, other], area)
    step, there = step - start, there - start
    lengths = (step**2).sum(axis=1)
    moved = lengths > 1.0
    if moved.sum() < FEWEST_POINTS // 2:
        return 0.0 if difference(first, other) < 0.02 * difference(first, stepped) else None
    return float(np.median((step * there).sum(axis=1)[moved] / lengths[moved]))


def _moved_points(pictures: Sequence[Grey], area: Mask) -> Floats:
    points = np.concatenate([track(first, [second], area) for first, second in pairwise(pictures)], axis=1)
    return points[:, np.linalg.norm(points[1] - points[0], axis=1) > 0.5]
