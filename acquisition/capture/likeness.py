"""What pictures tell about motion that no controller can see."""

import math
from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from drivers.frame import Image

FINE_SIDE = 160  # pixels along a sketch's longer side
COARSE_SIDE = 40  # for a rig turned by hand, which comes back to within degrees only
SAME_POSE = 0.35  # of a sketch's pixel: typically a turn by 0.6°, or on the coarse sketch by 4°
SAME_PICTURE = 0.15  # hardly more than noise

_WINDOW = (9, 9)
_FLOOR = 2.0  # grey levels that mean nothing, whatever the noise
_MOST_GAIN = 1.25  # lamps and exposure drift less than this; beyond it, the light is another
_REACH = 12  # pixels along a row

Sketch = NDArray[np.float32]


def sketch(image: Image, side: int = FINE_SIDE) -> Sketch:
    """A small, smooth copy, in which noise hardly counts and a shift of a pixel is a smooth change."""
    return np.asarray(cv2.GaussianBlur(_shrunk(image, side).astype(np.float32), (5, 5), 1.0), np.float32)


def difference(first: Sketch, second: Sketch) -> NDArray[np.float32]:
    """The squared difference at each pixel, once a small change of brightness is allowed for."""
    gain = np.clip(cv2.norm(first) / (cv2.norm(second) + _FLOOR), 1 / _MOST_GAIN, _MOST_GAIN)
    return _squared(first - np.float32(gain) * second)


def shift(first: Sketch, second: Sketch) -> float:
    """About how many pixels the most-moved parts of the picture have moved. Past two or so, it only says "far"."""
    change = cv2.blur(difference(first, second), _WINDOW)
    both = first + second
    slope = _squared(cv2.Sobel(both, -1, 1, 0, scale=1 / 16)) + _squared(cv2.Sobel(both, -1, 0, 1, scale=1 / 16))
    noise = float(np.quantile(change[::4, ::4], 0.25))
    moved = np.maximum(change - 3 * noise, 0) / (cv2.blur(slope, _WINDOW) + _FLOOR**2 + 3 * noise)
    return math.sqrt(max(np.quantile(moved[::2, ::2], 0.99), _level_change(first, second)))


def same_pose(first: Image, second: Image, side: int = FINE_SIDE) -> bool:
    return first.shape == second.shape and shift(sketch(first, side), sketch(second, side)) <= SAME_POSE


def misfits(first: Image, second: Image, elevation: float, turns: Sequence[float]) -> list[float]:
    """How badly each of these turns of the table, in degrees, explains the change between two pictures.

    Seen from afar, a turn by t moves a point down by -sin(elevation) tan(t/2) (x1 + x2), whatever its depth.
    Shearing that away leaves a stereo pair, in which every patch must be found again along its own row.
    """
    before, after = (cv2.cvtColor(_shrunk(image, FINE_SIDE), cv2.COLOR_BGR2GRAY) for image in (first, second))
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


def _level_change(first: Sketch, second: Sketch) -> float:
    """A change all over the picture would pass for noise. Real noise averages out over large patches."""
    patches = [cv2.resize(each, (4, 4), interpolation=cv2.INTER_AREA).astype(np.float32) for each in (first, second)]
    return float(np.median(difference(*patches))) / (8 * _FLOOR) ** 2


def _squared(channels: NDArray) -> NDArray[np.float32]:
    return np.asarray(cv2.transform(channels * channels, np.full((1, 3), 1 / 3)), np.float32)


def _shrunk(image: Image, side: int) -> NDArray:
    scale = side / max(image.shape[:2])
    if scale >= 1:
        return image
    size = [max(8, round(length * scale)) for length in image.shape[1::-1]]
    if scale < 1 / 4:  # averaging all of twelve megapixels would hold up the next move
        return cv2.resize(cv2.resize(image, [4 * length for length in size]), size, interpolation=cv2.INTER_AREA)
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA)
