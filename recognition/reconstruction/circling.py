"""Bundle adjustment for circular motion: each frame's angle, from tracked corners and outlines together.

Corners are triangulated anew in every round (variable projection), and outlines must meet their epipolar tangents, as
in Wong and Cipolla (2001). Frames that were stabilised or cropped also have a zoom and a shift each.
"""

from collections.abc import Mapping, Sequence
from copy import copy
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from recognition.modelling.silhouettes import Silhouette, tangency_errors
from recognition.reconstruction.tracks import EXTENT, Tracks
from viewsphere_core.camera import Intrinsics
from viewsphere_core.frame import Mask
from viewsphere_core.framing import CameraPose
from viewsphere_core.geometry import Floats, rotation

ROUNDS, SETTLED = 20, np.radians(0.1)
TRACK_WORTH = 0.1  # of an independent measurement: tracks overlap, and slip alike
OUTLINES_WORTH = 500  # such measurements, for all pairs of outlines together
SLIPPING = 0.2  # of its own motion, by which a corner misses its circle if it is not fixed to the surface
WAVER, JITTER = np.radians([20.0, 1.5])  # the prior's standard deviations: over a quarter turn, and of single frames
# The camera's unknowns are elevation, roll, the axis's offset and the inverse of the focal length. A frame's are its
# lead, the logarithm of its zoom, and its shift. Lengths are the picture's longer side.
CAMERA, OWN = 4, 4
LEAD, ZOOM, SHIFT = 0, 1, slice(2, 4)
_STEP = 1e-5


class Circling(NamedTuple):
    lead: Floats  # degrees by which each frame is ahead of a steady table; the mean is 0
    doubt: float  # the standard deviation of the least certain lead
    elevation: float
    misfits: Floats  # what is usually left of the corners' errors, and of the outlines'


def adjust(
    phases: Floats, tracks: Sequence[Tracks], masks: Mapping[int, Mask], sense: int, elevation: float, *, fixed: bool
) -> Circling:
    """A frame's phase counts the turns of a steady table with this `sense`. `elevation` is a first guess."""
    outlines = _Outlines(phases, sense, masks)
    corners = _Corners(phases, sense, tracks, outlines)
    camera, frames = np.array([np.radians(max(elevation, 15)), 0, 0, 0.3]), np.zeros((len(phases), OWN))
    spreads = np.array([1, 1, outlines.radius, outlines.radius]) * (1e-4 if fixed else 0.1)
    prior, leads = np.diag(np.r_[np.ones(CAMERA), np.tile(spreads**-2, len(phases))]), slice(CAMERA + LEAD, None, OWN)
    apart = np.sqrt(3) * abs(phases[:, None] - phases) / 0.25
    matern = (1 + apart) * np.exp(-apart)
    prior[leads, leads] = np.linalg.inv(WAVER**2 * matern + JITTER**2 * np.eye(len(phases)))
    for number in range(ROUNDS):
        normal, gradient = prior.copy(), prior @ np.r_[np.zeros(CAMERA), frames.ravel()]
        misfits = [
            corners.add(camera, frames, normal, gradient, robust=number > 0),
            outlines.add(camera, frames, normal, gradient),
        ]
        step = np.linalg.solve(normal, gradient)
        # Tangents hop from corner to corner, so whole steps may never settle.
        step /= max(1 if number < ROUNDS / 2 else 2, abs(step).max() / 0.2)
        camera, frames = camera - step[:CAMERA], frames - step[CAMERA:].reshape(-1, OWN)
        camera[3] = np.clip(camera[3], 0.02, 0.4 / outlines.radius)
        if (moving := max(np.ptp(step[leads]) / 2, abs(step[0]))) < SETTLED:
            break
    centring = np.eye(len(phases)) - 1 / len(phases)
    doubt = np.sqrt((centring @ np.linalg.inv(normal)[leads, leads] @ centring).diagonal().max()) + moving
    return Circling(np.degrees(centring @ frames[:, LEAD]), np.degrees(doubt), np.degrees(camera[0]), np.array(misfits))


