"""The first pass: every place and size by colour rings alone, then the promising ones at every view and roll."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from recognition.dense.cells import BORDER, aligned_zeros, cell_features, usual_features
from recognition.dense.lanes import WIDTH, kernel, largest, load, splat, store
from recognition.dense.library import Library
from recognition.dense.networks import network
from recognition.dense.pyramid import STEP, Pyramid
from recognition.dense.records import HYPOTHESIS
from recognition.dense.rings import (
    GIST,
    HARMONICS,
    RADIUS,
    RINGS,
    ROLLS,
    SPOKES,
    STRIDE,
    TERMS,
    best_rolls,
    describe,
    ring_means,
    window_grid,
)

BATCH = 512  # windows at a time, so that the work stays in the cache
BARRED = -1e3
PER_WINDOW = 3
Q = dict(mean=1.0, rare=0.0, level=0.7, glevel=0.7, fair=0.5, climb=0.1)


class Limits(NamedTuple):
    """Where to look. Without `radii`, each view is sought at its trained size."""

    radii: tuple[float, float] | None
    max_roll: float


class Scanner:
    def __init__(self, library: Library) -> None:
        self._library = library
        counts = [-(-len(arrays["templates"]) // WIDTH) for arrays in library.arrays]
        self._blocks = np.cumsum([0, *counts])
        self._weights = aligned_zeros((self._blocks[-1], 1 + TERMS, WIDTH, 2, WIDTH))
        self._gates = aligned_zeros((len(counts), GIST, WIDTH))
        self._views = np.full(self._blocks[-1] * WIDTH, -1)
        for index, arrays in enumerate(library.arrays):
            templates, first = arrays["templates"], self._blocks[index] * WIDTH
            self._views[first : first + len(templates)] = (
                library.objects[index]["first_view"] + arrays["template_views"]
            )
            padded = np.zeros((counts[index] * WIDTH, 1 + TERMS, 2, WIDTH), np.float32)
            padded[: len(templates), 0], padded[: len(templates), 1:] = arrays["gists"].reshape(-1, 2, WIDTH), templates
            blocks = padded.reshape(-1, WIDTH, *padded.shape[1:])
            self._weights[self._blocks[index] : self._blocks[index + 1]] = blocks.transpose(0, 2, 4, 3, 1)
            self._gates[index] = arrays["typical_gists"].T
        units = library.objects["unit"].repeat(np.diff(self._blocks) * WIDTH)
        self._trained_radii = np.where(self._views >= 0, library.views["radius"][self._views] * units, np.nan)
        self.trained_radii = (float(np.nanmin(self._trained_radii)), float(np.nanmax(self._trained_radii)))
        self._allowed_rolls = lru_cache(8)(self._find_allowed_rolls)
        self._allowed_sizes = lru_cache(64)(self._find_allowed_sizes)

    def scan(self, pyramid: Pyramid, limits: Limits, windows: int) -> NDArray:
        """Hypotheses from the best `windows` pairs of window and object, in no order."""
        low, high = limits.radii or self.trained_radii
        radii = 2 * RADIUS / pyramid.zooms.mean(axis=1)
        levels = np.flatnonzero((radii * STEP**0.5 > low) & (radii / STEP**0.5 < high))
        if not len(levels):
            levels = abs(np.log(radii / low)).argmin(keepdims=True)
        usual = usual_features(pyramid)
        maps = [cell_features(pyramid.picture(level)) for level in levels]
        gists = [_gists(cells, usual) for cells in maps]
        sizes = [self._allowed_sizes(None if limits.radii else float(radii[level])) for level in levels]
        # Small windows are many, so one of them is less likely to hold the object than one of the few large ones.
        priors = np.log(radii[levels] / radii[levels[0]])
        looks = [
            _look(gist, self._gates, wanted + np.float32(Q["glevel"] * prior))
            for gist, (_, wanted), prior in zip(gists, sizes, priors, strict=True)
        ]
        thresholds = _thresholds(np.concatenate(looks, axis=1), windows)
        allowed = self._allowed_rolls(limits.max_roll)
        found = [
            _match(cells, window_grid(cells)[1], gist, look, thresholds, self._weights, self._blocks, allowed, size[0])
            for cells, gist, look, size in zip(maps, gists, looks, sizes, strict=True)
        ]
        owner = np.repeat(np.arange(len(found)), [len(rows) for rows in found])
        rows = np.concatenate(found)
        rows[:, 0] += Q["level"] * priors[owner]
        rows[:, 4:] = (2 * (rows[:, 4:] - BORDER) + 1) / pyramid.zooms[levels[owner]] - 0.5
        hypotheses = np.zeros(len(rows), HYPOTHESIS)
        _pose(
            rows,
            radii[levels[owner]],
            limits.radii is None,
            self._views,
            self._library.objects,
            self._library.views,
            hypotheses,
        )
        return hypotheses

    def _find_allowed_rolls(self, max_roll: float) -> NDArray[np.float32]:
        """What to add to each template's score at each roll, shape (blocks, SPOKES, 16)."""
        up = np.einsum("rij,vj->vri", ROLLS, self._library.views["rotation"][self._views, :, 2])
        roll, tilt = abs(np.arctan2(up[..., 0], -up[..., 1])), np.hypot(up[..., 0], up[..., 1])
        # Seen from nearly above, a roll is a turn of the table, so what counts is how far the object's up must lean.
        lean = tilt * np.sin(np.clip(roll - math.radians(max_roll), 0, np.pi / 2))
        allowed = np.where(lean < math.radians(9), 0, BARRED).astype(np.float32)
        return np.ascontiguousarray(allowed.reshape(-1, WIDTH, SPOKES).transpose(0, 2, 1))

    def _find_allowed_sizes(self, radius: float | None) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """What to add to the score of each template, and of each object, in windows of this radius."""
        fits = self._views >= 0 if radius is None else abs(np.log(self._trained_radii / radius)) < 0.55 * math.log(STEP)
        templates = np.where(fits, 0, BARRED).astype(np.float32)
        return templates, np.maximum.reduceat(templates, self._blocks[:-1] * WIDTH)


