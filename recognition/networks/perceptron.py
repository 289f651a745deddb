"""The small perceptrons of the first pass and of the cues."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
import xxhash
from numpy.typing import NDArray

from recognition.kernels.simd import WIDTH, aligned_zeros, kernel, larger, load, part, store, vector_rows
from recognition.networks import FOLDER

Singles = NDArray[np.float32]
ROWS = 6  # inputs at a time: with two vectors for each, their sums fill the registers


@dataclass(frozen=True)
class Network:
    """One hidden layer, and a straight path beside it."""

    first: Singles  # (inputs, hidden + outputs): the last columns are the straight path
    bias: Singles
    second: Singles  # (hidden, outputs)

    def __call__(self, inputs: Singles) -> Singles:
        if inputs.ndim != 2 or inputs.shape[1] != len(self.first):
            raise ValueError(f"need inputs of shape (N, {len(self.first)}); got {inputs.shape}")
        return _forward(np.ascontiguousarray(inputs, np.float32), *self._layers, *self.second.shape)

    def save(self, name: str) -> None:
        np.savez(FOLDER / f"{name}.npz", first=self.first, bias=self.bias, second=self.second)
        network.cache_clear()
        fingerprint.cache_clear()

    @cached_property
    def _layers(self) -> tuple[Singles, Singles]:
        """For `_layer`: each one's weights, with its bias as the last row."""
        return _in_pairs(np.vstack([self.first, self.bias])), _in_pairs(np.pad(self.second, ((0, 1), (0, 0))))


@cache
def network(name: str) -> Network:
    with np.load(FOLDER / f"{name}.npz", allow_pickle=False) as stored:
        return Network(**stored)


@cache
def fingerprint(*names: str) -> int:
    return xxhash.xxh3_64_intdigest(b"".join((FOLDER / f"{name}.npz").read_bytes() for name in names))


def _in_pairs(matrix: NDArray) -> Singles:
    """Its columns in groups of two vectors, shape (groups, rows, 32)."""
    padded = np.pad(matrix, ((0, 0), (0, -matrix.shape[1] % (2 * WIDTH)))).reshape(len(matrix), -1, 2 * WIDTH)
    groups = aligned_zeros((padded.shape[1], len(matrix), 2 * WIDTH))
    groups[:] = padded.transpose(1, 0, 2)
    return groups


@kernel
def _forward(inputs: NDArray, first: NDArray, second: NDArray, hidden: int, outputs: int) -> NDArray:
    """At these sizes twice as fast as BLAS, and it starts no threads."""
    out = np.empty((len(inputs), outputs), np.float32)
    mixed, result = vector_rows(ROWS, 2 * len(first)), vector_rows(ROWS, 2 * len(second))
    flat, sums, straight = mixed.reshape(ROWS, -1), result.reshape(ROWS, -1), np.empty((ROWS, outputs), np.float32)
    for start in range(0, len(inputs), ROWS):
        count = min(ROWS, len(inputs) - start)
        _layer(inputs[start : start + count], first, flat)
        for row in range(count):
            for column in range(outputs):
                straight[row, column] = flat[row, hidden + column]
        for at in range(0, mixed.size, WIDTH):
            store(mixed, at, larger(load(mixed, at), 0))
        _layer(flat, second, sums)
        for row in range(count):
            for column in range(outputs):
                out[start + row, column] = sums[row, column] + straight[row, column]
    return out


@part
def _layer(inputs: NDArray, weights: NDArray, out: NDArray) -> None:
    """`inputs @ weights + bias`, for up to ROWS inputs."""
    last, depth = len(inputs) - 1, weights.shape[1] - 1
    p, q, r = inputs[0], inputs[min(1, last)], inputs[min(2, last)]
    s, t, u = inputs[min(3, last)], inputs[min(4, last)], inputs[min(5, last)]
    for group in range(len(weights)):
        own = weights[group]
        a = b = c = d = e = f = load(own, 2 * depth * WIDTH)
        g = h = i = j = k = m = load(own, (2 * depth + 1) * WIDTH)
        for n in range(depth):
            low, high = load(own, 2 * n * WIDTH), load(own, (2 * n + 1) * WIDTH)
            a, b, c = a + low * p[n], b + low * q[n], c + low * r[n]
            d, e, f = d + low * s[n], e + low * t[n], f + low * u[n]
            g, h, i = g + high * p[n], h + high * q[n], i + high * r[n]
            j, k, m = j + high * s[n], k + high * t[n], m + high * u[n]
        for index, value in enumerate((a, b, c, d, e, f, g, h, i, j, k, m)):
            store(out[index % ROWS], (2 * group + index // ROWS) * WIDTH, value)
