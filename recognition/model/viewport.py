"""What a recogniser is shown: the region that was asked for, with objects in the shape that they were taught in."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Protocol, runtime_checkable

import cv2
import numpy as np

from recognition.detection import Box, Detection, Follower, Recogniser, Search, box_round
from recognition.errors import QueryError
from recognition.labelling import Labelling
from viewsphere_core.camera import Intrinsics, Maps
from viewsphere_core.frame import Image
from viewsphere_core.geometry import Floats, facing
from viewsphere_core.pose import Pose

MIN_SIDE = 16
WIDEST = 1.5  # times the region's reach from the axis: a wide lens's rim would stretch without end
WIDE_ANGLE = math.radians(50)  # from the axis; beyond it a pinhole stretches objects too far for them to be found
STEREOGRAPHIC = (1 / 12, 1 / 120, 17 / 20160, 31 / 362880)  # the series of 2 tan(angle / 2), as a fisheye's values
CLOSE_UP = 1.4  # the side of a view that faces one object, over that object's extent


class Viewport:
    """A distorting lens is straightened. A wide one is made stereographic, which keeps small shapes at any angle."""

    def __init__(self, region: Box, camera: Intrinsics | None) -> None:
        self._region, self.real = region, camera
        self._maps: Maps | None = None
        left, top, width, height = region
        self._shown = camera and Intrinsics(camera.fx, camera.fy, camera.cx - left, camera.cy - top)
        if camera is None or not camera.distorts:
            return
        border = np.mgrid[0:1:9j, 0:1:9j].reshape(2, -1).T * (width - 1, height - 1) + (left, top)
        rays, ideal = camera.rays(border), Intrinsics(camera.focal, camera.focal, 0, 0)
        if (rays[:, 2] < math.cos(WIDE_ANGLE) * np.linalg.norm(rays, axis=1)).any():
            ideal = replace(ideal, distortion=STEREOGRAPHIC, model="fisheye")
        reach = WIDEST * abs(border - (camera.cx, camera.cy)).max(axis=0)
        seen = np.clip(ideal.project(rays), -reach, reach)
        cx, cy = (-seen.min(axis=0)).tolist()
        self._shown = replace(ideal, cx=cx, cy=cy)
        width, height = np.maximum(np.ptp(seen, axis=0).round().astype(int) + 1, MIN_SIDE).tolist()
        self._maps = camera.maps_to(self._shown, (width, height))

    def picture(self, image: Image) -> Image:
        if self._maps is not None:
            return _remapped(image, self._maps)
        left, top, width, height = self._region
        return np.ascontiguousarray(image[top : top + height, left : left + width])

    def search(self, search: Search) -> Search:
        if search.region and not search.sizes:  # it may be drawn tightly round a long object
            width, height = self._region[2:]
            search = replace(
                search, sizes=(search.size_range(np.empty((height, width, 0), np.uint8))[0], math.hypot(width, height))
            )
        if self._maps is not None:  # the sizes sought follow from the user's picture, not from the larger one shown
            search = replace(search, sizes=search.size_range(np.empty((*self._region[:1:-1], 0), np.uint8)))
        return replace(search, region=None, intrinsics=self._shown)

    def recogniser(self, plain: Recogniser, labelling: Callable[[str], Labelling]) -> Recogniser:
        """One that can be given `picture` and `search`."""
        if self._shown and self._shown.distorts and isinstance(plain, _Refiner):
            return _WideRecogniser(plain, self._shown, labelling)
        return plain

    def inward(self, found: Detection, labelling: Labelling) -> Detection:
        if self._maps is not None and self.real and self._shown:
            return _carried(found, labelling, self.real, self._shown)
        return _shifted(found, -self._region[0], -self._region[1])

    def outward(self, found: Detection, labelling: Labelling) -> Detection:
        if self._maps is not None and self.real and self._shown:
            return _carried(found, labelling, self._shown, self.real)
        return _shifted(found, *self._region[:2])


@runtime_checkable
class _Refiner(Recogniser, Follower, Protocol): ...


@dataclass(frozen=True)
class _WideRecogniser:
    """Refinement knows the perspective of a pinhole alone, so each object is refined in one turned to face it."""

    plain: _Refiner
    camera: Intrinsics
    labelling: Callable[[str], Labelling]

    def detect(self, image: Image, search: Search) -> list[Detection]:
        found = self.plain.detect(image, replace(search, intrinsics=None))[: search.max_objects]
        return [
            replace(
                refined or each,
                score=each.score,
                alternatives=(*(refined.alternatives if refined else ()), *each.alternatives),
            )
            for each, refined in zip(found, self.follow(image, found, search), strict=True)
        ]

    def follow(self, image: Image, detections: Sequence[Detection], search: Search) -> list[Detection | None]:
        return [self._refined(image, each, search) for each in detections]

    def _refined(self, image: Image, found: Detection, search: Search) -> Detection | None:
        labelling, (left, top, width, height) = self.labelling(found.object), found.box
        origin = labelling.pose(found).origin
        extent = 2 * abs(np.array([[left, top], [left + width, top + height]]) - origin).max()
        side, ray = min(round(CLOSE_UP * extent) + MIN_SIDE, max(image.shape)), self.camera.rays(origin[None])[0]
        focal, turn = self.camera.magnification(ray), facing(ray)
        close = Intrinsics(focal, focal, (side - 1) / 2, (side - 1) / 2)
        (refined,) = self.plain.follow(
            _remapped(image, self.camera.maps_to(close, (side, side), turn)),
            [_carried(replace(found, outline=()), labelling, self.camera, close, turn)],
            replace(search, intrinsics=close),
        )
        if refined is None:
            return None
        refined, *rivals = (
            _carried(each, labelling, close, self.camera, turn.T) for each in (refined, *refined.alternatives)
        )
        return replace(refined, alternatives=tuple(rivals))


def _remapped(image: Image, maps: Maps) -> Image:
    return np.asarray(cv2.remap(image, *maps, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE), np.uint8)


def _shifted(found: Detection, right: int, down: int) -> Detection:
    if not (right or down):
        return found
    box = (found.box[0] + right, found.box[1] + down, *found.box[2:])
    outline = tuple((x + right, y + down) for x, y in found.outline)
    return replace(found, x=found.x + right, y=found.y + down, box=box, outline=outline)


def _carried(
    found: Detection, labelling: Labelling, source: Intrinsics, target: Intrinsics, turn: Floats | None = None
) -> Detection:
    """As another camera at the same place sees it. `turn` leads from the source's axes to the target's."""
    turn = np.eye(3) if turn is None else turn
    rotation, translation = labelling.pose(found).in_camera(source, 1.0)
    pose = Pose.from_camera(turn @ rotation, turn @ translation, target, 1.0)
    found = replace(found, **labelling.labels(pose, 180.0 if found.roll else 0.0))
    if not found.outline:
        return found
    outline = target.project(source.rays(np.array(found.outline)) @ turn.T)
    return replace(found, box=box_round(outline), outline=tuple(map(tuple, outline.tolist())))


@lru_cache(4)
def viewport_for(size: tuple[int, int], region: Box | None, camera: Intrinsics | None) -> Viewport:
    left, top, width, height = region or (0, 0, *size)
    right, bottom, left, top = min(left + width, size[0]), min(top + height, size[1]), max(left, 0), max(top, 0)
    if min(size) < MIN_SIDE:
        raise QueryError(f"The picture is {size[0]}x{size[1]}. Give at least {MIN_SIDE} pixels a side.")
    if min(right - left, bottom - top) < MIN_SIDE:
        raise QueryError(
            f"The region {region} covers less than {MIN_SIDE} pixels a side of this {size[0]}x{size[1]} picture. "
            "Give its left, top, width and height, in the picture's pixels."
        )
    return Viewport((left, top, right - left, bottom - top), camera and camera.for_picture(size))
