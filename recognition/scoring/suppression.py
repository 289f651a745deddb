"""Non-maximum suppression: keeping the best hypotheses that differ from each other."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from recognition.kernels.records import Record
from recognition.kernels.simd import WIDTH, inlined, kernel, largest, load, store

NEARBY, SAME_PLACE, OVERLAPPING = 0.35, 0.5, 0.8  # of the radius


class Quota(NamedTuple):
    most: int
    per_place: int = 1  # of one object at one place, in different poses
    behind: float = 0.0  # how much lower than the best one there they may score
    apart: float = 0.0  # two poses are the same within this share of their radius, and...
    degrees: float = 0.0  # ...this rotation
    least: float = -1e9  # the score that all but the very best need
    fairness: float = 0.0  # times the log of its rank within its object, is taken off a score, so that none starves


def distinct(hypotheses: NDArray, quota: Quota) -> NDArray:
    """The best that the quota admits, best first."""
    kept, ranks = _suppress(hypotheses, (-hypotheses["score"]).argsort(), quota)
    return hypotheses.take(kept if len(kept) <= quota.most else kept[np.sort(ranks.argsort()[-quota.most :])])


def nearby(hypotheses: NDArray, others: NDArray, radii: float = NEARBY) -> NDArray[np.bool_]:
    """Which pairs are of one object at one place, shape (N, M)."""
    return _nearby(hypotheses, others, radii)


def unlike(hypotheses: NDArray, others: NDArray, degrees: float = 4.0, radii: float = 0.04) -> NDArray:
    """Those that none of the others comes so near to, in rotation and in place."""
    return hypotheses.take(_unlike(hypotheses, others, degrees, radii)) if len(others) else hypotheses


def outdone(hypotheses: NDArray, others: NDArray, lead: float) -> NDArray[np.bool_]:
    """Which overlap one of the others, of their own object, whose merit is higher by this `lead`."""
    better = others["merit"] > hypotheses["merit"][:, None] + lead
    return np.any(nearby(hypotheses, others, OVERLAPPING) & better, axis=1)


def best_poses(hypotheses: NDArray, least: float = -1e9) -> NDArray:
    """Of each object at each place, the best pose, with the highest presence that any pose there has.

    Poses whose presence is not above the `least` are left out first.
    """
    best, presence = _best_poses(hypotheses, least)
    chosen = hypotheses.take(best)
    chosen["presence"] = presence
    return chosen


def by_merit(hypotheses: NDArray) -> NDArray:
    """With scores that order the places as before, and the poses at each place by merit, which is finer."""
    near, ranked = nearby(hypotheses, hypotheses), hypotheses.copy()
    score, merit = (
        np.where(near, hypotheses[name], -np.inf).max(axis=1, initial=-np.inf) for name in ("score", "merit")
    )
    ranked["score"] = score + hypotheses["merit"] - merit
    return ranked


@inlined
def _is_near(first: Record, second: Record, radii: float) -> bool:
    if first["object"] != second["object"]:
        return False
    across, down = first["centre"][0] - second["centre"][0], first["centre"][1] - second["centre"][1]
    size = first["radius"] - second["radius"]
    return across * across + down * down + size * size < radii * radii * first["radius"] * second["radius"]


@inlined
def _is_turned(first: Record, second: Record, least_trace: float) -> bool:
    trace = 0.0
    for i in range(3):
        for j in range(3):
            trace += first["rotation"][i, j] * second["rotation"][i, j]
    return trace <= least_trace


@inlined
def _trace(degrees: float) -> float:
    return 1 + 2 * math.cos(math.radians(degrees))


@kernel
def _nearby(hypotheses: NDArray, others: NDArray, radii: float) -> NDArray:
    near = np.empty((len(hypotheses), len(others)), np.bool_)
    for row in range(len(hypotheses)):
        for column in range(len(others)):
            near[row, column] = _is_near(hypotheses[row], others[column], radii)
    return near


@kernel
def _unlike(hypotheses: NDArray, others: NDArray, degrees: float, radii: float) -> NDArray:
    kept, count, trace = np.empty(len(hypotheses), np.int64), 0, _trace(degrees)
    for index in range(len(hypotheses)):
        for other in others:
            if _is_near(hypotheses[index], other, radii) and not _is_turned(hypotheses[index], other, trace):
                break
        else:
            kept[count], count = index, count + 1
    return kept[:count]


@kernel
def _best_poses(hypotheses: NDArray, least: float) -> tuple[NDArray, NDArray]:
    kept, presences, count = np.empty(len(hypotheses), np.int64), np.empty(len(hypotheses)), 0
    for index in range(len(hypotheses)):
        own = hypotheses[index]
        best, presence = own["presence"] > least, own["presence"]
        for number in range(len(hypotheses) if best else 0):
            other = hypotheses[number]
            if other["presence"] > least and _is_near(own, other, NEARBY):
                presence = max(presence, other["presence"])
                if other["merit"] > own["merit"] or (other["merit"] == own["merit"] and number < index):
                    best = False
                    break
        if best:
            kept[count], presences[count], count = index, presence, count + 1
    return kept[:count], presences[:count]


@kernel
def _suppress(hypotheses: NDArray, order: NDArray, quota: Quota) -> tuple[NDArray, NDArray]:
    objects = 0
    for hypothesis in hypotheses:
        objects = max(objects, hypothesis["object"] + 1)
    # Each object's kept circles lie together, from its start to its end, where they are quick to run through.
    starts = np.zeros(objects + 1, np.int64)
    for hypothesis in hypotheses:
        starts[hypothesis["object"] + 1] += 1
    for known in range(objects):
        starts[known + 1] += starts[known]
    ends, owners = starts.copy(), np.empty(len(order), np.int64)
    circles, gaps = np.zeros((3, len(order) + WIDTH), np.float32), np.empty(WIDTH, np.float32)
    xs, ys, radii = circles[0], circles[1], circles[2]
    kept, ranks = np.empty(len(order), np.int64), np.empty(len(order))
    count, same_trace = 0, _trace(quota.degrees)
    for index in order:
        new = hypotheses[index]
        if count == 2 * quota.most or (count and new["score"] < quota.least):
            break
        known, x, y, radius, crowd = new["object"], new["centre"][0], new["centre"][1], new["radius"], 0
        for first in range(starts[known], ends[known], WIDTH):
            across, down, sizes = load(xs, first) - x, load(ys, first) - y, load(radii, first)
            store(gaps, 0, across * across + down * down + (sizes - radius) * (sizes - radius))
            if crowd >= quota.per_place or largest(sizes * (SAME_PLACE**2 * radius) - load(gaps, 0)) <= 0:
                continue
            for slot in range(first, min(first + WIDTH, ends[known])):
                if gaps[slot - first] < SAME_PLACE**2 * radius * radii[slot]:
                    old, close = hypotheses[owners[slot]], gaps[slot - first] < (quota.apart * radius) ** 2
                    same = close and not _is_turned(old, new, same_trace)
                    crowd += quota.per_place if same or old["score"] > new["score"] + quota.behind else 1
        if crowd < quota.per_place:
            slot = ends[known]
            xs[slot], ys[slot], radii[slot], owners[slot] = x, y, radius, index
            ends[known] += 1
            kept[count], ranks[count] = index, new["score"] - quota.fairness * math.log(ends[known] - starts[known])
            count += 1
    return kept[:count], ranks[:count]
