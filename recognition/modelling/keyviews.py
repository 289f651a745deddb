"""The views that the dense recogniser keeps, each cut out round its object at one size."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.typing import NDArray

from acquisition.store import View
from recognition.modelling.grey import without_colour
from recognition.modelling.views import ObjectViews
from viewsphere_core.frame import Image, Mask
from viewsphere_core.geometry import Floats

RADIUS = 56  # of the object in a cut-out
SIDE = 128
MIN_AREA = 48  # pixels
MAX_LAMPS = 3


@dataclass(frozen=True)
class Cutout:
    """A view with the circle round its object in the middle."""

    image: Image  # with the object's colours spread past its contour
    coverage: NDArray[np.float32]
    radius: float = RADIUS

    def in_grey(self) -> "Cutout":
        return replace(self, image=without_colour(self.image))

    def shrunk(self, radius: float, side: int, centre: float) -> tuple[Image, NDArray[np.float32]]:
        """The cut-out and its coverage, with the object `radius` pixels large round (`centre`, `centre`)."""
        image: NDArray = self.image
        coverage: NDArray = self.coverage
        size = self.radius
        while size >= 2 * radius:
            image, coverage = (
                cv2.resize(p, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA) for p in (image, coverage)
            )
            size /= 2
        move = _placement(np.full(2, (len(image) - 1) / 2), radius / size, centre)
        return (
            np.asarray(cv2.warpAffine(image, move, (side, side), borderMode=cv2.BORDER_REPLICATE), np.uint8),
            np.asarray(cv2.warpAffine(coverage, move, (side, side)), np.float32),
        )


@dataclass(frozen=True)
class KeyView:
    view: View
    silhouette: Mask  # holes filled, in the working picture
    outlines: list[Floats]  # of the object and of its holes, in the working picture
    centre: Floats  # of the smallest circle round the object
    radius: float
    cutout: Cutout  # averaged over the lamps
    nearness: float = 1.0  # see `ObjectViews.nearness`


def key_view(views: ObjectViews, lamps: list[View]) -> KeyView | None:
    """One pose's cut-out, or None if no object stands out from the backdrop there."""
    picture = views.picture(lamps[0])
    found, _ = cv2.findContours(picture.mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
    if cv2.countNonZero(picture.mask) < MIN_AREA:
        return None
    image = picture.image
    for count, view in enumerate(lamps[1:MAX_LAMPS], 2):
        image = np.asarray(cv2.addWeighted(image, 1 - 1 / count, views.image(view), 1 / count, 0), np.uint8)
    middle, radius = cv2.minEnclosingCircle(cv2.convexHull(np.concatenate(found)))
    centre, radius = np.array(middle), radius + 0.5
    silhouette = np.zeros_like(picture.mask)
    cv2.fillPoly(silhouette, [max(found, key=len)], 255)
    silhouette |= picture.mask
    move = _placement(centre, RADIUS / radius, (SIDE - 1) / 2)
    cut = cv2.warpAffine(cv2.merge([image, picture.mask]), move, (SIDE, SIDE))
    coverage = cut[..., 3] * np.float32(1 / 255)
    outlines = [outline[:, 0].astype(np.float64) for outline in found]
    cutout = Cutout(_spread_colours(cut), coverage)
    return KeyView(lamps[0], silhouette, outlines, centre, radius, cutout, views.nearness(lamps[0]))


def _placement(source: Floats, zoom: float, target: float) -> Floats:
    return np.column_stack([zoom * np.eye(2), target - zoom * source])


def _spread_colours(cut: NDArray) -> Image:
    """Replace the backdrop, and the contour that is mixed with it, by the nearest colours of the object."""
    pure = (cv2.blur(cut[..., 3], (3, 3)) > 235).view(np.uint8)
    if cv2.countNonZero(pure) < MIN_AREA:
        pure = (cut[..., 3] > 0).view(np.uint8)
    image = cv2.cvtColor(cut, cv2.COLOR_BGRA2BGR)
    known = cv2.copyTo(cv2.cvtColor(image, cv2.COLOR_BGR2BGRA), pure).astype(np.float32)
    small: NDArray = cv2.resize(cv2.resize(known, None, fx=0.5, fy=0.5), None, fx=0.5, fy=0.5)
    small = small + 0.1 * cv2.GaussianBlur(small, (0, 0), 1) + 1e-4 * np.array(cv2.mean(small), np.float32)
    around = cv2.resize((255 * small[..., :3] / (small[..., 3:] + 1e-9)).astype(np.uint8), (SIDE, SIDE))
    return np.asarray(cv2.copyTo(image, pure, around), np.uint8)
