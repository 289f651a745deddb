"""What a recogniser is shown: the region that was asked for, as a camera without distortion would see it."""

from dataclasses import replace
from functools import lru_cache

import cv2
import numpy as np

from recognition.detection import Box, Detection, Search, box_round
from recognition.errors import QueryError
from recognition.labelling import Labelling
from viewsphere_core.camera import Intrinsics
from viewsphere_core.frame import Image
from viewsphere_core.geometry import Floats
from viewsphere_core.pose import Pose

MIN_SIDE = 16
WIDEST = 1.5  # times the region's half-diagonal from the axis: a wide lens's rim would stretch without end


class Viewport:
    def __init__(self, region: Box, camera: Intrinsics | None) -> None:
        self._region, self._real, self._maps = region, camera, None
        left, top, width, height = region
        self.camera = camera and Intrinsics(camera.fx, camera.fy, camera.cx - left, camera.cy - top)
        if camera is None or not any(camera.distortion):
            return
        border = np.mgrid[0:1:9j, 0:1:9j].reshape(2, -1).T * (width - 1, height - 1) + (left, top)
        reach = WIDEST * abs(border - (camera.cx, camera.cy)).max(axis=0)
        straight = np.clip(camera.rays(border)[:, :2] * (camera.fx, camera.fy), -reach, reach)
        self.camera = Intrinsics(camera.fx, camera.fy, *(-straight.min(axis=0)).tolist())
        size = np.maximum(np.ptp(straight, axis=0).round().astype(int) + 1, MIN_SIDE).tolist()
        self._maps = camera.undistortion_maps(self.camera, size)

    def picture(self, image: Image) -> Image:
        if self._maps is not None:
            return np.asarray(
                cv2.remap(image, *self._maps, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE), np.uint8
            )
        left, top, width, height = self._region
        return np.ascontiguousarray(image[top : top + height, left : left + width])

    def search(self, search: Search) -> Search:
        return replace(search, region=None, intrinsics=self.camera)

    def inward(self, found: Detection, labelling: Labelling) -> Detection:
        return self._carried(found, labelling, self._real, self.camera, -1)

    def outward(self, found: Detection, labelling: Labelling) -> Detection:
        return self._carried(found, labelling, self.camera, self._real, 1)

    def _carried(
        self, found: Detection, labelling: Labelling, source: Intrinsics | None, target: Intrinsics | None, sign: int
    ) -> Detection:
        if self._maps is None and self._region[:2] == (0, 0):
            return found
        outline: Floats = np.reshape(found.outline, (-1, 2))
        if self._maps is None or source is None or target is None:
            left, top = sign * self._region[0], sign * self._region[1]
            box = (found.box[0] + left, found.box[1] + top, *found.box[2:])
            return replace(
                found,
                x=found.x + left,
                y=found.y + top,
                box=box,
                outline=tuple(map(tuple, (outline + np.array([left, top])).tolist())),
            )
        pose = Pose.from_camera(*labelling.pose(found).in_camera(source, 1.0), target, 1.0)
        found = replace(found, **labelling.labels(pose, 180.0 if found.roll else 0.0))
        if not len(outline):
            return found
        outline = target.project(source.rays(outline))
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
    return Viewport((left, top, right - left, bottom - top), camera)
