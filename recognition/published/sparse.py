"""The sparse recogniser: which of the poses found are detections, and how sure each is."""

from collections.abc import Iterator, Mapping
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from recognition.detection import EVEN_ODDS, Detection, Search
from recognition.labelling import Labelling
from recognition.modelling.grey import is_grey
from recognition.proposal.keypoints.config import SparseConfig
from recognition.proposal.keypoints.learning import ObjectKeypoints
from recognition.proposal.keypoints.library import KeypointLibrary
from recognition.proposal.keypoints.pooling import Poses
from recognition.proposal.keypoints.search import find_poses
from viewsphere_core.frame import Image
from viewsphere_core.geometry import Floats
from viewsphere_core.pose import Pose

LEAST_PROPOSED = 3  # inliers
WEAK_PROPOSALS = 6
MAX_OVERLAP = 0.5  # of the smaller outline: more, and two detections claim the same pixels


class SparseRecogniser:
    def __init__(self, objects: Mapping[str, Mapping[str, NDArray]], config: SparseConfig) -> None:
        self._names, self._config = list(objects), config
        self._objects = [ObjectKeypoints.stored_in(arrays) for arrays in objects.values()]
        self._library = KeypointLibrary(self._objects)

    def detect(self, image: Image, search: Search) -> list[Detection]:
        """The objects in a picture, each instance once, best first."""
        found: list[Detection] = []
        for detection, support in self._hypotheses(image, search, least_inliers=0):
            admitted = search.admits(detection.object, detection.score, [each.object for each in found])
            if admitted and not any(_explained(detection, support, better) for better in found):
                found.append(detection)
        height, width = image.shape[:2]
        for name in self._names:  # an answer is owed even where no keypoint matches
            while (search.expect or search.closed_set) and search.admits(name, -1, [each.object for each in found]):
                found.append(Detection(name, 0, (width - 1) / 2, (height - 1) / 2, 0, 0, 0, 1, (0, 0, width, height)))
        return found

    def propose(self, image: Image, search: Search) -> list[Detection]:
        """For another method to verify: the sure hypotheses, rival poses included, and the best few weak ones."""
        hypotheses = [each for each, _ in self._hypotheses(image, search, LEAST_PROPOSED)]
        return hypotheses[: sum(each.score >= EVEN_ODDS for each in hypotheses) + WEAK_PROPOSALS]

    @cached_property
    def _grey_library(self) -> KeypointLibrary:
        """For pictures without colour, in which every hue would be a mismatch."""
        return KeypointLibrary(self._objects, drop_hues=True) if self._config.colour else self._library

    def _hypotheses(self, image: Image, search: Search, least_inliers: int) -> Iterator[tuple[Detection, Floats]]:
        """Each with the middle of the query's keypoints that support it."""
        library = self._grey_library if is_grey(image) else self._library
        if (poses := find_poses(library, image, search, self._config)) is not None:
            outlines = poses.project(library, library.all.outlines[poses.views])
            for row in np.flatnonzero(poses.inliers >= least_inliers).tolist():
                pose = poses.select(row)
                support = pose.shifts + pose.sizes * pose.moments[:2, 3] / (pose.moments[3, 3] + 1e-9)
                yield self._detection(pose, outlines[row], search), support

    def _detection(self, pose: Poses, outline: Floats, search: Search) -> Detection:
        known, number = self._library.all, self._library.object_of_view[pose.views]
        upright = search.mode == "rig"
        scale, labelling = (
            float(pose.sizes / known.extent[number]),
            Labelling(tuple(-known.pivot[number] * known.extent[number])),
        )
        labels = labelling.labels(Pose(pose.rotations, pose.shifts, scale), 0.0 if upright else search.max_roll)
        labels["scale"] = 1.0 if upright else scale
        left, top, width, height = cv2.boundingRect(outline.astype(np.float32))
        odds = float(pose.evidence / self._config.even_odds) ** 4
        return Detection(
            object=self._names[number],
            score=odds / (1 + odds),
            **labels,
            box=(left, top, width, height),
            outline=tuple(map(tuple, outline.tolist())),
            view=int(known.view_ids[pose.views]),
        )


def _explained(found: Detection, support: Floats, better: Detection) -> bool:
    """Whether it claims the same pixels; or the same keypoints, as a print that repeats lets a shifted pose do."""
    hulls = [cv2.convexHull(np.array(each.outline, np.float32)) for each in (found, better)]
    if found.object == better.object and cv2.pointPolygonTest(hulls[1], support.tolist(), False) >= 0:
        return True
    return cv2.intersectConvexConvex(hulls[0], hulls[1])[0] >= MAX_OVERLAP * min(map(cv2.contourArea, hulls))
