"""SURF, for users who choose it: OpenCV's where their build has it, else the one in mahotas."""

import contextlib

import cv2
import numpy as np
from numpy.typing import NDArray

from recognition.errors import ModelError

Floats = NDArray[np.float32]

HESSIAN_THRESHOLD = 30
SIGMA_PER_SIZE = 1.2 / 9  # SURF's smallest filter is 9 pixels wide and stands for a Gaussian of 1.2
MARGIN = 32  # mahotas drops every keypoint whose window comes near the picture's edge


def surf(grey: NDArray[np.uint8], limit: int, mask: NDArray[np.uint8] | None = None) -> tuple[Floats, Floats]:
    """The `limit` strongest keypoints on `mask`, as `sift` gives them, with 64-value descriptors."""
    frames, descriptors = _from_opencv(grey, limit) or _from_mahotas(grey, limit)
    x, y = frames[:, :2].T.astype(int)
    kept = (x >= 0) & (x < grey.shape[1]) & (y >= 0) & (y < grey.shape[0])
    if mask is not None:
        kept[kept] = mask[y[kept], x[kept]] > 0
    return frames[kept], descriptors[kept]


def _from_opencv(grey: NDArray[np.uint8], limit: int) -> tuple[Floats, Floats] | None:
    with contextlib.suppress(AttributeError, cv2.error):  # the wheels are built without it
        detector = cv2.xfeatures2d.SURF.create(HESSIAN_THRESHOLD)
        strongest = sorted(detector.detect(grey), key=lambda point: -point.response)[:limit]
        points, descriptors = detector.compute(grey, strongest)
        frames = [(*point.pt, point.size * SIGMA_PER_SIZE, np.radians(point.angle)) for point in points]
        return np.array(frames, np.float32).reshape(-1, 4), np.array(descriptors if points else [], np.float32).reshape(
            -1, 64
        )
    return None


def _from_mahotas(grey: NDArray[np.uint8], limit: int) -> tuple[Floats, Floats]:
    try:
        from mahotas.features import surf as mahotas_surf
    except ImportError as error:
        raise ModelError(
            "SURF is not in this build of OpenCV, and mahotas is not installed. "
            "Install the extra `surf` (pip install mahotas), or train with the default configuration, which uses SIFT."
        ) from error
    padded = cv2.copyMakeBorder(grey, MARGIN, MARGIN, MARGIN, MARGIN, cv2.BORDER_REPLICATE)
    rows = mahotas_surf.surf(padded, threshold=0.1, max_points=limit).astype(np.float32)
    y, x, sigma, _, _, angle = rows[:, :6].T
    return np.column_stack([x - MARGIN, y - MARGIN, sigma, -angle % (2 * np.pi)]), np.nan_to_num(rows[:, 6:])
