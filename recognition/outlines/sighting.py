"""One picture as the segmenter sees it, and the things that it makes out there. Places are shares of the picture."""

from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from recognition.outlines.segmenter import GRID, Singles, embed, segment
from viewsphere_core.frame import Image

LEAST_CELLS = 12
COLOUR_LEVELS = 12  # of each of L*, a* and b*
CELL_PLACES = (np.indices((GRID, GRID))[::-1].transpose(1, 2, 0) + 0.5) / GRID


class Region(NamedTuple):
    logits: Singles  # (GRID, GRID)
    cells: NDArray[np.bool_]
    quality: float  # 0 to 1: how sure the network is of it, and how sharp its edge is

    @property
    def box(self) -> NDArray:
        left, top, width, height = cv2.boundingRect(self.cells.view(np.uint8))
        return np.array([[left, top], [left + width, top + height]]) / GRID


class Sighting:
    def __init__(self, picture: Image) -> None:
        self.embedding = embed(picture)
        self.small = cv2.resize(picture, (GRID, GRID), interpolation=cv2.INTER_AREA)

    def regions(self, points: ArrayLike = (), box: ArrayLike | None = None) -> list[Region]:
        """What a prompt may mean: a thing, or its parts."""
        regions = []
        for logits, quality in zip(*segment(self.embedding, points, box), strict=True):
            if np.count_nonzero(logits > 0) >= LEAST_CELLS:
                stability = np.count_nonzero(logits > 1) / np.count_nonzero(logits > -1)
                regions.append(Region(logits, logits > 0, float(quality * stability)))
        return regions

    @cached_property
    def colours(self) -> NDArray[np.intp]:
        """Each cell's bin in a histogram of colours, which is finest near grey."""
        lab = cv2.cvtColor(self.small, cv2.COLOR_BGR2Lab).astype(np.float32)
        shares = np.dstack([lab[..., 0] / 256, 0.5 + 0.499 * np.tanh((lab[..., 1:] - 128) / 40)])
        return (shares * COLOUR_LEVELS).astype(np.intp) @ COLOUR_LEVELS ** np.arange(3)

    def histogram(self, cells: NDArray[np.bool_]) -> NDArray:
        """Counts of these cells' colours, each spread to the neighbouring bins."""
        counts = np.bincount(self.colours[cells], minlength=COLOUR_LEVELS**3).reshape((COLOUR_LEVELS,) * 3)
        apart = np.subtract.outer(*[np.arange(COLOUR_LEVELS)] * 2)
        hue, lightness = np.exp(-0.5 * (apart / 0.5) ** 2), np.exp(-0.5 * (apart / 1.2) ** 2)
        return np.einsum("abl,ai,bj,lk->ijk", counts, hue, hue, lightness, optimize=True).ravel()


def overlap(first: NDArray, second: NDArray) -> float:
    """Intersection over union, also of shares between 0 and 1."""
    return float(np.minimum(first, second).sum() / (np.maximum(first, second).sum() + 1e-9))


def border_share(cells: NDArray[np.bool_]) -> float:
    """How much of the picture's border a region takes."""
    return float(np.mean([cells[1], cells[-2], cells[:, 1], cells[:, -2]]))


def peaks(heat: NDArray, count: int, apart: float) -> list[tuple[NDArray, float]]:
    """The places and heights of the highest cells that lie `apart`."""
    left, found = heat.copy(), []
    while len(found) < count and left.max() > 0:
        cell = np.unravel_index(left.argmax(), left.shape)
        found.append((CELL_PLACES[cell], float(heat[cell])))
        left[np.square(CELL_PLACES - CELL_PLACES[cell]).sum(axis=2) < apart**2] = 0
    return found


def blurred(values: NDArray, share: float) -> Singles:
    return np.asarray(cv2.GaussianBlur(values.astype(np.float32), (0, 0), share * GRID), np.float32)
