"""One approximate nearest-neighbour index over all views, quick enough to build whenever a model is opened.

Descriptors are filed under the signs of their leading principal components. A query reads its own list, then those
across the boundaries it lies nearest to, until a fixed number of descriptors is checked: its time does not grow with
the model.
"""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from recognition.proposal.keypoints.features import LENGTH
from viewsphere_core.jit import compiled

Descriptors = NDArray[np.int8]
Integers = NDArray[np.int32]

NEIGHBOURS = 6
CHECKS = 300
PROBES = 32
LIST_LENGTH = 12  # on average
SAMPLE = 4096  # descriptors that the principal components are taken from
FAR = 2**30


class Neighbours(NamedTuple):
    """For each query, nearest first. Distances are squared; a missing neighbour is -1, at distance FAR."""

    rows: Integers
    distances: Integers
    other_object: Integers  # the distance to the nearest descriptor of any object but the nearest's


class DescriptorIndex:
    def __init__(self, objects: Sequence[Descriptors]) -> None:
        """Index each object's descriptors. They are numbered through, and number n is `descriptors[entries[n]]`."""
        counts = [len(each) for each in objects]
        total = sum(counts)
        bits = int(np.clip(np.log2(total / LIST_LENGTH + 1), 1, 20))
        sample = np.concatenate([each[:: total // SAMPLE + 1] for each in objects]).astype(np.float32)
        self._mean = sample.sum(axis=0) / max(len(sample), 1)
        centred = sample - self._mean
        self._axes = np.ascontiguousarray(np.linalg.eigh(centred.T @ centred)[1][:, -bits:])
        chunks = [chunk for each in objects for chunk in np.array_split(each, len(each) // SAMPLE + 1)]
        keys = np.concatenate([self._keys(self._project(chunk)) for chunk in chunks])
        self._starts = np.concatenate([[0], np.bincount(keys, minlength=2**bits).cumsum()]).astype(np.int32)
        self._rows = np.sort(keys << 32 | np.arange(total)).astype(np.int32)  # far quicker than argsort
        self._objects = np.repeat(np.arange(len(objects), dtype=np.int32), counts)[self._rows]
        self.entries = np.empty_like(self._rows)
        self.entries[self._rows] = np.arange(total, dtype=np.int32)
        self.descriptors = np.empty((total, LENGTH), np.int8)
        for each, entries in zip(objects, np.split(self.entries, np.cumsum(counts)[:-1]), strict=True):
            self.descriptors[entries] = each

    def nearest(self, queries: Descriptors) -> Neighbours:
        projected = self._project(queries)
        doubtful_bits = np.argsort(np.abs(projected), axis=1)
        flips = (1 << doubtful_bits).astype(np.float32) @ _probe_order(projected.shape[1])
        lists = self._keys(projected)[:, None] ^ flips.astype(np.int64)
        rows = np.full((len(queries), NEIGHBOURS), -1, np.int32)
        found = Neighbours(rows, np.full_like(rows, FAR), np.full(len(queries), FAR, np.int32))
        _scan(queries, lists, self._starts, self.descriptors, self._objects, self._rows, CHECKS, *found)
        return found

    def _project(self, descriptors: Descriptors) -> NDArray[np.float32]:
        return descriptors.astype(np.float32) @ self._axes - self._mean @ self._axes

    @staticmethod
    def _keys(projected: NDArray[np.float32]) -> NDArray[np.int64]:
        return ((projected > 0).astype(np.float32) @ 2 ** np.arange(projected.shape[1], dtype=np.float32)).astype(
            np.int64
        )


@functools.cache
def _probe_order(bits: int) -> NDArray[np.float32]:
    """Columns of which bits to flip, likeliest first, for bits sorted from the most doubtful."""
    flips = np.arange(2 ** min(bits, 12)) >> np.arange(bits)[:, None] & 1
    cost = (np.arange(bits) + 1.5) ** 1.5 @ flips
    return flips[:, np.argsort(cost)[:PROBES]].astype(np.float32)


@compiled(inline="always")
def squared_distance(first: Descriptors, row: int, second: Descriptors, other_row: int) -> np.int32:
    total = np.int32(0)
    for k in range(LENGTH):  # the casts keep numba from widening to 64 bits, which would quarter the speed
        difference = np.int16(np.int16(first[np.uint64(row), k]) - np.int16(second[np.uint64(other_row), k]))
        total = np.int32(total + np.int32(np.int32(difference) * np.int32(difference)))
    return total


@compiled()
def _scan(
    queries: Descriptors,
    lists: NDArray[np.int64],
    starts: Integers,
    descriptors: Descriptors,
    objects: Integers,
    rows: Integers,
    checks: int,
    nearest: Integers,
    distances: Integers,
    other_object: Integers,
) -> None:
    for query in range(len(queries)):
        left, nearest_object = checks, -1
        for key in lists[query]:
            stop = min(starts[key + 1], starts[key] + left)
            left -= stop - starts[key]
            for entry in range(starts[key], stop):
                distance = squared_distance(queries, query, descriptors, entry)
                if distance >= max(distances[query, -1], other_object[query]):
                    continue
                if objects[entry] != nearest_object:
                    other_object[query] = min(other_object[query], max(distance, distances[query, 0]))
                    if distance < distances[query, 0]:
                        nearest_object = objects[entry]
                rank = NEIGHBOURS
                while rank > 0 and distance < distances[query, rank - 1]:
                    rank -= 1
                    if rank + 1 < NEIGHBOURS:
                        nearest[query, rank + 1] = nearest[query, rank]
                        distances[query, rank + 1] = distances[query, rank]
                if rank < NEIGHBOURS:
                    nearest[query, rank], distances[query, rank] = rows[entry], distance
            if left == 0:
                break
