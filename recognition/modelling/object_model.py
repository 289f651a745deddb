"""An object's geometry and look, from its key views: their poses, their points in three dimensions, their patches."""

import cv2
import numpy as np
from numpy.typing import NDArray

from recognition.kernels.records import COLOUR, STAGES
from recognition.kernels.simd import WIDTH
from recognition.modelling.grey import is_grey
from recognition.modelling.hull import Hull, Projection, fit_projection
from recognition.modelling.keyviews import KeyView
from recognition.modelling.library import summary_of
from recognition.modelling.mounting import find_mounting
from recognition.modelling.patches import CELL_MIDDLES, patch_of
from recognition.modelling.points import ON_CONTOUR, choose_points, packed
from recognition.modelling.views import Framing, farthest_first
from viewsphere_core.geometry import Floats

CARVING_VIEWS = 48  # for each half of the sphere
TEMPLATES = 64  # likewise
_ON_CONTOUR = np.append(ON_CONTOUR, np.zeros(len(CELL_MIDDLES), bool))


def model_object(keys: list[KeyView], framing: Framing) -> tuple[dict[str, NDArray], Projection]:
    """The arrays that `Library` reads, but for the templates; and the projection that they rest on."""
    fields = [choose_points(key) for key in keys]
    mounting = find_mounting(keys, framing.centre)
    rotations = mounting.rotations(keys)
    halves = max(float(np.ptp(rotations[:, 2, 2])), 1.0)
    projection, hull = _shape(keys, rotations, framing, round(CARVING_VIEWS * halves))
    points, patches, depths = [], [], []
    for key, own, turn in zip(keys, fields, rotations, strict=True):
        pixels = np.vstack([own[:2].T, key.centre + key.radius * CELL_MIDDLES])
        places, cells = np.split(hull.lift(pixels, turn, _ON_CONTOUR, key.nearness), [own.shape[1]])
        depths.append(places[:, 2].mean())
        points.append(packed(own, places))
        patches.append(patch_of(key.cutout, (cells[:, 2] - depths[-1]) * projection.unit / key.radius))
    # By elevation, so that a scan can skip blocks.
    chosen = sorted(farthest_first(rotations[:, 2], WIDTH * round(TEMPLATES * halves / WIDTH)))
    surface = slice(STAGES[-1].surface * WIDTH, None)
    centres = (np.array([key.centre for key in keys]) - projection.pivot) / projection.unit
    inverse_depths = projection.inverse_depth * np.c_[[key.nearness for key in keys]]
    arrays = {
        "points": np.stack(points),
        "patches": np.stack(patches),
        "view_ids": np.array([key.view.id for key in keys]),
        "rotations": rotations,
        "centres": np.column_stack([centres * (1 + inverse_depths * np.c_[depths]), depths]),
        "radii": np.array([key.radius for key in keys]) / projection.unit,
        "fills": np.array([cv2.countNonZero(key.silhouette) / (np.pi * key.radius**2) for key in keys]),
        "levels": np.array([each[COLOUR : COLOUR + 3, surface].mean() for each in fields], np.float64),
        "template_views": np.array(chosen),
        "unit": np.array([projection.unit / framing.scale]),
        "inverse_depth": np.array([projection.inverse_depth]),
        "picture_centre": (framing.centre - projection.pivot) / projection.unit,
        "mounting": np.array(mounting),
        "colourless": np.array([all(is_grey(key.cutout.image) for key in keys)]),
        "bulk": hull.bulk(),
    }
    return arrays | summary_of(arrays), projection


def _shape(keys: list[KeyView], rotations: Floats, framing: Framing, count: int) -> tuple[Projection, Hull]:
    chosen = farthest_first(rotations[:, 2], count)
    outlines = [np.concatenate(keys[index].outlines) for index in chosen]
    projection = fit_projection(outlines, rotations[chosen], framing.centre, framing.measured)
    silhouettes, nearness = [keys[index].silhouette for index in chosen], [keys[index].nearness for index in chosen]
    return projection, Hull(silhouettes, rotations[chosen], projection, nearness)
