"""A trained model, ready to recognise."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np
import xxhash
from numpy.typing import NDArray

from recognition.detection import Detection, Follower, Search
from recognition.errors import ModelError, QueryError
from recognition.methods import find_method
from recognition.metric import locate
from recognition.model.storage import MANIFEST, Manifest
from viewsphere_core.camera import Intrinsics
from viewsphere_core.frame import Image

MIN_SIDE = 16
DEFAULT_SEARCH = Search()


class Model:
    """Safe to use from several threads at once."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._stamp = _stamp(path)
        self._manifest = Manifest.read(path)
        self.method, self.config = self._manifest.method, self._manifest.config
        self.objects = list(self._manifest.objects)
        self._arrays = {name: stored.read(path) for name, stored in self._manifest.objects.items()}
        method = find_method(self.method, self.config)
        self._recogniser = method.recogniser(self._arrays, method.config)

    @classmethod
    def load(cls, path: str | os.PathLike[str], *, threads: int | None = None) -> "Model":
        """Open a model's folder. `threads` limits OpenCV, for the whole process."""
        if threads is not None:
            cv2.setNumThreads(threads)
        stamp = _stamp(Path(path))
        try:
            return cls(Path(path))
        except ModelError:
            if _stamp(Path(path)) == stamp:
                raise
            return cls(Path(path))  # a training replaced it while it was being read

    def recognize(self, image: Image, search: Search = DEFAULT_SEARCH) -> list[Detection]:
        """The known objects in a picture (uint8; grey, BGR or BGRA, as OpenCV reads it), best first."""
        image = self._checked(image, search)
        return [
            self._located(each, image, search) for each in self._recogniser.detect(image, search)[: search.max_objects]
        ]

    def follow(
        self, image: Image, detections: Sequence[Detection], search: Search = DEFAULT_SEARCH
    ) -> list[Detection | None]:
        """Where each of these objects has moved to in the next frame, or None if it is no longer seen there."""
        if not all(isinstance(each, Detection) and each.object in self._arrays for each in detections):
            raise QueryError("Only detections of this model's objects can be followed. Leave out those that are None.")
        if isinstance(self._recogniser, Follower):
            image = self._checked(image, search)
            return [
                each and self._located(each, image, search)
                for each in self._recogniser.follow(image, detections, search)
            ]
        found = self.recognize(image, replace(search, max_objects=None))
        return [_nearest(before, found) for before in detections]

    def trained_on(self, digest: str) -> bool:
        """Whether the picture with this `View.digest` was a training view."""
        mark = np.uint64(view_mark(digest))
        return bool(self._marks[min(int(self._marks.searchsorted(mark)), len(self._marks) - 1)] == mark)

    def symmetry(self, object: str) -> str:
        return self._manifest.objects[object].symmetry

    def changed_on_disk(self) -> bool:
        return _stamp(self.path) != self._stamp

    @cached_property
    def _marks(self) -> NDArray[np.uint64]:
        return np.sort(np.concatenate([arrays["trained_on"] for arrays in self._arrays.values()]))

    def _checked(self, image: Image, search: Search) -> Image:
        if search.intrinsics is not None and not any("rig" in arrays for arrays in self._arrays.values()):
            raise QueryError(
                "Poses in millimetres need the rig's calibration, and this model was trained without it. Add it with "
                "`viewsphere dataset calibrate` and train again, or leave the intrinsics out."
            )
        return _as_colour(image)

    def _located(self, detection: Detection, image: Image, search: Search) -> Detection:
        rig = self._arrays[detection.object].get("rig")
        if search.intrinsics is None or rig is None:
            return detection
        mounting = self._arrays[detection.object].get("dense.mounting", np.array([1.0, 0.0]))
        return locate(detection, image, search.intrinsics, rig, mounting, self._refine)

    def _refine(self, image: Image, detection: Detection, lens: Intrinsics) -> Detection | None:
        if not isinstance(self._recogniser, Follower):
            return None
        return self._recogniser.follow(image, [detection], Search(intrinsics=lens))[0]


def view_mark(digest: str) -> int:
    return xxhash.xxh3_64_intdigest(digest.encode())


def _stamp(model: Path) -> tuple[int, int] | None:
    if not (model / MANIFEST).is_file():
        return None
    status = (model / MANIFEST).stat()
    return status.st_mtime_ns, status.st_ino


def _nearest(before: Detection, found: list[Detection]) -> Detection | None:
    def distance(detection: Detection) -> float:
        return float(np.hypot(detection.x - before.x, detection.y - before.y))

    near = [each for each in found if each.object == before.object and distance(each) < max(before.box[2:]) / 2]
    return min(near, key=distance, default=None)


def _as_colour(image: Image) -> Image:
    if not isinstance(image, np.ndarray):
        raise QueryError(f"The picture is a {type(image).__name__}, not an array. Read it with `read_picture`.")
    channels = image.shape[2] if image.ndim == 3 else 1
    if image.dtype != np.uint8 or image.ndim not in (2, 3) or channels not in (1, 3, 4):
        raise QueryError(
            f"The picture is {image.dtype} of shape {image.shape}. Give uint8 of shape (height, width, 3)."
        )
    if min(image.shape[:2]) < MIN_SIDE:
        raise QueryError(f"The picture is {image.shape[1]}x{image.shape[0]}. Give at least {MIN_SIDE} pixels a side.")
    if channels != 3:
        return np.asarray(cv2.cvtColor(image, cv2.COLOR_GRAY2BGR if channels == 1 else cv2.COLOR_BGRA2BGR), np.uint8)
    return np.ascontiguousarray(image)
