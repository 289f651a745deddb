"""One object's training views, streamed at a working size, without distortion and with the object's area."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import cv2
import numpy as np
from numpy.typing import NDArray

from acquisition.store import View, thumbnail
from recognition.errors import ModelError
from recognition.kernels.pyramid import resized
from recognition.modelling.masks import object_area
from viewsphere_core.camera import Calibration, Intrinsics, Maps, Size
from viewsphere_core.errors import CameraError
from viewsphere_core.frame import Image, Mask
from viewsphere_core.framing import CameraPose, common_camera, reframe
from viewsphere_core.geometry import Floats, rotation

WORKING_SIDE = 256  # larger captures are cropped to the object and shrunk to about this
ANGLE_TOLERANCE = 0.25  # degrees: a motor's whole steps miss the planned angle by less
SQUARE_PIXELS = 0.005  # focal lengths that differ by less are not worth the blur of resampling
SURVEYED_VIEWS = 12
MARGIN = 0.15  # of the object's extent, on each side

Crop = tuple[slice, slice]


class ViewSource(Protocol):
    """The part of a dataset that training reads."""

    def read(self, view: View, *, min_side: int | None = None) -> Image: ...
    def read_mask(self, view: View) -> Mask | None: ...
    def read_backdrop(self, view: View) -> Image | None: ...
    def calibration(self, object: str) -> Calibration | None: ...
    def note(self, object: str, name: str) -> Any: ...


@dataclass(frozen=True)
class Picture:
    view: View
    image: Image
    mask: Mask
    scale: float  # its pixels per captured pixel
    centre: tuple[float, float]  # where the captured picture's centre lies in it


class Framing(NamedTuple):
    """How an object's working pictures lie against the captured ones."""

    scale: float  # working pixels per captured pixel
    centre: Floats  # where the captured picture's centre lies in them
    measured: tuple[Floats, float] | None = None  # from a calibration: the pivot and the focal length, in their pixels


