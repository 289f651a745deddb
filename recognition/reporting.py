"""From judged hypotheses to detections, each object once, and back."""

import math
from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from recognition.detection import Detection, Search, box_round
from recognition.kernels.projection import project
from recognition.kernels.records import FIXED_POINT, HYPOTHESIS, STAGES
from recognition.modelling.library import Library
from recognition.modelling.points import contour_loops
from recognition.scoring.scene_priors import CLEAR_REPEAT
from recognition.scoring.suppression import best_poses
from viewsphere_core.geometry import Floats
from viewsphere_core.pose import Pose

EXCLUSIVE = 0.45  # the intersection over union at which two outlines cannot both be objects
COVERED = 0.7  # the share of an outline inside a better one at which it is taken for a part of that
UNMISTAKABLE = 1.5  # log odds from which an outline so covered is taken for a smaller object in front instead
REPEAT_ODDS = 1.5
SIZE_NOISE = 0.05  # a rig search reports the trained size unless it measures more than this off


def outline(library: Library, hypothesis: np.void) -> Floats:
    """The contour of the nearest view, as this pose shows it: shape (N, 2), in query pixels."""
    known, stage = hypothesis["object"], STAGES[1]
    points = library.arrays[known]["points"][hypothesis["view"] - library.objects[known]["first_view"]]
    own = points[stage.contour : stage.edges, :3].transpose(0, 2, 1).reshape(-1, 3)
    return project(hypothesis, own @ (library.views[hypothesis["view"]]["rotation"] / FIXED_POINT))


def reported(library: Library, hypotheses: NDArray, search: Search) -> list[np.void]:
    """The hypotheses that the search asks for and that no better one explains, best first."""
    leaders = best_poses(hypotheses)
    leaders = leaders.take((-leaders["presence"]).argsort())
    # A second one of an object is less likely than a look-alike, but a third is not.
    better = np.tril(leaders["object"][:, None] == leaders["object"], -1)
    repeats = (better & (leaders["presence"] > 0)).any(axis=1) & (
        (better & (leaders["presence"] > CLEAR_REPEAT)).sum(axis=1) < 2
    )
    leaders["presence"] -= REPEAT_ODDS * repeats
    kept: dict[int, NDArray] = {}
    for exclusive in (True, False)[: 1 + bool(search.expect)]:  # an expected object is owed a pose, even on another
        for index in (-leaders["presence"]).argsort().tolist():
            leader, names = leaders[index], [library.names[leaders[each]["object"]] for each in kept]
            if index in kept or not search.admits(library.names[leader["object"]], _score(leader), names):
                continue
            hull = cv2.convexHull(outline(library, leader).astype(np.float32))
            if not (exclusive and any(_explains(leaders[each], other, leader, hull) for each, other in kept.items())):
                kept[index] = hull
    return sorted((leaders[index] for index in kept), key=lambda each: -each["presence"])


def _explains(better: np.void, its_hull: NDArray, hypothesis: np.void, hull: NDArray) -> bool:
    shared, areas = cv2.intersectConvexConvex(hull, its_hull)[0], [cv2.contourArea(each) for each in (hull, its_hull)]
    in_front = hypothesis["presence"] >= UNMISTAKABLE + 2 * (better["object"] == hypothesis["object"])
    return (shared > COVERED * min(areas) and not in_front) or shared > EXCLUSIVE * (sum(areas) - shared)


def _score(hypothesis: np.void) -> float:
    return 1 / (1 + math.exp(-max(hypothesis["presence"], -30)))


def to_detection(library: Library, hypothesis: np.void, upright: bool) -> Detection:
    known, contour = hypothesis["object"], outline(library, hypothesis)
    scale = float(hypothesis["zoom"] / library.objects[known]["unit"])
    pose = Pose(hypothesis["rotation"], np.array([hypothesis["x"], hypothesis["y"]]), scale)
    labels = library.labellings[known].labels(pose, 0.0 if upright else 180.0)
    if upright and abs(scale - 1) < SIZE_NOISE:
        labels["scale"] = 1.0
    return Detection(
        object=library.names[known],
        score=_score(hypothesis),
        **labels,
        box=box_round(contour),
        outline=tuple(map(tuple, max(contour_loops(contour), key=len).tolist())),
        view=int(library.view_ids[hypothesis["view"]]),
    )


def from_detections(library: Library, detections: Sequence[Detection]) -> NDArray:
    hypotheses = np.zeros(len(detections), HYPOTHESIS)
    for hypothesis, detection in zip(hypotheses, detections, strict=True):
        known = hypothesis["object"] = library.names.index(detection.object)
        pose, unit = library.labellings[known].pose(detection), library.objects[known]["unit"]
        hypothesis["rotation"], (hypothesis["x"], hypothesis["y"]) = pose.rotation, pose.origin
        hypothesis["zoom"], hypothesis["inverse_depth"] = pose.scale * unit, library.objects[known]["inverse_depth"]
    return hypotheses
