"""Carving a grid of voxels by outlines. Each voxel keeps its distance inside them, so that coarse grids are smooth."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from recognition.kernels.simd import LANE, WIDTH, bilinear, if_above, kernel, larger, largest, load, smaller, store
from viewsphere_core.frame import Mask
from viewsphere_core.geometry import Floats

LEVELS, ZERO = 8, 1 << 15  # to a pixel, and at the outline, in a distance picture
MARGIN = 8  # pixels round the outline


class Distances(NamedTuple):
    """How far each place lies inside an outline, in the two low bytes, which kernels sample as blue and green."""

    picture: NDArray[np.uint32]
    corner: tuple[int, int]  # in the mask

    @classmethod
    def of(cls, mask: Mask, border: int) -> "Distances":
        """With a `border` that replicates, an object that leaves the picture goes on beyond it."""
        left, top, width, height = cv2.boundingRect(mask)
        padded = cv2.copyMakeBorder(mask, MARGIN, MARGIN, MARGIN, MARGIN, border)
        inside = padded[top : top + height + 2 * MARGIN, left : left + width + 2 * MARGIN]
        within, without = (
            np.asarray(cv2.distanceTransform(each, cv2.DIST_L2, 3), np.float32) for each in (inside, 255 - inside)
        )
        distance = within - without
        distance -= 0.5 * np.sign(distance)  # the outline lies halfway between two pixels
        levels = cv2.GaussianBlur(distance, (3, 3), 0.7) * LEVELS + (ZERO + 0.5)
        return cls(levels.clip(0, 2 * ZERO - 1).astype(np.uint32), (left - MARGIN, top - MARGIN))

    def carve(self, grids: NDArray[np.float32], matrix: Floats, per_pixel: float, floor: float = -1e9) -> None:
        """Keep in `grids` each voxel's two smallest distances, unless both are below `floor` already.

        The camera `matrix` (3, 4) takes voxel indices, and its last row is 1 where a pixel is `per_pixel` long.
        """
        shifted = matrix - np.outer((*self.corner, 0), matrix[2])
        _carve(grids[0], grids[1], self.picture, shifted, per_pixel / LEVELS, floor)


def uncarved(counts: NDArray | tuple[int, int, int], distance: float) -> NDArray[np.float32]:
    """Two grids of at least so many voxels; the last axis is a whole number of vectors long."""
    return np.full((2, counts[0], counts[1], -(-counts[2] // WIDTH) * WIDTH), distance, np.float32)


@kernel
def _carve(least: NDArray, second: NDArray, picture: NDArray, matrix: Floats, per_level: float, floor: float) -> None:
    (height, width), pixels = picture.shape, picture.ravel()
    for i in range(least.shape[0]):
        for j in range(least.shape[1]):
            for k in range(0, least.shape[2], WIDTH):
                at = (i * least.shape[1] + j) * least.shape[2] + k
                if largest(load(second, at)) < floor:
                    continue
                along = load(LANE, 0) + k
                depth = larger(matrix[2, 0] * i + matrix[2, 1] * j + matrix[2, 3] + matrix[2, 2] * along, 0.1)
                x = (matrix[0, 0] * i + matrix[0, 1] * j + matrix[0, 3] + matrix[0, 2] * along) / depth
                y = (matrix[1, 0] * i + matrix[1, 1] * j + matrix[1, 3] + matrix[1, 2] * along) / depth
                low, high, _ = bilinear(pixels, 0, width, height, x, y)
                level = high * 256 + low - ZERO
                beyond = larger(larger(larger(0 - x, x - width), larger(0 - y, y - height)), 0)
                value = if_above(level, 0, level, level - LEVELS * beyond) * depth * per_level
                before = load(least, at)
                store(second, at, smaller(load(second, at), larger(value, before)))
                store(least, at, smaller(before, value))
