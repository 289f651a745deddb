"""A round window of cells as rings of Fourier coefficients, in which a roll is only a change of phase."""

import numpy as np
from numpy.typing import NDArray

from recognition.kernels.simd import (
    WIDTH,
    Vector,
    if_above,
    inlined,
    kernel,
    larger,
    load,
    splat,
    store,
    swap_pairs,
)
from viewsphere_core.geometry import roll_matrix

RADIUS = 6  # of the object, in cells
RINGS = 7
RADII = np.arange(RINGS) + 0.7
SPOKES = 24  # samples on a ring, and rolls tried
FIRST_RING = (0, 0, 1, 1, 2, 3, 3, 4)  # of each harmonic: a small ring holds no high ones
HARMONICS = len(FIRST_RING)
TERMS = sum(RINGS - first for first in FIRST_RING)
EMBEDDING = 2 * WIDTH  # the numbers that sum a window up, whatever its roll
ROLLS = roll_matrix(np.arange(SPOKES) * 360 / SPOKES)

_ANGLES = np.arange(SPOKES) * 2 * np.pi / SPOKES
_PLACES = RADII[:, None, None] * np.stack([np.cos(_ANGLES), np.sin(_ANGLES)], -1)
_CORNERS = np.floor(_PLACES).astype(np.int64)
_FRACTIONS = (_PLACES - _CORNERS).astype(np.float32)
_WAVES = np.stack([f(np.outer(np.arange(HARMONICS), _ANGLES)) for f in (np.cos, np.sin)], -1).astype(np.float32)
_SPIN = np.array([2, 2, 4, 4] + [0] * 12) * _ANGLES[:, None]
# Edge directions are measured from the spoke, so that they do not change when the window rolls.
_TO_SPOKE = np.stack([np.cos(_SPIN), np.sin(_SPIN) * ([1, -1] * 8)], 1).astype(np.float32)
HARMONIC_OF_TERM, _RING = np.array([(m, ring) for m, first in enumerate(FIRST_RING) for ring in range(first, RINGS)]).T
# Takes values on (ring, spoke) to the real and imaginary parts of the terms, as `describe` does.
TO_TERMS = np.einsum("tr,tsp->tprs", np.eye(RINGS)[_RING], _WAVES[HARMONIC_OF_TERM] * (1, -1)).reshape(2 * TERMS, -1)
TO_TERMS = TO_TERMS.astype(np.float32)


def on_rings(cells: NDArray[np.float32], centre: int) -> NDArray[np.float32]:
    """A map's channels at the samples of the window on cell (`centre`, `centre`): shape (RINGS, SPOKES, channels)."""
    column, row = (centre + _CORNERS).transpose(2, 0, 1)
    right, down = _FRACTIONS[..., :1], _FRACTIONS[..., 1:]
    upper, lower = ((1 - right) * cells[y, column] + right * cells[y, column + 1] for y in (row, row + 1))
    values = (1 - down) * upper + down * lower
    values[..., :4] = values[..., :4] * _TO_SPOKE[:, 0, :4] + values[..., [1, 0, 3, 2]] * _TO_SPOKE[:, 1, :4]
    return values


@kernel
def describe(cells: NDArray, cell: int, row_length: int, ring: NDArray, terms: NDArray) -> None:
    """Fill `terms` (TERMS, 2, 16) for the window on a cell inside a map's border; `ring` is scratch."""
    pitch = row_length * WIDTH
    for index in range(RINGS):
        for spoke in range(SPOKES):
            at = _CORNERS[index, spoke, 1] * pitch + (cell + _CORNERS[index, spoke, 0]) * WIDTH
            right, down = _FRACTIONS[index, spoke, 0], _FRACTIONS[index, spoke, 1]
            upper, lower = load(cells, at), load(cells, at + pitch)
            upper += (load(cells, at + WIDTH) - upper) * right
            lower += (load(cells, at + pitch + WIDTH) - lower) * right
            value = upper + (lower - upper) * down
            cosine, sine = load(_TO_SPOKE, 2 * spoke * WIDTH), load(_TO_SPOKE, (2 * spoke + 1) * WIDTH)
            store(ring, spoke * WIDTH, value * cosine + swap_pairs(value) * sine)
        start = 0
        for harmonic in range(HARMONICS):
            first = FIRST_RING[harmonic]
            if index >= first:
                real, imaginary, sign = splat(0), splat(0), 1 - 2 * (harmonic % 2)
                for spoke in range(SPOKES // 2):
                    folded = load(ring, spoke * WIDTH) + load(ring, (spoke + SPOKES // 2) * WIDTH) * sign
                    real += folded * _WAVES[harmonic, spoke, 0]
                    imaginary -= folded * _WAVES[harmonic, spoke, 1]
                store(terms, (start + index - first) * 2 * WIDTH, real)
                store(terms, ((start + index - first) * 2 + 1) * WIDTH, imaginary)
            start += RINGS - first


@inlined
def best_rolls(terms: NDArray, weights: NDArray, unit: float, priors: NDArray, sums: NDArray) -> tuple[Vector, Vector]:
    """The best score and roll of sixteen views, from `weights` (1 + TERMS, 16, 2, 16) and `priors` (SPOKES, 16).

    In `terms` and `weights` the embedding comes first, as one more term that no roll changes.
    """
    term = 0
    for harmonic in range(HARMONICS):
        rr = ii = ir = ri = rr2 = ii2 = ir2 = ri2 = splat(0)
        for _ in range(RINGS - FIRST_RING[harmonic] + (harmonic == 0)):
            for channel in range(0, WIDTH, 2):  # two at a time, or each sum would wait for the one before
                at = (term * WIDTH + channel) * 2 * WIDTH
                real, imaginary = load(weights, at), load(weights, at + WIDTH)
                a, b = terms[term, 0, channel], terms[term, 1, channel]
                rr, ii, ir, ri = rr + real * a, ii + imaginary * b, ir + real * b, ri + imaginary * a
                real, imaginary = load(weights, at + 2 * WIDTH), load(weights, at + 3 * WIDTH)
                a, b = terms[term, 0, channel + 1], terms[term, 1, channel + 1]
                rr2, ii2, ir2, ri2 = rr2 + real * a, ii2 + imaginary * b, ir2 + real * b, ri2 + imaginary * a
            term += 1
        store(sums, 2 * harmonic * WIDTH, (rr + ii + rr2 + ii2) * unit)
        store(sums, (2 * harmonic + 1) * WIDTH, (ir - ri + ir2 - ri2) * unit)
    best, best_roll = splat(-1e3), splat(0)
    for roll in range(SPOKES):
        score = load(priors, roll * WIDTH)
        for harmonic in range(HARMONICS):
            score += load(sums, 2 * harmonic * WIDTH) * _WAVES[harmonic, roll, 0]
            score += load(sums, (2 * harmonic + 1) * WIDTH) * _WAVES[harmonic, roll, 1]
        best, best_roll = larger(score, best), if_above(score, best, roll, best_roll)
    return best, best_roll
