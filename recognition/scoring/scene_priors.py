"""What a pose owes to the scene rather than to its pixels: things mostly stand upright, and on a shared plane."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from viewsphere_core.camera import Intrinsics
from viewsphere_core.geometry import Floats

UPRIGHT_SHARPNESS = 3.0  # half of all pictures are taken to be level within some 30 degrees, and half any way at all
LEAN_SPREAD, SIZE_SPREAD = 0.18, 0.3  # radians and log scale, among objects on one plane
PLANE_ODDS = 3.5  # the log odds for agreeing with the plane in both
LEAST_MEMBERS = 1.6  # the expected number of real objects that establishes a plane; none counts for more than 0.9
MEMBER_OFFSET = 1.5  # added to an object's log odds when only asking whether a thing stands there, and not what it is
CLEAR_REPEAT = 3.0  # the log odds from which a second one of an object is taken as it stands
LEEWAY = 1.25  # how far alignment may carry a pose past the sizes and rolls that were asked for
UNASKED = -30.0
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


class SupportPlane(NamedTuple):
    """Objects that stand on one plane share its normal as their up, and are seen at about one scale."""

    camera: Intrinsics
    up: Floats  # in the camera's own axes
    scale: float  # pixels for each of the objects' lengths
    doubt: float  # by how much its second best member falls short of even odds

    def ups_at(self, places: Floats) -> Floats:
        return _between_axes(self.camera, self.up, places, -1)

    def odds(self, objects: NDArray, hypotheses: NDArray, proven: bool) -> Floats:
        """A search may follow any plane. But `proven` odds are only as good as the evidence for it."""
        cosines = (hypotheses["rotation"][:, :, 2] * self.ups_at(hypotheses["centre"])).sum(axis=1)
        odds = PLANE_ODDS - _misfit(cosines, _log_scales(objects, hypotheses) - np.log(self.scale))
        return odds - proven * self.doubt


class ScenePrior(NamedTuple):
    objects: NDArray
    free: bool  # a rig search holds its poses to what was asked for, and needs no prior
    radii: tuple[float, float]  # the smallest and largest sought
    max_roll: float
    camera: Intrinsics  # the user's, or a usual one
    plane: SupportPlane | None = None

    def added(self, hypotheses: NDArray, odds: Floats, *, proven: bool = False) -> NDArray:
        """Set the score, presence and merit from these `odds` (N, 3) of the pixels alone."""
        prior = np.zeros(len(hypotheses))
        if self.free:
            up, radius = hypotheses["rotation"][:, :, 2], hypotheses["radius"]
            prior += upright_odds(up)
            if self.plane is not None:  # a thing may well lie on its side, so the plane only ever counts in its favour
                prior = np.maximum(prior, self.plane.odds(self.objects, hypotheses, proven))
            unasked = (radius < self.radii[0] / LEEWAY) | (radius > self.radii[1] * LEEWAY)
            if self.max_roll < 180:
                unasked |= lean_beyond(up, self.max_roll) > LEEWAY - 1
            prior[unasked] = UNASKED
        hypotheses["score"], hypotheses["presence"], hypotheses["merit"] = (odds + prior[:, None]).T
        return hypotheses

    def with_plane_of(self, leaders: NDArray) -> "ScenePrior":
        """With the plane that two or more objects among the leaders agree on, if any."""
        # Like objects of one model all answer to the same thing, which must count once.
        apart = np.linalg.norm(leaders["centre"][:, None] - leaders["centre"], axis=2)
        overlapping = apart < 0.5 * np.maximum(leaders["radius"][:, None], leaders["radius"])
        leaders = leaders[~(overlapping & (leaders["presence"][:, None] < leaders["presence"])).any(axis=1)]
        if not self.free or len(leaders) < 2:
            return self._replace(plane=None)
        ups, scales = (
            _between_axes(self.camera, leaders["rotation"][:, :, 2], leaders["centre"], 1),
            _log_scales(self.objects, leaders),
        )
        belief = 0.9 / (1 + np.exp(-np.maximum(leaders["presence"] + MEMBER_OFFSET, -30)))
        agreeing = belief * (_misfit(ups @ ups.T, scales[:, None] - scales) < 2)
        # A doubtful repeat does not count: a row of like strangers would support each other.
        better = (leaders["object"][:, None] == leaders["object"]) & (
            leaders["presence"][:, None] < leaders["presence"]
        )
        agreeing *= ~better.any(axis=1) | (leaders["presence"] > CLEAR_REPEAT)
        weights = agreeing[agreeing.sum(axis=1).argmax()]
        if weights.sum() < LEAST_MEMBERS:
            return self._replace(plane=None)
        up, scale = weights @ ups, float(np.exp(weights @ scales / weights.sum()))
        doubt = max(-float(np.sort(leaders["presence"][weights > 0])[-2]), 0)
        return self._replace(plane=SupportPlane(self.camera, up / np.linalg.norm(up), scale, doubt))


def _between_axes(camera: Intrinsics, directions: Floats, places: Floats, sign: int) -> Floats:
    """From axes that face `places` (N, 2) to the camera's own, or with a sign of -1 back."""
    rays = np.column_stack([sign * (places - (camera.cx, camera.cy)) / camera.focal, np.ones(len(places))])
    halfway = rays / np.linalg.norm(rays, axis=1, keepdims=True) + (0, 0, 1)
    mirrored = directions * (1, 1, -1)  # two reflections make the least rotation
    return mirrored - 2 * halfway * ((halfway * mirrored).sum(axis=1) / (halfway * halfway).sum(axis=1))[:, None]


def _log_scales(objects: NDArray, hypotheses: NDArray) -> Floats:
    return np.log(hypotheses["zoom"] / objects["length"][hypotheses["object"]])


def _misfit(cosines: Floats, log_scales: Floats) -> Floats:
    return (1 - cosines) / LEAN_SPREAD**2 + (log_scales / SIZE_SPREAD) ** 2 / 2
