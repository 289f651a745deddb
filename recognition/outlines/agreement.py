"""Which views' outlines cannot be of the one rigid body that the others show."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import cv2
import numpy as np

from acquisition.store import View
from recognition.learning import KEY_SPACING
from recognition.modelling.hull import fit_projection
from recognition.modelling.keyviews import key_view
from recognition.modelling.mounting import Mounting, find_mounting
from recognition.modelling.silhouettes import Silhouette, bounding_sphere, tangency_errors
from recognition.modelling.views import ObjectViews, Picture, farthest_first, group_by_pose
from viewsphere_core.camera import Intrinsics
from viewsphere_core.frame import Image, Mask
from viewsphere_core.framing import CameraPose
from viewsphere_core.geometry import Floats, rotation

FEWEST_VIEWS = 8  # to outvote one
MOST_WATCHED = 600  # more than the key views of a whole sphere
KEPT_BYTES = 40 << 20
PARTNERS = 32  # that each view is compared with
TOLERANCE = 0.16  # radii by which an outline may end elsewhere than its partners say
UNUSUAL = 3.5  # times the median error; pictures that were cropped one by one agree only roughly
TOO_LARGE = 1.25  # times the radius that nine views in ten stay within


class WatchedViews(ObjectViews):
    """Remembers the areas that training takes from a plain backdrop, and some pictures, so that none is made twice."""

    @cached_property
    def areas(self) -> dict[View, Mask]:
        return {}

    @cached_property
    def _images(self) -> dict[View, Image]:
        return {}

    @cached_property
    def _first_lamps(self) -> dict[View, View]:
        return {view: lamps[0] for lamps in same_outline(self.views) for view in lamps[1:]}

    def picture(self, view: View) -> Picture:
        if (area := self.areas.get(self._first_lamps.get(view, view))) is not None and view.mask_file is None:
            scale, centre, _ = self.framing
            return Picture(view, self.image(view), area, scale, tuple(centre.tolist()))
        picture = super().picture(view)
        if view.mask_file is None and len(self.areas) < MOST_WATCHED:
            self.areas[view] = picture.mask
        self._keep(view, picture.image)
        return picture

    def image(self, view: View) -> Image:
        return self._images[view] if view in self._images else self._keep(view, super().image(view))

    def _keep(self, view: View, image: Image) -> Image:
        if len(self._images) * image.nbytes < KEPT_BYTES:
            self._images[view] = np.ascontiguousarray(image)  # a crop would keep its whole picture
        return image


def same_outline(views: Sequence[View]) -> list[list[View]]:
    """A rig's pose has one outline under all its lamps."""
    groups: list[list[View]] = []
    for lamps in group_by_pose(views):
        alike = len({(view.width, view.height) for view in lamps}) == 1 and not any(view.pose for view in lamps)
        one_each = len({view.illumination for view in lamps}) == len(lamps)
        groups += [lamps] if alike and one_each else [[view] for view in lamps]
    return groups


def disagreeing(views: ObjectViews, masks: Mapping[View, Mask]) -> list[View]:
    """For some of the views, with their masks in the working pictures."""
    masks = {view: mask for view, mask in masks.items() if mask.any()}
    odd = _outliers(views, masks, Mounting(1.0, 0.0)) if len(masks) >= FEWEST_VIEWS else []
    if not odd or views.framing.measured:
        return odd
    # Only now is it worth asking whether the labels mean what they seem to.
    keys = [key for lamps in views.poses(KEY_SPACING) if (key := key_view(views, lamps[:1]))]
    return _outliers(views, masks, find_mounting(keys, views.framing.centre))


def _outliers(views: ObjectViews, masks: Mapping[View, Mask], mounting: Mounting) -> list[View]:
    turns = rotation(
        [mounting.sense * view.azimuth for view in masks], [view.elevation + mounting.tilt for view in masks]
    )
    partners = farthest_first(turns[:, 2], PARTNERS)
    silhouettes = list(map(Silhouette, _poses(views, masks, turns, partners), masks.values()))
    if np.mean([each.cut.any() for each in silhouettes]) < 0.25:  # what reaches the border then is not the object
        for each in silhouettes:
            each.cut[:] = False
    others = [silhouettes[index] for index in partners]
    middle, radius = bounding_sphere(others)
    errors = np.fmax.reduce(abs(tangency_errors(silhouettes, others, middle, radius)), axis=2)
    errors = np.quantile(np.nan_to_num(errors), 0.75, axis=1)
    sizes = np.array([each.spread * each.pose.distance for each in silhouettes])
    odd = (errors > max(TOLERANCE, UNUSUAL * np.median(errors))) | (sizes > TOO_LARGE * np.quantile(sizes, 0.9))
    return [view for view, is_odd in zip(masks, odd, strict=True) if is_odd]


def _poses(views: ObjectViews, masks: Mapping[View, Mask], turns: Floats, fitted: list[int]) -> list[CameraPose]:
    """The working pictures' cameras, with the object's radius for a unit."""
    areas = list(masks.values())
    outlines = [_outline(areas[index]) for index in fitted]
    projection = fit_projection(outlines, turns[fitted], views.framing.centre, views.framing.measured)
    poses = []
    for (view, mask), turn in zip(masks.items(), turns, strict=True):
        distance = 1 / max(projection.inverse_depth * views.nearness(view), 0.01)
        focal, (cx, cy) = projection.unit * distance, projection.pivot
        poses.append(CameraPose.of(Intrinsics(focal, focal, cx, cy, size=mask.shape[::-1]), turn, (0, 0, distance)))
    return poses


def _outline(mask: Mask) -> Floats:
    return np.concatenate(cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0])[:, 0].astype(float)
