"""Pictures without colour, in which every hue of a trained view would count as a mismatch."""

import cv2
import numpy as np
from numpy.typing import NDArray

from recognition.kernels.records import COLOUR, GRADIENT
from viewsphere_core.frame import Image

_LUMA = np.array([0.114, 0.587, 0.299], np.float32)[:, None]
# From a contrast in brightness and two hues back to one in blue, green and red: the inverse of `sampling.contrast`.
BY_CHANNEL = np.linalg.inv(np.array([[1 / 3, 1 / 3, 1 / 3], [-1, 0, 1], [-0.6, 1.2, -0.6]])).astype(np.float32)


def is_grey(image: Image) -> bool:
    glimpse = image[:: len(image) // 32 + 1, :: image.shape[1] // 32 + 1].astype(np.int16)
    return bool(abs(glimpse - glimpse[..., 1:2]).max() <= 2)


def without_colour(image: Image) -> Image:
    return np.asarray(cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR), np.uint8)


def grey_points(points: NDArray[np.int16]) -> NDArray[np.int16]:
    """Stored points (..., FIELDS, 16) as they would be had their views been taken in grey."""
    colours, gradients = (points[..., first : first + 3, :].astype(np.float32) for first in (COLOUR, GRADIENT))
    shares = colours * _LUMA
    level = shares.sum(axis=-2, keepdims=True)
    grey = points.copy()
    # Sampling lifts each channel by a share of their sum, and grey has more of the brightest than that sum has.
    grey[..., COLOUR : COLOUR + 3, :] = np.clip(level + 0.24 * (level - colours.mean(axis=-2, keepdims=True)), 1, 32767)
    grey[..., GRADIENT, :] = (shares * (BY_CHANNEL @ gradients)).sum(axis=-2) / level[..., 0, :]
    grey[..., GRADIENT + 1 : GRADIENT + 3, :] = 0
    return grey


def grey_patches(patches: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Likewise for patches (N, planes, side, side)."""
    grey = patches.copy()
    grey[:, :3] = (patches[:, :3] * _LUMA[..., None]).sum(axis=1, keepdims=True) + 0.5
    return grey
