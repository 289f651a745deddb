"""The small networks that ship with the recogniser. `python -m benchmarks.fitting` fits them on simulated objects."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

FOLDER = Path(__file__).with_name("weights")


class Network(NamedTuple):
    """One hidden layer, and a straight path beside it."""

    first: NDArray[np.float32]  # (inputs, hidden + outputs): the last columns are the straight path
    bias: NDArray[np.float32]
    second: NDArray[np.float32]  # (hidden, outputs)

    def __call__(self, inputs: NDArray[np.float32]) -> NDArray[np.float32]:
        mixed, hidden = inputs @ self.first + self.bias, len(self.second)
        return np.maximum(mixed[:, :hidden], 0) @ self.second + mixed[:, hidden:]

    def save(self, name: str) -> None:
        np.savez(FOLDER / f"{name}.npz", **self._asdict())
        network.cache_clear()


@cache
def network(name: str) -> Network:
    with np.load(FOLDER / f"{name}.npz", allow_pickle=False) as stored:
        return Network(**stored)
