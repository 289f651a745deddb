"""Whether a filmed table keeps its speed within a turn, by bundle adjustment of tracked corners.

The unknowns are the camera and a Fourier series for how far the table is ahead of a steady one. Each corner is
triangulated anew for every trial of them (variable projection), and whole tracks get Cauchy weights.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from acquisition.formats.spin import FEWEST_TRACKS, Spin, corner_tracks
from viewsphere_core.geometry import Floats, rotation

_HARMONICS = 4
_MOST_TRACKS = 900
_ROUNDS = 20
_UNEXPLAINED = 0.8
_CAMERA = 4  # elevation, roll, the axis's offset, and the inverse of the focal length; lengths are in picture widths


def wavering(greys: Sequence[NDArray[np.uint8]], levels: NDArray[np.float32], period: float, spin: Spin) -> float:
    """The most degrees by which labels from a steady turn would be wrong; 0 unless the pictures confirm it.

    Corners on a plain object's outline mimic a wavering. A true one also explains how fast the pixels change.
    """
    lead, lag, window = _lead(greys, period, spin), max(1, round(period / 72)), np.ones(max(1, round(period / 12)))
    change = np.abs(levels[lag:] - levels[:-lag]).mean(axis=1) + 1e-3
    speed = np.maximum(1 + (lead[lag:] - lead[:-lag]) / (lag * 360 / period), 0.05)
    seen, fitted = (np.log(np.convolve(each, window, "valid")) for each in (change, speed))
    return float(np.abs(lead).max()) if np.std(seen - fitted) < _UNEXPLAINED * np.std(seen) else 0.0


def _lead(greys: Sequence[NDArray[np.uint8]], period: float, spin: Spin) -> Floats:
    """Degrees by which each frame is ahead of a steady turn."""
    frames, tracks = corner_tracks(greys, period)
    if len(tracks) < FEWEST_TRACKS:
        return np.zeros(len(greys))
    travel, starts = np.linalg.norm(tracks[:, -1] - tracks[:, 0], axis=1), frames[:, 0]
    # Of the corners tracked together, the slower ones are mostly on outlines and highlights.
    fast = np.concatenate([travel[starts == n] >= np.median(travel[starts == n]) for n in np.unique(starts)])
    frames, tracks = frames[fast], tracks[fast]
    stride, size = len(tracks) // _MOST_TRACKS + 1, np.array(greys[0].shape[::-1])
    frames, tracks = frames[::stride], (tracks[::stride] - (size - 1) / 2) / size.max()
    used, where = np.unique(frames, return_inverse=True)
    waves = _waves(used / period)

    def residuals(unknowns: Floats) -> Floats:
        azimuths = spin.direction * (360 * used / period + np.degrees(waves @ unknowns[_CAMERA:]))
        turns = rotation(azimuths, *np.degrees(unknowns[:2]))[where.reshape(frames.shape)]
        return _reprojection_errors(turns, tracks, *unknowns[2:_CAMERA]) * size.max()

    unknowns = np.r_[np.radians(spin.elevation), 0, 0, 0.5, np.zeros(2 * _HARMONICS)]
    for _ in range(_ROUNDS):
        errors = residuals(unknowns)
        misfit = np.sqrt(np.square(errors).mean(axis=1))
        weights = 1 / (1 + np.square(misfit / np.quantile(misfit, 0.3)))
        jacobian = np.stack([(residuals(unknowns + 1e-5 * axis) - errors) / 1e-5 for axis in np.eye(len(unknowns))], -1)
        weighted = jacobian * weights[:, None, None]
        normal = np.einsum("nri,nrj->ij", weighted, jacobian) + 1e-3 * np.eye(len(unknowns))
        step = np.linalg.solve(normal, np.einsum("nri,nr->i", weighted, errors))
        unknowns -= step / max(1, np.abs(step).max() / 0.2)
    return np.degrees(_waves(np.arange(len(greys)) / period) @ unknowns[_CAMERA:])


def _waves(turns: Floats) -> Floats:
    """A Fourier basis that is 0 at the start of each turn."""
    phases = 2 * np.pi * np.outer(turns, np.arange(1, _HARMONICS + 1))
    return np.hstack([np.sin(phases), np.cos(phases) - 1])


def _reprojection_errors(turns: Floats, tracks: Floats, offset: float, inverse_focal: float) -> Floats:
    """A point X is seen at ((R X)xy + (offset, 0)) / (1 + inverse_focal (R X)z), which is linear in X."""
    rows = turns[..., :2, :] - inverse_focal * tracks[..., None] * turns[..., 2:, :]
    rows, targets = rows.reshape(len(tracks), -1, 3), (tracks - (offset, 0)).reshape(len(tracks), -1, 1)
    across = rows.transpose(0, 2, 1)
    points = np.linalg.solve(across @ rows + 1e-9 * np.eye(3), across @ targets)
    return (rows @ points - targets)[..., 0]
