"""Which views to take: rings of azimuths, from the lowest elevation up, so that the arm climbs only once."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from acquisition.protocol.messages import RigInfo
from viewsphere_core.errors import ViewsphereError
from viewsphere_core.geometry import wrap

DEFAULT_SPACING = 20.0  # degrees between neighbouring views
FINEST_STEP = 0.5
MOST_VIEWS = 300_000

_SLACK = 1e-6  # degrees; so that 90 is a multiple of 4.5 whatever the rounding


class PlanError(ViewsphereError):
    """The views asked for cannot be taken on this rig."""


@dataclass(frozen=True)
class Shot:
    azimuth: float
    elevation: float
    illumination: str

    @property
    def key(self) -> str:
        """Names the shot in a dataset, so that a later run, even of another plan, does not take it again."""
        return f"{self.azimuth:.3f}/{self.elevation + 0.0:.3f}/{self.illumination}"


@dataclass(frozen=True)
class Ring:
    elevation: float
    azimuths: tuple[float, ...]  # in the order in which the table reaches them


@dataclass(frozen=True)
class Plan:
    rings: tuple[Ring, ...]
    illuminations: tuple[str, ...]  # one without a name, on a rig without lamps

    def __len__(self) -> int:
        return sum(len(ring.azimuths) for ring in self.rings) * len(self.illuminations)

    def __iter__(self) -> Iterator[Shot]:
        for ring in self.rings:
            yield from self.shots(ring)

    def shots(self, ring: Ring) -> Iterator[Shot]:
        """Every lamp at each pose. A pose begins with the lamp that is still on from the last."""
        for number, azimuth in enumerate(ring.azimuths):
            for illumination in self.illuminations[:: -1 if number % 2 else 1]:
                yield Shot(azimuth, ring.elevation, illumination)


def make_plan(
    rig: RigInfo,
    *,
    step: float | None = None,
    spacing: float | None = None,
    elevations: Sequence[float] | None = None,
    illuminations: Sequence[str] | None = None,
) -> Plan:
    """With `step`, the classic grid; otherwise views about `spacing` degrees apart all over the upper half sphere."""
    if step is not None and spacing is not None:
        raise PlanError("A step asks for a grid and a spacing for an even spread. Give only one of them.")
    degrees = next(value for value in (step, spacing, DEFAULT_SPACING) if value is not None)
    if not FINEST_STEP <= degrees <= 360:
        raise PlanError(f"Views cannot be {degrees:g}° apart. Choose {FINEST_STEP:g}° to 360°.")
    levels = _reachable(rig, elevations) if elevations else _levels(rig, degrees, even=step is None)
    rings = []
    for elevation in levels:
        # Rings shrink towards the pole. A single ring has no neighbours to stand in for its missing views.
        girth = 360 * (abs(math.cos(math.radians(elevation))) if len(levels) > 1 else 1)
        rings.append(Ring(elevation, _azimuths(rig, step or 360 / max(1, round(girth / degrees)))))
    plan = Plan(tuple(rings), _illuminations(rig, illuminations))
    if len(plan) > MOST_VIEWS:
        raise PlanError(f"That makes {len(plan):,} views, and the most is {MOST_VIEWS:,}. Choose a larger step.")
    return plan


def _levels(rig: RigInfo, degrees: float, *, even: bool) -> list[float]:
    if rig.arm is None:
        return [rig.fixed_elevation]
    lowest, highest = rig.arm.limits or (0.0, 90.0)
    low, high = max(lowest, 0.0), min(highest, 90.0)
    if low > high:
        raise PlanError(f"The arm reaches only {lowest:g}° to {highest:g}°. Name elevations with --elevation.")
    if even:
        gaps = math.floor((high - low) / degrees + 0.5)
        return [low + (high - low) * number / max(gaps, 1) for number in range(gaps + 1)]
    multiples = range(math.ceil((low - _SLACK) / degrees), math.floor((high + _SLACK) / degrees) + 1)
    return [min(max(number * degrees, low), high) for number in multiples] or [low]


def _reachable(rig: RigInfo, elevations: Sequence[float]) -> list[float]:
    low, high = (rig.arm.limits or (-90.0, 90.0)) if rig.arm else (rig.fixed_elevation,) * 2
    for elevation in elevations:
        if not low <= elevation <= high:
            reach = f"{low:g}° to {high:g}°" if rig.arm else f"only {low:g}°, as it has no arm"
            raise PlanError(f"The rig cannot reach elevation {elevation:g}°. It can reach {reach}.")
    return sorted({float(elevation) for elevation in elevations})


def _azimuths(rig: RigInfo, step: float) -> tuple[float, ...]:
    around = [number * step for number in range(math.ceil((360 - _SLACK) / step))]
    if rig.table.limits is None:
        return tuple(map(float, around))
    low, high = rig.table.limits
    unwound = sorted(low + wrap(azimuth - low + _SLACK) - _SLACK for azimuth in around)
    return tuple(wrap(round(azimuth, 6)) for azimuth in unwound if azimuth <= high + _SLACK) or (wrap(low),)


def _illuminations(rig: RigInfo, chosen: Sequence[str] | None) -> tuple[str, ...]:
    for name in chosen or ():
        if name not in rig.illuminations:
            choice = f"Choose from: {', '.join(rig.illuminations)}." if rig.illuminations else "It has no lamps."
            raise PlanError(f"The rig has no illumination {name!r}. {choice}")
    return tuple(dict.fromkeys(chosen or rig.illuminations)) or ("",)