class ObjectViews:
    def __init__(
        self, source: ViewSource, name: str, views: Sequence[View], on_read: Callable[[], None] = lambda: None
    ) -> None:
        self.name = name
        self.views = list(views)
        self.source = source
        self._on_read = on_read
        self.calibration = self._rig = _rig_of(source, name, [view for view in self.views if not view.pose])
        self._common = self._straight = None
        self.size = (self.views[0].width, self.views[0].height)  # other sizes are taken as the same scene, resized
        if any(view.pose for view in self.views):
            self.views = [self.posed(view) for view in self.views]
            self._common = self._common_camera()
            self.size = self._common.intrinsics.size or self.size
            self.calibration = self._common if all(view.pose and view.pose.metric for view in self.views) else None
        elif self.calibration:
            self._straight = straight_camera(self.calibration)
        self._canvas = (self._straight and self._straight.size) or self.size
        self._maps: dict[float, Maps] = {}
        self.thumbnails: dict[View, NDArray[np.uint8]] = {}  # of the views that were read

    def note(self, name: str) -> Any:
        return self.source.note(self.name, name)

    def nearness(self, view: View) -> float:
        """How much stronger the view's perspective is than that of the object's camera."""
        return self._common.distance_mm / view.pose.distance if self._common and view.pose else 1.0

    def poses(self, spacing: float = 0.0) -> list[list[View]]:
        """The views grouped by pose (one for each lamp), thinned to directions at least `spacing` degrees apart."""
        groups = group_by_pose(self.views)
        if not spacing:
            return groups
        directions = rotation([group[0].azimuth for group in groups], [group[0].elevation for group in groups])[:, 2]
        return [groups[index] for index in spread(directions, spacing)]

    def __iter__(self) -> Iterator[Picture]:
        return map(self.picture, self.views)

    def picture(self, view: View) -> Picture:
        """A view at the working size, which is the same for all of the object's views."""
        scale, crop = self._scale_and_crop
        return Picture(view, *self._load(view, scale, crop), scale, tuple(self.framing.centre.tolist()))

    @cached_property
    def framing(self) -> Framing:
        scale, (rows, columns) = self._scale_and_crop
        centre = (np.array(_scaled(self._canvas, scale)) - 1) / 2 - (columns.start, rows.start)
        if (rig := self._common or self.calibration) is None:
            return Framing(scale, centre)
        lens = self._straight or rig.intrinsics
        pivot = lens.project(np.array([rig.pivot_mm]))[0] - (np.array(self._canvas) - 1) / 2
        return Framing(scale, centre, (centre + scale * pivot, scale * lens.focal))

    def image(self, view: View) -> Image:
        """`picture(view).image`, without the work of finding the area."""
        return self._read(view, *self._scale_and_crop)

    def posed(self, view: View) -> View:
        """A rig's view among views with poses of their own gets one too."""
        if view.pose:
            return view
        if self._rig is None:
            raise ModelError(
                f"View {view.id} of {self.name!r} has angles but no camera, unlike others. Remove such views with "
                "`viewsphere dataset remove`, and capture or import them as another placement."
            )
        return view.with_pose(CameraPose.on_rig(self._rig, view.azimuth, view.elevation))

    def _common_camera(self) -> Calibration:
        """The one camera to which the views are reframed, with room for the object as a few of them show it."""
        poses, reach = [view.pose for view in self.views if view.pose], 0.0
        for index in farthest_first(np.array([pose.centre / pose.distance for pose in poses]), 2 * SURVEYED_VIEWS):
            view = self.views[index]
            if (mask := self.source.read_mask(view)) is None:
                size = _scaled((view.width, view.height), min(1, WORKING_SIDE / min(view.width, view.height)))
                empty_table = self.source.read_backdrop(view)
                image = resized(self.source.read(view, min_side=min(size)), size)
                mask = object_area(image, None if empty_table is None else resized(empty_table, size))
            for outline in cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
                places = poses[index].resized((mask.shape[1], mask.shape[0])).upright(outline[:, 0].astype(float))
                reach = max(reach, float(np.linalg.norm(places, axis=1).max()))
        return common_camera(poses, (1 + MARGIN) * min(reach or np.inf, 2 * poses[0].distance))

    def _read(self, view: View, scale: float, crop: Crop) -> Image:
        self._on_read()
        least = min(_scaled(self.size, scale))
        if self._common and view.pose:
            wanted = scale * self._common.intrinsics.focal / self._common.distance_mm
            least = math.ceil(min(view.width, view.height) * wanted / view.pose.resolution)
        image = self.source.read(view, min_side=least)
        if view not in self.thumbnails:
            self.thumbnails[view] = thumbnail(image)
        return self._framed(view, image, scale, crop)

    def _load(self, view: View, scale: float, crop: Crop) -> tuple[Image, Mask]:
        image = self._read(view, scale, crop)
        if (given := self.source.read_mask(view)) is not None:
            return image, (self._framed(view, given, scale, crop, cv2.BORDER_CONSTANT) > 127) * np.uint8(255)
        empty_table = self.source.read_backdrop(view)
        return image, object_area(image, None if empty_table is None else self._framed(view, empty_table, scale, crop))

    def _framed(self, view: View, pixels: Image, scale: float, crop: Crop, border: int = cv2.BORDER_REPLICATE) -> Image:
        """A captured picture or mask: resized, straightened and cropped."""
        size, canvas = _scaled(self.size, scale), _scaled(self._canvas, scale)
        if self._common and view.pose:
            pose = view.pose.resized((pixels.shape[1], pixels.shape[0]))
            return reframe(pixels, pose, self._common.for_views(size), size, border)
        pixels = resized(pixels, size)
        if not (self.calibration and self._straight):
            return pixels[crop]
        if scale not in self._maps:
            real = self.calibration.intrinsics.scaled(*np.divide(size, self.size))
            self._maps[scale] = real.maps_to(self._straight.scaled(*np.divide(canvas, self._canvas)), canvas)
        whole, fractions = self._maps[scale]
        return np.asarray(cv2.remap(pixels, whole[crop], fractions[crop], cv2.INTER_CUBIC, borderMode=border), np.uint8)

    @cached_property
    def _scale_and_crop(self) -> tuple[float, Crop]:
        """The scale and crop that hold the object in every view, from a look at a few of them."""
        whole = (slice(0, None), slice(0, None))
        survey = WORKING_SIDE / min(self.size)
        if survey >= 1:
            return 1.0, whole
        if self._common:
            return survey, whole
        groups = group_by_pose(self.views)
        samples = [
            groups[index][0] for index in sorted(set(np.linspace(0, len(groups) - 1, SURVEYED_VIEWS).astype(int)))
        ]
        seen = np.maximum.reduce([self._load(view, survey, whole)[1] for view in samples])
        left, top, width, height = cv2.boundingRect(seen)
        if not width:
            return survey, whole
        margin = MARGIN * max(width, height)
        scale = min(1.0, survey * max(1.0, WORKING_SIDE / (max(width, height) + 2 * margin)))
        rows, columns = (
            slice(max(0, int((start - margin) * scale / survey)), math.ceil((start + extent + margin) * scale / survey))
            for start, extent in ((top, height), (left, width))
        )
        return scale, (rows, columns)


