"""Keeping the best hypotheses that differ from each other."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from recognition.dense.lanes import kernel


class Quota(NamedTuple):
    count: int
    per_place: int  # of one object at one place, in different poses
    apart: float  # hypotheses of one object are the same within this share of their radius, and...
    degrees: float  # ...this rotation


def shortlist(hypotheses: NDArray, quota: Quota, *, least: float = -np.inf, fairness: float = 0.0) -> NDArray:
    """The best that the quota admits, best first; all but the very best must score `least`.

    `fairness` lowers each score by that times the log of its rank within its object, so that no object starves.
    """
    scores = hypotheses["score"]
    kept, ranks = _distinct(hypotheses, np.argsort(-scores)[: max(np.count_nonzero(scores >= least), 1)], quota)
    if len(kept) > quota.count:
        merit = hypotheses["score"][kept] - fairness * np.log(ranks)
        kept = kept[np.sort(np.argsort(-merit)[: quota.count])]
    return hypotheses.take(kept)


@kernel
def _distinct(hypotheses: NDArray, order: NDArray, quota: Quota) -> tuple[NDArray, NDArray]:
    kept, ranks, before = np.empty(len(order), np.int64), np.empty(len(order), np.int64), np.empty(len(order), np.int64)
    objects = 0
    for hypothesis in hypotheses:
        objects = max(objects, hypothesis["object"] + 1)
    latest = np.full(objects, -1)  # each object's kept hypotheses form a chain through `before`
    count, same_trace = 0, 1 + 2 * math.cos(math.radians(quota.degrees))
    for index in order:
        new = hypotheses[index]
        link, crowd = latest[new["object"]], 0
        while link >= 0 and crowd < quota.per_place:
            old = hypotheses[kept[link]]
            radius = (old["radius"] + new["radius"]) / 2
            gap = (old["centre"][0] - new["centre"][0]) ** 2 + (old["centre"][1] - new["centre"][1]) ** 2
            gap = (gap + (old["radius"] - new["radius"]) ** 2) / radius**2
            if gap < 0.5**2:
                trace = 0.0
                for i in range(3):
                    for j in range(3):
                        trace += old["rotation"][i, j] * new["rotation"][i, j]
                crowd += quota.per_place if gap < quota.apart**2 and trace > same_trace else 1
            link = before[link]
        if crowd < quota.per_place:
            link = latest[new["object"]]
            kept[count], before[count], ranks[count] = index, link, ranks[link] + 1 if link >= 0 else 1
            latest[new["object"]] = count
            count += 1
            if count == 3 * quota.count:
                break
    return kept[:count], ranks[:count]
