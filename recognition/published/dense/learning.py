"""The papers' object model, learned in one pass over the views, with both thresholds set from the data."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from recognition.errors import ModelError
from recognition.learned import Learned
from recognition.modelling.views import ObjectViews, Picture
from recognition.published.dense.config import PublishedConfig
from recognition.published.dense.densities import Densities
from recognition.published.wavelets import FLOOR, haar_features, in_colour_space
from viewsphere_core.jit import kernel

SURVEYED_VIEWS = 12
LEAST_COVER = 0.1  # of a cell by the object: cells on the rim carry its outline, without which small areas fit anywhere
MAX_AREA_ERROR = 0.25  # of the object's cells: past this, brightness does not tell it from its backdrop
CHECKED_POSES = 120  # left out in turn, to measure how far interpolation misses
PRIOR_VIEWS = 4.0  # a cell's variance starts from the object's average, with the weight of this many views
LEAST_SIGMA = 3.0  # in steps of the stored means
LEAST_CHROMA = 32  # a and b of Lab stay above this, so their bytes can be finer


def train_object(views: ObjectViews, config: PublishedConfig) -> Learned:
    poses = views.poses()
    survey = [views.picture(view) for view in views.views[:: len(views.views) // SURVEYED_VIEWS + 1]]
    if not any(_covered(picture, max(config.levels)).any() for picture in survey):
        raise ModelError(f"No object stands out from the backdrop in the views of {views.name!r}. Check its lighting.")
    thresholds = {level: brightness_threshold(survey, config, level) for level in config.levels}
    by_masks = None in thresholds.values()
    learners = {level: _Learner(level, config, survey[0].mask.shape) for level in config.levels}
    for lamps in poses:
        pictures = [views.picture(view) for view in lamps] if by_masks else []
        images = [picture.image for picture in pictures] or [views.image(view) for view in lamps]
        channels = [in_colour_space(image, config.space) for image in images]
        for level, learner in learners.items():
            features = np.stack([haar_features(each, level) for each in channels])
            if by_masks:
                learner.add(features, np.stack([_covered(picture, level) for picture in pictures]))
            else:
                learner.add(features, _brightness(features, config) >= thresholds[level])

    angles = np.array([(lamps[0].azimuth, lamps[0].elevation) for lamps in poses], np.float64)
    arrays = {
        "framing": np.array([survey[0].scale, *survey[0].centre]),
        "view_ids": np.array([lamps[0].id for lamps in poses]),
    }
    for level, learner in learners.items():
        arrays |= learner.finish(angles).named(level)
    notice = f"{views.name!r} is not brighter than its backdrop, as the papers assume, so its masks give its area."
    return Learned(arrays, [notice] if by_masks else [])


def brightness_threshold(pictures: Sequence[Picture], config: PublishedConfig, level: int) -> float | None:
    """The papers' S_t: the first feature that best parts these pictures' masks from the rest; None if none does."""
    features = np.stack([haar_features(in_colour_space(picture.image, config.space), level) for picture in pictures])
    brightness = _brightness(features, config).ravel()
    order = np.argsort(brightness)
    covered = np.stack([_covered(picture, level) for picture in pictures]).ravel()[order]
    errors = np.cumsum(np.where(covered, 1, -1)) + (~covered).sum()
    errors[:-1][np.diff(brightness[order]) == 0] = len(order)  # no threshold parts equal values
    best = int(errors[:-1].argmin())
    return float(brightness[order[best : best + 2]].mean()) if errors[best] < MAX_AREA_ERROR * covered.sum() else None


def _brightness(features: NDArray, config: PublishedConfig) -> NDArray:
    """The first feature; in RGB, that of the brightest channel, or a blue object would have no area."""
    if config.space == "rgb":
        return np.maximum(np.maximum(features[..., 0], features[..., 2]), features[..., 4])
    return features[..., 0]


def _covered(picture: Picture, level: int) -> NDArray[np.bool_]:
    return haar_features(picture.mask[..., None], level)[..., 0] >= np.log(255 * LEAST_COVER / 2**level)


class _Learner:
    """One level's sums over the poses so far."""

    def __init__(self, level: int, config: PublishedConfig, shape: tuple[int, ...]) -> None:
        count = 2 if config.space == "grey" else 6
        least = np.array([FLOOR, FLOOR, *[LEAST_CHROMA if config.space == "lab" else FLOOR, FLOOR] * 2])[:count]
        self._coding = np.array([np.log(least / 2**level), np.log(255 / least) / 255], np.float32)
        self._grid = (shape[0] >> level, shape[1] >> level)
        cells = self._grid[0] * self._grid[1]
        self._cell_type = np.promote_types(np.min_scalar_type(cells), np.uint16)
        self._scatter = np.zeros((cells, 1 + count))  # degrees of freedom, then squared deviations between lamps
        self._cells: list[NDArray] = []
        self._records: list[NDArray] = []

    def add(self, features: NDArray, inside: NDArray) -> None:
        """One pose's features, and which cells are object, under each lamp."""
        inside = inside.reshape(len(inside), -1)
        cells = np.flatnonzero(inside.any(axis=0))
        records = np.empty((len(cells), self._scatter.shape[1]), np.uint8)
        _average_lamps(features.reshape(*inside.shape, -1), inside, cells, self._coding, records, self._scatter)
        self._cells.append(cells.astype(self._cell_type))
        self._records.append(records)

    def finish(self, poses: NDArray) -> Densities:
        records = np.concatenate(self._records)
        sample = self._coding[0] + self._coding[1] * records[:: len(records) // 100_000 + 1, 1:].astype(np.float64)
        densities = Densities(
            poses=poses,
            starts=np.cumsum([0, *map(len, self._cells)]),
            cells=np.concatenate(self._cells),
            records=records,
            coding=self._coding,
            sigmas=np.empty((*self._grid, self._coding.shape[1]), np.float32),
            area_threshold=np.empty(1),
            moments=np.array([sample.mean(axis=0), (sample**2).mean(axis=0)]),
        )
        misses, densities.area_threshold[0] = self._leave_out(densities)
        # A query lies at most half as far from a trained pose as one that is left out.
        variances = _variances(self._scatter) + _variances(misses) / 2 + LEAST_SIGMA**2
        densities.sigmas[:] = (np.sqrt(variances) * self._coding[1]).reshape(densities.sigmas.shape)
        return densities

    def _leave_out(self, densities: Densities) -> tuple[NDArray, float]:
        """How far each cell's interpolated means miss, and the S_O at which interpolated areas keep their size."""
        misses, memberships, area = np.zeros_like(self._scatter), [], 0.0
        for pose in range(0, len(self._cells), len(self._cells) // CHECKED_POSES + 1):
            sums = densities.interpolate(densities.poses[pose, 0], densities.poses[pose, 1], without=pose)
            memberships.append(sums[sums[:, 0] > 0, 0])
            area += self._records[pose][:, 0].sum() / 255
            known = sums[self._cells[pose], 0] > 0
            cells, truth = self._cells[pose][known], self._records[pose][known, 1:]
            misses[cells, 0] += 1
            misses[cells, 1:] += (sums[cells, 1:] / sums[cells, :1] - truth) ** 2
        ranked = np.sort(np.concatenate(memberships))[::-1]
        return misses, float(np.clip(ranked[: round(area)].min(initial=1), 0.25, 0.75))


def _variances(sums: NDArray) -> NDArray:
    average = sums[:, 1:].sum(axis=0) / max(sums[:, 0].sum(), 1)
    return (sums[:, 1:] + PRIOR_VIEWS * average) / (sums[:, :1] + PRIOR_VIEWS)


@kernel
def _average_lamps(
    features: NDArray, inside: NDArray, cells: NDArray, coding: NDArray, records: NDArray, scatter: NDArray
) -> None:
    lamps = len(features)
    for entry in range(len(cells)):
        cell, seen = cells[entry], 0
        for lamp in range(lamps):
            seen += inside[lamp, cell]
        records[entry, 0] = max(255 * seen // lamps, 1)
        scatter[cell, 0] += lamps - 1
        for k in range(features.shape[2]):
            total = squares = 0.0
            for lamp in range(lamps):
                value = (features[lamp, cell, k] - coding[0, k]) / coding[1, k]
                total += value
                squares += value * value
            records[entry, k + 1] = min(max(total / lamps + 0.5, 0.0), 255.0)
            scatter[cell, k + 1] += squares - total * total / lamps
