"""The angles of a table that turns before a fixed camera, from tracked corners and outlines together.

The unknowns are the camera, and a Fourier series for how far the table is ahead of a steady one. So few can be found
even for a plain object. Each corner is triangulated anew for every trial of them (variable projection), and the
outlines must meet their epipolar tangents, as in Wong and Cipolla's circular motion (2001).

A second, rougher measurement checks that one, and stands in for it where the camera is not quite fixed, as in
stabilised or cropped frames: the corners' turn about the line of sight (cyclotorsion), which no shift or zoom changes.
"""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from recognition.modelling.silhouettes import Silhouette, tangency_errors
from viewsphere_core.camera import Intrinsics
from viewsphere_core.frame import Mask
from viewsphere_core.framing import CameraPose
from viewsphere_core.geometry import Floats, rotation

HARMONICS = 6
ROUNDS = 10
MOST_TRACKS = 500
MOST_DOUBT = 4.5  # degrees: the standard deviation of the least certain angle
STEADY = 3.0  # degrees of lead that are no more than the measurement's own error
# Too rough to correct a turn, a measurement can still show it steady: with at most this lead and doubt, in degrees.
STEADY_BY_FIT, STEADY_BY_CYCLOTORSION = (6.5, 9.0), (9.5, 13.0)
WIDEST_GAP = 40.0  # degrees
FEWEST_CORNERS = 6  # that are tracked together
_CAMERA = 4  # elevation, roll, the axis's offset, and the inverse of the focal length; lengths are picture sides
_STIFFNESS = np.r_[np.ones(_CAMERA), np.tile(15.0 * np.arange(1, HARMONICS + 1) ** 2, 2)]
_WORTH = ((60, 0.3), (24, 0.7))  # for tracks and outlines: as how many they count, and the quantile of the sound ones


class Turning(NamedTuple):
    lead: Floats  # degrees by which the table is ahead of a steady one, at the phases asked for
    elevation: float


class _Measurement(NamedTuple):
    lead: Floats
    doubt: float  # the standard deviation of the least certain lead
    elevation: float

    @classmethod
    def of(cls, series: Floats, covariance: Floats, elevation: float, wanted: Floats) -> "_Measurement":
        waves = _waves(wanted)
        doubt = np.sqrt((waves @ covariance * waves).sum(axis=1).max())
        return cls(np.degrees(waves @ series), float(np.degrees(doubt)), float(np.degrees(elevation)))

    def is_within(self, lead: float, doubt: float) -> bool:
        return bool(abs(self.lead).max() <= lead and self.doubt <= doubt)

    def refutes(self, lead: Floats, doubt: float) -> bool:
        """Only a measurement of like precision can: corners that slide over a plain object give a wild one."""
        apart = abs(self.lead - lead).max()
        return bool(self.doubt <= 3 * doubt and apart > max(STEADY_BY_CYCLOTORSION[0], 1.7 * self.doubt))


def measure_turning(
    phases: Floats, tracks: Floats, masks: Mapping[float, Mask], sense: int, elevation: float, wanted: Floats
) -> Turning | None:
    """None if the pictures do not settle it. A phase counts a steady table's turns, which have this `sense`.

    `tracks` (N, T, 2) are seen at `phases` (N, T), in lengths of the picture's longer side from its middle. `masks`
    are by phase, and `elevation` is a first guess.
    """
    rough, steady = _by_cyclotorsion(phases, tracks, sense, wanted), np.zeros(len(wanted))
    fit = _by_fit(phases, tracks, masks, sense, elevation, wanted) if masks else None
    if fit and fit.elevation > -10:  # from below is how the wrong sense looks
        lead = fit.lead if abs(fit.lead).max() > max(STEADY, 1.5 * fit.doubt) else steady
        if fit.doubt <= MOST_DOUBT and not (rough and rough.refutes(lead, fit.doubt)):
            return Turning(lead, fit.elevation)
        if fit.is_within(*STEADY_BY_FIT) and not (rough and rough.refutes(steady, fit.doubt)):
            return Turning(steady, fit.elevation)
    if rough and rough.elevation > 0 and rough.is_within(*STEADY_BY_CYCLOTORSION):
        return Turning(steady, rough.elevation)
    return None


def goes_round(poses: Iterable[CameraPose]) -> bool:
    """Whether poses with z up leave no wide gap. Those of a whole turn do if they are squeezed or folded."""
    azimuths = np.sort([np.degrees(np.arctan2(*pose.centre[:2])) for pose in poses])
    return bool(np.diff(azimuths, append=azimuths[0] + 360).max() <= WIDEST_GAP)


def _by_cyclotorsion(phases: Floats, tracks: Floats, sense: int, wanted: Floats) -> _Measurement | None:
    """While the table turns by a, corners fall by -2 tan(a / 2) sin(elevation) x, plus a zoom's and a shift's share."""
    groups = [np.flatnonzero(phases[:, 0] == start) for start in np.unique(phases[:, 0])]
    if len(groups := [rows for rows in groups if len(rows) >= FEWEST_CORNERS]) < 2:
        return None
    slopes, doubts = np.array([_fall_across(tracks[rows]) for rows in groups]).T
    began, ended = phases[[rows[0] for rows in groups]][:, [0, -1]].T
    arcs, slopes = 2 * np.tan(np.pi * (ended - began)), -sense * slopes
    design = np.column_stack([arcs, np.median(slopes / arcs) * (_waves(ended) - _waves(began))])
    # The groups overlap, so each counts for less than it would alone.
    weighted = design.T / (np.square(2 * doubts) + np.square(0.05 * np.median(slopes)))
    covariance = np.linalg.inv(weighted @ design + np.diag(_STIFFNESS[_CAMERA - 1 :]))
    sine, *series = covariance @ weighted @ slopes
    return _Measurement.of(np.array(series), covariance[1:, 1:], np.arcsin(np.clip(sine, -1, 1)), wanted)


