"""Coarse to fine: each stage moves the hypotheses left, scores them, and passes fewer on.

Three stages of contour alignment come first, at doubling resolutions. The comparator, which costs as much as forty
hypotheses of the first, has the last word.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from recognition.detection import SAME_POSE
from recognition.kernels.cores import in_batches
from recognition.kernels.projection import Pinhole, complete
from recognition.kernels.pyramid import Pyramid
from recognition.kernels.records import CELLS, MERIT, STAGES, joined
from recognition.modelling.library import Library
from recognition.networks.comparator import EXACT, NEAR, compare
from recognition.networks.perceptron import network
from recognition.refinement.alternatives import alternatives, mirrored
from recognition.refinement.flow import follow_flow, warp_onto_views
from recognition.refinement.gauss_newton import Constraints
from recognition.scoring.cues import examine
from recognition.scoring.odds import final_odds
from recognition.scoring.repainting import is_repainted
from recognition.scoring.scene_priors import ScenePrior
from recognition.scoring.suppression import NEARBY, Quota, best_poses, by_merit, distinct, nearby, unlike
from viewsphere_core.geometry import nearest_equivalent, separation

ADMISSION = (  # to each stage; a budget sets how many
    Quota(0, behind=9.0, apart=0.2, degrees=20.0, least=-8.5, fairness=1.5),
    Quota(0, behind=5.0, apart=0.1, degrees=10.0, least=-7.5, fairness=1.5),
    Quota(0, behind=4.0, apart=0.06, degrees=6.0, least=-7.5, fairness=1.5),
    Quota(0, behind=3.0, apart=0.1, degrees=10.0, least=-7.5, fairness=1.5),
)
WORTH_ALTERNATIVES = -4.0
WORTH_MOVING, SETTLED = -5.0, 0.8  # the comparator's log odds of a near pose, and of an exact one
WORTH_CONTENDING = 4.0  # in the merit of the cues, behind the leader
BATCH, PAIRS = 256, 6  # hypotheses at a time, so that their cues and planes stay in the cache
STEADY_ODDS = 0.5  # in favour of a followed object staying where it was
WELL_ALIGNED = 3.0  # log odds of the cues
LOOK_ALIKE = 12.0
# In merit. An object that is its own mirror image fits as either, give or take this; on a plain one, light counts more.
MIRROR_LEAD, PLAIN_MIRROR_LEAD = 3.0, 6.0
MIRROR_SPACING = 25.0  # degrees; with fewer views, a symmetric object fits better mirrored wherever one is missing


class Budget(NamedTuple):
    windows: int  # pairs of window and object that are tried at every view and roll
    views: int  # the best of each pair, which become hypotheses
    counts: tuple[int, ...]  # hypotheses that enter each stage
    per_place: tuple[int, ...]  # and how many of them may be poses of one object at one place
    leaders: int  # places whose best pose has its alternatives tried
    strictness: float = 0.0  # by how much more each stage asks of a score than the one before

    def scaled(self, factor: float) -> "Budget":
        counts = tuple(round(count * factor) for count in self.counts)
        return self._replace(windows=round(self.windows * factor), counts=counts, leaders=round(self.leaders * factor))

    def entrants(self, hypotheses: NDArray, stage: int) -> NDArray:
        quota = ADMISSION[stage]
        least = quota.least + self.strictness * stage
        return distinct(
            hypotheses, quota._replace(most=self.counts[stage], per_place=self.per_place[stage], least=least)
        )


class Query(NamedTuple):
    pyramid: Pyramid
    library: Library
    upright: bool
    camera: Pinhole
    prior: ScenePrior
    dimness: float

    @property
    def constraints(self) -> Constraints:
        return Constraints(self.upright, self.camera)

    def narrow(self, hypotheses: NDArray, budget: Budget, done: NDArray) -> NDArray:
        """What is left of proposed hypotheses after all stages. None like one that is `done` is compared again."""
        for stage in (0, 1):
            hypotheses = self.align(budget.entrants(hypotheses, stage), stage)
        return self.verify(self.align(self.finalists(hypotheses, budget), 2), budget, done)

    def follow(self, poses: NDArray) -> NDArray:
        """Each refined, in order. Coarse stages catch fast motion, but can pull a hidden object off its pose."""
        found = self.align(self.align(poses.copy(), 0), 1)
        poses["evidence"], poses["light"] = found["evidence"], found["light"]
        found = self._settled(found)
        if len(loose := np.flatnonzero(found["verdict"][:, EXACT] < SETTLED)):
            steady = self._settled(poses.take(loose))
            better = steady["merit"] > found["merit"][loose] - STEADY_ODDS
            found[loose[better]] = steady[better]
        return found

    def _settled(self, hypotheses: NDArray) -> NDArray:
        """Through the last alignment and the comparator."""
        return self._nudged(hypotheses, self.compare(self.align(hypotheses, 2))) if len(hypotheses) else hypotheses

    def finalists(self, hypotheses: NDArray, budget: Budget) -> NDArray:
        """Those that enter the last alignment, from the second stage's and their alternatives."""
        leaders = distinct(hypotheses, Quota(budget.leaders, least=WORTH_ALTERNATIVES))
        pool = joined(hypotheses, self.alternatives(leaders))
        # Among poses at one place, merit tells more than the score does.
        favourites = best_poses(pool.take(np.flatnonzero(nearby(pool, leaders).any(axis=1))))
        favourites["score"] += 1
        return budget.entrants(joined(favourites, pool), 2)

    def alternatives(self, leaders: NDArray, *, rivals_only: bool = False) -> NDArray:
        """The better of the poses that could be mistaken for these, through the first two stages."""
        others = alternatives(self.library, leaders, self.upright)
        if rivals_only and len(leaders):  # a declared symmetry's like poses fit best, and would fill the quota
            own, periods = leaders["rotation"].repeat(len(others) // len(leaders), 0), self.library.periods
            like = separation(nearest_equivalent(others["rotation"], periods[others["object"]], own), own) < 1
            others = others.take(np.flatnonzero(~like | (periods[others["object"]] == 360)))
        others = self.align(others, 0)
        return self.align(distinct(others, ADMISSION[1]._replace(most=len(others), per_place=12, behind=3.0)), 1)

    def contenders(self, leaders: NDArray, done: NDArray) -> NDArray:
        """The leaders' likeliest alternative poses, compared. Far ones come first, as they say most about a doubt."""
        others = unlike(self.alternatives(leaders, rivals_only=True), leaders, SAME_POSE, NEARBY)
        for stage, kept in ((1, 5), (2, 3)):
            if not len(others):
                return others
            own = leaders.take(np.where(nearby(others, leaders), leaders["merit"], -np.inf).argmax(axis=1))
            others["score"] = others["merit"] + separation(others["rotation"], own["rotation"]) / 90
            others = distinct(others, Quota(len(others), kept, behind=5.0, apart=0.3, degrees=SAME_POSE))
            if stage == 1:
                others = unlike(self.align(others, 2), leaders, SAME_POSE, NEARBY)
                best = np.where(nearby(others, leaders), leaders["evidence"][:, MERIT], np.inf).min(axis=1)
                others = others.take(np.flatnonzero(others["evidence"][:, MERIT] > best - WORTH_CONTENDING))
        if len(others := unlike(others, done)):
            self.compare(others)
        return others

    def verify(self, aligned: NDArray, budget: Budget, done: NDArray) -> NDArray:
        """Compare the best; and move those that are near an object but not on it, and compare them again."""
        if not len(fresh := unlike(budget.entrants(by_merit(aligned), 3), done)):
            return fresh
        flows = self.compare(fresh)
        found = self._nudged(fresh.copy(), flows.copy())
        best_there = np.where(nearby(fresh, found), found["verdict"][:, EXACT], -np.inf).max(axis=1)
        loose = np.flatnonzero((fresh["verdict"][:, NEAR] > WORTH_MOVING) & (best_there < SETTLED))
        if not len(loose := loose[(-fresh["presence"][loose]).argsort()[: max(budget.counts[3] // 2, 2)]]):
            return found
        moved = unlike(self._moved(fresh.take(loose), flows[loose], budget.leaders // 2), joined(done, found))
        return joined(found, self._nudged(moved, self.compare(moved))) if len(moved) else found

    def _nudged(self, compared: NDArray, flows: NDArray) -> NDArray:
        """Where its edges fit poorly, as a hidden object's do, the flow is as good a guide to a pose as they are."""
        flows[:, :2] *= 0.5 * np.clip(1 - compared["evidence"][:, 0] / WELL_ALIGNED, 0, 1)[:, None, None, None] ** 2
        follow_flow(compared, flows, self.library.objects, self.library.views, self.constraints)
        return compared

    def _moved(self, hypotheses: NDArray, flows: NDArray, leaders: int) -> NDArray:
        """Each moved along its flow and aligned again; and for the best few, their best alternatives."""
        follow_flow(hypotheses, flows, self.library.objects, self.library.views, self.constraints)
        others = hypotheses[:0]
        if leaders:
            others = self.alternatives(distinct(hypotheses, Quota(leaders)))
            others = self.align(distinct(others, ADMISSION[2]._replace(most=3 * leaders, per_place=3)), 2)
            others = distinct(others, ADMISSION[3]._replace(most=len(others), per_place=2))
        return joined(self.align(self.align(hypotheses, 1), 2), others)

    def compare(self, hypotheses: NDArray) -> NDArray:
        """Give one or more aligned hypotheses their final odds. Returns their flows."""
        library, flows = self.library, np.empty((len(self.placed(hypotheses)), 4, CELLS, CELLS), np.float32)

        def work(part: slice) -> None:
            queries = warp_onto_views(hypotheses[part], self.pyramid, library.objects, library.views)
            flows[part], hypotheses["verdict"][part] = compare(library.patches(hypotheses[part]), queries)

        in_batches(work, len(hypotheses), 1, PAIRS)
        self.rescored(hypotheses)
        return flows

    def doubt(self, leader: NDArray) -> float:
        """The log odds to take off one compared hypothesis, if it is a look-alike that the networks let pass."""
        (view,), library = self.library.patches(leader), self.library
        if not library.grey and is_repainted(
            view, warp_onto_views(leader, self.pyramid, library.objects, library.views)[0]
        ):
            return LOOK_ALIKE
        if library.view_spacing(leader["object"][0]) > MIRROR_SPACING:
            return 0.0
        enough = MIRROR_LEAD if library.objects["printed"][leader["object"][0]] else PLAIN_MIRROR_LEAD
        mirror = self._best_mirrored(leader)
        lead = mirror["evidence"][0, MERIT] - leader["evidence"][0, MERIT]
        if lead > enough:  # a symmetric object's mirror image may only have found a better pose
            lead = min(lead, mirror["evidence"][0, MERIT] - self._best_mirrored(mirror)["evidence"][0, MERIT])
        return LOOK_ALIKE * float(np.clip(lead / enough - 1, 0, 1))

    def _best_mirrored(self, leader: NDArray) -> NDArray:
        poses = mirrored(self.library, leader)
        for stage, kept in enumerate((4, 2, 1)):
            poses = self.align(poses, stage).take((-poses["evidence"][:, MERIT]).argsort()[:kept])
        return poses

    def rescored(self, compared: NDArray, *, proven: bool = False) -> NDArray:
        """The same array, with its final odds set again under this query's prior."""
        library = self.library
        odds = final_odds(
            compared, library.objects, library.views, self.upright, library.grey, self.dimness, len(library.names)
        )
        return self.prior.added(compared, odds, proven=proven)

    def cues(self, hypotheses: NDArray, stage: int) -> NDArray[np.float32]:
        """Align the hypotheses in place at a stage's resolution, and measure them."""
        library = self.library
        return examine(hypotheses, self.pyramid, library.objects, library.views, STAGES[stage], self.constraints)

    def align(self, hypotheses: NDArray, stage: int) -> NDArray:
        def work(part: slice) -> None:
            self.weigh(hypotheses[part], self.cues(hypotheses[part], stage), stage)

        in_batches(work, len(hypotheses), 32 >> stage, BATCH)
        return hypotheses

    def weigh(self, hypotheses: NDArray, cues: NDArray[np.float32], stage: int) -> NDArray:
        hypotheses["evidence"] = odds = network(f"stage{stage}")(cues)
        return self.prior.added(hypotheses, odds)

    def placed(self, hypotheses: NDArray) -> NDArray:
        """Poses from elsewhere, with their nearest views and circles filled in."""
        complete(hypotheses, self.library.objects, self.library.views, self.camera)
        return hypotheses
