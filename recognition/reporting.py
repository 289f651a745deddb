"""From judged hypotheses to detections, each object once, and back."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from recognition.detection import RIVAL_MERIT, SAME_POSE, Detection, Search, box_round
from recognition.kernels.projection import project
from recognition.kernels.records import FIXED_POINT, HYPOTHESIS, STAGES
from recognition.modelling.library import Library
from recognition.modelling.points import contour_loops
from recognition.scoring.scene_priors import CLEAR_REPEAT
from recognition.scoring.suppression import SAME_PLACE, best_poses
from viewsphere_core.geometry import Floats, separation
from viewsphere_core.pose import Pose

EXCLUSIVE = 0.45  # the intersection over union at which two outlines cannot both be objects
COVERED = 0.7  # the share of an outline inside a better one at which it is taken for a part of that
UNMISTAKABLE = 1.5  # log odds from which an outline so covered is taken for a smaller object in front instead
REPEAT_ODDS, PART_ODDS = 1.0, 10.0  # against a second one of an object, and more as it overlaps the first
TWIN_ODDS = 3.0  # by which another object must fall behind to be ruled out
MOST_RIVALS = 8
SIZE_NOISE = 0.05  # a rig search reports the trained size unless it measures more than this off


class Overlap(NamedTuple):
    of_smaller: float
    of_union: float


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
    kept: dict[int, NDArray] = {}
    least = -np.inf if search.expect or search.closed_set else math.log(search.least_score + 1e-14)
    for exclusive in (True, False)[: 1 + bool(search.expect)]:  # an expected object is owed a pose, even on another
        for index in np.flatnonzero(leaders["presence"] >= least).tolist():
            leader, names = leaders[index], [library.names[leaders[each]["object"]] for each in kept]
            if index in kept or not search.admits(library.names[leader["object"]], _score(leader), names):
                continue
            hull = cv2.convexHull(outline(library, leader).astype(np.float32))
            if exclusive:
                overlaps = [(leaders[each], _overlap(hull, other)) for each, other in kept.items()]
                leader["presence"] -= _repeat_odds(leader, overlaps)
                if any(_explains(*each, leader) for each in overlaps):
                    continue
            if search.admits(library.names[leader["object"]], _score(leader), names):
                kept[index] = hull
    return sorted((leaders[index] for index in kept), key=lambda each: -each["presence"])


def _overlap(hull: NDArray, other: NDArray) -> Overlap:
    shared, areas = cv2.intersectConvexConvex(hull, other)[0], [cv2.contourArea(each) + 1 for each in (hull, other)]
    return Overlap(shared / min(areas), shared / (sum(areas) - shared))


def _repeat_odds(hypothesis: np.void, overlaps: list[tuple[np.void, Overlap]]) -> float:
    """A second one of an object is less likely than a look-alike, or than a part of the first. A third is not."""
    own = [
        (better["presence"], overlap)
        for better, overlap in overlaps
        if better["object"] == hypothesis["object"] and better["presence"] > 0
    ]
    if not own or sum(presence > CLEAR_REPEAT for presence, _ in own) >= 2:
        return 0.0
    return REPEAT_ODDS + PART_ODDS * max(overlap.of_smaller for _, overlap in own)


def _explains(better: np.void, overlap: Overlap, hypothesis: np.void) -> bool:
    in_front = hypothesis["presence"] >= UNMISTAKABLE and better["object"] != hypothesis["object"]
    return (overlap.of_smaller > COVERED and not in_front) or overlap.of_union > EXCLUSIVE


def _score(hypothesis: np.void) -> float:
    return 1 / (1 + math.exp(-max(hypothesis["presence"], -30)))


def with_rivals(library: Library, leader: np.void, hypotheses: NDArray, upright: bool) -> Detection:
    """Its alternatives are the poses at its place that fit nearly as well, and the other objects that do."""
    found = to_detection(library, leader, upright)
    gaps = np.hypot(*(hypotheses["centre"] - leader["centre"]).T) + abs(hypotheses["radius"] - leader["radius"])
    same = hypotheses["object"] == leader["object"]
    fits = np.where(
        same,
        hypotheses["merit"] > leader["merit"] - RIVAL_MERIT,
        hypotheses["presence"] > max(leader["presence"] - TWIN_ODDS, 0),
    )
    rivals, kept = hypotheses.take(np.flatnonzero(fits & (gaps < SAME_PLACE * leader["radius"]))), [leader]
    for rival in rivals.take((-rivals["merit"]).argsort()):
        own = [each["rotation"] for each in kept if each["object"] == rival["object"]]
        if not own or (
            rival["object"] == leader["object"] and separation(np.array(own), rival["rotation"]).min() > SAME_POSE
        ):
            kept.append(rival)
    alternatives = tuple(to_detection(library, each, upright) for each in kept[1 : 1 + MOST_RIVALS])
    return replace(found, alternatives=alternatives) if alternatives else found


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
        cue_odds=float(hypothesis["evidence"][1]),
        merit=float(hypothesis["merit"]),
    )


def from_detections(library: Library, detections: Sequence[Detection]) -> NDArray:
    hypotheses = np.zeros(len(detections), HYPOTHESIS)
    for hypothesis, detection in zip(hypotheses, detections, strict=True):
        known = hypothesis["object"] = library.names.index(detection.object)
        pose, unit = library.labellings[known].pose(detection), library.objects[known]["unit"]
        hypothesis["rotation"], (hypothesis["x"], hypothesis["y"]) = pose.rotation, pose.origin
        hypothesis["zoom"], hypothesis["inverse_depth"] = pose.scale * unit, library.objects[known]["inverse_depth"]
    return hypotheses
