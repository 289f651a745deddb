"""The object's area in a training picture, with every threshold taken from the picture itself."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from viewsphere_core.frame import Image, Mask

CONTRAST_SHARE = 0.07  # of the object's own contrast: glow and reflections around it stay below this
SPECK_SHARE = 0.02  # parts and holes smaller than this share of the object are noise
SHOWS_SHADOWS = 60  # the level of a plain backdrop from which shadows on it are seen
SQUARE = np.ones((3, 3), np.uint8)


class Contrast(NamedTuple):
    """A picture against its backdrop: the empty table if given, else the border's plain colour."""

    smooth: NDArray
    backdrop: NDArray
    difference: NDArray
    noise: float  # what the difference stays below where there is no object

    @classmethod
    def of(cls, image: Image, empty_table: Image | None = None) -> "Contrast":
        smooth = cv2.blur(image, (3, 3))
        backdrop = _plain_backdrop(smooth) if empty_table is None else cv2.blur(empty_table, (3, 3))
        difference = _largest_channel(cv2.absdiff(smooth, backdrop))
        border = _border(difference)  # which the object may touch
        noise = max(min(1.5 * _quantile(border, 0.9), 3 * _quantile(border, 0.35) + 3), 2)
        return cls(smooth, backdrop, difference, noise)


def object_area(image: Image, empty_table: Image | None = None, contrast: Contrast | None = None) -> Mask:
    """Where the picture differs from its backdrop."""
    smooth, backdrop, difference, noise = contrast or Contrast.of(image, empty_table)
    clear = difference[::4, ::4][difference[::4, ::4] > noise]
    if not clear.size:
        return np.zeros_like(difference)
    threshold = max(noise + 1, CONTRAST_SHARE * _quantile(clear, 0.9) / (1 if empty_table is None else 2))
    area, faint = (
        cv2.threshold(difference, level, 255, cv2.THRESH_BINARY)[1] for level in (threshold, max(noise, threshold / 2))
    )
    area = cv2.bitwise_and(faint, _closed(area, min(area.shape) // 16))  # dark print between bright parts
    if empty_table is not None or backdrop[0, 0].max() > SHOWS_SHADOWS:
        area[_shadow(smooth, backdrop, area, noise)] = 0
    return tidy(_without_halo(area, _largest_channel(cv2.absdiff(image, backdrop))))


def tidy(area: NDArray) -> Mask:
    """The same area without specks and pinholes."""
    outlines, _ = cv2.findContours(area, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    sizes = [cv2.contourArea(outline) for outline in outlines]
    least = max(SPECK_SHARE * max(sizes, default=0), 16)
    kept = [outline for outline, size in zip(outlines, sizes, strict=True) if size >= least]
    return np.asarray(cv2.drawContours(np.zeros_like(area), kept, -1, 255, cv2.FILLED), np.uint8)


def _border(picture: NDArray) -> NDArray:
    return np.concatenate([picture[1, ::2], picture[-2, ::2], picture[::2, 1], picture[::2, -2]])


def _quantile(values: NDArray, share: float) -> float:
    return float(np.sort(values, kind="stable")[int(share * len(values))])


def _closed(area: NDArray, reach: int) -> NDArray:
    """The area with gaps of up to twice `reach` pixels filled."""
    margin = reach + 1
    grown = cv2.dilate(
        cv2.copyMakeBorder(area, margin, margin, margin, margin, cv2.BORDER_CONSTANT), SQUARE, iterations=reach
    )
    return cv2.erode(grown, SQUARE, iterations=reach)[margin:-margin, margin:-margin]


def _largest_channel(picture: NDArray) -> NDArray:
    blue, green, red = cv2.split(picture)
    return cv2.max(cv2.max(blue, green), red)


def _plain_backdrop(smooth: NDArray) -> NDArray:
    """A smooth surface through the border's colours, as real backdrops are lit unevenly."""
    steps = np.linspace(-1, 1, 9)
    height, width = smooth.shape[:2]
    rows, columns = (np.round((steps + 1) / 2 * (side - 1)).astype(int) for side in (height, width))
    x, y = np.meshgrid(steps, steps)
    terms = np.stack([np.ones_like(x), x, y, x * x + y * y], -1)
    rim = np.maximum(abs(x), abs(y)) == 1
    colours = smooth[np.ix_(rows, columns)][rim].astype(np.float64)
    apart = abs(colours[:, None] - colours).max(axis=2)
    crowding = np.sort(apart, axis=1)[:, len(colours) // 3]
    middle = colours[crowding.argmin()]  # the commonest colour, even if the object covers half the border
    plain = apart[crowding.argmin()] <= 4 * crowding.min() + 4
    known = terms[rim][plain]
    slopes = np.linalg.solve(known.T @ known + np.diag([0, 1, 1, 1]), known.T @ (colours[plain] - middle))
    surface = np.clip(middle + terms @ slopes + 0.5, 0, 255).astype(np.uint8)
    return cv2.resize(surface, (width, height), interpolation=cv2.INTER_LINEAR)


def _without_halo(area: NDArray, difference: NDArray) -> NDArray:
    """Blur spreads a bright object past its edge, which really lies where half its contrast is reached."""
    area = _closed(area, 1)
    faint = cv2.compare(difference, cv2.dilate(difference, SQUARE) // 2, cv2.CMP_LE)
    fringe = cv2.subtract(area, cv2.erode(area, SQUARE, iterations=2))
    slope = cv2.compare(difference, cv2.dilate(difference, SQUARE, iterations=2) // 4, cv2.CMP_LE)
    return _closed(cv2.subtract(area, cv2.bitwise_and(fringe, cv2.bitwise_or(faint, slope))), 1)


def _shadow(smooth: NDArray, backdrop: NDArray, area: NDArray, noise: float) -> NDArray[np.bool_]:
    """Table that is only darker, and that can be reached from outside without crossing a sharp edge."""
    left, top, width, height = cv2.boundingRect(area)
    near = np.s_[max(top - 8, 0) : top + height + 8, max(left - 8, 0) : left + width + 8]
    seen, table = smooth[near].astype(np.float32), backdrop[near].astype(np.float32)
    seen_grey, table_grey = (cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY) + 1 for picture in (seen, table))
    share: NDArray = seen_grey / table_grey
    same_hue = _largest_channel(cv2.absdiff(seen, table * cv2.merge([share] * 3))) < noise + 0.03 * table_grey
    shaded, barrier = np.zeros(area.shape, bool), np.zeros_like(area)
    shaded[near] = same_hue & (seen_grey < table_grey + noise) & (share > 0.25)
    # A shadow's edge is a gentle slope; an object's is a bend.
    bend = abs(share - cv2.blur(share, (5, 5))) > 0.004 + 0.4 * noise / table_grey
    barrier[near] = cv2.morphologyEx((bend | ~shaded[near]).view(np.uint8), cv2.MORPH_CLOSE, SQUARE, iterations=2)
    count, labels = cv2.connectedComponents(1 - barrier, connectivity=4)
    regions = np.asarray(labels, np.int32)
    outside = np.bincount(regions[area > 0], minlength=count) < 0.5 * np.bincount(regions.ravel())
    outside[0] = False
    shaded[near] &= cv2.dilate(outside.take(regions[near]).view(np.uint8), SQUARE, iterations=3) > 0
    return shaded
