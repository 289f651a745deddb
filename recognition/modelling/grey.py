"""Pictures without colour, in which every hue of a trained view would count as a mismatch."""

import cv2
import numpy as np
from numpy.typing import NDArray

from recognition.kernels.sampling import LUMA
from viewsphere_core.frame import Image


def is_grey(image: Image) -> bool:
    glimpse = image[:: len(image) // 32 + 1, :: image.shape[1] // 32 + 1].astype(np.int16)
    return bool(abs(glimpse - glimpse[..., 1:2]).max() <= 2)


def without_colour(image: Image) -> Image:
    return np.asarray(cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR), np.uint8)


def grey_patches(patches: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Patches (N, planes, side, side) as they would be had their views been taken in grey."""
    grey = patches.copy()
    grey[:, :3] = (patches[:, :3] * LUMA[:, None, None]).sum(axis=1, keepdims=True) + 0.5
    return grey
