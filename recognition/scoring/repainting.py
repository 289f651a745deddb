"""Telling a repainted part from a hidden one: what hides a part goes on past its edges, and paint does not."""

import cv2
import numpy as np
from numpy.typing import NDArray

from recognition.kernels.records import COVERAGE

OTHER_HUE = 0.3  # between log opponent colours; light and cameras stay under it once their cast is taken off
LEAST_SHARE, LEAST_PIXELS = 0.04, 20  # of the object, for a part
SAME_REGION = 0.6  # the share of the part that has changed, and of the change that lies on the part
GOES_ON = 0.25  # the share of the ring round the part that something in front would have its colour in
_OPPONENTS = np.array([[-0.5, 0, 0.5], [-0.35, 0.7, -0.35], [0.07, 0.07, 0.07]], np.float32)  # two hues, and brightness


def is_repainted(view: NDArray[np.uint8], query: NDArray[np.float32]) -> bool:
    """Whether one plain part of a view's patch, and just that part, has another hue in the query warped onto it."""
    inside = cv2.erode(view[COVERAGE], None) > 200  # type: ignore[call-overload]
    inside &= query[3] > 0
    if inside.sum() < 4 * LEAST_PIXELS:
        return False
    taught, seen = (np.log(planes[:3].transpose(1, 2, 0) + np.float32(20)) @ _OPPONENTS.T for planes in (view, query))
    change = (seen - taught)[..., :2]
    changed = inside & _beyond(change, np.median(change[inside], axis=0), OTHER_HUE)
    if changed.sum() < max(LEAST_SHARE * inside.sum(), LEAST_PIXELS):
        return False
    changed = _piece(changed, changed)
    was, now = np.median(taught[changed], axis=0), np.median(seen[changed], axis=0)
    part = _piece(inside & ~_beyond(taught, was, 0.6 * OTHER_HUE), changed)
    alike = ~_beyond(seen, now, 0.6 * OTHER_HUE)
    both = (part & changed & alike).sum()
    if both < max(SAME_REGION * max(part.sum(), changed.sum()), LEAST_SHARE * inside.sum(), LEAST_PIXELS):
        return False
    near, far = (cv2.dilate(part.view(np.uint8), np.ones((side, side), np.uint8)) > 0 for side in (7, 11))
    return bool(alike[far & ~near].mean() < GOES_ON)


def _beyond(colours: NDArray, colour: NDArray, distance: float) -> NDArray[np.bool_]:
    offsets = colours - colour
    return np.einsum("...c,...c", offsets, offsets) > distance**2


def _piece(region: NDArray[np.bool_], seeds: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """The connected piece of a region that holds most of the seeds."""
    labels = np.asarray(cv2.connectedComponents(region.view(np.uint8))[1])
    return region & (labels == np.bincount(labels[seeds & region], minlength=1).argmax())
