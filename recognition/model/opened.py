"""A trained model, ready to recognise."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache, partial
from pathlib import Path

import cv2
import numpy as np
import xxhash
from numpy.typing import NDArray

from acquisition.store import Thumbnails
from recognition.detection import SAME_POSE, Detection, Follower, Recogniser, Search
from recognition.errors import ModelError, QueryError
from recognition.frames import framed
from recognition.kernels.cores import taking_a_core
from recognition.labelling import Labelling
from recognition.methods import find_method
from recognition.metric.alignment import CalibratedImage
from recognition.metric.locating import Known, OtherView, located
from recognition.metric.solid import Solid
from recognition.model.migration import current
from recognition.model.storage import MANIFEST, Manifest
from recognition.model.viewport import Viewport, viewport_for
from recognition.modelling.library import labelling_of
from recognition.shape.surface import Surface
from viewsphere_core.camera import Intrinsics
from viewsphere_core.frame import Image
from viewsphere_core.geometry import PERIODS, Floats, nearest_equivalent, separation
from viewsphere_core.raster import Faces
from viewsphere_core.transform import ObjectFrames, Transform

DEFAULT_SEARCH = Search()


class Model:
    """Safe to use from several threads at once."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._stamp = _stamp(path)
        self._manifest = Manifest.read(path)
        self.method, self.config = self._manifest.method, self._manifest.config
        self.objects = list(self._manifest.objects)
        self._arrays = {name: current(arrays) for name, arrays in self._manifest.arrays(path).items()}
        self._labellings = {name: labelling_of(arrays) for name, arrays in self._arrays.items()}
        self._frames = {name: ObjectFrames.from_json(each.frames) for name, each in self._manifest.objects.items()}
        self._recogniser_of = lru_cache(8)(self._make_recogniser)
        self._known = lru_cache(64)(self._make_known)
        self._recogniser_of(tuple(self.objects))

    @classmethod
    def load(cls, path: str | os.PathLike[str], *, threads: int | None = None) -> "Model":
        """Open a model's folder. `threads` limits the cores that it and OpenCV use, for the whole process."""
        if threads is not None:
            cv2.setNumThreads(threads)
        stamp = _stamp(Path(path))
        try:
            return cls(Path(path))
        except ModelError:
            if _stamp(Path(path)) == stamp:
                raise
            return cls(Path(path))  # a training replaced it while it was being read

    @taking_a_core()
    def recognize(self, image: Image, search: Search = DEFAULT_SEARCH) -> list[Detection]:
        """The known objects in a picture (uint8; grey, BGR or BGRA, as OpenCV reads it), best first."""
        return self._finished(self._searched(image, search), image, search)

    @taking_a_core()
    def recognize_together(
        self,
        images: Sequence[Image],
        cameras: Sequence[Intrinsics],
        camera_poses: Sequence[Transform],
        search: Search = DEFAULT_SEARCH,
    ) -> list[Detection]:
        """The objects in the first of several pictures of one scene, refined with the others that show them.

        `camera_poses` say where each camera stands in one frame, such as a robot's base. Each detection's `base` is
        in that frame; all else, the search's table included, is in the first picture and camera.
        """
        if not len(images) == len(cameras) == len(camera_poses) > 0:
            raise QueryError("Give one or more pictures, and a camera and a camera's pose for each.")
        search = replace(search, intrinsics=cameras[0], camera_pose=camera_poses[0])
        others = [
            OtherView(
                _shot(image, camera),
                pose.inverse @ camera_poses[0],
                partial(self._followed, image, search=Search(intrinsics=camera)),
            )
            for image, camera, pose in zip(images[1:], cameras[1:], camera_poses[1:], strict=True)
        ]
        return self._finished(self._searched(images[0], search), images[0], search, others)

    @taking_a_core()
    def follow(
        self, image: Image, detections: Sequence[Detection], search: Search = DEFAULT_SEARCH
    ) -> list[Detection | None]:
        """Where each of these objects has moved to in the next frame, or None if it is no longer seen there."""
        detections = list(detections)
        if not all(isinstance(each, Detection) and each.object in self._arrays for each in detections):
            raise QueryError("Only detections of this model's objects can be followed. Leave out those that are None.")
        moved = self._followed(image, detections, search)
        finished = iter(self._finished([each for each in moved if each], image, search))
        return [each and next(finished) for each in moved]

    def trained_on(self, digest: str) -> bool:
        """Whether the picture with this `View.digest` was a training view."""
        mark = np.uint64(view_mark(digest))
        return bool(self._marks[min(int(self._marks.searchsorted(mark)), len(self._marks) - 1)] == mark)

    def thumbnails(self, object: str) -> Thumbnails | None:
        """Of its training views. Earlier releases kept none."""
        arrays = self._arrays.get(object, {})
        return Thumbnails(arrays["thumbnails"], arrays["thumbnail_labels"]) if "thumbnails" in arrays else None

    def symmetry(self, object: str) -> str:
        return self._manifest.objects[object].symmetry

    def labelling(self, object: str) -> Labelling:
        return self._labellings[object]

    def frames(self, object: str) -> ObjectFrames:
        return self._frames[object]

    def shape(self, object: str) -> tuple[Floats, Faces, NDArray[np.uint8]]:
        """Vertices, triangles, and each vertex's blue, green and red, in the frame that results are given in.

        Lengths are millimetres if the object is calibrated; otherwise its radius is about 1.
        """
        self._require({object})
        if (surface := Surface.stored_in(self._arrays[object])) is None:
            raise ModelError(f"The model keeps no shape of {object!r}. Train it again, with the default method.")
        return self.frames(object).origin.inverse.points(surface.vertices), surface.faces, surface.colours

    def changed_on_disk(self) -> bool:
        return _stamp(self.path) != self._stamp

    @cached_property
    def _marks(self) -> NDArray[np.uint64]:
        return np.sort(np.concatenate([arrays["trained_on"] for arrays in self._arrays.values()]))

    def _make_recogniser(self, names: tuple[str, ...]) -> Recogniser:
        method = find_method(self.method, self.config)
        objects = {name: {**self._arrays[name], "period": self._period(name)[None]} for name in names}
        return method.recogniser(objects, method.config)

    def _period(self, name: str) -> Floats:
        return np.array(PERIODS[self.symmetry(name)])

    def _make_known(self, name: str) -> Known:
        surface = Surface.stored_in(self._arrays[name])
        return Known(self.labelling(name), surface and Solid(surface), self.symmetry(name))

    def _require(self, names: set[str]) -> None:
        if unknown := names - self._arrays.keys():
            raise QueryError(
                f"The model has no object {min(unknown, key=str)!r}. Choose from: {', '.join(self.objects)}."
            )

    def _searched(self, image: Image, search: Search) -> list[Detection]:
        recogniser, viewport, picture = self._prepared(image, search)
        found = recogniser.detect(picture, viewport.search(search))[: search.max_objects]
        return [self._in_picture(each, viewport) for each in found]

    def _followed(self, image: Image, detections: Sequence[Detection], search: Search) -> list[Detection | None]:
        recogniser, viewport, picture = self._prepared(image, replace(search, objects=(), expect={}))
        if not isinstance(recogniser, Follower):
            found = self._searched(image, replace(search, max_objects=None)) if detections else []
            return [_nearest(before, found) for before in detections]
        starts = [viewport.inward(each, self.labelling(each.object)) for each in detections]
        moved = recogniser.follow(picture, starts, viewport.search(search))
        return [each and self._in_picture(each, viewport) for each in moved]

    def _prepared(self, image: Image, search: Search) -> tuple[Recogniser, Viewport, Image]:
        self._require(sought := {*search.objects, *search.expect})
        if search.intrinsics is not None and not any("rig" in arrays for arrays in self._arrays.values()):
            raise QueryError(
                "Poses in millimetres need the rig's calibration, and this model was trained without it. Add it with "
                "`viewsphere dataset calibrate` and train again, or leave the intrinsics out."
            )
        image = _as_colour(image)
        viewport = viewport_for((image.shape[1], image.shape[0]), search.region, search.intrinsics)
        names = tuple(name for name in self.objects if name in sought or not sought)
        return viewport.recogniser(self._recogniser_of(names), self.labelling), viewport, viewport.picture(image)

    def _in_picture(self, found: Detection, viewport: Viewport) -> Detection:
        rivals = tuple(self._in_picture(each, viewport) for each in self._rivals(found))
        return viewport.outward(replace(found, alternatives=rivals), self.labelling(found.object))

    def _rivals(self, found: Detection) -> Iterator[Detection]:
        """Under a declared symmetry, each pose once, in its form that is nearest to the one found."""
        labelling, period = self.labelling(found.object), self._period(found.object)
        listed = [labelling.pose(found).rotation]
        for rival in found.alternatives:
            if rival.object != found.object or self.symmetry(found.object) == "none":
                yield rival
                continue
            pose = labelling.pose(rival)
            forms = [nearest_equivalent(pose.rotation, period, each) for each in listed]
            if separation(np.array(forms), np.array(listed)).min() > SAME_POSE:
                listed.append(forms[0])
                yield replace(rival, **labelling.labels(replace(pose, rotation=forms[0])))

    def _finished(
        self, found: list[Detection], image: Image, search: Search, others: Sequence[OtherView] = ()
    ) -> list[Detection]:
        """With poses in millimetres, if the camera is known."""
        if not search.intrinsics:
            return found
        shot = _shot(image, search.intrinsics)

        def in_frames(each: Detection) -> Detection:
            rivals = (self.labelling(rival.object).located(rival, shot.camera) for rival in each.alternatives)
            each = replace(each, alternatives=tuple(map(in_frames, rivals)))
            return framed(each, self.frames(each.object), search.camera_pose)

        return [in_frames(each) for each in located(found, self._known, shot, search, others)]


def _shot(image: Image, camera: Intrinsics) -> CalibratedImage:
    image = _as_colour(image)
    return CalibratedImage(image, camera.for_picture((image.shape[1], image.shape[0])))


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
    if channels != 3 and image.size:
        return np.asarray(cv2.cvtColor(image, cv2.COLOR_GRAY2BGR if channels == 1 else cv2.COLOR_BGRA2BGR), np.uint8)
    return image
