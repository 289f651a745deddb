"""How an object turns, from the motion of its surface: which way, roughly how fast, and seen from how high.

A point circling the table's axis at rate w, seen from elevation e, obeys x'' = -w^2 (x - axis) and
y' = -w sin(e) (x - axis). Both are straight lines in x, fitted here to tracked corners.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np
from numpy.typing import NDArray

from viewsphere_core.geometry import Floats

_STARTS = 24
_ARC_DEG = 20.0  # tracked either way; enough to show a curve, before the surface has changed much
_HOPS = 5
_FEWEST_TRACKS = 20


@dataclass(frozen=True)
class Spin:
    direction: int  # 1 if len(greys)er-clockwise from above, which is rising azimuth; otherwise -1
    period: float | None  # in frames; None if the tracks do not tell
    elevation: float


def measure_spin(greys: Sequence[NDArray[np.uint8]], period: float) -> Spin | None:
    """From frames that are thought to repeat after `period`; None if too little can be tracked."""
    hop = max(1, round(period * _ARC_DEG / 360 / _HOPS))
    span = hop * max(1, round(period * _ARC_DEG / 360 / hop))
    if len(greys) <= 2 * span:
        return None
    middles = np.unique(np.linspace(span, min(len(greys) - 1 - span, span + period), _STARTS).astype(int))
    tracks = np.concatenate([_track(greys, middle, span, hop) for middle in middles])
    if len(tracks) < _FEWEST_TRACKS:
        return None
    before, here, after = tracks.transpose(1, 0, 2)
    travel, bend = after - before, before + after - 2 * here
    pull, arc = -_slope(here[:, 0], bend[:, 0]), 2 * np.pi * span / period
    # Corners on an outline slide over the surface, and would make the camera seem lower; they do not circle.
    excess = bend[:, 0] + 2 * (1 - np.cos(arc)) * here[:, 0]
    misfit = np.abs(excess - np.median(excess)) / np.linalg.norm(travel, axis=1)
    circling = misfit <= np.quantile(misfit, 0.4)
    tilt = -_slope(here[circling, 0], travel[circling, 1]) / (2 * np.sin(arc))
    # From low down the near side is seen, which moves right; from high up the right side is seen to rise.
    sideways = np.sum(travel[:, 0]) / np.sum(np.abs(travel[:, 0]))
    direction = 1 if sideways + 2 * tilt > 0 else -1
    measured = 2 * np.pi * span / np.arccos(1 - pull / 2) if 0 < pull < 4 else None
    return Spin(direction, measured, float(np.degrees(np.arcsin(np.clip(tilt * direction, 0, 1)))))


def _track(greys: Sequence[NDArray[np.uint8]], middle: int, span: int, hop: int) -> Floats:
    """Shape (corners, 3, 2): where each corner is `span` frames before the middle one, in it, and as long after."""
    here = greys[middle]
    change = np.maximum(cv2.absdiff(here, greys[middle - span]), cv2.absdiff(here, greys[middle + span]))
    active = cv2.dilate((change > max(6, change.max() // 8)).astype(np.uint8), np.ones((5, 5), np.uint8))
    corners = cv2.goodFeaturesToTrack(here, 80, 0.02, 4, mask=active)
    if corners is None:
        return np.empty((0, 3, 2))
    follow = partial(cv2.calcOpticalFlowPyrLK, winSize=(9, 9))
    sound, ends = np.ones(len(corners), bool), []
    for step in (-hop, hop):
        points = corners
        for frame in range(middle, middle + span * np.sign(step), step):
            moved, found, _ = follow(greys[frame], greys[frame + step], points, points.copy())
            back, _, _ = follow(greys[frame + step], greys[frame], moved, moved.copy())
            sound &= found.ravel().astype(bool) & (np.linalg.norm(back - points, axis=-1).ravel() < 0.5)
            points = moved
        ends.append(points)
    tracks = np.stack([ends[0], corners, ends[1]], axis=1).reshape(-1, 3, 2).astype(np.float64)
    return tracks[sound & (np.linalg.norm(tracks[:, 2] - tracks[:, 0], axis=1) > 3)]  # highlights stand still


def _slope(x: Floats, y: Floats) -> float:
    """The median slope between pairs of points far apart in x, which stray tracks do not move."""
    first, second = np.random.default_rng(0).integers(len(x), size=(2, 20_000))
    run, rise = x[first] - x[second], y[first] - y[second]
    wide = np.abs(run) > np.median(np.abs(run))
    return float(np.median(rise[wide] / run[wide])) if wide.any() else 0.0
