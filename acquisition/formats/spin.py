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
FEWEST_TRACKS = 20


@dataclass(frozen=True)
class Spin:
    direction: int  # 1 if counter-clockwise from above, which is rising azimuth; otherwise -1
    period: float | None  # in frames; None if the tracks do not tell
    elevation: float


def measure_spin(greys: Sequence[NDArray[np.uint8]], period: float) -> Spin | None:
    """From frames that are thought to repeat after `period`; None if too little can be tracked."""
    frames, tracks = corner_tracks(greys, period)
    if len(tracks) < FEWEST_TRACKS:
        return None
    span = (frames[0, -1] - frames[0, 0]) // 2
    before, here, after = tracks[:, 0], tracks[:, tracks.shape[1] // 2], tracks[:, -1]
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


def corner_tracks(greys: Sequence[NDArray[np.uint8]], period: float) -> tuple[NDArray[np.int64], Floats]:
    """Short tracks from all over one turn: their frames, shape (N, T), and where each corner is in them, (N, T, 2)."""
    hop = max(1, round(period * _ARC_DEG / 360 / _HOPS))
    span = hop * max(1, round(period * _ARC_DEG / 360 / hop))
    if len(greys) <= 2 * span:
        return np.empty((0, 0), np.int64), np.empty((0, 0, 2))
    middles = np.unique(np.linspace(span, min(len(greys) - 1 - span, span + period), _STARTS).astype(int))
    tracks = [_track(greys, middle, span, hop) for middle in middles]
    frames = np.repeat(middles, list(map(len, tracks)))[:, None] + np.arange(-span, span + 1, hop)
    return frames, np.concatenate(tracks)


def _track(greys: Sequence[NDArray[np.uint8]], middle: int, span: int, hop: int) -> Floats:
    """Where each corner of the middle frame is, every `hop` frames from `span` before it to as long after."""
    here = greys[middle]
    change = np.maximum(cv2.absdiff(here, greys[middle - span]), cv2.absdiff(here, greys[middle + span]))
    active = cv2.dilate((change > max(6, change.max() // 8)).astype(np.uint8), np.ones((5, 5), np.uint8))
    corners = cv2.goodFeaturesToTrack(here, 80, 0.02, 4, mask=active)
    if corners is None:
        return np.empty((0, 2 * span // hop + 1, 2))
    follow = partial(cv2.calcOpticalFlowPyrLK, winSize=(9, 9))
    sound, places = np.ones(len(corners), bool), {middle: corners}
    for step in (-hop, hop):
        points = corners
        for frame in range(middle, middle + span * np.sign(step), step):
            moved, found, _ = follow(greys[frame], greys[frame + step], points, points.copy())
            back, _, _ = follow(greys[frame + step], greys[frame], moved, moved.copy())
            sound &= found.ravel().astype(bool) & (np.linalg.norm(back - points, axis=-1).ravel() < 0.5)
            points = places[frame + step] = moved
    tracks = np.hstack([places[frame] for frame in sorted(places)]).astype(np.float64)
    return tracks[sound & (np.linalg.norm(tracks[:, -1] - tracks[:, 0], axis=1) > 3)]  # highlights stand still


def _slope(x: Floats, y: Floats) -> float:
    """The median slope between pairs of points far apart in x, which stray tracks do not move."""
    first, second = np.random.default_rng(0).integers(len(x), size=(2, 20_000))
    run, rise = x[first] - x[second], y[first] - y[second]
    wide = np.abs(run) > np.median(np.abs(run))
    return float(np.median(rise[wide] / run[wide])) if wide.any() else 0.0