def _fall_across(tracks: Floats) -> tuple[float, float]:
    """The slope in x of how far these corners fall, with Cauchy weights, and its standard deviation."""
    design = np.column_stack([(tracks[:, 0] + tracks[:, -1]) / 2, np.ones(len(tracks))])
    fall, weights = tracks[:, -1, 1] - tracks[:, 0, 1], np.ones(len(tracks))
    for _ in range(6):
        inverse = np.linalg.inv((design.T * weights) @ design + 1e-9 * np.eye(3))
        slopes = inverse @ (design.T * weights) @ fall
        left = fall - design @ slopes
        noise = 1.5 * np.median(abs(left)) * len(left) / (len(left) - 4) + 0.001
        weights = 1 / (1 + np.square(left / noise / 2))
    return slopes[0], noise * np.sqrt(inverse[0, 0])


def _by_fit(
    phases: Floats, tracks: Floats, masks: Mapping[float, Mask], sense: int, elevation: float, wanted: Floats
) -> _Measurement | None:
    stride = len(tracks) // MOST_TRACKS + 1
    phases, tracks = phases[::stride], tracks[::stride]
    outlines = [Silhouette(_straight_on(mask), mask) for mask in masks.values()]
    corners = np.array([each.rays[:, :2] / each.rays[:, 2:] for each in outlines])
    radius, pixel = float(np.ptp(corners, axis=1).max()) / 2, 1 / max(next(iter(masks.values())).shape)

    def errors(unknowns: Floats) -> tuple[Floats, Floats]:
        def turns(at: Floats) -> Floats:
            azimuths = sense * (360 * at + np.degrees(_waves(at) @ unknowns[_CAMERA:]))
            return rotation(azimuths, *np.degrees(unknowns[:2]))

        offset, focal = unknowns[2], 1 / unknowns[3]
        rays = np.dstack([corners, np.full(corners.shape[:2], focal)])
        for each, turn, own in zip(outlines, turns(np.array(list(masks))), rays, strict=True):
            each.pose, each.rays = CameraPose.of(each.pose.camera, turn, (offset, 0, focal)), own @ turn
        apart = radius * tangency_errors(outlines, outlines, np.zeros(3), radius)
        return _reprojection_errors(turns(phases), tracks, offset, 1 / focal), apart.reshape(-1, 1)

    unknowns = np.r_[np.radians(max(elevation, 15)), 0, 0, 0.3, np.zeros(2 * HARMONICS)]
    for _ in range(ROUNDS):
        here, moved = errors(unknowns), [errors(unknowns + step) for step in 1e-5 * np.eye(len(unknowns))]
        normal, gradient = np.diag(_STIFFNESS), _STIFFNESS * np.r_[np.zeros(_CAMERA), unknowns[_CAMERA:]]
        for kind, (count, quantile) in enumerate(_WORTH):
            slopes = np.stack([(each[kind] - here[kind]) / 1e-5 for each in moved], -1)
            if not (known := np.isfinite(slopes).all(axis=(1, 2))).any():
                return None
            slopes, left = slopes[known], here[kind][known]
            misfit = np.sqrt(np.square(left).mean(axis=1))
            scale = np.quantile(misfit, quantile) + 0.03 * pixel
            weights = count / left.size / (scale**2 + misfit**2)  # Cauchy
            normal += np.einsum("nri,nrj,n->ij", slopes, slopes, weights, optimize=True)
            gradient += np.einsum("nri,nr,n->i", slopes, left, weights)
        step = np.linalg.solve(normal, gradient)
        unknowns -= step / max(1, abs(step).max() / 0.2)
        unknowns[3] = np.clip(unknowns[3], 0.02, 0.4 / radius)
    return _Measurement.of(unknowns[_CAMERA:], np.linalg.inv(normal)[_CAMERA:, _CAMERA:], unknowns[0], wanted)


def _straight_on(mask: Mask) -> CameraPose:
    (height, width), side = mask.shape, max(mask.shape)
    return CameraPose.of(Intrinsics(side, side, (width - 1) / 2, (height - 1) / 2), np.eye(3), (0, 0, 1))


def _waves(phases: Floats) -> Floats:
    """A Fourier basis that is 0 at the start of each turn."""
    angles = 2 * np.pi * phases[..., None] * np.arange(1, HARMONICS + 1)
    return np.concatenate([np.sin(angles), np.cos(angles) - 1], axis=-1)


def _reprojection_errors(turns: Floats, tracks: Floats, offset: float, inverse_focal: float) -> Floats:
    """A point X is seen at ((R X)xy + (offset, 0)) / (1 + inverse_focal (R X)z), which is linear in X."""
    rows = turns[..., :2, :] - inverse_focal * tracks[..., None] * turns[..., 2:, :]
    rows, targets = rows.reshape(len(tracks), -1, 3), (tracks - (offset, 0)).reshape(len(tracks), -1, 1)
    across = rows.transpose(0, 2, 1)
    points = np.linalg.solve(across @ rows + 1e-9 * np.eye(3), across @ targets)
    return (rows @ points - targets)[..., 0]
