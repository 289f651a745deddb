"""Knowing a view again after it was resized or saved anew, which its digest does not survive."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from acquisition.store.records import View
from viewsphere_core.frame import Image

_SIDE = 8
_SAME_LEVELS = 3  # a JPEG of quality 30 moves a block's mean by less
_SAME_DEG = 0.5


def thumbnail(image: Image) -> NDArray[np.uint8]:
    grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
    return np.asarray(cv2.resize(grey, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA), np.uint8).ravel()


@dataclass(frozen=True)
class Thumbnails:
    """Of one object's views. A plain object looks the same at many angles, so a copy must also have a view's labels."""

    thumbnails: NDArray[np.uint8]  # (N, 64)
    thumbnail_labels: NDArray[np.float32]  # (N, 2): azimuth and elevation

    @classmethod
    def of(cls, thumbnails: Mapping[View, NDArray[np.uint8]]) -> "Thumbnails":
        views = sorted(thumbnails, key=lambda view: (view.file, view.azimuth, view.elevation))
        labels = [(view.azimuth, view.elevation) for view in views]
        return cls(np.array([thumbnails[view] for view in views], np.uint8), np.array(labels, np.float32))

    def include(self, azimuth: float, elevation: float, read: Callable[[], Image]) -> bool:
        """Whether a picture with these labels is one of the views. It is read only if the labels allow that."""
        apart = abs((self.thumbnail_labels.reshape(-1, 2) - (azimuth, elevation) + 180) % 360 - 180).max(axis=1)
        candidates = self.thumbnails[apart <= _SAME_DEG].astype(int)
        return len(candidates) > 0 and bool(abs(candidates - thumbnail(read())).max(axis=1).min() <= _SAME_LEVELS)
