"""The papers' decision: the best pose of each object, then the best object."""

from collections.abc import Mapping, Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from recognition.detection import Detection, Search
from recognition.kernels.pyramid import resized
from recognition.published.dense.config import PublishedConfig
from recognition.published.dense.densities import Densities, pose_weights
from recognition.published.dense.search import Hypothesis, ObjectSearch, Query
from recognition.published.wavelets import in_colour_space
from viewsphere_core.frame import Image
from viewsphere_core.geometry import wrap

LEAST_FIT = 2 / 3  # of a perfect fit. The papers have no test for strangers, and clutter comes near this


class PublishedRecogniser:
    """As in the papers, it finds one object, upright and at the trained size, whatever the search allows."""

    def __init__(self, objects: Mapping[str, Mapping[str, NDArray]], config: PublishedConfig) -> None:
        self._objects, self._config = objects, config
        self._searches = {name: ObjectSearch(arrays, config.levels) for name, arrays in objects.items()}
        self._backgrounds = {
            level: background_density([search.levels[level].densities for search in self._searches.values()])
            for level in config.levels
        }

    def detect(self, image: Image, search: Search) -> list[Detection]:
        scales = {name: float(arrays["framing"][0]) for name, arrays in self._objects.items()}
        queries = {scale: self._query(image, scale) for scale in set(scales.values())}
        results = {name: each.best(queries[scales[name]], self._backgrounds) for name, each in self._searches.items()}
        ranked = sorted(results, key=lambda name: -results[name][0])
        found = [self._detection(name, *results[name]) for name in (ranked if search.expect else ranked[:1])]
        least = LEAST_FIT if search.min_score is None else search.min_score
        return found if search.closed_set or search.expect or found[0].score >= least else []

    def _query(self, image: Image, scale: float) -> Query:
        size = max(round(image.shape[1] * scale), 1), max(round(image.shape[0] * scale), 1)
        return Query(in_colour_space(resized(image, size), self._config.space))

    def _detection(self, name: str, excess: float, found: Hypothesis) -> Detection:
        level = self._config.levels[-1]
        gaussians = self._searches[name].levels[level]
        template = gaussians.at(found.azimuth, found.elevation)
        scale, *centre = self._objects[name]["framing"]
        corners = (template.places[:, None, ::-1] + [(0, 0), (0, 1), (1, 0), (1, 1)]).reshape(-1, 2) * 2**level
        outline = cv2.convexHull((np.add(corners, (found.x, found.y)) / scale - 0.5).astype(np.float32))[:, 0]
        left, top, width, height = cv2.boundingRect(outline)
        x, y = (np.add(centre, (found.x, found.y)) + 0.5) / scale - 0.5
        nearest = pose_weights(gaussians.densities.poses, found.azimuth, found.elevation, -1)[0][0]
        perfect = np.maximum(template.peaks - self._backgrounds[level], 1e-9).mean()
        return Detection(
            object=name,
            score=float(excess / perfect),
            x=float(x),
            y=float(y),
            azimuth=wrap(found.azimuth),
            elevation=found.elevation,
            roll=0.0,
            scale=1.0,
            box=(left, top, width, height),
            outline=tuple(map(tuple, outline.tolist())),
            view=int(self._objects[name]["view_ids"][nearest]),
        )


def background_density(objects: Sequence[Densities]) -> float:
    """ln p_b: each feature is uniform, with the spread that it has over all the objects."""
    mean, square = np.mean([densities.moments for densities in objects], axis=0)
    return float(-0.5 * np.log(12 * (square - mean**2 + 1e-4)).sum())