def _rig_of(source: ViewSource, name: str, views: list[View]) -> Calibration | None:
    """The calibration of views that have angles alone."""
    sizes = sorted({(view.width, view.height) for view in views})
    if any(abs(width * sizes[0][1] / (height * sizes[0][0]) - 1) > 0.02 for width, height in sizes):
        listed = ", ".join(f"{width}x{height}" for width, height in sizes[:4])
        raise ModelError(
            f"The views of {name!r} have different shapes ({listed}), so they share no centre and scale. "
            "Remove the odd ones, or import them as another object."
        )
    calibration = source.calibration(name)
    try:
        return calibration.for_views((views[0].width, views[0].height)) if calibration and views else None
    except CameraError as error:
        raise ModelError(f"The calibration of {name!r} does not fit its views. {error}") from None


def straight_camera(calibration: Calibration) -> Intrinsics | None:
    """The pinhole with square pixels that training needs, unless the rig's camera is one.

    The pivot keeps its magnification and its place from the picture's centre, so that `x`, `y` and `scale` keep their
    meaning. The picture grows on all sides alike, to hold what a barrel-shaped distortion had drawn in.
    """
    lens, pivot = calibration.intrinsics, np.array(calibration.pivot_mm)
    if lens.size is None or (not lens.distorts and abs(lens.fx / lens.fy - 1) < SQUARE_PIXELS):
        return None
    size, focal = np.array(lens.size), lens.magnification(pivot) / Intrinsics(1, 1, 0, 0).magnification(pivot)
    straight, middle = Intrinsics(focal, focal, 0, 0), (size - 1) / 2
    principal = (lens.project(pivot[None]) - straight.project(pivot[None]))[0]
    rays = lens.rays(middle + middle * np.array([[1, 0], [-1, 0], [0, 1], [0, -1]]))
    rays[:, 2] = rays[:, 2].clip(1e-3)  # a fisheye may see behind itself
    reach = abs(straight.project(rays) + principal - middle).max(axis=0)
    margin = np.clip(reach - middle, 0, size / 2).round()
    cx, cy = (principal + margin).tolist()
    return Intrinsics(focal, focal, cx, cy, size=tuple(size + 2 * margin))


def _scaled(size: Size, scale: float) -> Size:
    return max(round(size[0] * scale), 1), max(round(size[1] * scale), 1)


def group_by_pose(views: Sequence[View]) -> list[list[View]]:
    """Views of the same pose together, by elevation and then azimuth."""
    groups = defaultdict(list)
    for view in views:
        groups[round(view.elevation, 1), round(view.azimuth, 1) % 360, view.placement].append(view)
    return [sorted(groups[pose], key=lambda view: view.illumination) for pose in sorted(groups)]


def spread(directions: NDArray, spacing: float) -> list[int]:
    """Indices of unit vectors, taken in order, that lie at least `spacing` degrees from those taken before."""
    free, kept = np.ones(len(directions), bool), []
    for index, direction in enumerate(directions):
        if free[index]:
            kept.append(index)
            free &= directions @ direction < math.cos(math.radians(spacing - ANGLE_TOLERANCE))
    return kept


def farthest_first(vectors: NDArray, count: int) -> list[int]:
    """Indices of up to `count` vectors, each the farthest from those before it."""
    chosen, distances = [], np.full(len(vectors), np.inf)
    for _ in range(min(count, len(vectors))):
        chosen.append(int(distances.argmax()))
        distances = np.minimum(distances, np.linalg.norm(vectors - vectors[chosen[-1]], axis=1))
        distances[chosen[-1]] = -1
    return chosen


def thin(views: Sequence[View], step: float) -> list[View]:
    """The views that a capture with table and arm steps of `step` degrees would have taken."""
    groups = group_by_pose(views)
    angles = np.array([(group[0].azimuth, group[0].elevation) for group in groups])
    free, kept = np.ones(len(groups), bool), []
    for index, group in enumerate(groups):
        if free[index]:
            kept += group
            free &= abs(angles - angles[index]).max(axis=1) >= step - ANGLE_TOLERANCE
    return kept
