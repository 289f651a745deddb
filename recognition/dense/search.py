"""Coarse to fine: each stage aligns the hypotheses left, judges them, and passes fewer on."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from recognition.dense.alignment import Effort
from recognition.dense.cues import examine
from recognition.dense.library import Library
from recognition.dense.networks import network
from recognition.dense.pyramid import Pyramid
from recognition.dense.records import STAGES
from recognition.dense.shortlist import Quota, shortlist

ROUNDS_AND_REACH = ((4, 3), (4, 3), (3, 3))


class Budget(NamedTuple):
    windows: int  # pairs of window and object that are tried at every view and roll
    counts: tuple[int, int, int]  # hypotheses that enter each stage
    per_place: tuple[int, int, int]

    def scaled(self, factor: float) -> "Budget":
        """For a picture with room for `factor` times as many objects."""
        first, second, third = (round(count * factor) for count in self.counts)
        return self._replace(windows=round(self.windows * factor), counts=(first, second, third))


class Query(NamedTuple):
    pyramid: Pyramid
    library: Library
    upright: bool
    known_nearness: bool = False

    def cues(self, hypotheses: NDArray, stage: int) -> NDArray[np.float32]:
        """Align the hypotheses in place at a stage's resolution, and measure them."""
        effort = Effort(*ROUNDS_AND_REACH[stage], self.upright, self.known_nearness)
        return examine(hypotheses, self.pyramid, self.library.objects, self.library.views, STAGES[stage], effort)

    def judge(self, hypotheses: NDArray, stage: int) -> NDArray:
        hypotheses["score"], hypotheses["presence"] = network(f"stage{stage}")(self.cues(hypotheses, stage)).T
        return hypotheses

    def narrow(self, hypotheses: NDArray, budget: Budget) -> NDArray:
        """What is left of the first pass's hypotheses after all stages."""
        for stage in range(len(STAGES)):
            hypotheses = self.judge(entrants(hypotheses, budget, stage), stage)
        return hypotheses


def entrants(hypotheses: NDArray, budget: Budget, stage: int) -> NDArray:
    """Those of the hypotheses that a stage is to look at."""
    apart, degrees = ((0.2, 20.0), (0.1, 10.0), (0.06, 6.0))[stage]
    return shortlist(hypotheses, Quota(budget.counts[stage], budget.per_place[stage], apart, degrees), fairness=1.0)
