"""A key view's patch: its colours, coverage and depths, at the size that the comparator takes."""

import cv2
import numpy as np
from numpy.typing import NDArray

from recognition.kernels.records import CELL, CELLS, COVERAGE, DEPTH_POINT, DEPTH_ZERO, PATCH_RADIUS, PATCH_SIDE
from recognition.modelling.keyviews import Cutout
from viewsphere_core.geometry import Floats

CELL_MIDDLES = (np.mgrid[:CELLS, :CELLS][::-1].reshape(2, -1).T - (CELLS - 1) / 2) * CELL / PATCH_RADIUS
"""x and y of each cell, in radii from the middle of the circle round the object."""


def patch_of(cutout: Cutout, depths: Floats) -> NDArray[np.uint8]:
    """`depths` are those at CELL_MIDDLES, in radii behind the view's centre."""
    image, coverage = cutout.shrunk(PATCH_RADIUS, PATCH_SIDE, (PATCH_SIDE - 1) / 2)
    # Smoothed, because a step in depth would tear the warped query.
    smooth = cv2.GaussianBlur(depths.reshape(CELLS, CELLS).astype(np.float32), (3, 3), 0.7)
    depth = cv2.resize(smooth, (PATCH_SIDE, PATCH_SIDE)) * DEPTH_POINT + DEPTH_ZERO
    return np.clip(np.array([*image.transpose(2, 0, 1), 255 * coverage, depth]) + 0.5, 0, 255).astype(np.uint8)


def cutout_of(patch: NDArray[np.uint8]) -> Cutout:
    return Cutout(
        np.ascontiguousarray(patch[:3].transpose(1, 2, 0)), patch[COVERAGE] * np.float32(1 / 255), PATCH_RADIUS
    )


def edge_share(patches: NDArray[np.uint8]) -> float:
    """The share of the object, in these patches, where a colour changes by a quarter from one pixel to the next."""
    logs = np.log(patches[:, :3] + np.float32(20))
    steps = abs(np.diff(logs, axis=2))[..., :-1].max(axis=1) + abs(np.diff(logs, axis=3))[:, :, :-1].max(axis=1)
    return float(np.average(steps > 0.25, weights=(patches[:, COVERAGE, 1:, 1:] > 250) + 1e-6))
