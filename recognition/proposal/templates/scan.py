"""The first pass: every window by its embedding alone, then the promising ones at every view and roll."""

import numpy as np
from numpy.typing import NDArray

from recognition.kernels.cores import in_parts
from recognition.kernels.projection import usual_inverse_depth
from recognition.kernels.records import HYPOTHESIS
from recognition.kernels.simd import WIDTH, aligned_zeros, kernel, larger, largest, load, splat, store
from recognition.modelling.library import GREY, Library
from recognition.proposal.templates.priors import BARRED, Priors
from recognition.proposal.templates.rings import EMBEDDING, HARMONICS, ROLLS, SPOKES, TERMS, best_rolls, describe
from recognition.proposal.templates.weights import WEIGHT_POINT
from recognition.proposal.templates.windows import Windows

PER_WINDOW = 3  # templates
FAIRNESS = 0.8  # 1 would give every object as many windows, however few look like it
BINS, BINS_PER_NAT, LOWEST = 512, 16, -12.0  # of the histograms that thresholds are read from
HOPELESS_BIN = int((-7 - LOWEST) * BINS_PER_NAT)


class Scanner:
    def __init__(self, library: Library) -> None:
        self.library = library
        kind = GREY if library.grey else ""
        self._weights = np.concatenate([arrays[kind + "templates"] for arrays in library.arrays])
        self._typical = aligned_zeros((len(library.arrays), EMBEDDING, WIDTH))
        self._typical[:] = [arrays[kind + "typical_embeddings"].T for arrays in library.arrays]

    def scan(self, windows: Windows, embeddings: NDArray, priors: Priors, count: int, trained_size: bool) -> NDArray:
        """Hypotheses from about the best `count` pairs of window and object, in no order."""
        library, blocks = self.library, self.library.template_blocks
        by_object = np.maximum.reduceat(priors.sizes, blocks[:-1] * WIDTH, axis=1)
        rough, counts = _score_embeddings(embeddings, windows.table, self._typical, by_object)
        bins = _lowest_bins(counts, count)
        # A blank picture's windows all score alike, and must not all pass.
        pairs = np.flatnonzero(rough >= bins.astype(np.int16)[:, None])[: 2 * count]
        fixed = windows, embeddings, self._weights, blocks, priors
        rows = np.concatenate(in_parts(lambda part: _match(pairs[part], *fixed), len(pairs), 32))
        hypotheses = np.zeros(len(rows), HYPOTHESIS)
        _pose(rows, windows, trained_size, library.template_views, library.objects, library.views, hypotheses)
        return hypotheses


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
def _score_embeddings(
    embeddings: NDArray, table: NDArray, typical: NDArray, priors: NDArray
) -> tuple[NDArray, NDArray]:
    """The bin of each object's best typical embedding in each window, or -1; and how many windows reach each bin."""
    bins, counts = np.empty((len(typical), len(embeddings)), np.int16), np.zeros((len(typical), BINS), np.int64)
    across, best = np.empty((EMBEDDING, WIDTH), np.float32), np.empty(WIDTH, np.float32)
    for first in range(0, len(embeddings), WIDTH):
        count = min(WIDTH, len(embeddings) - first)
        for lane in range(WIDTH):
            for term in range(EMBEDDING):
                across[term, lane] = embeddings[first + min(lane, count - 1), term]
        finest, coarsest = table[first]["level"], table[first + count - 1]["level"]
        for known in range(len(typical)):
            top = splat(BARRED)
            sought = finest != coarsest or priors[finest, known] > BARRED / 2
            for row in range(0, typical.shape[2] if sought else 0, 8):
                a = b = c = d = e = f = g = h = splat(0)
                for term in range(EMBEDDING):
                    value, w = load(across, term * WIDTH), typical[known, term]
                    a, b, c, d = (
                        a + value * w[row],
                        b + value * w[row + 1],
                        c + value * w[row + 2],
                        d + value * w[row + 3],
                    )
                    e, f = e + value * w[row + 4], f + value * w[row + 5]
                    g, h = g + value * w[row + 6], h + value * w[row + 7]
                top = larger(top, larger(larger(larger(a, b), larger(c, d)), larger(larger(e, f), larger(g, h))))
            store(best, 0, top)
            for lane in range(count):
                score = best[lane] + priors[table[first + lane]["level"], known]
                index = min(max(int((score - LOWEST) * BINS_PER_NAT), 0), BINS - 1)
                bins[known, first + lane] = index if score > BARRED / 2 else -1
                counts[known, index] += score > BARRED / 2
    for known in range(len(typical)):
        for index in range(BINS - 2, -1, -1):
            counts[known, index] += counts[known, index + 1]
    return bins, counts


@kernel
def _match(
    pairs: NDArray, windows: Windows, embeddings: NDArray, weights: NDArray, blocks: NDArray, priors: Priors
) -> NDArray:
    """Rows of score, object, template, roll and window. Pairs come by object, whose weights stay in the cache."""
    ring, terms = np.empty((SPOKES, WIDTH), np.float32), np.empty((1 + TERMS, 2, WIDTH), np.float32)
    sums, found, count = np.empty((HARMONICS, 2, WIDTH), np.float32), np.empty((PER_WINDOW * len(pairs), 5)), 0
    scores, rolls = np.empty(len(weights) * WIDTH, np.float32), np.empty(len(weights) * WIDTH, np.float32)
    for pair in pairs:
        known, index = divmod(pair, len(embeddings))
        window, tile = windows.table[index], priors.tiles[index]
        describe(windows.cells, window["cell"], window["pitch"], ring, terms[1:])
        for at in range(0, EMBEDDING, WIDTH):
            store(terms, at, load(embeddings, index * EMBEDDING + at))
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
