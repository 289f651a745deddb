"""The small perceptrons of the first pass and of the cues."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
import xxhash
from numpy.typing import NDArray

from recognition.kernels.simd import WIDTH, aligned_zeros, kernel, larger, load, store
from recognition.networks import FOLDER

Singles = NDArray[np.float32]


@dataclass(frozen=True)
class Network:
    """One hidden layer, and a straight path beside it."""

    first: Singles  # (inputs, hidden + outputs): the last columns are the straight path
    bias: Singles
    second: Singles  # (hidden, outputs)

    def __call__(self, inputs: Singles) -> Singles:
        if inputs.ndim != 2 or inputs.shape[1] != len(self.first):
            raise ValueError(f"need inputs of shape (N, {len(self.first)}); got {inputs.shape}")
        first, second = self._layers
        mixed = _layer(np.ascontiguousarray(inputs, np.float32), *first)
        return _layer(mixed, *second)[:, : self.second.shape[1]]

    def save(self, name: str) -> None:
        np.savez(FOLDER / f"{name}.npz", first=self.first, bias=self.bias, second=self.second)
        network.cache_clear()
        fingerprint.cache_clear()

    @cached_property
    def _layers(self) -> list[tuple[Singles, Singles, Singles]]:
        """For `_layer`: each layer's weights, bias and floor. The straight path has no floor, and passes unchanged."""
        hidden, outputs = self.second.shape
        floor = np.repeat([0, -1e30], [hidden, outputs])
        layers = (
            (self.first, self.bias, floor),
            (np.vstack([self.second, np.eye(outputs)]), np.zeros(outputs), floor[hidden:]),
        )
        return [(_in_pairs(weights), _in_pairs(bias[None]), _in_pairs(least[None])) for weights, bias, least in layers]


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
def _layer(inputs: NDArray, weights: NDArray, bias: NDArray, floor: NDArray) -> NDArray:
    """`maximum(inputs @ weights + bias, floor)`: at these sizes twice as fast as BLAS, and it starts no threads."""
    count, (groups, depth, pair) = len(inputs), weights.shape
    out, pitch = np.empty((count + 3, groups * pair), np.float32), groups * pair
    for group in range(groups):
        for row in range(0, count, 4):
            rows = (row, min(row + 1, count - 1), min(row + 2, count - 1), min(row + 3, count - 1))
            a = b = c = d = load(bias, group * pair)
            e = f = g = h = load(bias, group * pair + WIDTH)
            for k in range(depth):
                low, high = load(weights, (group * depth + k) * pair), load(weights, (group * depth + k) * pair + WIDTH)
                p, q, r, s = inputs[rows[0], k], inputs[rows[1], k], inputs[rows[2], k], inputs[rows[3], k]
                a, b, c, d = a + low * p, b + low * q, c + low * r, d + low * s
                e, f, g, h = e + high * p, f + high * q, g + high * r, h + high * s
            for index, value in enumerate((a, b, c, d, e, f, g, h)):
                column = group * pair + index // 4 * WIDTH
                store(out, (row + index % 4) * pitch + column, larger(value, load(floor, column)))
    return out[:count]
