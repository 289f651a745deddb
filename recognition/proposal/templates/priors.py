"""Where the first pass looks: log odds for each template's sizes and rolls, before any pixel is seen."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from recognition.kernels.pyramid import STEP
from recognition.kernels.simd import WIDTH, if_above, kernel, larger, largest, load, splat, store
from recognition.modelling.library import Library
from recognition.proposal.templates.rings import ROLLS, SPOKES
from recognition.proposal.templates.windows import Windows
from recognition.scoring.scene_priors import LEAN_SPREAD, SIZE_SPREAD, SupportPlane, lean_beyond, upright_odds
from viewsphere_core.geometry import Floats

BARRED = -1e3
SIZE_PRIOR = 0.7  # small windows are many, so each is less likely to hold an object than one of the few large ones
ROLL_SLACK = math.radians(9)  # what alignment can mend
SPECK = 22.0  # pixels of radius
TILES = 4  # across and down a picture, in each of which a surface is seen at about one angle


class Priors(NamedTuple):
    sizes: NDArray[np.float32]  # (levels, templates)
    rolls: NDArray[np.float32]  # (tiles, blocks, SPOKES, 16)
    open_blocks: NDArray[np.bool_]  # (tiles, blocks): whether any roll of any of a block's templates is allowed
    tiles: NDArray[np.int64]  # of each window


class Expectations:
    def __init__(self, library: Library) -> None:
        views = library.template_views
        self._objects = np.arange(len(library.objects)).repeat(np.diff(library.template_blocks) * WIDTH)
        units = library.objects["unit"][self._objects]
        self._radii = np.where(views >= 0, library.views["radius"][views] * units, np.nan)
        self._lengths = self._radii / units * library.objects["length"][self._objects]
        ups = library.views["rotation"][views, :, 2].reshape(-1, 1, WIDTH, 3).swapaxes(2, 3)
        self._ups = ROLLS.astype(np.float32) @ ups.astype(np.float32, order="C")  # (blocks, SPOKES, 3, 16)
        # A thin object seen end on is a speck, whose level costs more than all the others: that is for a second pass.
        largest = np.fmax.reduceat(self._radii, library.template_blocks[:-1] * WIDTH)
        self.all_radii = (float(np.nanmin(self._radii)), float(largest.max()))
        self.usual_radii = (max(self.all_radii[0], min(SPECK, float(largest.min()) / 2)), self.all_radii[1])
        self._rolls, self._sizes = lru_cache(8)(self._find_rolls), lru_cache(8)(self._find_sizes)

    def anywhere(self, windows: Windows, trained_size: bool, max_roll: float) -> Priors:
        sizes = self._sizes(tuple(windows.radii.tolist()), trained_size)
        return Priors(sizes, *self._rolls(max_roll), np.zeros(len(windows.table), np.int64))

    def on_plane(self, plane: SupportPlane, windows: Windows, max_roll: float) -> Priors:
        """Only poses that agree with the plane, give or take the coarseness of the templates."""
        size = np.array([windows.table["x"].max(), windows.table["y"].max()]) + 1
        across, down = (
            np.minimum(windows.table[name] * TILES // side, TILES - 1) for name, side in zip("xy", size, strict=True)
        )
        middles = (np.mgrid[:TILES, :TILES].reshape(2, -1).T + 0.5) * size / TILES
        rolls, open_blocks = _leans(plane.ups_at(middles).astype(np.float32), self._ups, self._rolls(max_roll)[0][0])
        off = np.log(windows.radii[:, None] / (plane.scale * self._lengths)) / SIZE_SPREAD
        sizes = np.where(abs(off) < 1.5, -(off**2) / 2, BARRED).astype(np.float32)
        return Priors(sizes, rolls, open_blocks, (across * TILES + down).astype(np.int64))

    def favouring(self, priors: Priors, odds: Floats) -> Priors:
        return priors._replace(sizes=np.maximum(priors.sizes + odds[self._objects], BARRED, dtype=np.float32))

    def _find_rolls(self, max_roll: float) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
        ups = self._ups[:, :, 0], self._ups[:, :, 1], self._ups[:, :, 2]
        odds = np.where(lean_beyond(ups, max_roll) < ROLL_SLACK, upright_odds(ups) * (max_roll > 0), BARRED)
        return np.ascontiguousarray(odds[None], np.float32), np.ones((1, len(odds)), bool)

    def _find_sizes(self, radii: tuple[float, ...], trained_size: bool) -> NDArray[np.float32]:
        levels: Floats = np.array(radii)[:, None]
        off = abs(np.log(self._radii / levels))
        # A picture smaller than the object has no level of its size: the nearest stands in.
        fits = (off < 0.55 * math.log(STEP)) | (off == off.min(axis=0)) if trained_size else ~np.isnan(off)
        return np.where(fits, SIZE_PRIOR * np.log(levels / levels[0]), BARRED).astype(np.float32)


@kernel
def _leans(normals: NDArray, ups: NDArray, allowed: NDArray) -> tuple[NDArray, NDArray]:
    """`Priors.rolls` and `open_blocks` for a plane with these normals, among the rolls that are `allowed`."""
    rolls = np.empty((len(normals), len(ups), SPOKES, WIDTH), np.float32)
    open_blocks = np.empty((len(normals), len(ups)), np.bool_)
    for tile in range(len(normals)):
        x, y, z = normals[tile, 0], normals[tile, 1], normals[tile, 2]
        for block in range(len(ups)):
            best = splat(BARRED)
            for roll in range(block * SPOKES, (block + 1) * SPOKES):
                at = 3 * roll * WIDTH
                cosine = load(ups, at) * x + load(ups, at + WIDTH) * y + load(ups, at + 2 * WIDTH) * z
                odds = (cosine - 1) * (1 / (1.5 * LEAN_SPREAD**2))
                odds = if_above(load(allowed, roll * WIDTH), BARRED, if_above(odds, -2, odds, BARRED), BARRED)
                store(rolls, (tile * len(ups) * SPOKES + roll) * WIDTH, odds)
                best = larger(best, odds)
            open_blocks[tile, block] = largest(best) > BARRED
    return rolls, open_blocks
