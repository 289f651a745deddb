"""From a search's detections to poses in millimetres: aligned, rested on the table, and with their covariances."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from recognition.detection import Detection, Search, box_round
from recognition.kernels.cores import side_by_side
from recognition.labelling import Labelling
from recognition.metric import uncertainty
from recognition.metric.alignment import CalibratedImage, align
from recognition.metric.solid import Estimate, Solid
from recognition.metric.support import Plane, on_shared_plane, on_table
from viewsphere_core.geometry import Floats
from viewsphere_core.transform import Transform

NEAREST = 1.2  # radii from the camera; a nearer solid cannot be drawn
SEEN_AGAIN = 0.1  # the score from which another picture shows an object where the first one puts it


class Known(NamedTuple):
    labelling: Labelling
    solid: Solid | None  # only the default methods keep one
    symmetry: str


class OtherView(NamedTuple):
    """A further picture of the scene."""

    shot: CalibratedImage
    pose: Transform  # of the first camera, in this one
    follow: Callable[[list[Detection]], list[Detection | None]]  # refines detections in this picture's pixels


def located(
    detections: Sequence[Detection],
    known: Callable[[str], Known],
    shot: CalibratedImage,
    search: Search,
    others: Sequence[OtherView] = (),
) -> list[Detection]:
    """The detections are in `shot`, and so are the results."""
    results = [known(each.object).labelling.located(each, shot.camera) for each in detections]
    estimates = _estimates(dict(enumerate(results)), known, shot)
    solids = {number: solid for number in estimates if (solid := known(results[number].object).solid)}
    for view in others:
        expected = {}
        for number, estimate in estimates.items():
            found, there = results[number], estimate.seen_by(view.pose.matrix)
            if start := _expected(found, known(found.object).labelling, solids[number], there, view.shot):
                expected[number] = start
        seen = {
            number: known(each.object).labelling.located(each, view.shot.camera)
            for number, each in zip(expected, view.follow([*expected.values()]), strict=True)
            if each and each.score >= SEEN_AGAIN
        }
        for number, estimate in _estimates(seen, known, view.shot).items():
            estimates[number] = estimates[number].fused(estimate.seen_by(view.pose.inverse.matrix))
    estimates = dict(zip(estimates, _supported([*solids.values()], [*estimates.values()], search), strict=True))
    for number, found in enumerate(results):
        if not found.pose:
            continue
        (labelling, _, symmetry), place = known(found.object), np.array(found.translation_mm)
        if number in estimates:
            estimate, solid = estimates[number], solids[number]
            doubt = uncertainty.mistaken(estimate.place, solid.radius, found.score)
            turn, place, covariance = estimate._replace(covariance=estimate.covariance + doubt).about(-solid.middle)
            found = labelling.relocated(found, turn, place, shot.camera, upright=search.mode == "rig")
        else:
            radius = max(found.box[2:]) / 2 * float(np.linalg.norm(place)) / shot.camera.magnification(place)
            covariance = uncertainty.UNALIGNED * uncertainty.searched(place, radius)
            covariance += uncertainty.mistaken(place, radius, found.score)
        results[number] = _with_covariance(found, covariance, symmetry)
    return results


def _estimates(
    detections: dict[int, Detection], known: Callable[[str], Known], shot: CalibratedImage
) -> dict[int, Estimate]:
    """Aligned with one picture, for those that have a solid to draw."""
    tasks = {
        number: partial(_aligned, found, solid, shot)
        for number, found in detections.items()
        if found.pose and (solid := known(found.object).solid)
        if np.linalg.norm(found.pose.points(solid.middle)) > NEAREST * solid.radius
    }
    return dict(zip(tasks, side_by_side(*tasks.values()), strict=True))


def _aligned(found: Detection, solid: Solid, shot: CalibratedImage) -> Estimate:
    turn = np.array(found.rotation)
    middle = turn @ solid.middle + found.translation_mm
    start = Estimate(turn, middle, uncertainty.searched(middle, solid.radius))
    estimate, evidence = align(solid, start, shot)
    return estimate._replace(
        covariance=uncertainty.aligned(start.covariance, evidence) + uncertainty.unlike(middle, found.cue_odds)
    )


def _expected(
    found: Detection, labelling: Labelling, solid: Solid, estimate: Estimate, shot: CalibratedImage
) -> Detection | None:
    """The detection that this estimate would be in another picture, if its middle lies in it."""
    if estimate.place[2] < NEAREST * solid.radius:
        return None
    middle = shot.camera.project(estimate.place[None])[0]
    if not ((middle >= 0) & (middle < shot.image.shape[1::-1])).all():
        return None
    turn, place, _ = estimate.about(-solid.middle)
    points = shot.camera.project(solid.extremes @ turn.T + estimate.place)
    found = replace(found, box=box_round(points), outline=tuple(map(tuple, points.tolist())), alternatives=())
    return labelling.relocated(found, turn, place, shot.camera, upright=False)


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
