"""What tells one object from its backdrop, learnt from a few views, and finding it by that in the others."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from recognition.outlines.segmenter import GRID, Singles
from recognition.outlines.sighting import Cells, Region, Sighting, blurred, box_round, overlap, peaks

SAMPLES = 400  # cells of the object in each view, and twice as many of the backdrop
RIDGE = 0.05  # per sample, on standardised features: strong, so that one wrong example is outvoted
NEWTON_STEPS = 5


class Located(NamedTuple):
    region: Region
    agreement: float  # its overlap with what looks like the object there


class Appearance:
    """Logistic regression on the segmenter's features, the odds of a cell's colour, and those of its place."""

    def __init__(self, examples: Sequence[tuple[Sighting, Cells]]) -> None:
        inside = sum(sighting.histogram(cells) / cells.sum() for sighting, cells in examples)
        outside = sum(sighting.histogram(~cells) / (~cells).sum() for sighting, cells in examples)
        floor = 2e-3 * len(examples)
        self._colour_odds = np.log((inside + floor) / (outside + floor)).astype(np.float32)
        places = blurred(np.mean([cells for _, cells in examples], axis=0), 0.1)
        self._place = places / places.max()
        rng, rows = np.random.default_rng(0), []
        for sighting, cells in examples:
            near = blurred(cells, 0.06) * ~cells  # what it stands on is the hardest to tell from it
            chosen = [rng.choice(GRID**2, SAMPLES, p=_shares(each)) for each in (cells, ~cells, near)]
            down, across = np.divmod(np.concatenate(chosen), GRID)
            planes = self._planes(sighting)
            rows.append(
                np.vstack([each[:, down * len(each[0]) // GRID, across * len(each[0]) // GRID] for each in planes]).T
            )
        features = np.vstack(rows)
        mean, spread = features.mean(axis=0), features.std(axis=0) + 1e-3
        spread[-1] /= 4  # the colour is one feature against hundreds
        weights = _logistic((features - mean) / spread, np.tile(np.arange(3 * SAMPLES) < SAMPLES, len(examples)))
        self._weights = weights[:-1] / spread
        self._bias = weights[-1] - self._weights @ mean

    def heat(self, sighting: Sighting) -> Singles:
        """Each cell's chance of showing the object."""
        odds, first = np.full((GRID, GRID), self._bias, np.float32), 0
        for planes in self._planes(sighting):
            odds += cv2.resize(np.tensordot(self._weights[first : first + len(planes)], planes, 1), (GRID, GRID))
            first += len(planes)
        return 1 / (1 + np.exp(-odds))

    def locate(self, sighting: Sighting, hints: NDArray | None = None) -> Located | None:
        """The region that best covers the likeliest patch of heat."""
        heat = self.heat(sighting)
        count, labels = cv2.connectedComponents((blurred(heat, 0.01) > 0.4).view(np.uint8))
        if count < 2:
            return None
        masses = np.bincount(labels.ravel(), (heat**2 * (0.03 + self._place)).ravel()).astype(float)
        if hints is not None:
            across, down = (hints * GRID).astype(int).clip(0, GRID - 1).T
            masses *= 0.05 + np.bincount(labels[down, across], minlength=count) / len(hints)
        patch = labels == 1 + masses[1:].argmax()
        heat *= blurred(patch, 0.03) > 0.02
        box = box_round(patch)
        clicks = [place for place, _ in peaks(blurred(heat * patch, 0.02), 3, 0.25 * np.ptp(box, axis=0).max())]
        regions = sighting.regions(box=box) + sighting.regions(clicks)
        wider = box + np.outer([-1, 1], 0.15 * np.ptp(box, axis=0))  # for a handle that is too thin to be warm
        regions += filter(None, [sighting.boxed(wider.clip(0, 1))])
        firm = np.clip(2 * heat - 0.5, 0, 1)
        best = max(regions, key=lambda each: overlap(each.cells, firm) * each.quality, default=None)
        return best and Located(best, overlap(best.cells, firm))

    def _planes(self, sighting: Sighting) -> list[Singles]:
        return [sighting.embedding.coarse[0], sighting.embedding.middle[0], self._colour_odds[sighting.colours][None]]


def _shares(weights: NDArray) -> NDArray:
    return weights.ravel() / weights.sum(dtype=np.float64)


def _logistic(features: Singles, labels: NDArray[np.bool_]) -> Singles:
    """Weights, with the bias last, by Newton's method."""
    terms = np.column_stack([features, np.ones(len(features), np.float32)])
    weights = np.zeros(terms.shape[1], np.float32)
    ridge = np.append(np.full(features.shape[1], RIDGE * len(terms)), 1)
    for _ in range(NEWTON_STEPS):
        chances = 1 / (1 + np.exp(-terms @ weights))
        scaled = terms * np.sqrt(chances * (1 - chances))[:, None]
        weights -= np.linalg.solve(scaled.T @ scaled + np.diag(ridge), terms.T @ (chances - labels) + ridge * weights)
    return weights
