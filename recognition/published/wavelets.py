"""The papers' wavelet features: for each cell and channel, the log of its brightness and the log of its detail."""

from typing import Literal

import cv2
import numpy as np
import pywt
from numpy.typing import NDArray

from viewsphere_core.frame import Image
from viewsphere_core.jit import compiled

ColourSpace = Literal["grey", "rgb", "lab"]

FLOOR = 1.0  # grey levels: a flat or black cell would give ln 0, and less than this is noise

_CONVERSIONS = {"grey": cv2.COLOR_BGR2GRAY, "rgb": cv2.COLOR_BGR2RGB, "lab": cv2.COLOR_BGR2Lab}
_LOW_AND_HIGH = np.array(pywt.Wavelet("haar").filter_bank[:2])
_HAAR_STEP = (np.kron(_LOW_AND_HIGH, _LOW_AND_HIGH) / 2).astype(np.float32)  # halved, so that a step averages


def in_colour_space(image: Image, space: ColourSpace) -> NDArray[np.uint8]:
    """Height x width x channels. Lab is in OpenCV's 8-bit form, whose offset of 128 keeps the signs of a and b."""
    return np.atleast_3d(cv2.cvtColor(image, _CONVERSIONS[space])).astype(np.uint8, copy=False)


def haar_features(channels: NDArray[np.uint8], level: int, stride: int | None = None) -> NDArray[np.float32]:
    """Features of the cells of 2^level pixels whose corners lie `stride` apart (side by side, unless given).

    With b and d0, d1, d2 from the last of `level` Haar steps, each channel gives ln(2^-level |b|) and then
    ln(2^-level (|d0| + |d1| + |d2|)). The shape is rows x columns x (2 x channels); cells cut by the edge are left out.
    """
    if channels.ndim != 3 or channels.dtype != np.uint8 or level < 1:
        raise ValueError(f"need uint8 (H, W, C) and a level from 1; got {channels.dtype} {channels.shape} and {level}")
    side = 2**level
    stride = stride or side
    rows, columns = (max((length - side) // stride + 1, 0) for length in channels.shape[:2])
    features = np.empty((rows, columns, 2 * channels.shape[2]), np.float32)
    _last_step(np.atleast_3d(cv2.integral(channels)), side // 2, stride, _HAAR_STEP, features)
    return np.log(features, out=features)


@compiled(fastmath=True)
def _last_step(sums: NDArray, half: int, stride: int, filters: NDArray, out: NDArray) -> None:
    """The steps before the last only average each quarter of the cell, which the integral image gives at once."""
    to_mean, weight = np.float32(1 / half**2), np.float32(1 / (2 * half))
    for row in range(out.shape[0]):
        top, middle, bottom = sums[row * stride], sums[row * stride + half], sums[row * stride + 2 * half]
        for column in range(out.shape[1]):
            x0, x1, x2 = (
                np.uint64(column * stride),
                np.uint64(column * stride + half),
                np.uint64(column * stride + 2 * half),
            )
            for c in range(sums.shape[2]):
                # Differences in 32 bits stay right where the sums of a large picture have wrapped.
                q0 = to_mean * np.float32(np.int32(middle[x1, c] - middle[x0, c] - top[x1, c] + top[x0, c]))
                q1 = to_mean * np.float32(np.int32(middle[x2, c] - middle[x1, c] - top[x2, c] + top[x1, c]))
                q2 = to_mean * np.float32(np.int32(bottom[x1, c] - bottom[x0, c] - middle[x1, c] + middle[x0, c]))
                q3 = to_mean * np.float32(np.int32(bottom[x2, c] - bottom[x1, c] - middle[x2, c] + middle[x1, c]))
                low = filters[0, 0] * q0 + filters[0, 1] * q1 + filters[0, 2] * q2 + filters[0, 3] * q3
                detail = np.float32(0)
                for k in range(1, 4):
                    detail += abs(filters[k, 0] * q0 + filters[k, 1] * q1 + filters[k, 2] * q2 + filters[k, 3] * q3)
                out[row, column, 2 * c] = weight * max(abs(low), np.float32(FLOOR))
                out[row, column, 2 * c + 1] = weight * max(detail, np.float32(FLOOR))
