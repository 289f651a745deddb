"""From judged hypotheses to detections, each object once, and back."""

import math
from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from recognition.detection import Detection
from recognition.kernels.records import FIXED_POINT, HYPOTHESIS, STAGES
from recognition.modelling.library import Library
from recognition.scoring.suppression import best_poses
from viewsphere_core.geometry import Floats, angles, rotation, wrap

EXCLUSIVE = 0.45  # the intersection over union at which two outlines cannot both be objects
COVERED = 0.7  # the share of an outline inside a better one at which it is taken for a part of that
UNMISTAKABLE = 1.5  # log odds from which an outline so covered is taken for a smaller object in front instead
REPEAT_ODDS = 2.0  # how much less company does for a second one of an object, where a look-alike is as likely
SIZE_NOISE = 0.05  # a rig search reports the trained size unless it measures more than this off


def outline(library: Library, hypothesis: np.void) -> Floats:
    """The contour of the nearest view, as this pose shows it: shape (N, 2), in query pixels."""
    known, stage = hypothesis["object"], STAGES[1]
    points = library.arrays[known]["points"][hypothesis["view"] - library.objects[known]["first_view"]]
    turn = hypothesis["rotation"] @ library.views[hypothesis["view"]]["rotation"].T / FIXED_POINT
    placed = points[stage.contour : stage.edges, :3].transpose(0, 2, 1).reshape(-1, 3) @ turn.T
    return (hypothesis["x"], hypothesis["y"]) + hypothesis["zoom"] * placed[:, :2] / (
        1 + hypothesis["inverse_depth"] * placed[:, 2:]
    )


def survivors(library: Library, hypotheses: NDArray, least: float, keep_best: bool = False) -> list[np.void]:
    """The hypotheses whose presence reaches `least` and that no better one explains, best first."""
    kept: list[tuple[np.void, NDArray, float]] = []
    leaders = best_poses(hypotheses)
    for hypothesis in leaders.take((-leaders["presence"]).argsort()):
        repeat = any(better["object"] == hypothesis["object"] for better, _, _ in kept)
        hypothesis["presence"] -= repeat * min(
            max(hypothesis["presence"] - hypothesis["evidence"][1] - 1, 0), REPEAT_ODDS
        )
        if hypothesis["presence"] < least and (kept or not keep_best):
            continue
        hull = cv2.convexHull(outline(library, hypothesis).astype(np.float32))
        area = cv2.contourArea(hull)
        for better, other, other_area in kept:
            shared = cv2.intersectConvexConvex(hull, other)[0]
            apart = better["object"] != hypothesis["object"] and hypothesis["presence"] >= UNMISTAKABLE
            if (shared > COVERED * min(area, other_area) and not apart) or shared > EXCLUSIVE * (
                area + other_area - shared
            ):
                break
        else:
            kept.append((hypothesis, hull, area))
    return sorted((hypothesis for hypothesis, _, _ in kept), key=lambda each: -each["presence"])


def to_detection(library: Library, hypothesis: np.void, upright: bool) -> Detection:
    known, turn = hypothesis["object"], hypothesis["rotation"]
    arrays, scale = library.arrays[known], float(hypothesis["zoom"] / library.objects[known]["unit"])
    if upright:  # from the rows that stay well defined straight above the table
        azimuth, roll = math.degrees(math.atan2(-turn[0, 1], turn[0, 0])), 0.0
        elevation = math.degrees(math.atan2(-turn[2, 2], -turn[1, 2]))
    else:
        azimuth, elevation, roll = angles(turn)
    x, y = (hypothesis["x"], hypothesis["y"]) + hypothesis["zoom"] * _rolled(arrays["picture_centre"], roll)
    contour, (sense, tilt) = outline(library, hypothesis), arrays["mounting"].tolist()
    (left, top), (right, bottom) = (
        np.round(contour.min(axis=0) + 0.5).tolist(),
        np.round(contour.max(axis=0) + 0.5).tolist(),
    )
    return Detection(
        object=library.names[known],
        score=1 / (1 + math.exp(-max(hypothesis["presence"], -30))),
        x=float(x),
        y=float(y),
        azimuth=wrap(azimuth * sense),
        elevation=elevation - tilt,
        roll=roll,
        scale=1.0 if upright and abs(scale - 1) < SIZE_NOISE else scale,
        box=(int(left), int(top), int(right - left), int(bottom - top)),
        outline=tuple(map(tuple, _outermost(contour).tolist())),
        view=int(library.view_ids[hypothesis["view"]]),
    )


def from_detections(library: Library, detections: Sequence[Detection]) -> NDArray:
    hypotheses = np.zeros(len(detections), HYPOTHESIS)
    for hypothesis, detection in zip(hypotheses, detections, strict=True):
        known = hypothesis["object"] = library.names.index(detection.object)
        arrays, zoom = library.arrays[known], detection.scale * library.objects[known]["unit"]
        sense, tilt = arrays["mounting"]
        hypothesis["rotation"] = rotation(detection.azimuth * sense, detection.elevation + tilt, detection.roll)
        hypothesis["x"], hypothesis["y"] = (detection.x, detection.y) - zoom * _rolled(
            arrays["picture_centre"], detection.roll
        )
        hypothesis["zoom"], hypothesis["inverse_depth"] = zoom, library.objects[known]["inverse_depth"]
    return hypotheses


def _rolled(offset: Floats, roll: float) -> Floats:
    cos, sin = math.cos(math.radians(roll)), math.sin(math.radians(roll))
    return np.array([cos * offset[0] + sin * offset[1], cos * offset[1] - sin * offset[0]])


def _outermost(contour: Floats) -> Floats:
    """The longest unbroken run of contour points: the rest belong to holes."""
    steps = np.hypot(*(contour[1:] - contour[:-1]).T)
    return max(np.split(contour, np.flatnonzero(steps > 2 * np.sort(steps)[len(steps) * 3 // 4]) + 1), key=len)
