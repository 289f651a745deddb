"""Dense and sparse evidence in one decision: keypoints propose poses, and the dense stages judge them with the rest."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from recognition import learning
from recognition.cascade import BEYOND_DOUBT, Query, joined
from recognition.detection import Detection, Search
from recognition.learned import Arrays, Learned
from recognition.modelling.views import ObjectViews
from recognition.pipeline import DenseRecogniser
from recognition.proposal.keypoints import learning as keypoints
from recognition.proposal.keypoints.config import SparseConfig
from recognition.proposal.keypoints.learning import ObjectKeypoints
from recognition.published.sparse import SparseRecogniser
from recognition.reporting import from_detections, survivors
from recognition.scoring.scene_priors import COMPANY_ODDS
from recognition.scoring.suppression import nearby
from viewsphere_core.frame import Image

USEFUL = 0.5  # keypoints help to find an object that has at least this share of enough of them
DOUBTFUL = -3.0  # log odds from which a dense hypothesis is worth asking the keypoints about
MOST_AREAS = 2
CHANCE = -2.0  # the sparse log odds that stray matches reach; only what lies above counts as evidence


@dataclass(frozen=True)
class FusedConfig:
    dense: learning.DenseConfig = field(default_factory=learning.DenseConfig)
    keypoints: SparseConfig = field(default_factory=SparseConfig)


def train_object(views: ObjectViews, config: FusedConfig) -> Learned:
    dense = learning.train_object(views, config.dense)
    # Few keypoints are no cause for a warning here: the dense half does without them.
    return replace(dense, arrays={**dense.arrays, **keypoints.train_object(views, config.keypoints).arrays})


class FusedRecogniser(DenseRecogniser):
    def __init__(self, objects: Mapping[str, Arrays], config: FusedConfig) -> None:
        super().__init__(objects, config.dense)
        self._config = config
        self._printed = np.array(
            [ObjectKeypoints.stored_in(arrays).richness[0] >= USEFUL for arrays in objects.values()]
        )

    def detect(self, image: Image, search: Search) -> list[Detection]:
        query = self.prepare(image, search)
        found = self.find(query)
        proposals = [each for area in self._areas_in_doubt(query, found) for each in self._propose(image, search, area)]
        if proposals:
            found = self._with_keypoints(query, found, proposals)
        return self.report(query, found, search)

    @cached_property
    def _sparse(self) -> SparseRecogniser:
        return SparseRecogniser(self._objects, self._config.keypoints)

    def _areas_in_doubt(self, query: Query, found: NDArray) -> Sequence[np.void | None]:
        """Where keypoints can help: everywhere (None) if nothing is certain, else round doubtful printed objects."""
        if found["presence"].max(initial=-np.inf) < BEYOND_DOUBT:
            return [None] if self._printed.any() else []
        if (found["presence"] > found["evidence"][:, 1] + COMPANY_ODDS / 2).any():
            return []  # the company's pass was the second look
        if not (self._printed[found["object"]] & (found["presence"] > DOUBTFUL) & (found["presence"] < 0)).any():
            return []
        unexplained = survivors(query.library, found, DOUBTFUL)
        return [each for each in unexplained if each["presence"] < 0 and self._printed[each["object"]]][:MOST_AREAS]

    def _propose(self, image: Image, search: Search, area: np.void | None) -> list[Detection]:
        if area is None:
            return self._sparse.propose(image, search)
        radius = float(area["radius"])
        left, top = np.maximum(area["centre"] - 1.3 * radius, 0).astype(int).tolist()
        crop = np.ascontiguousarray(image[top : top + round(2.6 * radius), left : left + round(2.6 * radius)])
        if min(crop.shape[:2]) < radius:
            return []
        nearby_poses = self._sparse.propose(crop, replace(search, sizes=(1.2 * radius, 3 * radius)))
        return [replace(each, x=each.x + left, y=each.y + top) for each in nearby_poses]

    def _with_keypoints(self, query: Query, found: NDArray, proposals: list[Detection]) -> NDArray:
        proposed = query.placed(from_detections(self.library, proposals))
        found = joined(found, query.refine(proposed.copy(), with_alternatives=True))
        scores = np.clip([proposal.score for proposal in proposals], 1e-6, 1 - 1e-6)
        odds = np.where(nearby(found, proposed), np.log(scores / (1 - scores)), -np.inf).max(axis=1)
        # Either kind of evidence may settle it alone: a hidden object can keep its keypoints and lose its outline.
        found["presence"] = np.maximum(found["presence"] + np.maximum(odds - CHANCE, 0), odds)
        return found
