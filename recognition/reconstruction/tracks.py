"""Corners followed over the surface of an object that makes one whole turn (Lucas and Kanade; Shi and Tomasi)."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from viewsphere_core.frame import Image, Mask
from viewsphere_core.geometry import Floats

EXTENT, MARGIN = 256, 12  # pixels: the object is tracked at one size, whatever it was filmed at
ARC = 40.0  # degrees either way; farther on, a corner has slipped
CORNERS, WINDOW = 100, 9
RETURNS = 0.6  # pixels within which a corner that is followed back must arrive
LEAST_TRAVEL = 0.06 * EXTENT  # highlights, and corners that the outline makes, stand nearly still


class Tracks(NamedTuple):
    """Corners that were found in the middle one of some frames."""

    frames: NDArray[np.intp]  # (T,); the last of the turn is followed by the first
    places: Floats  # (N, T, 2) pixels; NaN once a corner is lost


def track_corners(pictures: Sequence[Image], masks: Mapping[int, Mask]) -> list[Tracks]:
    """From each picture that has a mask. The pictures go once round."""
    left, top, width, height = cv2.boundingRect(np.maximum.reduce(list(masks.values())))
    zoom = EXTENT / max(width, height)
    move = np.array([[zoom, 0, MARGIN - zoom * left], [0, zoom, MARGIN - zoom * top]])
    size = (round(width * zoom) + 2 * MARGIN, round(height * zoom) + 2 * MARGIN)
    greys, span, found = [_detail(each, move, size) for each in pictures], max(round(ARC * len(pictures) / 360), 2), []
    for middle, mask in masks.items():
        inside = cv2.erode(cv2.warpAffine(mask, move, size), np.ones((7, 7), np.uint8))
        if (corners := cv2.goodFeaturesToTrack(greys[middle], CORNERS, 0.003, 6, mask=inside, blockSize=5)) is None:
            continue
        frames = (middle + np.arange(-span, span + 1)) % len(pictures)
        before, after = (_followed(corners[:, 0], [greys[n] for n in frames[span::way]]) for way in (-1, 1))
        places = np.hstack([before[:, :0:-1], after])
        travel = np.linalg.norm(np.nanmax(places, axis=1) - np.nanmin(places, axis=1), axis=1)
        if (kept := (travel > LEAST_TRAVEL) & (np.isfinite(places[..., 0]).sum(axis=1) > max(0.7 * span, 2))).any():
            found.append(Tracks(frames, (places[kept] - move[:, 2]) / zoom))
    return found


def _detail(picture: Image, move: Floats, size: tuple[int, int]) -> NDArray:
    """Without the shading, which stays with the lamps."""
    grey: NDArray = cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY)
    if move[0, 0] < 0.7:
        grey = cv2.GaussianBlur(grey, (0, 0), 0.5 / move[0, 0])
    grey = cv2.warpAffine(grey, move, size, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE).astype(np.float32)
    return (128 + 2 * (grey - cv2.GaussianBlur(grey, (0, 0), 3))).clip(0, 255).round().astype(np.uint8)


def _followed(corners: NDArray, greys: list[NDArray]) -> NDArray:
    follow = partial(cv2.calcOpticalFlowPyrLK, winSize=(WINDOW, WINDOW), maxLevel=3)
    places, live = np.full((len(corners), len(greys), 2), np.nan, np.float32), np.arange(len(corners))
    places[:, 0] = corners
    for frame in range(1, len(greys)):
        if not len(here := places[live, frame - 1]):
            break
        there, found, _ = follow(greys[frame - 1], greys[frame], here, here.copy())
        back, _, _ = follow(greys[frame], greys[frame - 1], there, there.copy())
        sound = (found.ravel() > 0) & (np.linalg.norm(back - here, axis=1) < RETURNS)
        live = live[sound]
        places[live, frame] = there[sound]
    return places
