"""The sparse recogniser: which of the poses found are detections, and how sure each is."""

import math
from collections.abc import Iterator, Mapping
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from recognition.detection import Detection, Search
from recognition.proposal.keypoints.config import SparseConfig
from recognition.proposal.keypoints.learning import ObjectKeypoints
from recognition.proposal.keypoints.library import Library
from recognition.proposal.keypoints.pooling import Poses
from recognition.proposal.keypoints.search import find_poses
from viewsphere_core.frame import Image
from viewsphere_core.geometry import Floats, angles, roll_matrix, wrap

SURE = 0.5  # the least score that is reported
LEAST_PROPOSED = 3  # inliers
WEAK_PROPOSALS = 6
MAX_OVERLAP = 0.5  # of the smaller outline: more, and two detections claim the same pixels


class SparseRecogniser:
    def __init__(self, objects: Mapping[str, Mapping[str, NDArray]], config: SparseConfig) -> None:
        self._names, self._config = list(objects), config
        self._objects = [ObjectKeypoints.stored_in(arrays) for arrays in objects.values()]
        self._library = Library(self._objects)

    def detect(self, image: Image, search: Search) -> list[Detection]:
        """The objects in a picture, each instance once, best first."""
        found: list[Detection] = []
        for detection in self._hypotheses(image, search, least_inliers=0):
            if detection.score < SURE and (found or not search.closed_set):
                break
            if not any(_overlap(detection, better) for better in found):
                found.append(detection)
        if search.closed_set and not found:
            height, width = image.shape[:2]
            return [Detection(self._names[0], 0, (width - 1) / 2, (height - 1) / 2, 0, 0, 0, 1, (0, 0, width, height))]
        return found

    def propose(self, image: Image, search: Search) -> list[Detection]:
        """For another method to verify: the sure hypotheses, rival poses included, and the best few weak ones."""
        hypotheses = list(self._hypotheses(image, search, LEAST_PROPOSED))
        return hypotheses[: sum(each.score >= SURE for each in hypotheses) + WEAK_PROPOSALS]

    @cached_property
    def _grey_library(self) -> Library:
        """For pictures without colour, in which every hue would be a mismatch."""
        return Library(self._objects, drop_hues=True) if self._config.colour else self._library

    def _hypotheses(self, image: Image, search: Search, least_inliers: int) -> Iterator[Detection]:
        glimpse = image[::8, ::8]
        library = self._grey_library if (glimpse == glimpse[..., :1]).all() else self._library
        if (poses := find_poses(library, image, search, self._config)) is not None:
            outlines = poses.project(library, library.all.outlines[poses.views])
            for row in np.flatnonzero(poses.inliers >= least_inliers).tolist():
                yield self._detection(poses.select(row), outlines[row], search)

    def _detection(self, pose: Poses, outline: Floats, search: Search) -> Detection:
        known, number = self._library.all, self._library.object_of_view[pose.views]
        upright = search.mode == "rig"
        azimuth, elevation, roll = _angles_within(pose.rotations, 0.0 if upright else search.max_roll)
        x, y = pose.shifts - pose.sizes * roll_matrix(roll)[:2, :2] @ known.pivot[number]
        left, top, width, height = cv2.boundingRect(outline.astype(np.float32))
        odds = float(pose.evidence / self._config.even_odds) ** 4
        return Detection(
            object=self._names[number],
            score=odds / (1 + odds),
            x=float(x),
            y=float(y),
            azimuth=azimuth,
            elevation=elevation,
            roll=roll,
            scale=1.0 if upright else float(pose.sizes / known.extent[number]),
            box=(left, top, width, height),
            outline=tuple(map(tuple, outline.tolist())),
            view=int(known.view_ids[pose.views]),
        )


def _angles_within(matrix: Floats, max_roll: float) -> tuple[float, float, float]:
    """The azimuth, elevation and roll nearest to a rotation, with no more roll than `max_roll`."""
    roll = min(max(angles(matrix)[2], -max_roll), max_roll) + 0.0  # never minus zero
    unrolled = roll_matrix(-roll) @ matrix
    azimuth = math.degrees(math.atan2(-unrolled[0, 1], unrolled[0, 0]))
    elevation = math.degrees(math.atan2(-unrolled[2, 2], -unrolled[1, 2]))
    return wrap(azimuth), min(max(elevation, -90.0), 90.0), roll


def _overlap(first: Detection, second: Detection) -> bool:
    hulls = [cv2.convexHull(np.array(each.outline, np.float32)) for each in (first, second)]
    return cv2.intersectConvexConvex(hulls[0], hulls[1])[0] >= MAX_OVERLAP * min(map(cv2.contourArea, hulls))
