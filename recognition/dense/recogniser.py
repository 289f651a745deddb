"""The default dense search, from a picture to detections."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from drivers.frame import Image
from recognition.dense.learning import DenseConfig
from recognition.dense.library import Library
from recognition.dense.pyramid import STEP, build_pyramid
from recognition.dense.records import STAGES
from recognition.dense.reporting import from_detections, survivors, to_detection
from recognition.dense.scan import Glance, Limits, Scanner
from recognition.dense.search import Budget, Query
from recognition.detection import Detection, Search
from recognition.methods import Arrays

SURE = 1.0  # the log odds from which an object is reported
BEYOND_DOUBT = 4.0
SECOND_EFFORT = 4
STILL_THERE = -2.0  # and those down to which one that is being followed is kept
RIG_BUDGET = Budget(100, (60, 10, 6), (10, 4, 5), 1)
FREE_BUDGET = Budget(800, (400, 50, 16), (30, 8, 4), 3)
USUAL_WINDOWS = 41  # of the smallest size, side by side, in a picture that these budgets suit


class DenseRecogniser:
    def __init__(self, objects: Mapping[str, Arrays], config: DenseConfig) -> None:
        self.library = Library(objects)
        self.scanner = Scanner(self.library)

    def detect(self, image: Image, search: Search) -> list[Detection]:
        query = self.prepare(image, search)
        return self.report(query, self.find(query, image, search), search)

    def follow(self, image: Image, detections: Sequence[Detection], search: Search) -> list[Detection | None]:
        query = self.prepare(image, search)
        hypotheses = self.verify(query, list(detections))
        return [
            to_detection(self.library, each, query.upright) if each["presence"] > STILL_THERE else None
            for each in hypotheses
        ]

    def prepare(self, image: Image, search: Search) -> Query:
        smallest, _ = self._radii(image, search)
        # Levels finer than the last stage needs for the smallest object are of no use.
        needless = max(math.floor(math.log(smallest / STAGES[-1].radius, 2) + 0.5), 0)
        focal = (search.intrinsics.fx + search.intrinsics.fy) / 2 if search.intrinsics else 0.0
        return Query(build_pyramid(image, 0.5**needless), self.library, search.mode == "rig", focal)

    def glance(self, query: Query, image: Image, search: Search) -> tuple[Glance, Budget]:
        radii = self._radii(image, search)
        budget = RIG_BUDGET if query.upright else FREE_BUDGET
        room = image.shape[0] * image.shape[1] / (2 * radii[0]) ** 2 / USUAL_WINDOWS
        budget = budget.scaled(min(max(room, 1), 16))
        limits = Limits(None, 0.0) if query.upright else Limits(radii, search.max_roll)
        return self.scanner.glance(query.pyramid, limits), budget

    def find(self, query: Query, image: Image, search: Search) -> NDArray:
        glance, budget = self.glance(query, image, search)
        found = query.narrow(self.scanner.scan(glance, budget.windows), budget)
        if found["presence"].max(initial=-np.inf) < BEYOND_DOUBT and budget.windows < 3000:
            budget = budget.scaled(SECOND_EFFORT)
            found = query.narrow(self.scanner.scan(glance, budget.windows), budget)
        return found

    def verify(self, query: Query, detections: list[Detection]) -> NDArray:
        """Poses from elsewhere, aligned and judged like the search's own."""
        hypotheses = from_detections(self.library, detections)
        for stage in range(len(STAGES)):
            query.judge(hypotheses, stage)
        return hypotheses

    def report(self, query: Query, hypotheses: NDArray, search: Search) -> list[Detection]:
        kept = survivors(self.library, hypotheses, SURE, search.closed_set)
        return [to_detection(self.library, each, query.upright) for each in kept]

    def _radii(self, image: Image, search: Search) -> tuple[float, float]:
        if search.mode == "rig":
            return self.scanner.trained_radii
        smallest, largest = search.size_range(image)
        return smallest / 2, largest / 2 * STEP  # the circle round a square of that size is larger still
