"""Matches between pictures that may overlap."""

from collections.abc import Mapping, Sequence

import numpy as np
import pycolmap
from numpy.typing import NDArray

from acquisition.store import parallel_map
from recognition.reconstruction.features import Features
from viewsphere_core.geometry import Floats

RATIO, STRICT_RATIO = 0.85, 0.8
ELSEWHERE = 5.0  # pixels from the best match, from which another keypoint is its rival
STILL = 1.0  # pixels that a keypoint before a fixed camera may seem to move
LINGERS = 0.15  # of the picture's side, that one before a hand-held camera may
GLANCE = 300  # keypoints on the object, and as many round it, by which pairs are ranked
PARTNERS = 8
LEAST_MATCHES, MOST_MATCHES = 12, 250  # more only slow the bundle adjustment
_RANSAC = pycolmap.RANSACOptions(max_error=1.5, confidence=0.999, min_num_trials=30, max_num_trials=1000, random_seed=0)

Pair = tuple[int, int]
Matches = NDArray[np.intp]  # (N, 2): a row of the first picture's features, and one of the second's


def match_pictures(features: Sequence[Features]) -> dict[Pair, Matches]:
    """Each picture's matches with the next ones, and with those that share most of its largest keypoints (Wu, 2013)."""
    glances, count = list(map(_largest, features)), len(features)

    def likeness(own: int) -> list[int]:
        return [
            len(_moving(glances[own], glances[other], STRICT_RATIO)) if other < own else 0 for other in range(count)
        ]

    alike = np.array(list(parallel_map(likeness, range(count), chunk=1)))
    ranked = np.argsort(-(alike + alike.T), axis=1)[:, :PARTNERS].tolist()
    pairs = {(min(own, each), max(own, each)) for own, best in enumerate(ranked) for each in best if each != own}
    listed = sorted(pairs | in_sequence(count))
    found = parallel_map(lambda pair: rigid_matches(features[pair[0]], features[pair[1]]), listed)
    return {pair: matches for pair, matches in zip(listed, found, strict=True) if len(matches)}


def in_sequence(count: int) -> set[Pair]:
    """Pairs that follow closely on each other, if the pictures are in the order of their taking."""
    return {(own, own + step) for step in ((1, 2, 4) if count > 48 else (1, 2)) for own in range(count - step)}


def lingering(features: Sequence[Features], side: int) -> tuple[list[NDArray[np.bool_]], float]:
    """The rows of the backdrop that stay about where they are in other pictures, and how many in a typical pair."""
    stays, counts = [np.zeros(len(each.places), bool) for each in features], []
    around, rng = [np.flatnonzero(~each.on_object) for each in features], np.random.default_rng(0)
    for first in range(len(features)):
        for second in (first + rng.integers(len(features) // 5 + 1, len(features) * 4 // 5 + 2, 2)) % len(features):
            here, there = features[first].only(around[first]), features[second].only(around[second])
            matches = nearest(here, there, STRICT_RATIO)
            matches = matches[_travel(here, there, matches) < LINGERS * side]
            stays[first][around[first][matches[:, 0]]] = stays[second][around[second][matches[:, 1]]] = True
            counts.append(len(matches))
    return stays, float(np.median(counts))


def backdrop_share(features: Sequence[Features], matches: Mapping[Pair, Matches]) -> float:
    """Of all these matches."""
    beside = sum(np.count_nonzero(~features[first].on_object[rows[:, 0]]) for (first, _), rows in matches.items())
    return beside / max(sum(map(len, matches.values())), 1)


def rigid_matches(first: Features, second: Features) -> Matches:
    """The matches that one rigid motion explains; none if they are too few to tell."""
    matches = _moving(first, second, RATIO)
    if len(matches) < LEAST_MATCHES:
        return matches[:0]
    here, there = first.places[matches[:, 0]], second.places[matches[:, 1]]
    found = pycolmap.estimate_fundamental_matrix(here, there, _RANSAC, False)
    kept = matches[found["inlier_mask"]] if found else matches[:0]
    offered, fitting = (int(first.on_object[each[:, 0]].sum()) for each in (matches, kept))
    parted = offered > 4 * max(fitting, LEAST_MATCHES)  # the object moved against its backdrop
    return kept[:0] if parted or len(kept) < LEAST_MATCHES + 0.1 * len(matches) else kept


def nearest(first: Features, second: Features, ratio: float) -> Matches:
    """Mutual nearest neighbours that pass Lowe's ratio test, one for each keypoint."""
    if min(len(first.places), len(second.places)) < 2:
        return np.empty((0, 2), np.intp)
    cosines = first.descriptors @ second.descriptors.T
    columns = cosines.argmax(axis=1)
    best = cosines[np.arange(len(cosines)), columns]
    rows = np.flatnonzero(best >= cosines.max(axis=0)[columns])
    (x, y), columns = second.places.T.astype(np.float32), columns[rows]
    rivals = (abs(x - x[columns, None]) > ELSEWHERE) | (abs(y - y[columns, None]) > ELSEWHERE)
    matches = np.column_stack([rows, columns])[1 - best[rows] < ratio**2 * (1 - (cosines[rows] * rivals).max(axis=1))]
    for side, own in enumerate((first, second)):
        matches = matches[np.unique(own.keypoints[matches[:, side]], return_index=True)[1]]
    return matches


def _moving(first: Features, second: Features, ratio: float) -> Matches:
    """Object is matched with object and backdrop with backdrop, which halves the work."""
    parts = []
    for wanted in (True, False):
        here, there = (np.flatnonzero(each.on_object == wanted) for each in (first, second))
        found = nearest(first.only(here), second.only(there), ratio)
        found = np.column_stack([here[found[:, 0]], there[found[:, 1]]])
        found = found[_travel(first, second, found) > STILL]
        parts.append(found[np.argsort(-first.sizes[found[:, 0]])[:MOST_MATCHES]])
    return np.concatenate(parts)


def _travel(first: Features, second: Features, matches: Matches) -> Floats:
    return np.linalg.norm(first.places[matches[:, 0]] - second.places[matches[:, 1]], axis=1)


def _largest(features: Features) -> Features:
    order = np.argsort(-features.sizes)
    return features.only(np.r_[order[features.on_object[order]][:GLANCE], order[~features.on_object[order]][:GLANCE]])
