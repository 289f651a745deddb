"""Objects stored by earlier releases or under other networks, brought up to date in memory. No file changes."""

import cv2
import numpy as np
from numpy.typing import NDArray

from recognition.kernels.records import (
    COLOUR,
    COLOUR_POINT,
    FIELDS,
    FIXED_POINT,
    GRADIENT,
    NORMAL_X,
    PATCH_RADIUS,
    PATCH_SIDE,
    STAGES,
)
from recognition.kernels.sampling import BY_CHANNEL
from recognition.kernels.simd import WIDTH
from recognition.learned import Arrays
from recognition.modelling.keyviews import Cutout
from recognition.modelling.library import PREFIX, summary_of
from recognition.modelling.patches import patch_of
from recognition.modelling.points import contour_loops
from recognition.proposal.templates.weights import MADE_BY, networks_mark, template_arrays


def current(stored: Arrays) -> Arrays:
    if PREFIX + "points" not in stored or np.array_equal(stored.get(PREFIX + MADE_BY, ()), networks_mark()):
        return stored
    dense = {name.removeprefix(PREFIX): array for name, array in stored.items() if name.startswith(PREFIX)}
    if "patches" not in dense:  # format 1
        dense["inverse_depth"] = dense["nearness"]
        views = zip(dense["points"], dense["centres"], dense["radii"], strict=True)
        dense["patches"] = np.stack([_painted(*view, dense["inverse_depth"][0]) for view in views])
    dense |= summary_of(dense) | template_arrays(dense["patches"][dense["template_views"]])
    return {**stored, **{PREFIX + name: array for name, array in dense.items()}}


def _painted(points: NDArray, centre: NDArray, radius: float, inverse_depth: float) -> NDArray[np.uint8]:
    """A view's patch, filled in between its points."""
    stage = STAGES[-1]
    fields = points[stage.contour :].transpose(0, 2, 1).reshape(-1, FIELDS).astype(np.float32)
    places, normals = fields[:, :3] / FIXED_POINT, fields[:, NORMAL_X : NORMAL_X + 2] / FIXED_POINT
    seen = places[:, :2] / (1 + inverse_depth * places[:, 2:]) - centre[:2] / (1 + inverse_depth * centre[2])
    pixels, contour = seen * (PATCH_RADIUS / radius) + (PATCH_SIDE - 1) / 2, (stage.edges - stage.contour) * WIDTH
    fine = np.zeros((4 * PATCH_SIDE,) * 2, np.uint8)
    cv2.fillPoly(fine, [np.rint(4 * loop + 1.5).astype(np.int32) for loop in contour_loops(pixels[:contour])], 255)
    coverage = cv2.resize(fine, (PATCH_SIDE,) * 2, interpolation=cv2.INTER_AREA) * np.float32(1 / 255)

    contrast = fields[:, GRADIENT : GRADIENT + 3] / FIXED_POINT @ BY_CHANNEL.T
    contrast[:contour] = 0
    sides = np.array([-1, 1])[:, None, None]
    lifted = (fields[:, COLOUR : COLOUR + 3] / COLOUR_POINT * (1 + sides * contrast)).reshape(-1, 3) - 9
    colours = lifted - lifted.sum(axis=1, keepdims=True) * (0.08 / 1.24)  # the inverse of `sampling.colour_at`
    image = _interpolated((pixels + 0.8 * sides * normals).reshape(-1, 2), colours)
    depths = cv2.resize(
        _interpolated(pixels, places[:, 2:] - centre[2]), None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA
    )
    return patch_of(Cutout(image.clip(0, 255).astype(np.uint8), coverage, PATCH_RADIUS), np.divide(depths, radius))


def _interpolated(pixels: NDArray, values: NDArray) -> NDArray[np.float32]:
    """Normalised convolution, in which near values far outweigh distant ones."""
    sums = np.zeros((PATCH_SIDE, PATCH_SIDE, values.shape[1] + 1), np.float32)
    columns, rows = np.rint(pixels).astype(int).clip(0, PATCH_SIDE - 1).T
    np.add.at(sums, (rows, columns), np.column_stack([values, np.ones(len(values))]))
    spread = (
        cv2.GaussianBlur(sums, (0, 0), 0.7) + 0.02 * cv2.GaussianBlur(sums, (0, 0), 2.5) + 1e-5 * sums.mean(axis=(0, 1))
    )
    return spread[..., :-1] / spread[..., -1:]
