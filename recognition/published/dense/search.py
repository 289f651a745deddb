"""The best pose of one object: everywhere at the coarsest level, then near that result at each finer one."""

import functools
import itertools
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from recognition.published.dense.densities import Densities, Gaussians
from recognition.published.dense.likelihood import Scan, score_at
from recognition.published.wavelets import haar_features

SCAN_STEP = 12.0  # degrees between the poses that are tried everywhere
STARTS = 6  # of those, climbed from
FINEST_STEP = 1.2  # degrees
WHOLE_PICTURE = 1 << 20  # pixels: in a larger picture, features at every pixel are made only around a hypothesis
# In azimuth, elevation, y and x, staying put first. A turn of the table looks much like a shift in x, and one of the
# arm like a shift in y, so each pair moves together.
_PAIRS = list(itertools.product((0, -1, 1), repeat=2))
_MOVES = [(turn, 0, 0, shift) for turn, shift in _PAIRS] + [(0, turn, shift, 0) for turn, shift in _PAIRS[1:]]


class Hypothesis(NamedTuple):
    azimuth: float
    elevation: float
    y: int  # where the training picture's corner lands
    x: int


class Query:
    """A picture in the model's colour space and at its scale."""

    def __init__(self, channels: NDArray[np.uint8]) -> None:
        self._channels = channels
        self.cells = functools.cache(lambda level: haar_features(channels, level))
        self._everywhere = functools.cache(lambda level: haar_features(channels, level, 1))

    def near(self, level: int, top: int, left: int, height: int, width: int) -> tuple[NDArray, int, int]:
        """Features of a cell at every pixel of at least this window, and the pixel (y, x) that they start from."""
        if self._channels.shape[0] * self._channels.shape[1] <= WHOLE_PICTURE:
            return self._everywhere(level), 0, 0
        y, x = max(top, 0), max(left, 0)
        return haar_features(self._channels[y : top + height, x : left + width], level, 1), y, x


class ObjectSearch:
    def __init__(self, arrays: Mapping[str, NDArray], levels: tuple[int, ...]) -> None:
        self.levels = {level: Gaussians(Densities.stored_in(arrays, level)) for level in levels}
        coarsest = self.levels[levels[0]]
        elevations = coarsest.densities.poses[:, 1]
        self._lowest, self._highest = float(elevations.min()), float(elevations.max())
        rings = np.linspace(self._lowest, self._highest, round((self._highest - self._lowest) / SCAN_STEP) + 1)
        grid = [(azimuth, ring) for ring in rings.tolist() for azimuth in np.arange(0, 360, SCAN_STEP).tolist()]
        templates = {pose: template for pose in grid if len((template := coarsest.at(*pose)).places)}
        self._grid, self._scan = list(templates), Scan(list(templates.values()))

    def best(self, query: Query, backgrounds: Mapping[int, float]) -> tuple[float, Hypothesis]:
        """The best hypothesis and its score at the finest level. `backgrounds` holds each level's ln p_b."""
        coarsest, *finer = self.levels
        scores, places = self._scan.best_places(query.cells(coarsest), backgrounds[coarsest])
        side = 2**coarsest
        starts = [Hypothesis(*self._grid[n], *(side * places[n]).tolist()) for n in np.argsort(-scores)[:STARTS]]
        score, best = max(
            self._climb(query, coarsest, start, SCAN_STEP, side, backgrounds[coarsest]) for start in starts
        )
        for before, level in zip(self.levels, finer, strict=False):
            score, best = self._climb(query, level, best, 5.0 * (before - 1), 2 ** (before - 1), backgrounds[level])
        return score, best

    def _climb(
        self, query: Query, level: int, start: Hypothesis, degrees: float, pixels: int, background: float
    ) -> tuple[float, Hypothesis]:
        """A pattern search within `degrees` and `pixels` of the start."""
        side, template = 2**level, functools.cache(self.levels[level].at)
        height, width = (side * cells + 2 * pixels for cells in self.levels[level].densities.sigmas.shape[:2])
        features, top, left = query.near(level, start.y - pixels, start.x - pixels, height, width)

        @functools.cache
        def score(azimuth: float, elevation: float, y: int, x: int) -> float:
            if (
                max(abs(azimuth - start.azimuth), abs(elevation - start.elevation)) > degrees + 1e-9
                or max(abs(y - start.y), abs(x - start.x)) > pixels
                or not self._lowest <= elevation <= self._highest
            ):
                return -1.0
            return score_at(template(azimuth, elevation), features, side, y - top, x - left, background)

        best, turn, shift = start, degrees / 2, max(pixels // 4, 1)
        while turn >= FINEST_STEP:
            azimuth, elevation, y, x = best
            moves = [(azimuth + a * turn, elevation + e * turn, y + v * shift, x + u * shift) for a, e, v, u in _MOVES]
            best = Hypothesis(*max(moves, key=lambda move: score(*move)))
            if best == moves[0]:
                turn, shift = turn / 2, max(shift // 2, 1)
        return score(*best), best
