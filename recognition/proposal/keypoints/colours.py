"""A check of poses by the object's colours at a few places, which keypoints on one flat face cannot give."""

import cv2
import numpy as np
from numpy.typing import NDArray

from viewsphere_core.frame import Image, Mask

SAMPLES = 64  # in a view
SMOOTHING = 0.03  # of the object's extent
CHROMA_SPREAD = 0.15
BRIGHTNESS_SPREAD = 0.3
MAX_CHANGE = (0.1, 0.1, 0.7)  # what another light may do to the two chroma values and the log brightness


def chroma(colours: NDArray[np.uint8]) -> tuple[NDArray[np.float32], NDArray[np.float32], NDArray[np.float32]]:
    """Two values that brightness leaves alone, and the brightness, of colours on the last axis."""
    blue, green, red = np.moveaxis(colours.astype(np.float32), -1, 0)
    total = blue + green + red + 30  # the offset greys the noise in the dark
    return 1.5 * (red - green) / total, (red + green - 2 * blue) / total, total


def sample_colours(image: Image, mask: Mask) -> tuple[NDArray, NDArray[np.uint8]]:
    """Places (x, y) spread over the mask, and the colours there."""
    stride = max(int(np.sqrt(cv2.countNonZero(mask) / SAMPLES)), 1)
    places = np.argwhere(mask[::stride, ::stride]) * stride
    if not len(places):
        places = np.argwhere(mask)
    y, x = places[np.arange(SAMPLES) * len(places) // SAMPLES].T
    return np.column_stack([x, y]), _smoothed(image, max(mask.shape))[y, x]


def agreement(image: Image, places: NDArray, colours: NDArray[np.uint8], extent: float) -> NDArray:
    """For each row of places and the colours expected there, 0 to 1: how many are seen, under some one light."""
    x, y = np.moveaxis(np.rint(places).astype(int).clip(0, np.array(image.shape[1::-1]) - 1), -1, 0)
    seen, expected = chroma(_smoothed(image, extent)[y, x]), chroma(colours)
    changes = np.stack([seen[0] - expected[0], seen[1] - expected[1], np.log(seen[2] / expected[2])], axis=1)
    light = np.clip(np.sort(changes)[..., SAMPLES // 2], np.negative(MAX_CHANGE), MAX_CHANGE)
    misfit = (changes - light[..., None]) / np.array([CHROMA_SPREAD, CHROMA_SPREAD, BRIGHTNESS_SPREAD])[:, None]
    return np.exp(-0.5 * (misfit**2).sum(axis=1)).mean(axis=1)


def _smoothed(image: Image, extent: float) -> NDArray:
    side = 2 * int(SMOOTHING * extent / 2) + 1
    return cv2.blur(image, (side, side))
