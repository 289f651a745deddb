"""What a pose owes to the scene rather than to its pixels: things mostly stand upright, and on a shared surface."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from recognition.modelling.library import Library
from viewsphere_core.geometry import Floats

UPRIGHT_SHARPNESS = 3.0  # half of all pictures are taken to be level within some 30 degrees, and half any way at all
LEAN_SPREAD, SIZE_SPREAD = 0.22, 0.3  # radians and log scale, among objects on one surface
COMPANY_ODDS = 7.9  # log odds for agreeing in both; benchmarks/fitting measures this on simulated desks
LEAST_COMPANY = 2.0  # the expected number of real objects that makes a company; no one counts for more than 0.9
MODESTY = 8.0  # scores allow for look-alikes; these log odds come back when only asking whether a thing stands there
WITNESS = 2.0  # a member vouches in full from this far under even odds
_TILTS = np.linspace(0, 1, 33)
_LEVEL_MEANS = np.i0(UPRIGHT_SHARPNESS * _TILTS)


def upright_odds(up: Floats) -> Floats:
    """Log odds for objects with these ups (..., 3), in camera axes, against clutter."""
    level = np.exp(-UPRIGHT_SHARPNESS * up[..., 1]) / np.interp(np.hypot(up[..., 0], up[..., 1]), _TILTS, _LEVEL_MEANS)
    return np.log(0.5 + 0.5 * level)


def lean_beyond(up: Floats, max_roll: float) -> Floats:
    """How far, in radians, objects with these ups (..., 3) must lean to roll no more than `max_roll` degrees.

    Seen from nearly above, any roll is a small lean and a turn of the table.
    """
    roll, tilt = abs(np.arctan2(up[..., 0], -up[..., 1])), np.hypot(up[..., 0], up[..., 1])
    return tilt * np.sin(np.clip(roll - np.radians(max_roll), 0, np.pi / 2))


class Lens(NamedTuple):
    centre: Floats
    focal: float

    def to_camera(self, up: Floats, places: Floats, back: bool = False) -> Floats:
        """Directions (N, 3) as seen along the rays through `places` (N, 2), in the camera's own axes; or `back`."""
        rays = np.column_stack([(places - self.centre) / self.focal * (-1 if back else 1), np.ones(len(places))])
        halfway = rays / np.linalg.norm(rays, axis=1, keepdims=True) + (0, 0, 1)
        mirrored = up * (1, 1, -1)  # two reflections make the least rotation
        return mirrored - 2 * halfway * ((halfway * mirrored).sum(axis=1) / (halfway * halfway).sum(axis=1))[:, None]


class Company(NamedTuple):
    """Objects that stand on one surface share its up, and, if one rig captured them, are seen at about one scale."""

    lens: Lens
    up: Floats  # in the camera's own axes
    scale: float
    presences: Floats  # for each object of the model, its own log odds of standing among them

    def ups_at(self, places: Floats) -> Floats:
        return self.lens.to_camera(self.up, places, back=True)

    def odds(self, library: Library, hypotheses: NDArray, proven: bool) -> Floats:
        """Log odds for each hypothesis: a thing may well lie on its side, so these only ever count in its favour.

        A search may follow any company. But `proven` odds are only as good as the second best of the other members.
        """
        cosines = (hypotheses["rotation"][:, :, 2] * self.ups_at(hypotheses["centre"])).sum(axis=1)
        odds = COMPANY_ODDS - _misfit(cosines, _log_scales(library, hypotheses) - np.log(self.scale))
        if proven:
            third, second = np.sort(self.presences)[-3:-1]
            odds += np.minimum(np.where(self.presences[hypotheses["object"]] >= second, third, second) + WITNESS, 0)
        return odds


def find_company(library: Library, leaders: NDArray, lens: Lens) -> Company | None:
    """The up and scale that three or more different objects among the leaders agree on."""
    # Like objects of one model all answer to the same thing, which must count once.
    apart = np.linalg.norm(leaders["centre"][:, None] - leaders["centre"], axis=2)
    overlapping = apart < 0.5 * np.maximum(leaders["radius"][:, None], leaders["radius"])
    leaders = leaders[~(overlapping & (leaders["presence"][:, None] < leaders["presence"])).any(axis=1)]
    if len(set(leaders["object"].tolist())) < 3:
        return None
    ups, scales = lens.to_camera(leaders["rotation"][:, :, 2], leaders["centre"]), _log_scales(library, leaders)
    belief = 0.9 / (1 + np.exp(-np.maximum(leaders["presence"] + MODESTY, -30)))
    agreeing = belief * (_misfit(ups @ ups.T, scales[:, None] - scales) < 2)
    # Repeats do not count: a row of like strangers would vouch for each other.
    support = sum(agreeing[:, leaders["object"] == known].max(axis=1) for known in np.unique(leaders["object"]))
    if np.max(support) < LEAST_COMPANY:
        return None
    weights = agreeing[np.argmax(support)]
    up = weights @ ups
    presences = np.full(len(library.objects), -30.0)
    np.maximum.at(presences, leaders["object"][weights > 0], leaders["presence"][weights > 0])
    return Company(lens, up / np.linalg.norm(up), float(np.exp(weights @ scales / weights.sum())), presences)


def _log_scales(library: Library, hypotheses: NDArray) -> Floats:
    return np.log(hypotheses["zoom"] / library.objects["unit"][hypotheses["object"]])


def _misfit(cosines: Floats, log_scales: Floats) -> Floats:
    return (1 - cosines) / LEAN_SPREAD**2 + (log_scales / SIZE_SPREAD) ** 2 / 2
