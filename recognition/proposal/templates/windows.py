"""The round windows of a query, at every place and size, and the embedding of each."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from recognition.errors import QueryError
from recognition.kernels.cores import in_batches, in_parts
from recognition.kernels.pyramid import Pyramid
from recognition.kernels.simd import WIDTH, aligned_zeros, kernel, load, splat, store
from recognition.networks.perceptron import Network
from recognition.proposal.templates.cells import BORDER, cell_features, map_shape
from recognition.proposal.templates.rings import EMBEDDING, RADII, RADIUS, RINGS
from viewsphere_core.geometry import Floats

STRIDE = 2  # cells between windows
BATCH = 256  # windows at a time, so that the work stays in the cache
MAX_CELLS, OBJECTS_PER_CELL = 8_000_000, 250  # the scores of so many take as much memory as the cell itself
WINDOW = np.dtype([("cell", "i8"), ("pitch", "i8"), ("level", "i8"), ("x", "f8"), ("y", "f8")])

_OFFSETS = np.mgrid[-BORDER : BORDER + 1, -BORDER : BORDER + 1].reshape(2, -1).T
_RING_OF_OFFSET = np.maximum(np.round(np.hypot(*_OFFSETS.T) - RADII[0]), 0)
_OFFSETS_BY_RING = _OFFSETS[np.argsort(_RING_OF_OFFSET, kind="stable")]
_RING_STARTS = np.searchsorted(np.sort(_RING_OF_OFFSET), np.arange(RINGS + 1))


class Windows(NamedTuple):
    cells: NDArray[np.float32]  # (N, 16): the levels' maps, one after another
    table: (
        NDArray  # of WINDOW: its central cell, the cells in a row there, its index in `radii`, its place in the query
    )
    radii: Floats  # of an object that fills a window of each level, in query pixels
    usual: NDArray[np.float32]  # the query's own background: a colour that it is full of says little

    def ring_means(self, table: NDArray) -> NDArray[np.float32]:
        """Each ring's mean features, then the query's: all that a window shows whatever its roll."""
        return _ring_means(self.cells, table, self.usual)

    def embeddings(self, network: Network) -> NDArray[np.float32]:
        embeddings = aligned_zeros((len(self.table), EMBEDDING))

        def embed(part: slice) -> None:
            embeddings[part] = network(self.ring_means(self.table[part]))

        in_batches(embed, len(embeddings), 2 * BATCH, BATCH)
        return embeddings


def window_radii(pyramid: Pyramid) -> Floats:
    return 4 * RADIUS / pyramid.zooms.sum(axis=1)


def open_windows(pyramid: Pyramid, levels: list[int], sought: int = 1) -> Windows:
    """The windows of these levels, finest first, for a search for so many objects."""
    pictures = [pyramid.picture(level) for level in levels]
    shapes = [map_shape(picture) for picture in pictures]
    starts = np.cumsum([0] + [rows * pitch for rows, pitch in shapes])
    if starts[-1] * (1 + sought / OBJECTS_PER_CELL) > MAX_CELLS:
        raise QueryError(
            f"Objects as small as {2 * window_radii(pyramid)[levels[0]]:.0f} pixels in a picture this large need more "
            "than a gigabyte to search. Ask for larger sizes or fewer objects, or crop the picture."
        )
    cells = aligned_zeros((starts[-1], WIDTH))
    maps = [
        cells[start:end].reshape(*shape, WIDTH) for shape, start, end in zip(shapes, starts, starts[1:], strict=False)
    ]
    order = [*range(0, len(maps), 2), *range(1, len(maps), 2)]  # so that its halves are about equal work
    in_parts(lambda part: [cell_features(pictures[each], maps[each]) for each in order[part]], len(order), 4)
    small = next((each for each in maps if each.size < 40 * 40 * WIDTH), maps[-1])[BORDER:-BORDER, BORDER:-BORDER]
    usual = small.sum(axis=0).sum(axis=0) * np.float32(WIDTH / small.size)
    usual[:4] = 0  # edge directions would tie the search to the picture's roll
    grids = (np.array(shapes) - 2 * BORDER + STRIDE - 1) // STRIDE
    table = np.empty(grids.prod(axis=1).sum(), WINDOW)
    _lay_out(starts, np.array(shapes), pyramid.zooms[levels], table)
    return Windows(cells, table, window_radii(pyramid)[levels], usual)


@kernel
def _lay_out(starts: NDArray, shapes: NDArray, zooms: Floats, table: NDArray) -> None:
    count = 0
    for level in range(len(shapes)):
        for row in range(BORDER, shapes[level, 0] - BORDER, STRIDE):
            for column in range(BORDER, shapes[level, 1] - BORDER, STRIDE):
                window = table[count]
                window["cell"], window["pitch"] = starts[level] + row * shapes[level, 1] + column, shapes[level, 1]
                window["x"] = (2 * (column - BORDER) + 1) / zooms[level, 0] - 0.5
                window["y"] = (2 * (row - BORDER) + 1) / zooms[level, 1] - 0.5
                window["level"] = level
                count += 1


@kernel
def _ring_means(cells: NDArray, table: NDArray, usual: NDArray) -> NDArray:
    means, steps, pitch = np.empty((len(table), (RINGS + 1) * WIDTH), np.float32), np.empty(len(_OFFSETS), np.int64), 0
    for index in range(len(table)):
        if table[index]["pitch"] != pitch:
            pitch = table[index]["pitch"]
            for offset in range(len(steps)):
                steps[offset] = (_OFFSETS_BY_RING[offset, 0] * pitch + _OFFSETS_BY_RING[offset, 1]) * WIDTH
        at, out = table[index]["cell"] * WIDTH, index * (RINGS + 1) * WIDTH
        for ring in range(RINGS):
            first, end = _RING_STARTS[ring], _RING_STARTS[ring + 1]
            values = load(cells, at) if ring == 0 else splat(0)
            for offset in range((first + end + 1) // 2, end):  # each with the cell opposite
                values += load(cells, at + steps[offset]) + load(cells, at - steps[offset])
            store(means, out + ring * WIDTH, values * (3 / (end - first)))
        store(means, out + RINGS * WIDTH, load(usual, 0) * 3)
    return means
