"""Keypoints on and round the object, and their matches between pictures that may overlap."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from recognition.proposal.keypoints.sift import sift
from viewsphere_core.frame import Image, Mask
from viewsphere_core.geometry import Floats

OBJECT_KEYPOINTS, BACKDROP_KEYPOINTS = 1000, 1500
OBJECT_EXTENT, MOST_ZOOM = 640, 3.0  # pixels across the object when its keypoints are found
RATIO = 0.85
STILL = 1.0  # pixels that a keypoint on a fixed camera's backdrop may seem to move
GLANCE = 300  # keypoints by which pairs are ranked
LEAST_MATCHES = 12
EPIPOLAR = 1.5  # pixels

Pair = tuple[int, int]
Matches = NDArray[np.uint32]  # (N, 2): a keypoint of the first picture, and one of the second


class Features(NamedTuple):
    places: Floats  # (N, 2) pixels
    sizes: Floats
    descriptors: NDArray[np.float32]
    on_object: int  # so many come first

    def of_object(self) -> "Features":
        count = self.on_object
        return Features(self.places[:count], self.sizes[:count], self.descriptors[:count], count)


def find_features(picture: Image, mask: Mask | None) -> Features:
    grey = np.asarray(cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY), np.uint8)
    around = _keypoints(grey, None if mask is None else ~mask, max(1.0, 960 / max(grey.shape)), BACKDROP_KEYPOINTS)
    if mask is None or not mask.any():
        return Features(around[0][:, :2], around[0][:, 2], around[1], 0)
    left, top, width, height = cv2.boundingRect(mask)
    left, top = max(left - 16, 0), max(top - 16, 0)
    crop = np.s_[top : top + height + 32, left : left + width + 32]
    # The outline itself slides over the surface as the object turns.
    inside = np.asarray(cv2.erode(mask[crop], np.ones((3, 3), np.uint8)), np.uint8)
    own = _keypoints(grey[crop], inside, max(OBJECT_EXTENT / max(width, height), 1), OBJECT_KEYPOINTS)
    frames = np.vstack([own[0] + (left, top, 0), around[0]])
    return Features(frames[:, :2], frames[:, 2], np.vstack([own[1], around[1]]), len(own[0]))


def _keypoints(grey: NDArray, mask: Mask | None, zoom: float, limit: int) -> tuple[Floats, NDArray[np.float32]]:
    zoom = min(zoom, MOST_ZOOM)
    large: NDArray = cv2.resize(grey, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC)
    wanted: NDArray | None = None if mask is None else cv2.resize(mask, None, fx=zoom, fy=zoom) // 255
    frames, descriptors = sift(large, limit, wanted)
    return (frames[:, :3].astype(float) + (0.5, 0.5, 0)) / zoom - (0.5, 0.5, 0), descriptors


def likeness(features: Sequence[Features]) -> Floats:
    """How many of their largest keypoints each two pictures share (Wu's preemptive matching, 2013)."""
    glances = []
    for each in features:
        largest = np.argsort(-each.sizes)
        chosen = np.r_[largest[largest < each.on_object][:GLANCE], largest[largest >= each.on_object][:GLANCE]]
        glances.append(Features(each.places[chosen], each.sizes[chosen], each.descriptors[chosen], 0))
    counts = np.zeros((len(features), len(features)))
    for first, second in zip(*np.triu_indices(len(features), 1), strict=True):
        counts[first, second] = len(_moving(glances[first], glances[second], 0.8))
    return counts + counts.T


def likeliest_pairs(alike: Floats, pictures: Iterable[int], count: int) -> set[Pair]:
    ranked = np.argsort(-alike, axis=1)[:, :count].tolist()
    return {(min(own, other), max(own, other)) for own in pictures for other in ranked[own] if own != other}


def match(first: Features, second: Features) -> Matches:
    """The matches that one rigid motion explains; none if they are too few to tell."""
    matches = _moving(first, second, RATIO)
    if len(matches) < LEAST_MATCHES:
        return matches[:0]
    here, there = first.places[matches[:, 0]], second.places[matches[:, 1]]
    fundamental, fits = cv2.findFundamentalMat(here, there, cv2.USAC_DEFAULT, EPIPOLAR, 0.999, 2000)
    kept = matches[:0] if fundamental is None else matches[fits.ravel() > 0]
    return kept if len(kept) >= LEAST_MATCHES + 0.1 * len(matches) else kept[:0]


def _moving(first: Features, second: Features, ratio: float) -> Matches:
    """Mutual nearest neighbours that pass Lowe's ratio test, less those that stand still."""
    if min(len(first.places), len(second.places)) < 2:
        return np.empty((0, 2), np.uint32)
    cosines = first.descriptors @ second.descriptors.T
    rows, nearest = np.arange(len(cosines)), cosines.argmax(axis=1)
    best = cosines[rows, nearest]
    mutual = best >= cosines.max(axis=0)[nearest]
    cosines[rows, nearest] = -1
    clear = 1 - best < ratio**2 * (1 - cosines.max(axis=1))
    moves = np.linalg.norm(first.places - second.places[nearest], axis=1) > STILL
    return np.column_stack([rows, nearest])[mutual & clear & moves].astype(np.uint32)
