"""The first pass: every window by its gist alone, then the promising ones at every view and roll."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from recognition.dense.context import upright_odds
from recognition.dense.lanes import WIDTH, aligned_zeros, kernel, largest, load, splat, store
from recognition.dense.library import Library
from recognition.dense.pyramid import STEP, Pyramid
from recognition.dense.records import HYPOTHESIS
from recognition.dense.rings import GIST, HARMONICS, ROLLS, SPOKES, TERMS, best_rolls, describe
from recognition.dense.templates import WEIGHT_POINT
from recognition.dense.windows import Windows, open_windows, window_radii

BARRED = -1e3
PER_WINDOW = 3  # templates
SIZE_PRIOR = 0.7  # small windows are many, so each is less likely to hold an object than one of the few large ones
FAIRNESS = 0.5  # 1 would give every object as many windows, however few look like it
ROLL_SLACK = math.radians(9)  # what alignment can mend
BINS, BINS_PER_NAT, LOWEST = 512, 12, -28.0  # of the histograms that thresholds are read from


class Limits(NamedTuple):
    """Where to look. Without `radii`, each view is sought at its trained size."""

    radii: tuple[float, float] | None
    max_roll: float


class Glance(NamedTuple):
    """What the gists say, from which any number of windows can then be picked."""

    limits: Limits
    windows: Windows
    gists: NDArray[np.float32]
    sizes: NDArray[np.float32]  # (levels, templates): what to add to a score
    scores: NDArray[np.float32]  # (objects, windows)
    counts: NDArray[np.int64]  # (objects, BINS): windows that score at least each bin


class Scanner:
    def __init__(self, library: Library) -> None:
        self._library = library
        self._weights = np.concatenate([arrays["templates"] for arrays in library.arrays])
        self._blocks = np.cumsum([0] + [len(arrays["templates"]) for arrays in library.arrays])
        self._gists = aligned_zeros((len(library.arrays), GIST, WIDTH))
        self._views = np.full(len(self._weights) * WIDTH, -1)
        for index, arrays in enumerate(library.arrays):
            views = library.objects[index]["first_view"] + arrays["template_views"]
            self._views[self._blocks[index] * WIDTH :][: len(views)] = views
            self._gists[index] = arrays["typical_gists"].T
        units = library.objects["unit"].repeat(np.diff(self._blocks) * WIDTH)
        self._radii = np.where(self._views >= 0, library.views["radius"][self._views] * units, np.nan)
        self.trained_radii = (float(np.nanmin(self._radii)), float(np.nanmax(self._radii)))
        self._roll_priors = lru_cache(8)(self._find_roll_priors)
        self._size_priors = lru_cache(8)(self._find_size_priors)

    def glance(self, pyramid: Pyramid, limits: Limits) -> Glance:
        (low, high), radii = limits.radii or self.trained_radii, window_radii(pyramid)
        levels = np.flatnonzero((radii * STEP**0.5 > low) & (radii / STEP**0.5 < high)).tolist()
        windows = open_windows(pyramid, levels or [int(abs(np.log(radii / low)).argmin())])
        sizes, by_object = self._size_priors(tuple(windows.radii.tolist()), limits.radii is None)
        gists = windows.gists()
        return Glance(limits, windows, gists, sizes, *_score_gists(gists, windows.table, self._gists, by_object))

    def scan(self, glance: Glance, count: int) -> NDArray:
        """Hypotheses from about the best `count` pairs of window and object, in no order."""
        bins = _lowest_bins(glance.counts, count)
        rows = np.empty((PER_WINDOW * glance.counts[np.arange(len(bins)), bins].sum(), 5))
        rolls, windows = self._roll_priors(glance.limits.max_roll), glance.windows
        rows = rows[
            : _match(windows, glance.gists, glance.scores, bins, self._weights, self._blocks, rolls, glance.sizes, rows)
        ]
        hypotheses = np.zeros(len(rows), HYPOTHESIS)
        _pose(
            rows,
            windows,
            glance.limits.radii is None,
            self._views,
            self._library.objects,
            self._library.views,
            hypotheses,
        )
        return hypotheses

    def _find_roll_priors(self, max_roll: float) -> NDArray[np.float32]:
        """What to add to each template's score at each roll, shape (blocks, SPOKES, 16)."""
        up = np.einsum("rij,vj->vri", ROLLS, self._library.views["rotation"][self._views, :, 2])
        priors = np.where(lean_beyond(up, max_roll) < ROLL_SLACK, upright_odds(up) * (max_roll > 0), BARRED).astype(
            np.float32
        )
        return np.ascontiguousarray(priors.reshape(-1, WIDTH, SPOKES).transpose(0, 2, 1))

    def _find_size_priors(self, radii: tuple[float, ...], trained_size: bool) -> tuple[NDArray, NDArray]:
        """What to add to the score of each template, and of each object, at each level."""
        levels = np.array(radii)[:, None]
        off = abs(np.log(self._radii / levels))
        # A picture smaller than the object has no level of its size: the nearest stands in.
        fits = (off < 0.55 * math.log(STEP)) | (off == off.min(axis=0)) if trained_size else self._views >= 0
        templates = np.where(fits, SIZE_PRIOR * np.log(levels / levels[0]), BARRED).astype(np.float32)
        return templates, np.maximum.reduceat(templates, self._blocks[:-1] * WIDTH, axis=1)


def lean_beyond(up: NDArray, max_roll: float) -> NDArray:
    """How far, in radians, objects with these ups (..., 3) must lean to roll no more than `max_roll` degrees.

    Seen from nearly above, any roll is a small lean and a turn of the table.
    """
    roll, tilt = abs(np.arctan2(up[..., 0], -up[..., 1])), np.hypot(up[..., 0], up[..., 1])
    return tilt * np.sin(np.clip(roll - math.radians(max_roll), 0, np.pi / 2))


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
    roll_priors: NDArray,
    size_priors: NDArray,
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
            window = windows.table[index]
            describe(windows.cells, window["cell"], window["pitch"], ring, terms[1:])
            for at in range(0, GIST, WIDTH):
                store(terms, at, load(gists, index * GIST + at))
            for block in range(blocks[known], blocks[known + 1]):
                score = roll = load(size_priors[window["level"]], block * WIDTH)
                if largest(score) > BARRED / 2:
                    best, roll = best_rolls(terms, weights[block], 1 / WEIGHT_POINT, roll_priors[block], sums)
                    score += best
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
