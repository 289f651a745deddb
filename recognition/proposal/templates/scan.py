"""The first pass: every window by its embedding alone, then the promising ones at every view and roll."""

import numpy as np
from numpy.typing import NDArray

from recognition.errors import ModelError
from recognition.kernels.cores import in_parts
from recognition.kernels.projection import usual_inverse_depth
from recognition.kernels.records import HYPOTHESIS
from recognition.kernels.simd import (
    WIDTH,
    kernel,
    larger,
    largest,
    load,
    pair_products,
    splat,
    store,
    vector_rows,
)
from recognition.learned import Arrays
from recognition.modelling.library import GREY, Library
from recognition.proposal.templates.priors import BARRED, Priors
from recognition.proposal.templates.rings import (
    EMBEDDING,
    HARMONICS,
    REDUCED,
    ROLLS,
    SPOKES,
    TERM_BYTES,
    TERM_POINT,
    TERMS,
    WEIGHT_POINT,
    best_rolls,
    describe,
    reduce_terms,
)
from recognition.proposal.templates.windows import Windows

FAIRNESS = 0.8  # 1 would give every object as many windows, however few look like it
BINS, BINS_PER_NAT, LOWEST = 512, 16, -12.0  # of the histograms that thresholds are read from
HOPELESS_BIN = int((-7 - LOWEST) * BINS_PER_NAT)


