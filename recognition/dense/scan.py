"""The first pass: every window by its gist alone, then the promising ones at every view and roll."""

import numpy as np
from numpy.typing import NDArray

from recognition.dense.lanes import WIDTH, aligned_zeros, kernel, largest, load, splat, store
from recognition.dense.library import Library
from recognition.dense.priors import BARRED, Priors
from recognition.dense.records import HYPOTHESIS
from recognition.dense.rings import GIST, HARMONICS, ROLLS, SPOKES, TERMS, best_rolls, describe
from recognition.dense.templates import WEIGHT_POINT
from recognition.dense.windows import Windows

PER_WINDOW = 3  # templates
FAIRNESS = 0.5  # 1 would give every object as many windows, however few look like it
BINS, BINS_PER_NAT, LOWEST = 512, 12, -28.0  # of the histograms that thresholds are read from


class Scanner:
    def __init__(self, library: Library) -> None:
        self._library = library
        self._weights = np.concatenate([arrays["templates"] for arrays in library.arrays])
        self._typical = aligned_zeros((len(library.arrays), GIST, WIDTH))
        self._typical[:] = [arrays["typical_gists"].T for arrays in library.arrays]

    def scan(self, windows: Windows, gists: NDArray, priors: Priors, count: int, trained_size: bool) -> NDArray:
        """Hypotheses from about the best `count` pairs of window and object, in no order."""
        library, blocks = self._library, self._library.template_blocks
        by_object = np.maximum.reduceat(priors.sizes, blocks[:-1] * WIDTH, axis=1)
        rough, counts = _score_gists(gists, windows.table, self._typical, by_object)
        bins = _lowest_bins(counts, count)
        # A blank picture's windows all score alike, and must not all pass.
        rows = np.empty((PER_WINDOW * min(counts[np.arange(len(bins)), bins].sum(), 2 * count), 5))
        rows = rows[: _match(windows, gists, rough, bins, self._weights, blocks, priors, rows)]
        hypotheses = np.zeros(len(rows), HYPOTHESIS)
        _pose(rows, windows, trained_size, library.template_views, library.objects, library.views, hypotheses)
        return hypotheses


def _lowest_bins(counts: NDArray[np.int64], count: int) -> NDArray[np.int64]:
    """For each object, the bin that a window must reach, so that about `count` pass in all and no object starves."""
    own = np.count_nonzero(counts > count / len(counts), axis=1)
    choices = np.clip((FAIRNESS * own).astype(np.int64)[:, None] + np.arange(-BINS // 2, BINS), 0, BINS - 1)
    passing = np.take_along_axis(counts, choices, 1).sum(axis=0)
    return choices[:, max(np.count_nonzero(passing >= count) - 1, 0)].copy()


@kernel
def _bin(score: float) -> int:
    return min(max(int((score - LOWEST) * BINS_PER_NAT), 0), BINS - 1) if score > BARRED / 2 else -1


@kernel
def _score_gists(gists: NDArray, table: NDArray, typical: NDArray, priors: NDArray) -> tuple[NDArray, NDArray]:
    scores, counts = np.empty((len(typical), len(gists)), np.float32), np.zeros((len(typical), BINS), np.int64)
    for known in range(len(typical)):
        for window in range(len(gists)):
            best = priors[table[window]["level"], known]
            if best > BARRED / 2:
                a = b = c = d = splat(0)  # four sums, as each waits for its last addition
                for term in range(0, GIST, 4):
                    at = (known * GIST + term) * WIDTH
                    a += load(typical, at) * gists[window, term]
                    b += load(typical, at + WIDTH) * gists[window, term + 1]
                    c += load(typical, at + 2 * WIDTH) * gists[window, term + 2]
                    d += load(typical, at + 3 * WIDTH) * gists[window, term + 3]
                best += largest(a + b + c + d)
                counts[known, _bin(best)] += 1
            scores[known, window] = best
        for index in range(BINS - 2, -1, -1):
            counts[known, index] += counts[known, index + 1]
    return scores, counts


@kernel
def _match(
    windows: Windows,
    gists: NDArray,
    rough: NDArray,
    lowest_bins: NDArray,
    weights: NDArray,
    blocks: NDArray,
    priors: Priors,
    found: NDArray,
) -> int:
    """Fill rows of score, object, template, roll and window for each window that passes; returns how many."""
    ring, terms = np.empty((SPOKES, WIDTH), np.float32), np.empty((1 + TERMS, 2, WIDTH), np.float32)
    sums, count = np.empty((HARMONICS, 2, WIDTH), np.float32), 0
    scores, rolls = np.empty(len(weights) * WIDTH, np.float32), np.empty(len(weights) * WIDTH, np.float32)
    for known in range(len(rough)):  # object by object, so that its weights stay in the cache
        for index in range(len(gists)):
            if _bin(rough[known, index]) < lowest_bins[known] or count + PER_WINDOW > len(found):
                continue
            window, tile = windows.table[index], priors.tiles[index]
            describe(windows.cells, window["cell"], window["pitch"], ring, terms[1:])
            for at in range(0, GIST, WIDTH):
                store(terms, at, load(gists, index * GIST + at))
            for block in range(blocks[known], blocks[known + 1]):
                score = roll = load(priors.sizes[window["level"]], block * WIDTH)
                if priors.open_blocks[tile, block] and largest(score) > BARRED / 2:
                    best, roll = best_rolls(terms, weights[block], 1 / WEIGHT_POINT, priors.rolls[tile, block], sums)
                    score += best
                else:
                    score = splat(BARRED)
                store(scores, block * WIDTH, score)
                store(rolls, block * WIDTH, roll)
            for _ in range(PER_WINDOW):
                top = blocks[known] * WIDTH
                for other in range(top, blocks[known + 1] * WIDTH):
                    top = other if scores[other] > scores[top] else top
                if scores[top] > BARRED / 2:
                    row = found[count]
                    row[0], row[1], row[2], row[3], row[4] = scores[top], known, top, rolls[top], index
                    scores[top] = BARRED
                    count += 1
    return count


@kernel
def _pose(
    rows: NDArray,
    windows: Windows,
    trained_size: bool,
    templates: NDArray,
    objects: NDArray,
    views: NDArray,
    out: NDArray,
) -> None:
    for index in range(len(rows)):
        row, hypothesis = rows[index], out[index]
        hypothesis["score"], hypothesis["object"], hypothesis["view"] = row[0], int(row[1]), templates[int(row[2])]
        known, view = objects[hypothesis["object"]], views[hypothesis["view"]]
        roll, window = ROLLS[int(row[3])], windows.table[int(row[4])]
        for i in range(3):
            for j in range(3):
                for k in range(3):
                    hypothesis["rotation"][i, j] += roll[i, k] * view["rotation"][k, j]
        hypothesis["zoom"] = known["unit"] if trained_size else windows.radii[window["level"]] / view["radius"]
        hypothesis["radius"], hypothesis["nearness"] = hypothesis["zoom"] * view["radius"], known["nearness"]
        hypothesis["centre"][0], hypothesis["centre"][1] = window["x"], window["y"]
        centre = view["centre"]
        zoom = hypothesis["zoom"] / (1 + known["nearness"] * centre[2])
        hypothesis["x"] = window["x"] - zoom * (roll[0, 0] * centre[0] + roll[0, 1] * centre[1])
        hypothesis["y"] = window["y"] - zoom * (roll[1, 0] * centre[0] + roll[1, 1] * centre[1])