def _gists(cells: NDArray[np.float32], usual: NDArray[np.float32]) -> NDArray[np.float32]:
    rows, columns = window_grid(cells)
    gists, means = np.empty((rows * columns, GIST), np.float32), np.empty((BATCH, (RINGS + 1) * WIDTH), np.float32)
    for first in range(0, len(gists), BATCH):
        batch = means[: len(gists) - first]
        ring_means(cells, columns, first, usual, batch)
        gists[first : first + BATCH] = network("gist")(batch)
    return gists


def _thresholds(looks: NDArray[np.float32], windows: int) -> NDArray[np.float32]:
    """For each object, the score that a window needs, so that about `windows` pass in all and no object starves."""
    share = min(max(windows // len(looks), 1), looks.shape[1])
    own = np.partition(looks, -share, axis=1)[:, -share]
    own = np.float32(Q["fair"]) * np.maximum(own, -20)
    rest = (looks - own[:, None]).ravel()
    count = min(windows, len(rest))
    return np.maximum(own + np.partition(rest, -count)[-count], np.float32(BARRED / 2))


@kernel
def _look(gists: NDArray, gates: NDArray, offsets: NDArray) -> NDArray:
    """Each object's best score by gist alone in every window, shape (objects, windows)."""
    scores = np.full((len(gates), len(gists)), BARRED, np.float32)
    for known in range(len(gates)):
        for window in range(len(gists) if offsets[known] > BARRED / 2 else 0):
            score = splat(offsets[known])
            for term in range(GIST):
                score += load(gates, (known * GIST + term) * WIDTH) * gists[window, term]
            scores[known, window] = largest(score)
    return scores


@kernel
def _match(
    cells: NDArray,
    columns: int,
    gists: NDArray,
    look: NDArray,
    thresholds: NDArray,
    weights: NDArray,
    blocks: NDArray,
    allowed: NDArray,
    sizes: NDArray,
) -> NDArray:
    """The best few templates of each window that passes: rows of score, object, template, roll, column and row."""
    passing = 0
    for known in range(len(look)):
        for window in range(len(gists)):
            passing += look[known, window] >= thresholds[known]
    found, count = np.empty((passing * PER_WINDOW, 6)), 0
    ring, terms = np.empty((SPOKES, WIDTH), np.float32), np.empty((1 + TERMS, 2, WIDTH), np.float32)
    sums, scores, rolls = np.empty((HARMONICS, 2, WIDTH), np.float32), sizes.copy(), sizes.copy()
    for known in range(len(look)):
        for window in range(len(gists)):
            if look[known, window] < thresholds[known]:
                continue
            x, y = BORDER + STRIDE * (window % columns), BORDER + STRIDE * (window // columns)
            describe(cells, x, y, ring, terms[1:])
            for at in range(0, GIST, WIDTH):
                store(terms, at, load(gists[window], at))
            for block in range(blocks[known], blocks[known + 1]):
                score = roll = load(sizes, block * WIDTH)
                if largest(score) > BARRED / 2:
                    best, roll = best_rolls(terms, weights[block], allowed[block], sums)
                    score += best
                store(scores, block * WIDTH, score)
                store(rolls, block * WIDTH, roll)
            for _ in range(PER_WINDOW):
                top = blocks[known] * WIDTH
                for other in range(top, blocks[known + 1] * WIDTH):
                    top = other if scores[other] > scores[top] else top
                if scores[top] > BARRED / 2:
                    out = found[count]
                    out[0], out[1], out[2], out[3], out[4], out[5] = scores[top], known, top, rolls[top], x, y
                    scores[top] = BARRED
                    count += 1
    return found[:count]


@kernel
def _pose(
    rows: NDArray,
    radii: NDArray,
    trained_size: bool,
    template_views: NDArray,
    objects: NDArray,
    views: NDArray,
    out: NDArray,
) -> None:
    for index in range(len(rows)):
        row, hypothesis = rows[index], out[index]
        hypothesis["score"], hypothesis["object"], hypothesis["view"] = row[0], int(row[1]), template_views[int(row[2])]
        known, view, roll = objects[hypothesis["object"]], views[hypothesis["view"]], ROLLS[int(row[3])]
        for i in range(3):
            for j in range(3):
                for k in range(3):
                    hypothesis["rotation"][i, j] += roll[i, k] * view["rotation"][k, j]
        hypothesis["zoom"] = known["unit"] if trained_size else radii[index] / view["radius"]
        hypothesis["radius"], hypothesis["nearness"] = hypothesis["zoom"] * view["radius"], known["nearness"]
        hypothesis["centre"][0], hypothesis["centre"][1] = row[4], row[5]
        x, y, zoom = (
            view["centre"][0],
            view["centre"][1],
            hypothesis["zoom"] / (1 + known["nearness"] * view["centre"][2]),
        )
        hypothesis["x"] = row[4] - zoom * (roll[0, 0] * x + roll[0, 1] * y)
        hypothesis["y"] = row[5] - zoom * (roll[1, 0] * x + roll[1, 1] * y)
