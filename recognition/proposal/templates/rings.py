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
    pair_products,
    part,
    splat,
    store,
    store_pairs,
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
REDUCED = HARMONICS + 1
TERM_POINT, BASIS_POINT, WEIGHT_POINT = 256, 8192, 1024  # all are multiplied as int16; terms stay under 128
TERM_BYTES = 4 * WIDTH * WIDTH  # of sixteen views' weights on a term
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
def _pack(packed: NDArray, term: int, real: Vector, imaginary: Vector) -> None:
    """Into int16 (terms, 2, 16, 2): as pairs, and turned a quarter back, for the two parts of a complex product."""
    store_pairs(packed, term * 4 * WIDTH, real, imaginary)
    store_pairs(packed, (term * 4 + 2) * WIDTH, imaginary, 0 - real)


@inlined
def _products(packed: NDArray, term: int, weights: int) -> tuple[Vector, Vector]:
    """A packed term times the conjugates of sixteen sets of weights, summed over its channels."""
    at = weights + term * TERM_BYTES
    return pair_products(packed, term * 4 * WIDTH, at), pair_products(packed, (term * 4 + 2) * WIDTH, at)


@part
def reduce_terms(terms: NDArray, embedding: NDArray, basis: int, packed: NDArray, reduced: NDArray) -> None:
    """Set `reduced` to each harmonic's coordinates in an object's basis, and then the embedding. `packed` is scratch.

    The basis is int16 (TERMS, 16, 16, 2) at a raw address: by term, channel, vector, and real or imaginary part.
    """
    for term in range(TERMS):
        _pack(packed, term, load(terms[term, 0], 0) * TERM_POINT, load(terms[term, 1], 0) * TERM_POINT)
    term = 0
    for harmonic in range(HARMONICS):
        real = imaginary = splat(0)
        for _ in range(RINGS - FIRST_RING[harmonic]):
            more = _products(packed, term, basis)
            real, imaginary, term = real + more[0], imaginary + more[1], term + 1
        _pack(reduced, harmonic, real * (1 / BASIS_POINT), imaginary * (1 / BASIS_POINT))
    _pack(reduced, HARMONICS, load(embedding, 0) * TERM_POINT, load(embedding, WIDTH) * TERM_POINT)


@inlined
def best_rolls(reduced: NDArray, weights: int, priors: NDArray, sums: NDArray) -> tuple[Vector, Vector]:
    """The best score and roll of sixteen views, from `priors` (SPOKES, 16) and their weights on the reduced terms."""
    constant = _products(reduced, 0, weights)[0] + _products(reduced, HARMONICS, weights)[0]
    for harmonic in range(1, HARMONICS):
        real, imaginary = _products(reduced, harmonic, weights)
        store(sums, 2 * harmonic * WIDTH, real)
        store(sums, (2 * harmonic + 1) * WIDTH, imaginary)
    best, best_roll, unit = splat(-1e3), splat(0), 1 / (TERM_POINT * WEIGHT_POINT)
    for roll in range(SPOKES // 2):  # half a turn later, the odd harmonics have the other sign
        even, odd = constant, splat(0)
        for harmonic in range(1, HARMONICS):
            wave = load(sums, 2 * harmonic * WIDTH) * _WAVES[harmonic, roll, 0]
            wave += load(sums, (2 * harmonic + 1) * WIDTH) * _WAVES[harmonic, roll, 1]
            even, odd = (even, odd + wave) if harmonic % 2 else (even + wave, odd)
        opposite = roll + SPOKES // 2
        own = (even + odd) * unit + load(priors, roll * WIDTH)
        other = (even - odd) * unit + load(priors, opposite * WIDTH)
        score = larger(own, other)
        best, best_roll = larger(score, best), if_above(score, best, if_above(other, own, opposite, roll), best_roll)
    return best, best_roll
