"""A view's template: weights on a window's rings, whose sum is the log odds of the view against clutter.

Gaussian densities with one covariance give such weights in closed form, but clutter is far from Gaussian. So a small
network, the same for every object, turns what the view shows at each sample of the rings into that sample's weights.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from recognition.kernels.simd import WIDTH
from recognition.modelling.keyviews import Cutout
from recognition.modelling.library import GREY
from recognition.modelling.patches import cutout_of
from recognition.modelling.views import farthest_first
from recognition.networks.perceptron import fingerprint, network
from recognition.proposal.templates.cells import BORDER, EDGE_CHANNELS, USUAL, cell_features
from recognition.proposal.templates.rings import (
    BASIS_POINT,
    EMBEDDING,
    HARMONIC_OF_TERM,
    HARMONICS,
    RADIUS,
    REDUCED,
    RINGS,
    SPOKES,
    TERMS,
    TO_TERMS,
    WEIGHT_POINT,
    on_rings,
)

MADE_BY = "templates_made_by"
LAYOUT = 4  # of the stored weights
TERM_GAIN = np.float32(1 / SPOKES**2)
SIDE = 4 * BORDER + 2  # pixels, so that the window's centre is a cell's


def networks_mark() -> NDArray[np.uint64]:
    """Templates are good only with the networks that made them."""
    return np.array([fingerprint("template", "embedding"), LAYOUT], np.uint64)


def template_arrays(patches: NDArray[np.uint8]) -> dict[str, NDArray]:
    """What a model keeps of these views' templates, for pictures in colour and in grey."""
    cutouts, arrays = [cutout_of(patch) for patch in patches], {MADE_BY: networks_mark()}
    for prefix, shown in (("", cutouts), (GREY, [each.in_grey() for each in cutouts])):
        templates = learn_templates(np.stack([appearance_on_rings(each) for each in shown]))
        arrays |= {prefix + name: array for name, array in templates.items()}
    return arrays


def appearance_on_rings(cutout: Cutout) -> NDArray[np.float32]:
    """What the view shows at and around each sample, and as a whole: shape (RINGS * SPOKES, features)."""
    image, coverage = cutout.shrunk(2 * RADIUS, SIDE, 2 * BORDER + 0.5)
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


def learn_templates(appearances: NDArray[np.float32]) -> dict[str, NDArray]:
    outputs = network("template")(appearances.reshape(-1, appearances.shape[2]))
    weights, embeddings = weights_from(outputs.reshape(*appearances.shape[:2], -1))
    return {"templates": stored_templates(weights, embeddings), "typical_embeddings": _typical(embeddings, WIDTH)}


def stored_templates(weights: NDArray[np.float32], embeddings: NDArray[np.float32]) -> NDArray[np.int16]:
    """The basis for `rings.reduce_terms`, then each sixteen views' weights for `rings.best_rolls`."""
    parts = [_principal(weights[:, each == HARMONIC_OF_TERM], each) for each in range(HARMONICS)]
    bases, reduced = zip(*parts, strict=True)
    by_view = np.stack([*reduced, embeddings[:, :WIDTH] + 1j * embeddings[:, WIDTH:]], axis=1) * WEIGHT_POINT
    blocks = np.pad(by_view, ((0, -len(by_view) % WIDTH), (0, 0), (0, 0))).reshape(-1, WIDTH, REDUCED, WIDTH)
    rows = np.concatenate([*(each * BASIS_POINT for each in bases), *blocks.transpose(0, 2, 3, 1)])
    return np.stack([rows.real, rows.imag], axis=-1).round().clip(-32767, 32767).astype(np.int16)


def _principal(weights: NDArray[np.float32], harmonic: int) -> tuple[NDArray, NDArray]:
    """Sixteen principal components of the views' weights on one harmonic, and each view's share of each.

    An object's views are much alike, so these hold nearly all of the weights, and take a third of the time to apply.
    """
    rows = (weights[:, :, 0] + 1j * weights[:, :, 1] if harmonic else weights[:, :, 0]).reshape(len(weights), -1)
    basis = np.linalg.eigh(rows.T @ rows.conj())[1][:, -WIDTH:]
    return basis.reshape(-1, WIDTH, WIDTH), rows @ basis.conj()


def _typical(vectors: NDArray[np.float32], count: int) -> NDArray[np.float32]:
    """The centres of `count` clusters."""
    centres = vectors[np.resize(farthest_first(vectors, count), count)]
    for _ in range(3):
        nearest = ((vectors[:, None] - centres) ** 2).sum(axis=2).argmin(axis=1)
        for index in np.unique(nearest):
            centres[index] = vectors[nearest == index].mean(axis=0)
    return centres
