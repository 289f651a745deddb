"""What a capture will cost, before anything moves."""

import math
from dataclasses import dataclass
from itertools import pairwise

from acquisition.capture.photographer import RUN_UP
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
    """With the pictures that prove the labels: each ring's first again, two nudges, and one of the first ring."""
    route = [shot for ring in rings for shot in (*ring, ring[0])]
    if rig.by_hand or not route:
        return route_seconds(rig, route)
    nudges = 2 * (rig.table.travel_time(NUDGE) + rig.settle_s + rig.exposure_s)
    return route_seconds(rig, [*route, rings[0][:3][-1]]) + nudges + 2 * rig.table.travel_time(RUN_UP)
