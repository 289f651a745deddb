"""A picture's keypoints, with descriptors of 64 bytes."""

import functools
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from recognition.proposal.keypoints.colours import chroma
from recognition.proposal.keypoints.config import SparseConfig
from recognition.proposal.keypoints.sift import sift
from recognition.proposal.keypoints.surf import surf
from viewsphere_core.frame import Image, Mask

LENGTH = 64  # one cache line
HUES = 8  # of those, where there is colour: two chroma values at four places
UNIT = 200  # the stored length of a unit vector
HUE_WEIGHT = 0.45
PIXELS_PER_KEYPOINT = 80


class Keypoints(NamedTuple):
    frames: NDArray[np.float32]  # rows of x, y, sigma and orientation (radians, from x towards y)
    descriptors: NDArray[np.int8]


def find_keypoints(image: Image, config: SparseConfig, zoom: float, mask: Mask | None = None) -> Keypoints:
    """The keypoints on `mask`, found in the picture enlarged by `zoom` and given in its own pixels."""
    size = tuple(max(round(side * zoom), 8) for side in image.shape[1::-1])
    stretch = np.divide(size, image.shape[1::-1])
    zoomed: NDArray = cv2.resize(image, size, interpolation=cv2.INTER_AREA if zoom < 1 else cv2.INTER_LINEAR)
    zoomed_mask: NDArray | None = (
        None if mask is None else cv2.resize(mask, size, interpolation=cv2.INTER_NEAREST_EXACT)
    )
    detector = sift if config.features == "sift" else surf
    limit = size[0] * size[1] // PIXELS_PER_KEYPOINT + 1
    frames, shapes = detector(np.asarray(cv2.cvtColor(zoomed, cv2.COLOR_BGR2GRAY), np.uint8), limit, zoomed_mask)

    descriptors = shapes @ _smooth_basis(shapes.shape[1])[:, : LENGTH - HUES * config.colour]
    if config.colour:
        descriptors = np.hstack([descriptors, HUE_WEIGHT * _hues(zoomed, frames)])
    frames[:, :2] = (frames[:, :2] + 0.5) / stretch - 0.5
    frames[:, 2] /= zoom
    return Keypoints(frames, np.rint(UNIT * descriptors).clip(-127, 127).astype(np.int8))


@functools.cache
def _smooth_basis(length: int) -> NDArray[np.float32]:
    """Orthonormal columns for a 4 x 4 grid of histograms, smoothest first: those hold what a new view leaves alone."""
    bins = length // 16
    cosines = np.cos(np.outer(np.arange(4) + 0.5, np.arange(4)) * np.pi / 4)
    harmonic = (np.arange(bins) + 1) // 2
    phase = 2 * np.pi * np.outer(np.arange(bins), harmonic) / bins
    circular = np.where(np.arange(bins) % 2 | (harmonic == 0), np.cos(phase), np.sin(phase))
    basis = np.kron(np.kron(cosines, cosines), circular)
    roughness = np.add.outer(np.add.outer(np.arange(4) ** 2, np.arange(4) ** 2), 1.5 * harmonic**2).ravel()
    roughness[0] = np.inf  # the sum of a normalised descriptor says little, and would not fit a byte
    return (basis / np.linalg.norm(basis, axis=0))[:, np.argsort(roughness, kind="stable")].astype(np.float32)


def _hues(image: Image, frames: NDArray[np.float32]) -> NDArray[np.float32]:
    """Two chroma values, which brightness leaves alone, one sigma from each keypoint in four directions."""
    directions = frames[:, 3:] + np.arange(4, dtype=np.float32) * np.float32(np.pi / 2)
    x = np.rint(frames[:, :1] + frames[:, 2:3] * np.cos(directions)).astype(int).clip(0, image.shape[1] - 1)
    y = np.rint(frames[:, 1:2] + frames[:, 2:3] * np.sin(directions)).astype(int).clip(0, image.shape[0] - 1)
    return np.hstack(chroma(cv2.blur(image, (3, 3))[y, x])[:2])