class Scanner:
    def __init__(self, library: Library) -> None:
        self.library = library
        kind = GREY if library.grey else ""
        self._weights = np.array([_address(arrays, kind + "templates") for arrays in library.arrays])
        typical = np.array([arrays[kind + "typical_embeddings"] for arrays in library.arrays])
        self._typical = (typical * WEIGHT_POINT).round().clip(-32767, 32767).astype(np.int16)

    def rough_scores(self, windows: Windows, embeddings: NDArray, priors: Priors) -> NDArray[np.int16]:
        """Of each object's best typical embedding in each window, in bins, at the sizes that the priors allow."""
        allowed = self._by_object(priors) > BARRED / 2
        bins = np.empty((len(allowed), len(embeddings)), np.int16)

        def score(part: slice) -> None:
            _score_embeddings(embeddings, windows.table, self._typical[part], allowed[part], bins[part])

        in_parts(score, len(bins), 1 + 20_000 // len(embeddings))
        return bins

    def _by_object(self, priors: Priors) -> NDArray[np.float32]:
        """The best prior of each object at each level."""
        return np.maximum.reduceat(priors.sizes, self.library.template_blocks[:-1] * WIDTH, axis=1).T.copy()

    def best_pairs(self, windows: Windows, rough: NDArray, priors: Priors, count: int) -> NDArray[np.int64]:
        """About so many pairs of object and window, as flat indices into the `rough` scores."""
        return _best_pairs(rough, windows.table, self._by_object(priors), count)

    def scan(
        self, pairs: NDArray, views: int, windows: Windows, embeddings: NDArray, priors: Priors, trained_size: bool
    ) -> NDArray:
        """Hypotheses from the best few `views` for each pair of object and window, in no order."""
        library = self.library
        fixed = views, windows, embeddings, self._weights, library.template_blocks, priors
        rows = np.concatenate(in_parts(lambda part: _match(pairs[part], *fixed), len(pairs), 96))
        hypotheses = np.zeros(len(rows), HYPOTHESIS)
        _pose(rows, windows, trained_size, library.template_views, library.objects, library.views, hypotheses)
        return hypotheses


def _address(arrays: Arrays, name: str) -> int:
    blocks = -(-len(arrays["template_views"]) // WIDTH)
    if (arrays[name].shape, arrays[name].dtype) != ((TERMS + blocks * REDUCED, WIDTH, WIDTH, 2), np.int16):
        raise ModelError("The model's templates are damaged. Train it again.")
    return arrays[name].ctypes.data


@kernel
def _lowest_bins(counts: NDArray, count: int) -> NDArray:
    """For each object, the bin that a window must reach, so that about `count` pass in all and no object starves."""
    own, bins = np.zeros(len(counts), np.int64), np.zeros(len(counts), np.int64)
    for known in range(len(counts)):
        while own[known] < BINS - 1 and counts[known, own[known]] * len(counts) > count:
            own[known] += 1
    floor = 0  # hopeless windows pass only if there are no others, as a closed set must be answered
    for known in range(len(counts)):
        floor = HOPELESS_BIN if counts[known, HOPELESS_BIN] else floor
    for shared in range(BINS, -BINS, -1):
        passing = 0
        for known in range(len(counts)):
            bins[known] = min(max(int(FAIRNESS * own[known]) + shared, floor), BINS - 1)
            passing += counts[known, bins[known]]
        if passing >= count:
            break
    return bins


@kernel
def _score_embeddings(embeddings: NDArray, table: NDArray, typical: NDArray, allowed: NDArray, bins: NDArray) -> None:
    best = vector_rows(1, 1)
    across = vector_rows(WIDTH, 1).view(np.int16)  # sixteen windows, as `pair_products` takes its weights
    unit = BINS_PER_NAT / (TERM_POINT * WEIGHT_POINT)
    for first in range(0, len(table), WIDTH):
        count = min(WIDTH, len(table) - first)
        for lane in range(count):
            for term in range(EMBEDDING):
                across[term // 2, 0, 2 * lane + term % 2] = np.rint(
                    embeddings[first + lane, term] * np.float32(TERM_POINT)
                )
        finest, coarsest = table[first]["level"], table[first + count - 1]["level"]
        for known in range(len(typical)):
            top = splat(BARRED / unit)
            for row in range(typical.shape[1] if finest != coarsest or allowed[known, finest] else 0):
                top = larger(top, pair_products(typical[known], row * EMBEDDING, np.int64(across.ctypes.data)))
            store(best, 0, top * unit - LOWEST * BINS_PER_NAT)
            for lane in range(count):
                bins[known, first + lane] = best[0, 0, lane]


@kernel
def _best_pairs(rough: NDArray, table: NDArray, priors: NDArray, count: int) -> NDArray:
    """Flat indices into `rough` of about the best `count`, with the priors (objects, levels) added."""
    starts = np.searchsorted(table["level"], np.arange(priors.shape[1] + 1))
    counts, pairs, found = np.zeros((len(rough), BINS), np.int64), np.empty(2 * count + 1, np.int64), 0
    for known, level in zip(*np.nonzero(priors > BARRED / 2)):  # noqa: B905
        shift, own = round(priors[known, level] * BINS_PER_NAT), counts[known]
        for value in rough[known, starts[level] : starts[level + 1]]:
            own[min(max(value + shift, 0), BINS - 1)] += 1
    for known in range(len(rough)):
        for index in range(BINS - 2, -1, -1):
            counts[known, index] += counts[known, index + 1]
    bins, passing, seen = _lowest_bins(counts, count), 0, 0
    for known in range(len(rough)):
        passing += counts[known, bins[known]]
    stride = passing // len(pairs) + 1  # a blank picture's windows all score alike, and must not all pass
    for known, level in zip(*np.nonzero(priors > BARRED / 2)):  # noqa: B905
        least = bins[known] - round(priors[known, level] * BINS_PER_NAT) if bins[known] else -(1 << 15)
        for index, value in enumerate(rough[known, starts[level] : starts[level + 1]]):
            if value >= least:
                if seen % stride == 0 and found < len(pairs):
                    pairs[found], found = known * len(table) + starts[level] + index, found + 1
                seen += 1
    return pairs[:found]


@kernel
def _match(
    pairs: NDArray, views: int, windows: Windows, embeddings: NDArray, weights: NDArray, blocks: NDArray, priors: Priors
) -> NDArray:
    """Rows of score, object, template, roll and window. Pairs come by object, whose weights stay in the cache."""
    ring, terms, sums = vector_rows(1, SPOKES)[0], vector_rows(TERMS, 2), vector_rows(HARMONICS, 2)
    packed, reduced = vector_rows(TERMS, 2).view(np.int16), vector_rows(REDUCED, 2).view(np.int16)
    found, count = np.empty((views * len(pairs), 5)), 0
    results = vector_rows(np.diff(blocks).max(), 2)  # each block's scores and rolls
    for pair in pairs:
        known, index = divmod(pair, len(embeddings))
        window, tile, first = windows.table[index], priors.tiles[index], blocks[known]
        describe(windows.cells, window["cell"], window["pitch"], ring, terms)
        reduce_terms(terms, embeddings[index], weights[known], packed, reduced)
        own = blocks[known + 1] - first
        for block in range(own):
            score = roll = load(priors.sizes[window["level"]], (first + block) * WIDTH)
            if priors.open_blocks[tile, first + block] and largest(score) > BARRED / 2:
                address = weights[known] + (TERMS + block * REDUCED) * TERM_BYTES
                best, roll = best_rolls(reduced, address, priors.rolls[tile, first + block], sums)
                score += best
            else:
                score = splat(BARRED)
            store(results, 2 * block * WIDTH, score)
            store(results, (2 * block + 1) * WIDTH, roll)
        for _ in range(views):
            top, leading, lane = np.float32(BARRED / 2), -1, 0
            for other in range(own):
                most = largest(load(results, 2 * other * WIDTH))
                if most > top:
                    top, leading = most, other
            if leading < 0:
                break
            while lane < WIDTH - 1 and results[leading, 0, lane] < top:
                lane += 1
            row, template = found[count], (first + leading) * WIDTH + lane
            row[0], row[1], row[2], row[3], row[4] = top, known, template, results[leading, 1, lane], index
            results[leading, 0, lane] = BARRED
            count += 1
    return found[:count]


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
        hypothesis["radius"] = hypothesis["zoom"] * view["radius"]
        hypothesis["inverse_depth"] = usual_inverse_depth(known, hypothesis["zoom"])
        hypothesis["centre"][0], hypothesis["centre"][1] = window["x"], window["y"]
        centre = view["centre"]
        zoom = hypothesis["zoom"] / (1 + hypothesis["inverse_depth"] * centre[2])
        hypothesis["x"] = window["x"] - zoom * (roll[0, 0] * centre[0] + roll[0, 1] * centre[1])
        hypothesis["y"] = window["y"] - zoom * (roll[1, 0] * centre[0] + roll[1, 1] * centre[1])
