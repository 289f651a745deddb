"""The default search, from a picture to detections: its passes, in order, and what each may spend."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
from numpy.typing import NDArray

from recognition.cascade import SETTLED, Budget, Query
from recognition.detection import RIVAL_MERIT, Detection, Search
from recognition.kernels.cores import side_by_side
from recognition.kernels.projection import Pinhole
from recognition.kernels.pyramid import STEP, build_pyramid
from recognition.kernels.records import HYPOTHESIS, STAGES, joined
from recognition.learned import Arrays
from recognition.modelling.grey import is_grey, without_colour
from recognition.modelling.library import Library
from recognition.networks.comparator import EXACT
from recognition.proposal.templates.priors import BARRED, Expectations
from recognition.proposal.templates.proposer import Proposer
from recognition.proposal.templates.scan import Scanner
from recognition.refinement.alternatives import every_pose
from recognition.reporting import from_detections, reported, with_rivals
from recognition.scoring.odds import dimness_of
from recognition.scoring.scene_priors import ScenePrior, SupportPlane
from recognition.scoring.suppression import OVERLAPPING, Quota, best_poses, distinct, nearby, outdone
from viewsphere_core.camera import Intrinsics
from viewsphere_core.frame import Image

BEYOND_DOUBT = 1.1  # log odds from which more evidence would change nothing
WORTH_DOUBTING = -1.5
STILL_THERE = -5.5  # the log odds down to which an object that is being followed is kept
RIG_BUDGET = Budget(72, 3, (28, 8, 5, 2), (8, 4, 5, 2), 1, 1.3)
FREE_BUDGET = Budget(450, 6, (360, 50, 16, 4), (50, 10, 4, 2), 3, 0.7)
THOROUGH_BUDGET = Budget(1700, 8, (1900, 300, 90, 36), (100, 16, 5, 2), 8)
PLANE_BUDGET = Budget(2400, 5, (2000, 290, 95, 42), (50, 12, 4, 2), 7)
EXPECTED_BUDGET = Budget(1400, 8, (2000, 300, 100, 30), (100, 16, 6, 3), 12)
POSE_BUDGET = Budget(0, 0, (100, 60, 20, 8), (100, 60, 20, 8), 0)  # for each place
WORTH_POSING, DOUBTFUL_POSE, MOST_POSED = -2.0, 0.3, 2  # log odds of presence and of an exact pose; places
POSE_LEAD = 1.0  # in merit
CROWD = 3  # of one object
FOUND_ALREADY = 4.0
USUAL_ROOM = 41  # objects of the smallest size that fit in a picture which these budgets suit
AFTER_PLANE = 0.3  # the share of the thorough budget, where all that is found stands on a plane
LEAST_SHARE, MOST_SHARE = 0.5, 2.0  # elsewhere it grows with the objects not found, and with crowds of one that is
THOROUGH_ROOM = 192


@dataclass
class SearchState:
    """One picture on its way through the passes."""

    image: Image
    search: Search
    query: Query
    proposer: Proposer
    room: float
    found: NDArray
    on_plane: bool = False  # whether a support plane has been searched

    @property
    def roomy(self) -> bool:
        return not self.query.upright and self.room >= 2 * USUAL_ROOM

    def settled(self) -> bool:
        return not self.roomy and bool((self.found["presence"] > BEYOND_DOUBT).any())

    def certain(self) -> NDArray[np.int64]:
        """How many of each object are beyond doubt."""
        places = best_poses(self.found, BEYOND_DOUBT)
        return np.bincount(places["object"], minlength=len(self.query.library.names))

    def orderly(self) -> bool:
        """Whether all that is found stands on one plane, with no crowd of like objects to mislead the search."""
        sure = best_poses(self.found, BEYOND_DOUBT)
        return self.on_plane and np.bincount(sure["object"]).max(initial=0) < CROWD and self.query.prior.all_stand(sure)

    def missing(self) -> NDArray:
        """Log odds for each object that turn a pass to those not found yet, and those of which there are several."""
        return -FOUND_ALREADY * (self.certain() == 1)

    def look(self, budget: Budget, plane: SupportPlane | None = None, odds: NDArray | None = None) -> None:
        """Propose, refine and score hypotheses, and add what is left of them."""
        guided = self.query._replace(prior=self.query.prior._replace(plane=plane))
        proposed = self.proposer.propose(budget.windows, budget.views, plane, odds)
        exact = (self.found["presence"] > BEYOND_DOUBT) & (self.found["verdict"][:, EXACT] > SETTLED)
        if len(done := self.found.take(np.flatnonzero(exact))):
            proposed = proposed.take(np.flatnonzero(~nearby(proposed, best_poses(done)).any(axis=1)))
        self.add(guided.narrow(proposed, budget, self.found))

    def add(self, compared: NDArray) -> None:
        self.found = self.query.rescored(joined(self.found, compared), proven=True)

    def find_plane(self) -> SupportPlane | None:
        """From the objects' own odds. From now on it counts in those odds."""
        if self.query.upright or len(self.found) < 2:
            return None
        alone = self.query._replace(prior=self.query.prior._replace(plane=None))
        self.query = alone._replace(prior=alone.prior.with_plane_of(best_poses(alone.rescored(self.found))))
        self.query.rescored(self.found, proven=True)
        return self.query.prior.plane


