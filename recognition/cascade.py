"""Coarse to fine: each stage aligns the hypotheses left, judges them, and passes fewer on."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from recognition.kernels.pyramid import Pyramid
from recognition.kernels.records import STAGES
from recognition.kernels.sampling import face_nearest_view
from recognition.modelling.library import Library
from recognition.networks.perceptron import network
from recognition.refinement.alternatives import alternatives
from recognition.refinement.contours import Effort
from recognition.scoring.cues import GREY_CUE, examine
from recognition.scoring.scene_priors import Company, Lens, find_company, lean_beyond, upright_odds
from recognition.scoring.suppression import Quota, best_poses, nearby, shortlist

ROUNDS_AND_REACH = ((3, 3), (4, 4), (3, 3))
ADMISSION = (  # to each stage; a budget sets how many
    Quota(0, behind=9.0, apart=0.2, degrees=20.0, least=-7.0, fairness=1.0),
    Quota(0, behind=5.0, apart=0.1, degrees=10.0, least=-6.0, fairness=1.0),
    Quota(0, behind=4.0, apart=0.06, degrees=6.0, least=-6.0, fairness=1.0),
)
BEYOND_DOUBT = 1.0  # log odds of a final hypothesis from which more evidence would change nothing
WORTH_ALTERNATIVES = -3.0
LEEWAY = 1.25  # how far alignment may carry a pose past the sizes and rolls that were asked for
UNASKED = -30.0


class Budget(NamedTuple):
    windows: int  # pairs of window and object that are tried at every view and roll
    counts: tuple[int, int, int]  # hypotheses that enter each stage
    per_place: tuple[int, int, int]  # and how many of them may be poses of one object at one place
    leaders: int  # places whose best pose has its alternatives tried

    def scaled(self, factor: float) -> "Budget":
        first, second, third = (round(count * factor) for count in self.counts)
        return Budget(
            round(self.windows * factor), (first, second, third), self.per_place, round(self.leaders * factor)
        )

    def entrants(self, hypotheses: NDArray, stage: int) -> NDArray:
        return shortlist(
            hypotheses, ADMISSION[stage]._replace(most=self.counts[stage], per_place=self.per_place[stage])
        )


ALTERNATIVES_BUDGET = Budget(0, (0, 0, 12), (0, 0, 4), 2)


class Query(NamedTuple):
    pyramid: Pyramid
    library: Library
    upright: bool
    radii: tuple[float, float]  # the smallest and largest sought
    max_roll: float
    lens: Lens  # the user's, or a usual one
    focal: float  # the user's, or 0
    company: Company | None = None

    def cues(self, hypotheses: NDArray, stage: int) -> NDArray[np.float32]:
        """Align the hypotheses in place at a stage's resolution, and measure them."""
        effort = Effort(*ROUNDS_AND_REACH[stage], self.upright, self.focal)
        cues = examine(hypotheses, self.pyramid, self.library.objects, self.library.views, STAGES[stage], effort)
        cues[:, GREY_CUE] = self.library.grey  # where all is grey, agreeing in hue says nothing
        return cues

    def judge(self, hypotheses: NDArray, stage: int) -> NDArray:
        return self.weigh(hypotheses, self.cues(hypotheses, stage), stage)

    def weigh(self, hypotheses: NDArray, cues: NDArray[np.float32], stage: int) -> NDArray:
        hypotheses["evidence"] = network(f"stage{stage}")(cues)
        return self.in_context(hypotheses)

    def in_context(self, hypotheses: NDArray, *, proven: bool = False) -> NDArray:
        """Set the scores from the evidence, and from how well each pose suits the scene and the search."""
        odds, prior = hypotheses["evidence"], np.zeros(len(hypotheses))
        if not self.upright:
            up, radius = hypotheses["rotation"][:, :, 2], hypotheses["radius"]
            prior += upright_odds(up)
            if self.company is not None:
                prior = np.maximum(prior, self.company.odds(self.library, hypotheses, proven))
            unasked = (radius < self.radii[0] / LEEWAY) | (radius > self.radii[1] * LEEWAY)
            if self.max_roll < 180:
                unasked |= lean_beyond(up, self.max_roll) > LEEWAY - 1
            prior[unasked] = UNASKED
        hypotheses["score"], hypotheses["presence"], hypotheses["merit"] = (odds + prior[:, None]).T
        return hypotheses

    def company_of(self, hypotheses: NDArray) -> Company | None:
        return None if self.upright else find_company(self.library, best_poses(hypotheses), self.lens)

    def placed(self, hypotheses: NDArray) -> NDArray:
        """Poses from elsewhere, with their nearest views and circles filled in."""
        for hypothesis in hypotheses:
            face_nearest_view(hypothesis, self.library.objects, self.library.views, np.empty((3, 3)))
        return hypotheses

    def refine(self, hypotheses: NDArray, *, with_alternatives: bool = False) -> NDArray:
        """Take each hypothesis through all stages; without alternatives, they keep their order."""
        self.judge(self.judge(hypotheses, 0), 1)
        return self.judge(self.finalists(hypotheses, ALTERNATIVES_BUDGET) if with_alternatives else hypotheses, 2)

    def narrow(self, hypotheses: NDArray, budget: Budget) -> NDArray:
        """What is left of the first pass's hypotheses after all stages."""
        for stage in (0, 1):
            hypotheses = self.judge(budget.entrants(hypotheses, stage), stage)
        return self.judge(self.finalists(hypotheses, budget), 2)

    def finalists(self, hypotheses: NDArray, budget: Budget) -> NDArray:
        """Those that enter the last stage, from the second stage's and their alternatives."""
        leaders = shortlist(hypotheses, Quota(budget.leaders, least=WORTH_ALTERNATIVES))
        others = self.judge(alternatives(self.library, leaders, self.upright), 0)
        others = shortlist(others, ADMISSION[1]._replace(most=len(others), per_place=12, behind=3.0))
        pool = joined(hypotheses, self.judge(others, 1))
        # Among poses at one place, merit tells more than the score does.
        favourites = best_poses(pool.take(np.flatnonzero(nearby(pool, leaders).any(axis=1))))
        favourites["score"] = pool["score"].max(initial=0)
        return budget.entrants(joined(favourites, pool), 2)


def joined(first: NDArray, second: NDArray) -> NDArray:
    """NumPy joins records field by field, which takes longer than a stage."""
    return np.concatenate([first.view(np.uint8), second.view(np.uint8)]).view(first.dtype)
