"""Smaller copies of pictures."""

import math

import cv2
import numpy as np
from numpy.typing import NDArray


def shrunk(picture: NDArray, *, longer: float = math.inf, shorter: float = math.inf) -> NDArray[np.uint8]:
    """Averaged down until its longer and shorter sides are within these pixels. A small one is returned as it is."""
    scale = min(longer / max(picture.shape[:2]), shorter / min(picture.shape[:2]))
    if scale >= 1:
        return picture
    width, height = (max(round(side * scale), 1) for side in picture.shape[1::-1])
    # Halving is several times quicker than any other ratio.
    while all(side % 2 == 0 and side >= 2 * least for side, least in zip(picture.shape, (height, width), strict=False)):
        picture = cv2.resize(picture, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return np.asarray(cv2.resize(picture, (width, height), interpolation=cv2.INTER_AREA), np.uint8)