def _turns(phases: Floats, sense: int, camera: Floats, frames: Floats) -> Floats:
    azimuths = sense * (360 * phases + np.degrees(frames[:, LEAD]))
    return rotation(azimuths, *np.degrees(camera[:2]))


def _columns(frames: NDArray[np.intp]) -> NDArray[np.intp]:
    """Of the camera's unknowns and these frames' among all."""
    return np.r_[:CAMERA, (CAMERA + OWN * frames[:, None] + np.arange(OWN)).ravel()]


class _Outlines:
    def __init__(self, phases: Floats, sense: int, masks: Mapping[int, Mask]) -> None:
        self._frames = np.array(list(masks))
        self._phases, self._sense = phases[self._frames], sense
        height, width = masks[self._frames[0]].shape
        self.side, self.middle = max(width, height), (np.array([width, height]) - 1) / 2
        straight_on = CameraPose.of(Intrinsics(self.side, self.side, *self.middle), np.eye(3), (0, 0, 1))
        self._outlines = [Silhouette(straight_on, mask) for mask in masks.values()]
        for each in self._outlines:  # cropped frames touch their object; where one is cut, the weights see to it
            each.cut[:] = False
        self._corners = np.array([each.rays[:, :2] / each.rays[:, 2:] for each in self._outlines])
        self.radius = float(np.ptp(self._corners, axis=1).max()) / 2
        self.pixel = 2 * self.radius / EXTENT

    def add(self, camera: Floats, frames: Floats, normal: Floats, gradient: Floats) -> float:
        frames, count = frames[self._frames], len(self._frames)
        posed = self._posed(camera, frames)
        errors = self._errors(posed, posed)
        moved = (self._posed(camera + step, frames) for step in _STEP * np.eye(CAMERA))
        by_camera = np.stack([self._errors(each, each) - errors for each in moved], -1)
        moved = (self._posed(camera, frames + step) for step in _STEP * np.eye(OWN))
        by_first = np.stack([self._errors(each, posed) - errors for each in moved], -1)
        by_frames = (np.eye(count)[:, None, None, :, None] * by_first[..., None, :]).reshape(count, count, 2, -1)
        # A pair in the other order has the same two tangents, changed over.
        slopes = np.concatenate([by_camera, by_frames + by_frames.swapaxes(0, 1)[:, :, ::-1]], -1) / _STEP
        if not (known := np.isfinite(slopes).all(axis=-1)).any():
            return self.pixel
        slopes, errors, columns = slopes[known], errors[known], _columns(self._frames)
        scale = np.quantile(abs(errors), 0.7) + 0.15 * max(self.pixel, 1 / self.side)
        weighted = slopes.T * OUTLINES_WORTH / len(errors) / (scale**2 + errors**2)  # Cauchy
        normal[np.ix_(columns, columns)] += weighted @ slopes
        gradient[columns] += weighted @ errors
        return float(scale)

    def _errors(self, first: list[Silhouette], second: list[Silhouette]) -> Floats:
        return self.radius * tangency_errors(first, second, np.zeros(3), self.radius)

    def _posed(self, camera: Floats, frames: Floats) -> list[Silhouette]:
        corners = (self._corners - frames[:, None, SHIFT]) / np.exp(frames[:, ZOOM, None, None])
        rays, posed = np.dstack([corners, np.full(corners.shape[:2], 1 / camera[3])]), list(map(copy, self._outlines))
        for each, turn, own in zip(posed, _turns(self._phases, self._sense, camera, frames), rays, strict=True):
            each.pose, each.rays = CameraPose.of(each.pose.camera, turn, (camera[2], 0, 1 / camera[3])), own @ turn
        return posed


