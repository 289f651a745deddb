"""A query at every size, three steps to the octave, in one buffer that kernels can index."""

from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from viewsphere_core.frame import Image

STEPS = 3
STEP = 2 ** (1 / STEPS)
SMALLEST_SIDE = 8


class Pyramid(NamedTuple):
    pixels: NDArray[np.uint32]  # BGRA
    levels: NDArray[np.int64]  # start, width and height of each
    zooms: NDArray[np.float64]  # each level's pixels per query pixel, across and down

    def picture(self, level: int) -> NDArray[np.uint8]:
        start, width, height = self.levels[level].tolist()
        return self.pixels[start : start + width * height].view(np.uint8).reshape(height, width, 4)


def build_pyramid(image: Image, finest: float = 1.0) -> Pyramid:
    """Levels from `finest` times the picture's size down."""
    levels, zooms = _layout(image.shape[1], image.shape[0], finest)
    pyramid = Pyramid(np.empty(levels[-1, 0] + levels[-1, 1:].prod(), np.uint32), levels, zooms)
    sizes = levels[:, 1:].tolist()
    pictures = [pyramid.picture(level) for level in range(len(sizes))]
    cv2.cvtColor(resized(image, tuple(sizes[0])), cv2.COLOR_BGR2BGRA, pictures[0])
    for level, (w, h) in enumerate(sizes[1:], 1):
        if level < STEPS:
            cv2.resize(pictures[0], (w, h), pictures[level])
        else:
            cv2.resize(pictures[level - STEPS][: 2 * h, : 2 * w], (w, h), pictures[level], 0, 0, cv2.INTER_AREA)
    return pyramid


@lru_cache(8)
def _layout(width: int, height: int, finest: float) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    sizes: list[tuple[int, int]] = []
    while True:
        zoom = finest / STEP ** len(sizes)
        if len(sizes) < STEPS:  # a multiple of four halves exactly twice, which is fastest where it counts
            size = (width, height) if zoom == 1 else (_multiple(width * zoom), _multiple(height * zoom))
        else:
            size = (sizes[-STEPS][0] // 2, sizes[-STEPS][1] // 2)
        if sizes and min(size) < SMALLEST_SIDE:
            break
        sizes.append(size)
    starts = np.cumsum([0] + [w * h for w, h in sizes])
    zooms = np.array(sizes, np.float64) / (width, height)
    for level in range(STEPS, len(sizes)):
        zooms[level] = zooms[level - STEPS] / 2
    return np.column_stack([starts[:-1], sizes]), zooms


def resized(picture: NDArray, size: tuple[int, int]) -> NDArray[np.uint8]:
    """The picture at `size` (width, height). Halving first is much faster than one large, uneven step."""
    while picture.shape[1] >= 2 * size[0] and picture.shape[0] >= 2 * size[1]:
        if picture.shape[0] % 2 or picture.shape[1] % 2:
            return np.asarray(cv2.resize(picture, size, interpolation=cv2.INTER_AREA), np.uint8)
        picture = cv2.resize(picture, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return np.asarray(picture if picture.shape[1::-1] == size else cv2.resize(picture, size), np.uint8)


def _multiple(length: float) -> int:
    return max(4 * round(length / 4), 4)
