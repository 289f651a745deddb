"""The papers' score: the mean, over the object's area, of the log of max(p(cell), p_b), here less ln p_b."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from recognition.published.dense.densities import Template
from viewsphere_core.jit import compiled

Floats = NDArray[np.float32]

OUTSIDE = 1e3  # a feature that no density explains


class Scan:
    """Many templates, each tried at every place on the cell grid where its area fits in the picture."""

    def __init__(self, templates: Sequence[Template]) -> None:
        self._corners = np.array([template.places.min(axis=0) for template in templates])
        self._spans = np.array([template.places.max(axis=0) + 1 for template in templates]) - self._corners
        counts = [len(template.places) for template in templates]
        self._starts = np.cumsum([0, *counts])
        joined = Template(*map(np.concatenate, zip(*templates, strict=True)))
        self._cells = joined._replace(places=joined.places - np.repeat(self._corners, counts, axis=0))

    def best_places(self, features: Floats, background: float) -> tuple[Floats, NDArray[np.int64]]:
        """Each template's best score, and the row and column that its cell (0, 0) then has among `features`."""
        rows, columns, count = features.shape
        planes = np.full((count, *np.maximum((rows, columns), self._spans.max(axis=0))), OUTSIDE, np.float32)
        planes[:, :rows, :columns] = features.transpose(2, 0, 1)
        scores, places = np.zeros(len(self._spans), np.float32), np.zeros_like(self._spans)
        flat, unrolled = planes.reshape(count, -1), (0,) * count
        _scan(flat, planes.shape[2], unrolled, self._starts, self._spans, *self._cells, background, scores, places)
        return scores, places - self._corners


@compiled(fastmath=True)
def _scan(
    planes: Floats, columns: int, unrolled: tuple[int, ...], starts: NDArray, spans: NDArray,
    places: NDArray, means: Floats, sharpness: Floats, peaks: Floats, background: float,
    scores: Floats, best_places: NDArray,
) -> None:  # fmt: skip
    """The length of `unrolled` is the number of features: as a constant, it lets the loop over places vectorise."""
    rows = planes.shape[1] // columns
    totals = np.empty(planes.shape[1], np.float32)
    for template in range(len(spans)):
        last_row, last_column = rows - spans[template, 0], columns - spans[template, 1]
        count = last_row * columns + last_column + 1
        for place in range(count):
            totals[place] = 0
        for cell in range(starts[template], starts[template + 1]):
            offset, peak = np.uint64(places[cell, 0] * columns + places[cell, 1]), np.float32(peaks[cell] - background)
            mean, sharp = means[cell], sharpness[cell]
            for at in range(np.uint64(count)):
                excess = peak
                for k in range(len(unrolled)):
                    deviation = (planes[k, at + offset] - mean[k]) * sharp[k]
                    excess -= deviation * deviation
                totals[at] += max(excess, np.float32(0))
        best = np.float32(-1)
        for row in range(last_row + 1):
            for column in range(last_column + 1):
                if totals[row * columns + column] > best:
                    best = totals[row * columns + column]
                    best_places[template, 0], best_places[template, 1] = row, column
        scores[template] = best / (starts[template + 1] - starts[template])


def score_at(template: Template, features: Floats, side: int, y: int, x: int, background: float) -> float:
    """The score with the corner of cell (0, 0) on pixel (x, y), given the features of a cell at every pixel."""
    return float(_score_at(*template, features, (0,) * features.shape[2], side, y, x, background))


@compiled(fastmath=True)
def _score_at(
    places: NDArray, means: Floats, sharpness: Floats, peaks: Floats,
    features: Floats, unrolled: tuple[int, ...], side: int, y: int, x: int, background: float,
) -> float:  # fmt: skip
    total = np.float32(0)
    for cell in range(len(places)):
        row, column = y + side * places[cell, 0], x + side * places[cell, 1]
        if 0 <= row < features.shape[0] and 0 <= column < features.shape[1]:
            excess = peaks[cell] - np.float32(background)
            for k in range(len(unrolled)):
                deviation = (features[row, column, k] - means[cell, k]) * sharpness[cell, k]
                excess -= deviation * deviation
            total += max(excess, np.float32(0))
    return float(total) / max(len(places), 1)
