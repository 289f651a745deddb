"""One object's area and densities at one level, as functions of a continuous pose."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from viewsphere_core.jit import compiled, kernel

NEIGHBOURS = 4  # trained poses that a pose is interpolated from


class Template(NamedTuple):
    """The object's area at one pose, and each cell's densities."""

    places: NDArray[np.int64]  # (cells, 2): row and column
    means: NDArray[np.float32]  # (cells, features)
    sharpness: NDArray[np.float32]  # (cells, features): 1 / (sigma * sqrt 2)
    peaks: NDArray[np.float32]  # (cells,): the log density at the mean


class Densities(NamedTuple):
    """Only the cells that belong to the object at a trained pose are kept, those of each pose after the one before."""

    poses: NDArray[np.float64]  # (poses, 2): azimuth and elevation
    starts: NDArray[np.int64]  # (poses + 1,)
    cells: NDArray[np.unsignedinteger]  # numbered along the rows of `sigmas`
    records: NDArray[np.uint8]  # (cells, 1 + features): the share of lamps in which it is object, of 255; the means
    coding: NDArray[np.float32]  # (2, features): a mean is coding[0] + coding[1] * its byte
    sigmas: NDArray[np.float32]  # (rows, columns, features)
    area_threshold: NDArray[np.float64]  # (1,): the papers' S_O
    moments: NDArray[np.float64]  # (2, features): the means of the object's features and of their squares

    def named(self, level: int) -> dict[str, NDArray]:
        return {f"{name}.{level}": array for name, array in self._asdict().items()}

    @classmethod
    def stored_in(cls, arrays: Mapping[str, NDArray], level: int) -> "Densities":
        return cls(*(arrays[f"{name}.{level}"] for name in cls._fields))

    def interpolate(self, azimuth: float, elevation: float, without: int = -1) -> NDArray[np.float32]:
        """For every cell, how far it belongs to the object (0 to 1), then its means in bytes times that.

        `without` is a trained pose to leave out.
        """
        sums = np.zeros((self.sigmas.shape[0] * self.sigmas.shape[1], self.records.shape[1]), np.float32)
        _blend(*pose_weights(self.poses, azimuth, elevation, without), self.starts, self.cells, self.records, sums)
        return sums


class Gaussians:
    """Templates from densities."""

    def __init__(self, densities: Densities) -> None:
        self.densities = densities
        sigmas = densities.sigmas.reshape(-1, densities.sigmas.shape[2])
        self._sharpness = (np.sqrt(0.5) / sigmas).astype(np.float32)
        self._peaks = -np.log(np.sqrt(2 * np.pi) * sigmas).sum(axis=1).astype(np.float32)

    def at(self, azimuth: float, elevation: float) -> Template:
        known = self.densities
        sums = known.interpolate(azimuth, elevation)
        columns, threshold = known.sigmas.shape[1], known.area_threshold[0]
        return Template(*_select(sums, threshold, columns, known.coding, self._sharpness, self._peaks))


@compiled()
def pose_weights(poses: NDArray, azimuth: float, elevation: float, without: int) -> tuple[NDArray, NDArray]:
    """The nearest trained poses and their shares: cos^2 of the angle to each, over that angle.

    The cosine's quarter period ends at the first pose left out, so the result is continuous for any set of poses, and
    at a trained pose it is that pose's own.
    """
    nearest, squares = np.zeros(NEIGHBOURS + 1, np.int64), np.full(NEIGHBOURS + 1, 360.0**2)
    for pose in range(len(poses)):
        turn = poses[pose, 0] - azimuth
        square = (turn - 360 * np.rint(turn / 360)) ** 2 + (poses[pose, 1] - elevation) ** 2
        if square < squares[NEIGHBOURS] and pose != without:
            rank = NEIGHBOURS
            while rank > 0 and square < squares[rank - 1]:
                nearest[rank], squares[rank] = nearest[rank - 1], squares[rank - 1]
                rank -= 1
            nearest[rank], squares[rank] = pose, square
    weights, total = np.zeros(NEIGHBOURS), 0.0
    for rank in range(NEIGHBOURS):
        angle = np.sqrt(squares[rank])
        weights[rank] = np.cos(np.pi / 2 * angle / (np.sqrt(squares[NEIGHBOURS]) + 1e-3)) ** 2 / (angle + 1e-6)
        total += weights[rank]
    for rank in range(NEIGHBOURS):
        weights[rank] /= total
    return nearest[:NEIGHBOURS], weights


@compiled(fastmath=True)
def _blend(
    nearest: NDArray, weights: NDArray, starts: NDArray, cells: NDArray, records: NDArray, sums: NDArray
) -> None:
    for rank in range(len(nearest)):
        for entry in range(np.uint64(starts[nearest[rank]]), np.uint64(starts[nearest[rank] + 1])):
            cell, share = cells[entry], np.float32(weights[rank] / 255) * np.float32(records[entry, 0])
            sums[cell, 0] += share
            for k in range(np.uint64(1), np.uint64(records.shape[1])):
                sums[cell, k] += share * np.float32(records[entry, k])


@kernel
def _select(
    sums: NDArray, threshold: float, columns: int, coding: NDArray, all_sharpness: NDArray, all_peaks: NDArray
) -> tuple[NDArray, NDArray, NDArray, NDArray]:
    count, features = 0, all_sharpness.shape[1]
    for cell in range(len(sums)):
        count += sums[cell, 0] >= threshold
    places, peaks = np.empty((count, 2), np.int64), np.empty(count, np.float32)
    means, sharpness = np.empty((count, features), np.float32), np.empty((count, features), np.float32)
    kept = 0
    for cell in range(len(sums)):
        if sums[cell, 0] >= threshold:
            places[kept, 0], places[kept, 1], peaks[kept] = cell // columns, cell % columns, all_peaks[cell]
            for k in range(features):
                means[kept, k] = coding[0, k] + coding[1, k] * sums[cell, k + 1] / sums[cell, 0]
                sharpness[kept, k] = all_sharpness[cell, k]
            kept += 1
    return places, means, sharpness, peaks
