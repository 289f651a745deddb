"""One object's training views, streamed at a working size with the object's area."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol

import cv2
import numpy as np
from numpy.typing import NDArray

from acquisition.store import View
from recognition.errors import ModelError
from recognition.kernels.pyramid import resized
from recognition.modelling.masks import object_area
from viewsphere_core.camera import Calibration
from viewsphere_core.frame import Image, Mask
from viewsphere_core.geometry import Floats, rotation

WORKING_SIDE = 256  # larger captures are cropped to the object and shrunk to about this
ANGLE_TOLERANCE = 0.25  # degrees: a motor's whole steps miss the planned angle by less


class ViewSource(Protocol):
    """The part of a dataset that training reads."""

    def read(self, view: View, *, min_side: int | None = None) -> Image: ...
    def read_mask(self, view: View) -> Mask | None: ...
    def read_backdrop(self, view: View) -> Image | None: ...
    def calibration(self, object: str) -> Calibration | None: ...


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
        self.calibration = source.calibration(name)
        self._source = source
        self._on_read = on_read
        sizes = sorted({(view.width, view.height) for view in self.views})
        if any(abs(width * sizes[0][1] / (height * sizes[0][0]) - 1) > 0.02 for width, height in sizes):
            listed = ", ".join(f"{width}x{height}" for width, height in sizes[:4])
            raise ModelError(
                f"The views of {name!r} have different shapes ({listed}), so they share no centre and scale. "
                "Remove the odd ones, or import them as another object."
            )
        self.size = (self.views[0].width, self.views[0].height)  # other sizes are taken as the same scene, resized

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
        centre = (np.array(self._scaled_size(scale)) - 1) / 2 - (columns.start, rows.start)
        if self.calibration is None:
            return Framing(scale, centre)
        lens = self.calibration.intrinsics
        pivot = lens.project(np.array([self.calibration.pivot_mm]))[0] - (np.array(self.size) - 1) / 2
        return Framing(scale, centre, (centre + scale * pivot, scale * lens.focal))

    def image(self, view: View) -> Image:
        """`picture(view).image`, without the work of finding the area."""
        scale, crop = self._scale_and_crop
        return self._read(view, scale)[crop]

    def _scaled_size(self, scale: float) -> tuple[int, int]:
        return max(round(self.size[0] * scale), 1), max(round(self.size[1] * scale), 1)

    def _read(self, view: View, scale: float) -> Image:
        self._on_read()
        size = self._scaled_size(scale)
        return resized(self._source.read(view, min_side=min(size)), size)

    def _load(self, view: View, scale: float, crop: tuple[slice, slice]) -> tuple[Image, Mask]:
        size, image = self._scaled_size(scale), self._read(view, scale)[crop]
        if (given := self._source.read_mask(view)) is not None:
            return image, (resized(given, size)[crop] > 127) * np.uint8(255)
        empty_table = self._source.read_backdrop(view)
        return image, object_area(image, None if empty_table is None else resized(empty_table, size)[crop])

    @cached_property
    def _scale_and_crop(self) -> tuple[float, tuple[slice, slice]]:
        """The scale and crop that hold the object in every view, from a look at a few of them."""
        whole = (slice(0, None), slice(0, None))
        survey = WORKING_SIDE / min(self.size)
        if survey >= 1:
            return 1.0, whole
        groups = group_by_pose(self.views)
        samples = [groups[index][0] for index in sorted(set(np.linspace(0, len(groups) - 1, 12).astype(int)))]
        seen = np.maximum.reduce([self._load(view, survey, whole)[1] for view in samples])
        left, top, width, height = cv2.boundingRect(seen)
        if not width:
            return survey, whole
        margin = 0.15 * max(width, height)
        scale = min(1.0, survey * max(1.0, WORKING_SIDE / (max(width, height) + 2 * margin)))
        rows, columns = (
            slice(max(0, int((start - margin) * scale / survey)), math.ceil((start + extent + margin) * scale / survey))
            for start, extent in ((top, height), (left, width))
        )
        return scale, (rows, columns)


def group_by_pose(views: Sequence[View]) -> list[list[View]]:
    """Views of the same pose together, by elevation and then azimuth."""
    groups = defaultdict(list)
    for view in views:
        groups[round(view.elevation, 1), round(view.azimuth, 1) % 360].append(view)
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
