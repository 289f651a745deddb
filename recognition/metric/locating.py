"""From a search's detections to poses in millimetres: aligned, rested on the table, and with their covariances."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from recognition.detection import Detection, Search
from recognition.kernels.cores import in_parts
from recognition.labelling import Labelling
from recognition.metric import uncertainty
from recognition.metric.alignment import Shot, align
from recognition.metric.solid import Estimate, Solid
from recognition.metric.support import Plane, on_shared_plane, on_table
from viewsphere_core.geometry import Floats

NEAREST = 1.2  # radii from the camera; a nearer solid cannot be drawn


class Known(NamedTuple):
    labelling: Labelling
    solid: Solid | None  # only the default methods keep one
    symmetry: str


def located(
    detections: Sequence[Detection], known: Callable[[str], Known], shots: Sequence[Shot], search: Search
) -> list[Detection]:
    """The detections are in the first shot, and so are the results."""
    camera = shots[0].camera
    results = [known(each.object).labelling.located(each, camera) for each in detections]
    solids = {}
    for number, found in enumerate(results):
        solid, place = known(found.object).solid, np.array(found.translation_mm)
        if found.pose and solid and np.linalg.norm(found.pose.points(solid.middle)) > NEAREST * solid.radius:
            solids[number] = solid
        elif found.pose:
            radius = max(found.box[2:]) / 2 * float(np.linalg.norm(place)) / camera.magnification(place)
            covariance = uncertainty.UNALIGNED * uncertainty.searched(place, radius)
            results[number] = _with_covariance(found, covariance, known(found.object).symmetry)
    parts = in_parts(lambda part: [_aligned(results[n], solids[n], shots) for n in [*solids][part]], len(solids), 1)
    estimates = [each for part in parts for each in part]
    for number, estimate in zip(solids, _supported([*solids.values()], estimates, search), strict=True):
        labelling, _, symmetry = known(results[number].object)
        turn, place, covariance = estimate.about(-solids[number].middle)
        found = labelling.relocated(results[number], turn, place, camera, upright=search.mode == "rig")
        results[number] = _with_covariance(found, covariance, symmetry)
    return results


def _aligned(found: Detection, solid: Solid, shots: Sequence[Shot]) -> Estimate:
    turn = np.array(found.rotation)
    middle = turn @ solid.middle + found.translation_mm
    start = Estimate(turn, middle, uncertainty.searched(middle, solid.radius))
    estimate, evidence = align(solid, start, [shots[0], *(each for each in shots[1:] if _sees(each, start, solid))])
    return estimate._replace(
        covariance=uncertainty.aligned(start.covariance, evidence) + uncertainty.unlike(middle, found.cue_odds)
    )


def _sees(shot: Shot, estimate: Estimate, solid: Solid) -> bool:
    return bool(estimate.seen_by(shot.pose).place[2] > NEAREST * solid.radius)


def _supported(solids: list[Solid], estimates: list[Estimate], search: Search) -> list[Estimate]:
    if not search.table:
        return on_shared_plane(solids, estimates)
    *normal, level = np.array(search.table) / np.linalg.norm(search.table[:3])
    side = -1 if level > 0 else 1  # the camera is above the table
    table = Plane(side * np.array(normal), side * level)
    return [on_table(solid, each, table) for solid, each in zip(solids, estimates, strict=True)]


def _with_covariance(found: Detection, covariance: Floats, symmetry: str) -> Detection:
    if symmetry == "round":  # its turn about its axis is no error
        axis, without = np.array(found.rotation)[:, 2], np.eye(6)
        without[3:, 3:] -= np.outer(axis, axis)
        covariance = without @ covariance @ without.T
    return replace(found, covariance=tuple(map(tuple, covariance.tolist())))
