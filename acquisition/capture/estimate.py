"""What a capture will cost, before anything moves."""

import math
from dataclasses import dataclass, replace
from itertools import pairwise

from acquisition.capture.photographer import RUN_UP
from acquisition.capture.spacing import lone_azimuths
from acquisition.capture.turning import NUDGE
from acquisition.plan import Plan, Shot
from acquisition.protocol.messages import RigInfo


@dataclass(frozen=True)
class Estimate:
    plan: Plan
    missing: int  # views that are still to be taken
    seconds: float
    bytes: int


def route_seconds(rig: RigInfo, route: list[Shot]) -> float:
    """Motion, settling and exposure for these pictures, taken in this order."""
    seconds = len(route) * rig.exposure_s
    for here, there in pairwise(route):
        turn = there.azimuth - here.azimuth
        turn = turn if rig.table.limits else math.remainder(turn, 360)
        climb = there.elevation - here.elevation
        seconds += rig.table.travel_time(turn) + (rig.arm.travel_time(climb) if rig.arm else 0)
        seconds += rig.settle_s if turn or climb else 0
    return seconds


def capture_seconds(rig: RigInfo, rings: list[list[Shot]]) -> float:
    """With the pictures that prove the labels: lone views, each ring's first, two nudges, and one of the first ring."""
    route, frames = list[Shot](), 0
    for ring in rings:
        lone = [replace(ring[0], azimuth=azimuth) for azimuth in sorted(lone_azimuths(ring))]
        route += [*ring, *(lone if rig.by_hand else ()), ring[0]]
        frames += len(lone)
    if rig.by_hand or not route:
        return route_seconds(rig, route)
    nudges = 2 * (rig.table.travel_time(NUDGE) + rig.settle_s + rig.exposure_s)
    return (
        route_seconds(rig, [*route, rings[0][:3][-1]])
        + nudges
        + frames * rig.exposure_s
        + 2 * rig.table.travel_time(RUN_UP)
    )
