"""The default dense search, from a picture to detections."""

import math
from collections.abc import Mapping, Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray

from recognition.cascade import BEYOND_DOUBT, Budget, Query, joined
from recognition.detection import Detection, Search
from recognition.kernels.pyramid import STEP, build_pyramid
from recognition.kernels.records import STAGES
from recognition.learned import Arrays
from recognition.learning import DenseConfig
from recognition.modelling.grey import is_grey
from recognition.modelling.keyviews import without_colour
from recognition.modelling.library import Library
from recognition.proposal.templates.priors import Expectations, Priors
from recognition.proposal.templates.scan import Scanner
from recognition.proposal.templates.windows import Windows, open_windows, window_radii
from recognition.reporting import from_detections, survivors, to_detection
from recognition.scoring.scene_priors import Lens
from viewsphere_core.frame import Image

SURE = 0.0  # the log odds from which an object is reported
PLAUSIBLE = -2.0  # below these log odds, a harder search may well find something better
STILL_THERE = -5.0  # the log odds down to which an object that is being followed is kept
RIG_BUDGET = Budget(72, (28, 8, 5), (8, 4, 5), 1)
FREE_BUDGET = Budget(800, (400, 50, 16), (30, 8, 4), 3)
USUAL_ROOM = 41  # objects of the smallest size that fit in a picture which these budgets suit
EFFORT_POWER, MOST_EFFORT = 0.65, 12  # a picture with more room gets more, though less than in proportion
SECOND_EFFORT, SECOND_WINDOWS = 8, 2400  # when the first pass finds nothing plausible: times as much, up to this


class DenseRecogniser:
    def __init__(self, objects: Mapping[str, Arrays], config: DenseConfig) -> None:
        self.library = Library(objects)
        self.expectations, self._objects = Expectations(self.library), objects
        self._scanner = cache(self._make_scanner)

    def _make_scanner(self, grey: bool) -> Scanner:
        return Scanner(Library(self._objects, grey) if grey else self.library)

    def detect(self, image: Image, search: Search) -> list[Detection]:
        query = self.prepare(image, search)
        return self.report(query, self.find(query), search)

    def follow(self, image: Image, detections: Sequence[Detection], search: Search) -> list[Detection | None]:
        query = self.prepare(image, search)
        return [
            to_detection(self.library, each, query.upright) if each["presence"] > STILL_THERE else None
            for each in query.refine(from_detections(self.library, detections))
        ]

    def prepare(self, image: Image, search: Search) -> Query:
        upright, lens, (height, width) = search.mode == "rig", search.intrinsics, image.shape[:2]
        smallest, largest = search.size_range(image)
        # The circle round a square is larger than its side.
        radii = self.expectations.usual_radii if upright else (smallest / 2, largest / 2 * STEP)
        # Levels finer than the last stage needs for the smallest object are of no use.
        needless = max(math.floor(math.log2(min(radii[0], height, width) / STAGES[-1].radius) + 0.5), 0)
        focal = (lens.fx + lens.fy) / 2 if lens else 0.0
        assumed = Lens((np.array([width, height]) - 1) / 2, focal or 0.9 * max(width, height))
        image = without_colour(image) if self.library.colourless else image
        pyramid = build_pyramid(image, 0.5**needless)
        return Query(
            pyramid,
            self._scanner(is_grey(image)).library,
            upright,
            radii,
            0.0 if upright else search.max_roll,
            assumed,
            focal,
        )

    def windows(self, query: Query) -> tuple[Windows, Budget]:
        """The query's windows, and the effort that a picture with room for so many objects deserves."""
        (low, high), radii = query.radii, window_radii(query.pyramid)
        levels = np.flatnonzero((radii * STEP**0.5 > low) & (radii / STEP**0.5 < high)).tolist()
        windows = open_windows(query.pyramid, levels or [int(abs(np.log(radii / low)).argmin())])
        room = (2 * query.lens.centre + 1).prod() / (2 * max(low, radii[0])) ** 2 / USUAL_ROOM
        return windows, (RIG_BUDGET if query.upright else FREE_BUDGET).scaled(
            min(max(room, 1) ** EFFORT_POWER, MOST_EFFORT)
        )

    def first_pass(
        self, query: Query, windows: Windows, embeddings: NDArray, priors: Priors, budget: Budget
    ) -> NDArray:
        return self._scanner(query.library.grey).scan(windows, embeddings, priors, budget.windows, query.upright)

    def find(self, query: Query) -> NDArray:
        """The hypotheses that passed all stages."""
        windows, budget = self.windows(query)
        embeddings, priors = (
            windows.embeddings(self.library.embedding),
            self.expectations.anywhere(windows, query.upright, query.max_roll),
        )
        found = query.narrow(self.first_pass(query, windows, embeddings, priors, budget), budget)
        company = query.company_of(found)
        # A picture with room for many objects may hide better ones behind a merely plausible best.
        enough = BEYOND_DOUBT if budget.windows > 2 * FREE_BUDGET.windows else PLAUSIBLE
        if company is None and found["presence"].max(initial=-np.inf) < enough:
            if query.upright and query.radii != self.expectations.all_radii:
                windows, _ = self.windows(query._replace(radii=self.expectations.all_radii))
                embeddings, priors = (
                    windows.embeddings(self.library.embedding),
                    self.expectations.anywhere(windows, True, 0.0),
                )
            harder = budget.scaled(min(SECOND_EFFORT, max(SECOND_WINDOWS / budget.windows, 1.5)))
            found = joined(found, query.narrow(self.first_pass(query, windows, embeddings, priors, harder), harder))
            company = query.company_of(found)
        if company is None:
            return found
        # Knowing how the others stand, a second pass has far fewer poses to tell apart.
        guided = query._replace(company=company)
        certain = found["object"][guided.in_context(found)["presence"] > BEYOND_DOUBT]
        priors = self.expectations.among(company, windows, query.max_roll, certain)
        found = joined(found, guided.narrow(self.first_pass(query, windows, embeddings, priors, budget), budget))
        return query._replace(company=query.company_of(query.in_context(found))).in_context(found, proven=True)

    def report(self, query: Query, hypotheses: NDArray, search: Search) -> list[Detection]:
        kept = survivors(self.library, hypotheses, SURE, search.closed_set)
        return [to_detection(self.library, each, query.upright) for each in kept]