class _Corners:
    """A track's errors add up from the frame where it was found, so it is their changes that count."""

    def __init__(self, phases: Floats, sense: int, tracks: Sequence[Tracks], outlines: _Outlines) -> None:
        self._phases, self._sense, self._tracks, self._pixel = phases, sense, tracks, outlines.pixel
        self._frames = np.concatenate([np.tile(each.frames, (len(each.places), 1)) for each in tracks])
        places = (np.concatenate([each.places for each in tracks]) - outlines.middle) / outlines.side
        self._seen, self._places = np.isfinite(places[..., 0]), np.nan_to_num(places)
        self._motion = np.nanmean(np.diff(places, axis=1) ** 2, axis=(1, 2))
        early = np.arange(places.shape[1] - 1) < places.shape[1] // 2
        self._changes = np.eye(places.shape[1]) - np.diag(early, 1) - np.diag(~early, -1)
        self._weights = self._seen.astype(float)

    def add(self, camera: Floats, frames: Floats, normal: Floats, gradient: Floats, *, robust: bool) -> float:
        rows, targets = (self._changed(each) for each in self._equations(camera, frames))
        for again in (True, True, False):
            roots = np.sqrt(self._weights).repeat(2, axis=1)[..., None]
            design = rows * roots
            solving = np.linalg.inv(design.swapaxes(1, 2) @ design + 1e-9 * np.eye(3)) @ design.swapaxes(1, 2)
            points = solving @ (targets * roots)
            left = rows @ points - targets
            if again:
                noise = self._reweigh(left, robust)

        def errors(camera: Floats, frames: Floats) -> Floats:
            rows, targets = self._equations(camera, frames)
            return (rows @ points[:, None] - targets)[..., 0]

        here = errors(camera, frames)
        by_camera = self._changed(
            np.stack([errors(camera + step, frames) - here for step in _STEP * np.eye(CAMERA)], -1)
        )
        by_own = np.stack([errors(camera, frames + step) - here for step in _STEP * np.eye(OWN)], -1)
        ends = np.cumsum([len(each.places) for each in self._tracks])
        for each, end in zip(self._tracks, ends, strict=True):
            own, columns = slice(end - len(each.places), end), _columns(each.frames)
            by_frames = self._changes[:, None, :, None] * by_own[own].swapaxes(1, 2)[:, None]
            slopes = np.dstack([by_camera[own], by_frames.reshape(*rows[own].shape[:2], -1)]) * (roots[own] / _STEP)
            slopes = (slopes - design[own] @ (solving[own] @ slopes)).reshape(-1, len(columns))
            normal[np.ix_(columns, columns)] += slopes.T @ slopes
            gradient[columns] += slopes.T @ (left[own] * roots[own]).ravel()
        return noise

    def _reweigh(self, left: Floats, robust: bool) -> float:
        squares = np.square(left).reshape(*self._seen.shape, 2).mean(axis=2)
        usual = (squares * self._seen).sum(axis=1) / (self._seen.sum(axis=1) - 1.5)
        noise = np.quantile(usual, 0.3) + (0.01 * self._pixel) ** 2
        self._weights = TRACK_WORTH * self._seen / noise / (1 + (usual[:, None] + squares) / (4 * noise)) ** 2
        if robust:
            self._weights /= 1 + (usual / self._motion / SLIPPING**2)[:, None] ** 2
        return float(np.sqrt(noise))

    def _equations(self, camera: Floats, frames: Floats) -> tuple[Floats, Floats]:
        """A point X is seen at ((R X)xy + (offset, 0)) / (1 + (R X)z / focal), which is linear in X."""
        turns, zooms = _turns(self._phases, self._sense, camera, frames)[self._frames], np.exp(frames[:, ZOOM])
        zooms, seen = zooms[self._frames, None, None], (self._places - frames[self._frames, SHIFT])[..., None]
        return zooms * turns[..., :2, :] - camera[3] * seen * turns[..., 2:, :], seen - zooms * np.c_[[camera[2], 0]]

    def _changed(self, values: Floats) -> Floats:
        """From (N, T, 2, K) to (N, 2 T, K)."""
        return (self._changes @ values.reshape(*self._seen.shape, -1)).reshape(len(values), -1, values.shape[-1])
