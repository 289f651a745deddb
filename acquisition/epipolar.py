"""The camera's elevation, from the epipolar geometry of pictures between which the table turned by a known angle.

With (x, y) the sum of a point's two places, counted from the picture's centre, a turn by t moves it down by

    tan(t/2) (-sin(elevation) x + p x y + q) + r dx

whatever the object's shape. p takes up perspective, q the place of the axis, and r the camera's roll.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import cv2
import numpy as np
from numpy.typing import NDArray

from viewsphere_core.frame import Image
from viewsphere_core.geometry import Floats

WORKING_SIDE = 320
BEST_TURN, TELLING_TURNS = 20.0, (7.0, 41.0)  # less moves too little, and more leaves too few matches
SWEEP = tuple(range(0, 360, 16))  # the azimuths to take, where pictures are taken for this alone

_INLIER = 0.6  # pixels
_FEWEST_INLIERS = 40
_MOST_RIVALS, _RIVAL_SINE = 0.7, 0.3  # a fit whose sine is this far off must have at most this share of the inliers
_SAMPLES = 500

Features = tuple[Floats, NDArray | None]  # keypoints and their descriptors


@dataclass(frozen=True)
class Elevation:
    sine: float
    error: float  # a bound found on rendered objects, in degrees near level
    leftwards: float  # the share of the points that move left; from level, they do only if the table runs backwards

    @property
    def degrees(self) -> float:
        return math.degrees(math.asin(min(max(self.sine, -1.0), 1.0)))

    def differs_from(self, claimed: float, tolerance: float) -> bool:
        """By more than the error and `tolerance` together. Both widen towards the pole, where the sine is flat."""
        return abs(self.sine - math.sin(math.radians(claimed))) > math.radians(self.error + tolerance)


def working_copy(image: Image) -> NDArray[np.uint8]:
    scale = min(WORKING_SIDE / min(image.shape[:2]), 1.0)
    small = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    return np.asarray(cv2.cvtColor(small, cv2.COLOR_BGR2GRAY), np.uint8)


def measure_elevation(sweep: Sequence[tuple[float, NDArray[np.uint8]]]) -> Elevation | None:
    """From azimuths and their working copies, in order. None unless the matched points clearly agree on one."""
    sift = cv2.SIFT.create(600, contrastThreshold=0.015)
    found = []
    for _, picture in sweep:
        keypoints, descriptors = sift.detectAndCompute(picture, None)
        found.append((np.reshape([each.pt for each in keypoints], (-1, 2)), descriptors))
    rows = [np.empty((0, 5))]
    for ((start, first), before), ((end, second), after) in pairwise(zip(sweep, found, strict=True)):
        if TELLING_TURNS[0] <= (turn := (end - start) % 360) <= TELLING_TURNS[1]:
            rows.append(_equations(_matches(before, after), first, second, turn))
    equations = np.concatenate(rows)
    if len(equations) < _FEWEST_INLIERS:
        return None
    sine, fitting, rivals = _robust_fit(equations[:, :4], equations[:, 4])
    inliers = int(fitting.sum())
    if inliers < _FEWEST_INLIERS or rivals > _MOST_RIVALS * inliers:
        return None
    error = 1.5 + 200 / inliers + (120 / inliers) ** 2  # few points may agree by chance, on outlines and highlights
    return Elevation(sine, error * max(256 / min(sweep[0][1].shape), 1.0), float((equations[fitting, 3] < 0).mean()))


def _matches(before: Features, after: Features) -> Floats:
    """Shape (N, 4): a point's place in each picture, by Lowe's ratio test and a cross-check."""
    (first, first_descriptors), (second, second_descriptors) = before, after
    if first_descriptors is None or second_descriptors is None or min(len(first), len(second)) < 2:
        return np.empty((0, 4))
    matcher = cv2.BFMatcher()
    back = [match.trainIdx for match in matcher.match(second_descriptors, first_descriptors)]
    places = [
        (*first[best.queryIdx], *second[best.trainIdx])
        for best, rival in matcher.knnMatch(first_descriptors, second_descriptors, 2)
        if best.distance < 0.8 * rival.distance and back[best.trainIdx] == best.queryIdx
    ]
    return np.unique(np.reshape(places, (-1, 4)), axis=0)


def _equations(matches: Floats, first: NDArray[np.uint8], second: NDArray[np.uint8], turn: float) -> Floats:
    """Shape (N, 5): the four terms, and the move downwards. What stands still, or leaps, is not turning."""
    side, half_turn = min(first.shape), math.tan(math.radians(turn) / 2)
    x, y = (matches[:, :2] + matches[:, 2:] - np.array(first.shape[::-1]) + 1).T
    dx, dy = (matches[:, 2:] - matches[:, :2]).T
    moved = np.hypot(dx, dy)
    rows = np.column_stack([-x * half_turn, x * y * half_turn / side, np.full_like(x, side * half_turn), dx, dy])
    return rows[(moved > 0.08 * side * half_turn) & (moved < 1.2 * side * half_turn)]


def _robust_fit(terms: Floats, moves: Floats) -> tuple[float, NDArray[np.bool_], int]:
    """MSAC without the roll, then least squares with Tukey's weights.

    Gives the sine, its inliers, and how many inliers its best rival has.
    """
    samples = np.random.default_rng(0).integers(len(moves), size=(_SAMPLES, 3))
    guesses = np.einsum("nij,nj->in", np.linalg.pinv(terms[samples, :3]), moves[samples])
    misses = np.abs(terms[:, :3] @ guesses - moves[:, None])
    fit = np.append(guesses[:, (np.minimum(misses, _INLIER) ** 2).sum(axis=0).argmin()], 0.0)
    for _ in range(15):
        weights = np.maximum(1 - ((terms @ fit - moves) / (2 * _INLIER)) ** 2, 0)
        fit = np.linalg.lstsq(terms * weights[:, None], moves * weights, rcond=None)[0]
    rivals = (misses < _INLIER).sum(axis=0)[np.abs(guesses[0] - fit[0]) > _RIVAL_SINE]
    return float(fit[0]), np.abs(terms @ fit - moves) < _INLIER, int(rivals.max(initial=0))