class DenseRecogniser:
    def __init__(self, objects: Mapping[str, Arrays]) -> None:
        self.library = Library(objects)
        self._expectations, self._objects = Expectations(self.library), objects
        self._scanner = cache(self._make_scanner)

    def passes(self, quick: bool = False) -> Sequence[Callable[[SearchState], object]]:
        if quick:
            return self._quick_pass, self._expected_pass, self._contender_pass, self._look_alike_pass
        return (
            self._quick_pass,
            self._keypoint_pass,
            self._plane_pass,
            self._thorough_pass,
            self._plane_pass,
            self._expected_pass,
            self._pose_pass,
            SearchState.find_plane,
            self._contender_pass,
            self._look_alike_pass,
        )

    def detect(self, image: Image, search: Search) -> list[Detection]:
        states = [self.start(each, search) for each in self._versions(image)]
        for state in states:
            for each in self.passes(search.quick):
                each(state)
        found, upright = joined(*(state.found for state in states)), search.mode == "rig"
        return [with_rivals(self.library, each, found, upright) for each in reported(self.library, found, search)]

    def follow(self, image: Image, detections: Sequence[Detection], search: Search) -> list[Detection | None]:
        queries = [self.prepare(each, search) for each in self._versions(image)]
        answers = [self._followed(query, detections, search) for query in queries]
        return [
            max(filter(None, each), key=lambda found: found.score, default=None) for each in zip(*answers, strict=True)
        ]

    def _versions(self, image: Image) -> list[Image]:
        """Objects taught without colour may be grey, as machined parts are, or of any colour. Both are tried."""
        return [image, without_colour(image)] if self.library.colourless and not is_grey(image) else [image]

    def _followed(self, query: Query, detections: Sequence[Detection], search: Search) -> list[Detection | None]:
        followed = query.follow(from_detections(self.library, detections))
        others = query.contenders(followed, followed) if search.intrinsics and len(followed) else followed[:0]
        return [
            with_rivals(self.library, each, others, query.upright)
            if each["presence"] > STILL_THERE or search.expect
            else None
            for each in followed
        ]

    def start(self, image: Image, search: Search) -> SearchState:
        query = self.prepare(image, search)
        room = math.prod(image.shape[:2]) / (2 * max(query.prior.radii[0], 12)) ** 2
        return SearchState(
            image, search, query, self._proposer(query, query.prior.radii), room, np.zeros(0, HYPOTHESIS)
        )

    def prepare(self, image: Image, search: Search) -> Query:
        upright, camera, (height, width) = search.mode == "rig", search.intrinsics, image.shape[:2]
        smallest, largest = search.size_range(image)
        # The circle round a square is larger than its side.
        radii = self._expectations.usual_radii if upright else (smallest / 2, largest / 2 * STEP)
        # Levels finer than the last stage needs for the smallest object are of no use.
        needless = max(math.floor(math.log2(min(radii[0], height, width) / STAGES[-1].radius) + 0.5), 0)
        usual = Intrinsics(0.9 * max(width, height), 0.9 * max(width, height), (width - 1) / 2, (height - 1) / 2)
        prior = ScenePrior(
            self.library.objects, not upright, radii, 0.0 if upright else search.max_roll, camera or usual
        )
        pinhole = Pinhole(*map(float, (camera.fx, camera.fy, camera.cx, camera.cy))) if camera else Pinhole()
        pyramid = build_pyramid(image, 0.5**needless)
        return Query(pyramid, self._scanner(is_grey(image)).library, upright, pinhole, prior, dimness_of(pyramid))

    def _quick_pass(self, state: SearchState) -> None:
        """Enough for objects in plain view."""
        budget = RIG_BUDGET if state.query.upright else FREE_BUDGET
        effort = _effort(max(state.room / USUAL_ROOM, 1) ** 0.5)
        state.look(budget.scaled(effort))
        if state.query.upright and not state.settled():  # its budget is so small that a second try is cheap too
            state.look(FREE_BUDGET.scaled(effort))

    def _keypoint_pass(self, state: SearchState) -> None:
        """The fused method's; the dense one has no keypoints."""

    def _plane_pass(self, state: SearchState) -> None:
        """Knowing how some objects stand, there are far fewer poses to tell apart for the others."""
        if not state.on_plane and (plane := state.find_plane()):
            state.on_plane = True
            state.look(PLANE_BUDGET.scaled(_effort(state.room / THOROUGH_ROOM)), plane, state.missing())

    def _thorough_pass(self, state: SearchState) -> None:
        """For a picture with room for many objects, or in which nothing is certain yet."""
        if state.settled():
            return
        if state.query.upright and state.query.prior.radii != self._expectations.all_radii:
            state.proposer = self._proposer(state.query, self._expectations.all_radii)
        missing = state.missing()
        sought = min(int((missing == 0).sum()) ** 0.3, MOST_SHARE)
        crowded = min(max(int(state.certain().max()) / CROWD, LEAST_SHARE), MOST_SHARE)
        share = AFTER_PLANE if state.orderly() else max(sought, crowded) if state.roomy else 1
        state.look(THOROUGH_BUDGET.scaled(_effort(state.room / THOROUGH_ROOM) * share), None, missing)

    def _expected_pass(self, state: SearchState) -> None:
        """An object that the user knows to be there gets a search of its own, and a pose whatever that finds."""
        for known, name in enumerate(self.library.names if state.search.expect else ()):
            count, alone = (
                state.search.expect[name],
                np.where(np.arange(len(self.library.names)) == known, 0, BARRED),
            )
            budget = EXPECTED_BUDGET.scaled(_effort(count * state.room / THOROUGH_ROOM))
            for plane in (state.query.prior.plane, None) if state.query.prior.plane else (None,):
                if state.certain()[known] < count:
                    state.look(budget, plane, alone)
            own = state.found[state.found["object"] == known]
            if len(best_poses(own)) < count:
                others = distinct(state.proposer.propose(50 * count, 3, None, alone), Quota(3 * count, behind=np.inf))
                state.add(state.query.follow(others))

    def _pose_pass(self, state: SearchState) -> None:
        """Where an object seems to be, but not in the pose found, it is tried from every side.

        Of so many poses one fits a little better by chance, so only a clear lead counts. A pose that was not asked
        for still rules out the worse ones.
        """
        leaders = best_poses(state.found, WORTH_POSING)
        leaders = leaders.take(np.flatnonzero(leaders["verdict"][:, EXACT] < DOUBTFUL_POSE))
        if not len(leaders) or state.query.upright or state.orderly():
            return
        leaders = leaders.take((-leaders["presence"]).argsort()[:MOST_POSED])
        query = state.query._replace(prior=state.query.prior._replace(max_roll=180.0))
        tried = every_pose(self.library, leaders)
        poses = query.narrow(query.align(tried, 0), POSE_BUDGET.scaled(len(leaders)), state.found)
        state.found = state.found.take(np.flatnonzero(~outdone(state.found, poses, RIVAL_MERIT)))
        state.add(poses.take(np.flatnonzero(~outdone(poses, state.found, -POSE_LEAD))))

    def _contender_pass(self, state: SearchState) -> None:
        """The bounds of a pose in millimetres must take in every other pose that fits."""
        if state.search.intrinsics and (leaders := reported(self.library, state.found, state.search)):
            state.add(state.query.contenders(np.array(leaders, HYPOTHESIS), state.found))

    def _look_alike_pass(self, state: SearchState) -> None:
        """Refuse a mirror image, or an object with a repainted part, unless the user says that it is there."""
        if state.search.closed_set or state.search.expect:
            return
        found = state.found
        leaders = best_poses(found, WORTH_DOUBTING)
        doubts = side_by_side(*(partial(state.query.doubt, leader.copy()) for leader in leaders[:, None]))
        found["presence"] -= nearby(found, leaders, OVERLAPPING) @ doubts

    def _proposer(self, query: Query, radii: tuple[float, float]) -> Proposer:
        scanner = self._scanner(query.library.grey)
        return Proposer(scanner, self._expectations, query.pyramid, radii, query.upright, query.prior.max_roll)

    def _make_scanner(self, grey: bool) -> Scanner:
        return Scanner(Library(self._objects, grey) if grey else self.library)


def _effort(room: float) -> float:
    """A picture with more room gets more, though less than in proportion."""
    return min(max(room**0.65, 0.1), 5)
