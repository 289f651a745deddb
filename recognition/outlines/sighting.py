"""One picture as the segmenter sees it, and the things that it makes out there. Places are shares of the picture."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from recognition.outlines.segmenter import GRID, Singles, embed, segment
from viewsphere_core.frame import Image

LEAST_CELLS = 12
ROOM = 0.025  # left round a thing in a box, to see whether it goes on
MOST_BORDER = 0.2  # a region that takes more of the border is backdrop
CLEAR = 0.55  # the quality from which a region is a thing
COLOUR_LEVELS = 12  # of each of L*, a* and b*
WIDENINGS = np.vstack([np.eye(4), np.ones(4)]).reshape(-1, 2, 2) * [[-1], [1]]  # of a box: each side, and all
CELL_PLACES = (np.indices((GRID, GRID))[::-1].transpose(1, 2, 0) + 0.5) / GRID

Cells = NDArray[np.bool_]


class Region(NamedTuple):
    logits: Singles  # (GRID, GRID)
    cells: Cells
    quality: float  # 0 to 1: how sure the network is of it, and how sharp its edge is

    @property
    def box(self) -> NDArray:
        return box_round(self.cells)

    @property
    def size(self) -> int:
        return int(np.count_nonzero(self.cells))

    @property
    def enclosure(self) -> float:
        """1 if it keeps off the picture's border; 0 or less if it takes as much of that as a backdrop does."""
        border = np.concatenate([self.cells[1], self.cells[-2], self.cells[:, 1], self.cells[:, -2]])
        return float(1 - border.mean() / MOST_BORDER)

    @property
    def is_thing(self) -> bool:
        return self.quality > CLEAR and self.enclosure > 0


class Sighting:
    def __init__(self, picture: Image) -> None:
        self.embedding = embed(picture)
        self.aspect = picture.shape[0] / picture.shape[1]  # of a cell
        self.small = on_grid(picture)

    def regions(self, points: ArrayLike = (), box: ArrayLike | None = None) -> list[Region]:
        """What a prompt may mean: a thing, or its parts."""
        regions = []
        for logits, quality in zip(*segment(self.embedding, points, box), strict=True):
            if np.count_nonzero(logits > 0) >= LEAST_CELLS:
                stability = np.count_nonzero(logits > 1) / np.count_nonzero(logits > -1)
                regions.append(Region(logits, logits > 0, float(quality * stability)))
        return regions

    def boxed(self, box: NDArray) -> Region | None:
        """The thing in a box, which grows while the thing fills it. None if that never ends, as on part of a table."""
        for _ in range(3):
            roomy = box + np.array([[-ROOM], [ROOM]])
            asked = roomy.clip(0, 1)
            region = max(
                self.regions(box=asked), key=lambda each: each.quality * box_overlap(each.box, box), default=None
            )
            if region is None:
                return None
            box, before = region.box, box
            if abs(box - roomy).min() > 0.45 * ROOM and box_overlap(box, before) > 0.7:
                return region
        return None

    def whole(self, region: Region, foreign: Cells, slack: float = 0.08, known: Sequence[Region] = ()) -> Region:
        """The region with the handle, fins or cap that its own box leaves out, unless those cells are `foreign`.

        They may cost `slack` of its quality. Regions that are `known` already are tried too.
        """
        least = region.quality - slack
        for _ in range(2):
            box = region.box
            boxes = (box + 0.15 * np.ptp(box, axis=0).max() * WIDENINGS).clip(0, 1)
            larger = [
                each
                for each in [*known, *filter(None, map(self.boxed, boxes))]
                if each.quality > least
                and 1.02 < each.size / region.size < 1 + 7.5 * slack
                and each.cells[region.cells].mean() > 0.9
                and foreign[each.cells & ~region.cells].mean() < 0.4
                and each.enclosure > region.enclosure - 0.1
            ]
            if not larger:
                break
            region = max(larger, key=lambda each: each.size * each.quality**3)
        return region

    @cached_property
    def colours(self) -> NDArray[np.intp]:
        """Each cell's bin in a histogram of colours, which is finest near grey."""
        lab = cv2.cvtColor(self.small, cv2.COLOR_BGR2Lab).astype(np.float32)
        shares = np.dstack([lab[..., 0] / 256, 0.5 + 0.499 * np.tanh((lab[..., 1:] - 128) / 40)])
        return (shares * COLOUR_LEVELS).astype(np.intp) @ COLOUR_LEVELS ** np.arange(3)

    def histogram(self, cells: Cells) -> NDArray:
        """Counts of these cells' colours, each spread to the neighbouring bins."""
        counts = np.bincount(self.colours[cells], minlength=COLOUR_LEVELS**3).reshape((COLOUR_LEVELS,) * 3)
        apart = np.subtract.outer(*[np.arange(COLOUR_LEVELS)] * 2)
        hue, lightness = np.exp(-0.5 * (apart / 0.5) ** 2), np.exp(-0.5 * (apart / 1.2) ** 2)
        return np.einsum("abl,ai,bj,lk->ijk", counts, hue, hue, lightness, optimize=True).ravel()


def on_grid(picture: Image) -> Image:
    return np.asarray(cv2.resize(picture, (GRID, GRID), interpolation=cv2.INTER_AREA), np.uint8)


def overlap(first: NDArray, second: NDArray) -> float:
    """Intersection over union, also of shares between 0 and 1."""
    return float(np.minimum(first, second).sum() / (np.maximum(first, second).sum() + 1e-9))


def box_round(cells: Cells) -> NDArray:
    """Its top left and bottom right corners, without the specks that an unsure region has round it."""
    _, _, parts, _ = cv2.connectedComponentsWithStats(cells.view(np.uint8))
    parts = parts[1:][parts[1:, 4] >= 0.04 * parts[1:, 4].max()]
    return np.array([parts[:, :2].min(axis=0), (parts[:, :2] + parts[:, 2:4]).max(axis=0)]) / cells.shape[::-1]


def box_overlap(first: NDArray, second: NDArray) -> float:
    shared = np.prod((np.minimum(first[1], second[1]) - np.maximum(first[0], second[0])).clip(0))
    return float(shared / (np.prod(first[1] - first[0]) + np.prod(second[1] - second[0]) - shared))


def peaks(heat: NDArray, count: int, apart: float) -> list[tuple[NDArray, float]]:
    """The places and heights of the highest cells that lie `apart`."""
    left, found = heat.copy(), list[tuple[NDArray, float]]()
    while len(found) < count and left.max() > 0:
        cell = np.unravel_index(left.argmax(), left.shape)
        found.append((CELL_PLACES[cell], float(heat[cell])))
        left[np.square(CELL_PLACES - CELL_PLACES[cell]).sum(axis=2) < apart**2] = 0
    return found


def blurred(values: NDArray, share: float) -> Singles:
    return np.asarray(cv2.GaussianBlur(values.astype(np.float32), (0, 0), share * GRID), np.float32)
