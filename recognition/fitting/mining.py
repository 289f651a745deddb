"""Hard examples for the comparator: the hypotheses, right and wrong, that the stages before it think best."""

from numpy.random import Generator
from numpy.typing import NDArray

from recognition.cascade import Budget
from recognition.fitting.corpus import Group
from recognition.fitting.stages import BUDGET, first_passes
from recognition.kernels.records import joined
from recognition.scoring.suppression import Quota, distinct

KEPT = Quota(40, per_place=3, behind=4.0, apart=0.1, degrees=15.0, least=-5.0, fairness=0.5)
COMPARED = Budget(0, 0, (0, 0, 0, 8), (0, 0, 0, 2), 2)


def mine(group: Group, rng: Generator) -> list[NDArray]:
    """For each scene, best first. The present comparator's own choices are among them."""
    mined: list[list[NDArray]] = [[] for _ in range(len(group))]
    for trial in first_passes(group, rng):
        query, most = trial.query, KEPT.most if len(trial.query.library.names) > 1 else KEPT.most // 3
        found = query.align(BUDGET.entrants(query.align(trial.hypotheses, 0), 1), 1)
        found = distinct(joined(found, query.align(query.finalists(found, BUDGET), 1)), KEPT._replace(most=most))
        polished = rng.random(len(found)) < 0.8
        found[polished] = query.align(found[polished], 2)
        found = joined(found, query.verify(found[polished], COMPARED, found[:0]))
        found["object"] += trial.first_member
        mined[trial.scene].append(found)
    return [(found := joined(*parts)).take((-found["presence"]).argsort()) for parts in mined]
