"""From Hough bins to placed views: RANSAC homographies, fullest bin first."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from recognition.proposal.keypoints.library import KeypointLibrary, as_complex
from recognition.proposal.keypoints.matching import Matches

LEAST_VOTES = 5  # for a homography
SURE_INLIERS = 10
TOLERANCE = 0.025  # of the object's extent
ITERATIONS = 100
MAX_STRETCH = 2.0  # between any two directions or parts of the view
KEYPOINT_SPAN = 0.1  # a keypoint's own size and orientation weigh as much as a baseline of this length


class Placement(NamedTuple):
    """A view's point p, which is complex, lies at `shift + similarity * p` in the query."""

    view: int
    inliers: int
    similarity: complex
    shift: complex

    def middle(self, library: KeypointLibrary) -> complex:
        return self.shift + self.similarity * library.middles[self.view]


def place_views(library: KeypointLibrary, bins: Iterable[Matches], *, strict: bool) -> Iterator[Placement]:
    """A placement for each bin that could still beat the best one at its place.

    With `strict`, a degenerate homography gives way to a similarity, as it does in a bin that is too small for one.
    """
    best_so_far: list[tuple[int, complex, float]] = []
    for matches in bins:
        votes, where = len(matches.views), matches.seen.sum() / len(matches.views)
        if any(votes <= inliers and abs(where - middle) < reach for inliers, middle, reach in best_so_far):
            continue
        placement = _by_homography(library, matches, strict) if votes >= LEAST_VOTES else None
        if placement is not None and placement.inliers >= SURE_INLIERS:
            best_so_far.append((placement.inliers, placement.middle(library), abs(placement.similarity) / 3))
        yield placement or _by_similarity(matches, min(votes, LEAST_VOTES - 1))


def is_degenerate(homography: NDArray, points: NDArray) -> bool:
    """Whether it mirrors, folds or overstretches the region of these points, as no change of view does."""
    divisors = points @ homography[2, :2] + homography[2, 2]
    if not divisors.min() * MAX_STRETCH > divisors.max() > 0:
        return True
    _, similarity, skew = _linearised(homography, points.mean(axis=0))
    return not abs(similarity) + abs(skew) < MAX_STRETCH * (abs(similarity) - abs(skew))


def _by_homography(library: KeypointLibrary, matches: Matches, strict: bool) -> Placement | None:
    known, seen = (points.view(np.float64).reshape(-1, 2) for points in (matches.known, matches.seen))
    tolerance = TOLERANCE * np.abs(matches.similarities).mean()
    # OpenCV's newer RANSAC: ten times as fast as cv2.RANSAC on so few matches.
    homography, agreed = cv2.findHomography(known, seen, cv2.USAC_FAST, tolerance, maxIters=ITERATIONS)
    if homography is None or not agreed.any():
        return None
    view, inliers = int(matches.views[0]), matches.select(agreed.ravel() > 0)
    count = len(np.unique(inliers.seen))
    if strict:
        return None if is_degenerate(homography, library.all.outlines[view, :, :2]) else _by_similarity(inliers, count)
    centre, similarity, _ = _linearised(homography, np.zeros(2))
    return Placement(view, count, similarity, centre) if np.isfinite(centre) and abs(similarity) > 0 else None


def _linearised(homography: NDArray, point: NDArray) -> tuple[complex, complex, complex]:
    """Near `point`, a step z moves its image by `similarity * z + skew * conj(z)`. Returns image, similarity, skew."""
    x, y, divisor = homography @ (*point, 1)
    image = np.array([x, y]) / divisor
    along_x, along_y = as_complex((homography[:2, :2] - np.outer(image, homography[2, :2])).T / divisor)
    return complex(*image), (along_x - 1j * along_y) / 2, (along_x + 1j * along_y) / 2


def _by_similarity(matches: Matches, inliers: int) -> Placement:
    shares = matches.weights / matches.weights.sum()
    known, seen = shares @ matches.known, shares @ matches.seen
    arms = (matches.known - known).conj() * shares
    similarity = arms @ (matches.seen - seen) + KEYPOINT_SPAN**2 * (shares @ matches.similarities)
    similarity /= (arms @ (matches.known - known)).real + KEYPOINT_SPAN**2
    return Placement(int(matches.views[0]), inliers, similarity, seen - similarity * known)
