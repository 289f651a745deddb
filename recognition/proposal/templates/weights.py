"""A view's template: weights on a window's rings, whose sum is the log odds of the view against clutter.

Gaussian densities with one covariance give such weights in closed form, but clutter is far from Gaussian. So a small
network, the same for every object, turns what the view shows at each sample of the rings into that sample's weights.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from recognition.kernels.simd import WIDTH
from recognition.modelling.keyviews import KeyView
from recognition.proposal.templates.cells import BORDER, EDGE_CHANNELS, USUAL, cell_features
from recognition.proposal.templates.rings import EMBEDDING, RADIUS, RINGS, SPOKES, TERMS, TO_TERMS, on_rings

TERM_GAIN = np.float32(1 / SPOKES**2)
WEIGHT_POINT = 1024  # weights are kept as int16, which halves the memory that the scan runs through
SIDE = 4 * BORDER + 2  # pixels, so that the window's centre is a cell's


def appearance_on_rings(key: KeyView) -> NDArray[np.float32]:
    """What the view shows at and around each sample, and as a whole: shape (RINGS * SPOKES, features)."""
    image, coverage = key.shrunk(2 * RADIUS, SIDE, 2 * BORDER + 0.5)
    silhouette = cv2.cvtColor((60 + 120 * coverage).astype(np.uint8), cv2.COLOR_GRAY2BGRA)
    inner, contour = (
        cell_features(np.asarray(picture, np.uint8))[BORDER:-BORDER, BORDER:-BORDER]
        for picture in (cv2.cvtColor(image, cv2.COLOR_BGR2BGRA), silhouette)
    )
    inside = cv2.resize(coverage, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)[..., None]
    inner, outline = inner * inside, np.dstack([(contour + USUAL)[..., :EDGE_CHANNELS], inside])
    near_and_far = [
        on_rings(np.asarray(cv2.GaussianBlur(cells, (0, 0), blur, borderType=cv2.BORDER_CONSTANT)), BORDER) * gain
        for cells in (inner, outline)
        for blur, gain in ((0.6, 2), (1.6, 3))
    ]
    area = float(inside.sum()) + 1e-3
    whole = np.append(2 * inner.sum(axis=(0, 1))[EDGE_CHANNELS - 1 :] / area, area / (np.pi * RADIUS**2))
    rings = np.eye(RINGS)[:, None].repeat(SPOKES, axis=1)
    parts = [*near_and_far, np.broadcast_to(whole, (RINGS, SPOKES, len(whole))), rings]
    return np.concatenate(parts, axis=2, dtype=np.float32).reshape(RINGS * SPOKES, -1)


def weights_from(outputs: NDArray[np.float32]) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """The network's outputs (views, samples, 16 + EMBEDDING) as weights on a window's terms and on its embedding."""
    terms = (TO_TERMS * TERM_GAIN) @ np.ascontiguousarray(outputs[..., :WIDTH])
    return terms.reshape(-1, TERMS, 2, WIDTH), outputs[..., WIDTH : WIDTH + EMBEDDING].mean(axis=1)
