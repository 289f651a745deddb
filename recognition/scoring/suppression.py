"""Non-maximum suppression: keeping the best hypotheses that differ from each other."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from recognition.kernels.simd import WIDTH, kernel, largest, load, store

SAME_PLACE = 0.5  # of the radius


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


def nearby(hypotheses: NDArray, others: NDArray, radii: float = 0.35) -> NDArray[np.bool_]:
    """Which pairs are of one object at one place, shape (N, M)."""
    own, other = hypotheses["centre"], others["centre"]
    gaps = (
        (own[:, :1] - other[:, 0]) ** 2
        + (own[:, 1:] - other[:, 1]) ** 2
        + (hypotheses["radius"][:, None] - others["radius"]) ** 2
    )
    near = gaps < radii**2 * hypotheses["radius"][:, None] * others["radius"]
    return near & (hypotheses["object"][:, None] == others["object"])


def best_poses(hypotheses: NDArray) -> NDArray:
    """Of each object at each place, the best pose, with the highest presence that any pose there has."""
    if not len(hypotheses):
        return hypotheses
    near = nearby(hypotheses, hypotheses)
    best = np.flatnonzero(np.where(near, hypotheses["merit"], -np.inf).argmax(axis=1) == np.arange(len(near)))
    chosen = hypotheses.take(best)
    chosen["presence"] = np.where(near[best], hypotheses["presence"], -np.inf).max(axis=1)
    return chosen


def by_merit(hypotheses: NDArray) -> NDArray:
    """With scores that order the places as before, and the poses at each place by merit, which is finer."""
    near, ranked = nearby(hypotheses, hypotheses), hypotheses.copy()
    score, merit = (
        np.where(near, hypotheses[name], -np.inf).max(axis=1, initial=-np.inf) for name in ("score", "merit")
    )
    ranked["score"] = score + hypotheses["merit"] - merit
    return ranked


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
    count, same_trace = 0, 1 + 2 * math.cos(math.radians(quota.degrees))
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
                    old, trace = hypotheses[owners[slot]], 0.0
                    for i in range(3 if gaps[slot - first] < (quota.apart * radius) ** 2 else 0):
                        for j in range(3):
                            trace += old["rotation"][i, j] * new["rotation"][i, j]
                    crowd += quota.per_place if trace > same_trace or old["score"] > new["score"] + quota.behind else 1
        if crowd < quota.per_place:
            slot = ends[known]
            xs[slot], ys[slot], radii[slot], owners[slot] = x, y, radius, index
            ends[known] += 1
            kept[count], ranks[count] = index, new["score"] - quota.fairness * math.log(ends[known] - starts[known])
            count += 1
    return kept[:count], ranks[:count]
