"""Keypoints on the object and round it."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from recognition.proposal.keypoints.sift import sift
from viewsphere_core.frame import Image, Mask
from viewsphere_core.geometry import Floats

OBJECT_KEYPOINTS, BACKDROP_KEYPOINTS = 1000, 1200
OBJECT_EXTENT, PICTURE_EXTENT, MOST_ZOOM = 640, 960, 3.0  # smaller ones are enlarged to so many pixels
SLANT, SLANT_DIRECTIONS = 0.55, (0, 45, 90, 135)
SAME_PLACE = 1.5  # pixels


class Features(NamedTuple):
    """A keypoint may have several rows, with descriptors for several orientations and slants."""

    places: Floats  # (N, 2) pixels
    sizes: Floats
    descriptors: NDArray[np.float32]
    on_object: NDArray[np.bool_]
    keypoints: NDArray[np.intp]  # the same number for rows of the same keypoint

    def only(self, rows: NDArray) -> "Features":
        return Features(*(each[rows] for each in self))


def find_features(picture: Image, mask: Mask | None) -> Features:
    """The object is also described as it would look from aside, as in ASIFT (Morel and Yu, 2009)."""
    grey = np.asarray(cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY), np.uint8)
    mask = np.zeros_like(grey) if mask is None else mask
    # The outline slides over the surface as the object turns, so what lies on it belongs to neither.
    inside, near = cv2.erode(mask, np.ones((3, 3), np.uint8)), cv2.dilate(mask, np.ones((7, 7), np.uint8))
    found = [_found(grey, 255 - near, _zoom(PICTURE_EXTENT, max(grey.shape)), BACKDROP_KEYPOINTS)]
    if inside.any():
        zoom = _zoom(OBJECT_EXTENT, max(cv2.boundingRect(mask)[2:]))
        found.append(_found(grey, inside, zoom, OBJECT_KEYPOINTS))
        for turn in np.radians(SLANT_DIRECTIONS):
            squeeze = np.array([[SLANT * np.cos(turn), SLANT * np.sin(turn)], [-np.sin(turn), np.cos(turn)]])
            found.append(_found(grey, inside, squeeze @ zoom, OBJECT_KEYPOINTS // 2))
    places, sizes, descriptors = map(np.concatenate, zip(*found, strict=True))
    _, firsts, keypoints = np.unique(np.rint(places / SAME_PLACE) @ (1, 1j), return_index=True, return_inverse=True)
    return Features(
        places[firsts[keypoints]], sizes, descriptors, np.arange(len(places)) >= len(found[0][0]), keypoints
    )


def _zoom(wanted: int, extent: int) -> Floats:
    return np.eye(2) * np.clip(wanted / extent, 1, MOST_ZOOM)


def _found(grey: NDArray, mask: NDArray, warp: Floats, limit: int) -> tuple[Floats, Floats, NDArray[np.float32]]:
    """Places, sizes and descriptors of the keypoints on the mask, found in the picture under a linear map."""
    left, top, width, height = cv2.boundingRect(mask)
    corners = np.array([[x, y] for x in (left, left + width) for y in (top, top + height)]) @ warp.T
    shift, size = 16 - corners.min(axis=0), (np.ptp(corners, axis=0) + 32).astype(int).tolist()
    move = np.column_stack([warp, shift])
    warped: NDArray = cv2.warpAffine(grey, move, size, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
    frames, descriptors = sift(warped, limit, np.asarray(cv2.warpAffine(mask, move, size) // 255, np.uint8))
    return (frames[:, :2] - shift) @ np.linalg.inv(warp).T, frames[:, 2] / np.sqrt(np.linalg.det(warp)), descriptors
