"""What a pose owes to the scene rather than to its pixels: things mostly stand upright, and on a shared plane."""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

from recognition.kernels.simd import kernel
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
Direction = tuple[Any, Any, Any]  # x, y and z in camera axes: numbers in kernels, and arrays elsewhere


@register_jitable
def upright_odds(up: Direction) -> Any:
    """Log odds for an object with this up, against clutter."""
    q = (up[0] * up[0] + up[1] * up[1]) * (UPRIGHT_SHARPNESS**2 / 4)
    mean = 1 + q * (1 + q / 4 * (1 + q / 9 * (1 + q / 16 * (1 + q / 25))))  # over all rolls: Bessel's I0
    return np.log(0.5 + 0.5 * np.exp(-UPRIGHT_SHARPNESS * up[1]) / mean)


@register_jitable
def lean_beyond(up: Direction, max_roll: float) -> Any:
    """How far, in radians, an object with this up must lean to roll no more than `max_roll` degrees.

    Seen from nearly above, any roll is a small lean and a turn of the table.
    """
    beyond = np.abs(np.arctan2(up[0], -up[1])) - np.radians(max_roll)
    return np.hypot(up[0], up[1]) * np.sin(np.minimum(np.maximum(beyond, 0), np.pi / 2))


class SupportPlane(NamedTuple):
    """Objects that stand on one plane share its normal as their up, and are seen at about one scale."""

    camera: Intrinsics
    up: Floats  # in the camera's own axes
    scale: float  # pixels for each of the objects' lengths
    doubt: float  # by how much its second best member falls short of even odds

    def ups_at(self, places: Floats) -> Floats:
        return np.column_stack(_between_axes(tuple(self.up), *_rays(self.camera, places) * -1))


class ScenePrior(NamedTuple):
    objects: NDArray
    free: bool  # a rig search holds its poses to what was asked for, and needs no prior
    radii: tuple[float, float]  # the smallest and largest sought
    max_roll: float
    camera: Intrinsics  # the user's, or a usual one
    plane: SupportPlane | None = None

    def added(self, hypotheses: NDArray, odds: NDArray, *, proven: bool = False) -> NDArray:
        """Set the score, presence and merit from these `odds` (N, 3) of the pixels alone."""
        plane, camera = self.plane, self.camera
        lens, limits = np.array([camera.cx, camera.cy, camera.focal]), np.array([*self.radii, self.max_roll], float)
        # A search may follow any plane. But `proven` odds are only as good as the evidence for it.
        support = np.array([*plane.up, plane.scale, PLANE_ODDS - proven * plane.doubt] if plane else [])
        _add(hypotheses, np.ascontiguousarray(odds, float), self.objects, self.free, limits, lens, support)
        return hypotheses

    def with_plane_of(self, leaders: NDArray) -> "ScenePrior":
        """With the plane that two or more objects among the leaders agree on, if any."""
        # Like objects of one model all answer to the same thing, which must count once.
        apart = np.linalg.norm(leaders["centre"][:, None] - leaders["centre"], axis=2)
        overlapping = apart < 0.5 * np.maximum(leaders["radius"][:, None], leaders["radius"])
        leaders = leaders[~(overlapping & (leaders["presence"][:, None] < leaders["presence"])).any(axis=1)]
        if not self.free or len(leaders) < 2:
            return self._replace(plane=None)
        ups = np.column_stack(
            _between_axes(tuple(leaders["rotation"][:, :, 2].T), *_rays(self.camera, leaders["centre"]))
        )
        scales = np.log(leaders["zoom"] / self.objects["length"][leaders["object"]])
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


@kernel
def _add(
    hypotheses: NDArray, odds: Floats, objects: NDArray, free: bool, limits: Floats, lens: Floats, plane: Floats
) -> None:
    for index in range(len(hypotheses)):
        each, prior = hypotheses[index], 0.0
        up = each["rotation"][0, 2], each["rotation"][1, 2], each["rotation"][2, 2]
        if free:
            prior = upright_odds(up)
            if len(plane):  # a thing may well lie on its side, so the plane only ever counts in its favour
                across, down = (each["centre"][0] - lens[0]) / lens[2], (each["centre"][1] - lens[1]) / lens[2]
                x, y, z = _between_axes(up, across, down)
                off_scale = np.log(each["zoom"] / (objects[each["object"]]["length"] * plane[3]))
                prior = max(prior, plane[4] - _misfit(x * plane[0] + y * plane[1] + z * plane[2], off_scale))
            rolled = limits[2] < 180 and lean_beyond(up, limits[2]) > LEEWAY - 1
            if rolled or each["radius"] < limits[0] / LEEWAY or each["radius"] > limits[1] * LEEWAY:
                prior = UNASKED
        each["score"], each["presence"] = odds[index, 0] + prior, odds[index, 1] + prior
        each["merit"] = odds[index, 2] + prior


def _rays(camera: Intrinsics, places: Floats) -> Floats:
    return (places - (camera.cx, camera.cy)).T / camera.focal


@register_jitable
def _between_axes(direction: Direction, across: Any, down: Any) -> Direction:
    """From axes that face the ray (across, down, 1) to the camera's own; or, with the opposite ray, back."""
    x, y, z = direction[0], direction[1], -direction[2]  # two reflections make the least rotation
    ahead = 1 + np.sqrt(across * across + down * down + 1)
    twice = 2 * (across * x + down * y + ahead * z) / (across * across + down * down + ahead * ahead)
    return x - twice * across, y - twice * down, z - twice * ahead


@register_jitable
def _misfit(cosines: Any, log_scales: Any) -> Any:
    return (1 - cosines) / LEAN_SPREAD**2 + (log_scales / SIZE_SPREAD) ** 2 / 2
