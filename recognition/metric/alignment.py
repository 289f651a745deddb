"""Render and compare: a solid's edges are found in a picture, and Gauss-Newton steps move it onto them.

Blur, sharpening and a mesh's own errors all move a contour outward or inward. That would pass for a change of depth,
so it is a seventh unknown.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from recognition.metric import edges as fields
from recognition.metric.edges import choose_edges, match_edges
from recognition.metric.rendering import lit, render
from recognition.metric.solid import Estimate, Solid
from viewsphere_core.camera import Intrinsics
from viewsphere_core.frame import Image
from viewsphere_core.geometry import Floats, cross_matrix, facing

# The solid's radius in a close-up, in pixels. Its colours hold no more than the second; its contour does.
SMALLEST, COLOURED, LARGEST = 48.0, 72.0, 400.0
ROUNDS, STILL = 3, 0.3  # and the step, in pixels, that ends them early
BLUR = 0.7  # of a usual camera, in its pixels
EDGE_NOISE, SWELLING = 0.25, 0.2  # in its pixels: the errors of an edge however sharp, and of all the contour alike
TOLERANCES = (9.0, 5.0, 3.0, 3.0)  # of Cauchy's weights, in standard deviations
START_TRUST = 2.0
UNKNOWNS = 7


class CalibratedImage(NamedTuple):
    image: Image
    camera: Intrinsics


class Evidence(NamedTuple):
    """A row for each edge. Lengths are the camera's pixels."""

    slopes: Floats  # (N, UNKNOWNS)
    offsets: Floats
    variances: Floats
    likenesses: Floats  # 0 for an edge that was not found
    on_contour: NDArray[np.bool_]


def align(solid: Solid, start: Estimate, shot: CalibratedImage) -> tuple[Estimate, Evidence]:
    """The estimate moved onto the picture; and the last evidence, with the offsets that are left."""
    estimate, moved = start, np.zeros(UNKNOWNS)
    prior = np.diag(np.full(UNKNOWNS, SWELLING**-2))
    prior[:6, :6] = START_TRUST * np.linalg.inv(start.covariance)
    size = shot.camera.magnification(start.place) * solid.radius / float(np.linalg.norm(start.place))
    limits = [COLOURED] * ROUNDS + [each for each in (math.sqrt(COLOURED * LARGEST), LARGEST) if size > each / 1.8]
    inner = None
    while limits:
        limit = limits.pop(0)
        evidence = _measure(solid, estimate, shot, size, limit)
        if inner and limit > COLOURED:  # only the contour was measured anew
            evidence = Evidence._make(map(np.concatenate, zip(evidence, inner, strict=True)))
        step = _solve(evidence, prior, moved)
        estimate, moved[:6] = estimate.changed(step), moved[:6] + step[:6]
        shift = evidence.slopes[:, :6] @ step[:6]
        evidence = evidence._replace(offsets=evidence.offsets - shift)
        inner = Evidence._make(each[~evidence.on_contour] for each in evidence)
        if limit == COLOURED and shift @ shift < len(shift) * (STILL * max(size / COLOURED, 1)) ** 2:
            limits = [each for each in limits if each > COLOURED]
    return estimate, evidence._replace(offsets=evidence.offsets - evidence.slopes[:, 6] * step[6])


def _measure(solid: Solid, estimate: Estimate, shot: CalibratedImage, size: float, limit: float) -> Evidence:
    """In a close-up: the picture of a pinhole that stands where the camera does, and faces the solid."""
    turn, distance = facing(estimate.place), float(np.linalg.norm(estimate.place))
    radius = min(max(size, SMALLEST), limit)
    zoom, focal = radius / size, radius * distance / solid.radius
    side = 2 * round(radius / math.sqrt(max(1 - (solid.radius / distance) ** 2, 0.25)) + 8)
    picture, inside = _close_up(shot, turn, focal, side, round(1 / zoom + 0.2))
    planes = render(solid, turn @ estimate.turn, np.array([0, 0, distance]), focal, side)
    expected = cv2.GaussianBlur(lit(planes, picture), (0, 0), BLUR * max(zoom, 1))
    edges = choose_edges(planes, expected, max(4, side // 48), limit <= COLOURED)
    edges = edges[inside[edges[:, fields.Y].astype(int), edges[:, fields.X].astype(int)]]
    colours, coverage = cv2.convertScaleAbs(expected), cv2.convertScaleAbs(expected[..., 3], alpha=255)
    pixels = [each.view(np.uint32).ravel() for each in (colours, cv2.cvtColor(picture, cv2.COLOR_BGR2BGRA))]
    match_edges(edges, pixels[0], coverage.astype(np.uint32).ravel(), pixels[1], math.sqrt(max(zoom, 1)))

    x, y, z, normal_x, normal_y, on_contour, offsets, variances, likenesses = edges.T
    u, v = (x - (side - 1) / 2) / focal, (y - (side - 1) / 2) / focal
    along = np.column_stack([normal_x, normal_y, -normal_x * u - normal_y * v]) * (focal / zoom / z)[:, None]
    arms = np.column_stack([u * z, v * z, z - distance])
    slopes = np.column_stack([along @ turn, (cross_matrix(arms) @ along[..., None])[..., 0] @ turn, on_contour])
    variances = variances / zoom**2 + (EDGE_NOISE / min(zoom, 1)) ** 2
    return Evidence(slopes, offsets / zoom, variances, likenesses, on_contour > 0)


def _close_up(
    shot: CalibratedImage, aside: Floats, focal: float, side: int, finer: int
) -> tuple[Image, NDArray[np.bool_]]:
    """Resampled `finer` times too large and then averaged; and which of its pixels the picture holds."""
    finer = min(max(finer, 1), 4)
    lens = Intrinsics(focal * finer, focal * finer, (side * finer - 1) / 2, (side * finer - 1) / 2)
    whole, fractions = shot.camera.maps_to(lens, (side * finer, side * finer), aside)
    smooth = cv2.INTER_CUBIC if finer == 1 else cv2.INTER_LINEAR
    picture = cv2.remap(shot.image, whole, fractions, smooth, borderMode=cv2.BORDER_REPLICATE)
    height, width = shot.image.shape[:2]
    inside = cv2.inRange(whole[::finer, ::finer], (3, 3), (width - 4, height - 4)) > 0
    return np.asarray(cv2.resize(picture, (side, side), interpolation=cv2.INTER_AREA), np.uint8), inside


def _solve(evidence: Evidence, prior: Floats, moved: Floats) -> Floats:
    slopes, offsets, variances, likenesses, _ = evidence
    step = np.zeros(UNKNOWNS)
    for tolerance in TOLERANCES:
        weighted = slopes.T * (likenesses / (variances + ((offsets - slopes @ step) / tolerance) ** 2))
        step[:] = np.linalg.solve(weighted @ slopes + prior, weighted @ offsets - prior @ moved)
    return step
