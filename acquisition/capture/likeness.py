"""What pictures tell about motion that no controller can see."""

import math
from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from viewsphere_core.frame import Image
from viewsphere_core.shrinking import shrunk

FINE_SIDE, COARSE_SIDE = 160, 40  # pixels along a sketch's longer side
SAME_PICTURE = 0.15  # a shift that is hardly more than noise

_WINDOW, _LIGHT_WINDOW = (9, 9), (13, 13)
_FLOOR = 2.0  # grey levels that mean nothing, whatever the noise
_SHIMMER = 0.03  # and this share of the brightness
_MOST_GAIN = 1.25  # lamps and exposure drift less than this; beyond it, the light is another
_REACH = 12  # pixels along a row

Sketch = NDArray[np.float32]


def sketch(image: Image, side: int = FINE_SIDE) -> Sketch:
    """A small, smooth copy, in which noise hardly counts and a shift of a pixel is a smooth change."""
    return np.asarray(cv2.GaussianBlur(shrunk(image, longer=side).astype(np.float32), (5, 5), 1.0), np.float32)


def difference(first: Sketch, second: Sketch) -> float:
    """Least where two pictures fit best, however far apart they are."""
    return float(_squared(_residual(first, second)).mean())


def distance(first: Sketch, second: Sketch) -> float:
    """Grows about in step with a turn, for longer than `difference` does."""
    return float(np.abs(_residual(first, second)).mean())


def shift(first: Sketch, second: Sketch) -> float:
    """About how many pixels the most-moved parts of the picture have moved. Past two or so, it only says "far"."""
    residual, both = _residual(first, second), first + second
    change = cv2.blur(_squared(residual), _WINDOW)
    slope = _squared(cv2.Sobel(both, -1, 1, 0, scale=1 / 16)) + _squared(cv2.Sobel(both, -1, 0, 1, scale=1 / 16))
    noise = 3 * float(np.quantile(change[::4, ::4], 0.25))
    floor = _FLOOR**2 + noise + _squared(both * (_SHIMMER / 2))
    moved = np.maximum(change - noise, 0) / (cv2.blur(slope, _WINDOW) + floor)
    # A change all over the picture would pass for noise, but real noise averages out over large patches.
    all_over = np.median(_squared(cv2.resize(residual, (8, 8), interpolation=cv2.INTER_AREA))) / (4 * _FLOOR) ** 2
    return math.sqrt(max(float(np.quantile(moved[::2, ::2], 0.99)), float(all_over)))


def same_pose(first: Image, second: Image, *, by_hand: bool = False) -> bool:
    """Typically to within a turn by 0.7°, or by 7° for a person, who cannot come back more exactly."""
    side, tolerance = (COARSE_SIDE, 0.8) if by_hand else (FINE_SIDE, 0.35)
    return first.shape == second.shape and shift(sketch(first, side), sketch(second, side)) <= tolerance


def misfits(first: Image, second: Image, elevation: float, turns: Sequence[float]) -> list[float]:
    """How badly each of these turns of the table, in degrees, explains the change between two pictures.

    Seen from afar, a turn by t moves a point down by -sin(elevation) tan(t/2) (x1 + x2), whatever its depth.
    Shearing that away leaves a stereo pair, in which every patch must be found again along its own row.
    """
    before, after = (cv2.cvtColor(shrunk(image, longer=FINE_SIDE), cv2.COLOR_BGR2GRAY) for image in (first, second))
    before, after = (_detail(picture) for picture in (before, after))
    height, width = before.shape
    rows, reach = np.arange(-3, 3.5, 0.5), _REACH  # the rows allow for an axis that is not in the picture's middle

    def sheared(picture: NDArray, slope: float, down: float) -> NDArray:
        matrix = np.array([[1, 0, 0], [slope, 1, down - slope * (width - 1) / 2]])
        return cv2.warpAffine(picture, matrix, (width, height), borderMode=cv2.BORDER_REPLICATE)

    def misfit(slope: float, down: float) -> float:
        left, right = sheared(before, -slope, -down / 2)[:, reach:-reach], sheared(after, slope, down / 2)
        best: NDArray = np.full(left.shape, 255, np.uint8)
        for across in range(2 * reach + 1):
            best = cv2.min(best, cv2.blur(cv2.absdiff(left, right[:, across : across + left.shape[1]]), (7, 7)))
        return float(np.square(best, dtype=np.float32).mean())

    slopes = math.sin(math.radians(elevation)) * np.tan(np.radians(turns) / 2)
    return [min(misfit(slope, down) for down in rows) for slope in slopes]


def _detail(grey: NDArray) -> NDArray[np.uint8]:
    """Edges and print turn with the object; broad shading stays with the lamps, so it is taken out."""
    grey = grey.astype(np.float32)
    detail = cv2.GaussianBlur(grey, (0, 0), 0.8) - cv2.GaussianBlur(grey, (0, 0), 3)
    return (128 + 127 * np.tanh(detail / 30)).astype(np.uint8)


def _residual(first: Sketch, second: Sketch) -> Sketch:
    """What differs beyond flicker, passing shadows and a drifting white balance."""
    power = [cv2.blur(each * each, _LIGHT_WINDOW) + _FLOOR**2 for each in (first, second)]
    return first - np.sqrt(np.clip(power[0] / power[1], _MOST_GAIN**-2, _MOST_GAIN**2)) * second


def _squared(channels: NDArray) -> NDArray[np.float32]:
    return np.asarray(cv2.transform(channels * channels, np.full((1, 3), 1 / 3)), np.float32)
