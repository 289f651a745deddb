"""The fused method: keypoints propose poses, and the dense stages judge them with the rest."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from recognition.cascade import Budget
from recognition.kernels.cores import side_by_side
from recognition.learned import Arrays, Learned
from recognition.learning import key_views, learn_from
from recognition.modelling.views import ObjectViews
from recognition.pipeline import DenseRecogniser, SearchState
from recognition.proposal.keypoints import learning as keypoints
from recognition.proposal.keypoints.config import SparseConfig
from recognition.published.sparse import SparseRecogniser
from recognition.reporting import from_detections
from recognition.scoring.suppression import nearby

USEFUL = 0.5  # keypoints help to find an object that has at least this share of enough of them
MOST_KEYPOINTS = 3_000_000  # of all objects; their index takes 120 bytes for each
CHANCE = -2.0  # the sparse log odds that stray matches reach; only what lies above counts as support
KEYPOINT_BUDGET = Budget(0, 0, (0, 0, 24, 8), (0, 0, 4, 2), 3)


def train_object(views: ObjectViews, config: SparseConfig) -> Learned:
    dense, sparse = side_by_side(
        partial(learn_from, views, *key_views(views)), partial(keypoints.train_object, views, config)
    )
    # Few keypoints are no cause for a warning here: the dense half does without them.
    return replace(dense, arrays={**dense.arrays, **sparse.arrays})


class FusedRecogniser(DenseRecogniser):
    def __init__(self, objects: Mapping[str, Arrays], config: SparseConfig) -> None:
        super().__init__(objects)
        self._config = config
        stored = [keypoints.ObjectKeypoints.stored_in(arrays) for arrays in objects.values()]
        rich, count = any(each.richness[0] >= USEFUL for each in stored), sum(len(each.frames) for each in stored)
        self._useful = rich and count <= MOST_KEYPOINTS

    @cached_property
    def _sparse(self) -> SparseRecogniser:
        return SparseRecogniser(self._objects, self._config)

    def _keypoint_pass(self, state: SearchState) -> None:
        """A hidden object can keep its keypoints and lose its outline. In a large picture only print repays it."""
        if state.settled() or not self._useful or (state.roomy and not self.library.objects["printed"].any()):
            return
        if not (proposals := self._sparse.propose(state.image, state.search)):
            return
        query = state.query
        proposed = query.placed(from_detections(self.library, proposals))
        aligned = query.align(query.finalists(query.align(proposed.copy(), 1), KEYPOINT_BUDGET), 2)
        scores = np.clip([proposal.score for proposal in proposals], 1e-6, 1 - 1e-6)
        support = np.maximum(np.log(scores / (1 - scores)) - CHANCE, 0)
        for hypotheses in (aligned, state.found):
            hypotheses["support"] = (nearby(hypotheses, proposed) * support).max(axis=1)
        aligned["score"] += aligned["support"]
        state.add(query.verify(aligned, KEYPOINT_BUDGET, state.found))
