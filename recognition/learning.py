"""Learning one object: its key views, their points in three dimensions, and the templates that find it."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field

import cv2
import numpy as np
from numpy.typing import NDArray

from recognition.errors import ModelError
from recognition.kernels.records import COLOUR, STAGES
from recognition.kernels.simd import WIDTH
from recognition.learned import Learned
from recognition.modelling.grey import is_grey
from recognition.modelling.hull import Hull, Projection, fit_projection
from recognition.modelling.keyviews import KeyView, key_view
from recognition.modelling.library import GREY, PREFIX
from recognition.modelling.mounting import find_mounting
from recognition.modelling.points import ON_CONTOUR, choose_points, packed
from recognition.modelling.views import ObjectViews
from recognition.networks.perceptron import fingerprint, network
from recognition.proposal.templates.weights import WEIGHT_POINT, appearance_on_rings, weights_from
from viewsphere_core.geometry import Floats

CARVING_VIEWS = 48
WIDEST_GAP = 60.0  # degrees that alignment bridges


@dataclass(frozen=True)
class DenseConfig:
    key_spacing: float = 11.0  # degrees; the shape predicts the views between
    templates: int = 64
    networks: str = field(default_factory=lambda: fingerprint("template", "embedding"))  # new ones mean training again


def train_object(views: ObjectViews, config: DenseConfig) -> Learned:
    poses = views.poses(config.key_spacing)
    keys = [key for lamps in poses if (key := key_view(views, lamps)) is not None]
    if not keys:
        raise ModelError(
            f"Nothing stands out from the backdrop in the views of {views.name!r}. Capture it before a backdrop of "
            "another colour, or remove it with `viewsphere dataset remove-object`."
        )
    picture = views.picture(keys[0].view)
    arrays = learn_shape(keys, np.array(picture.centre), picture.scale, config)
    chosen = [keys[index] for index in arrays["template_views"]]
    for name, shown in (("", chosen), (GREY, [key.in_grey() for key in chosen])):
        templates = learn_templates(np.stack([appearance_on_rings(key) for key in shown]))
        arrays |= {name + part: array for part, array in templates.items()}
    stored = {PREFIX + name: array for name, array in (arrays | embedding_arrays()).items()}
    return Learned(stored, [f"{views.name!r} {doubt}" for doubt in _doubts(keys, len(poses))])


def _doubts(keys: list[KeyView], poses: int) -> Iterator[str]:
    if len(keys) < poses:
        yield f"shows only the backdrop in {poses - len(keys)} poses, which were left out."
    azimuths = np.sort([key.view.azimuth for key in keys])
    if (gap := np.diff(azimuths, append=azimuths[0] + 360).max()) > WIDEST_GAP:
        yield (
            f"has no view over {gap:.0f}° of azimuth, where it will be missed or given a wrong pose. "
            "Add views there, and check that its labels are degrees."
        )


def embedding_arrays() -> dict[str, NDArray]:
    return {f"embedding_{layer}": array for layer, array in asdict(network("embedding")).items()}


def learn_templates(appearances: NDArray[np.float32]) -> dict[str, NDArray]:
    outputs = network("template")(appearances.reshape(-1, appearances.shape[2]))
    weights, embeddings = weights_from(outputs.reshape(*appearances.shape[:2], -1))
    terms = np.concatenate([embeddings.reshape(-1, 1, 2, WIDTH), weights], axis=1) * WEIGHT_POINT
    terms = np.pad(np.clip(terms.round(), -32767, 32767).astype(np.int16), [(0, -len(terms) % WIDTH)] + [(0, 0)] * 3)
    blocks = terms.reshape(-1, WIDTH, *terms.shape[1:]).transpose(0, 2, 4, 3, 1)  # as `rings.best_rolls` reads them
    return {"templates": np.ascontiguousarray(blocks), "typical_embeddings": _typical(embeddings, WIDTH)}


def _typical(vectors: NDArray[np.float32], count: int) -> NDArray[np.float32]:
    """The centres of `count` clusters."""
    centres = vectors[np.resize(farthest_first(vectors, count), count)]
    for _ in range(3):
        nearest = ((vectors[:, None] - centres) ** 2).sum(axis=2).argmin(axis=1)
        for index in np.unique(nearest):
            centres[index] = vectors[nearest == index].mean(axis=0)
    return centres


def learn_shape(keys: list[KeyView], picture_centre: Floats, scale: float, config: DenseConfig) -> dict[str, NDArray]:
    fields = [choose_points(key) for key in keys]
    mounting = find_mounting(keys, picture_centre)
    rotations = mounting.rotations(keys)
    projection, hull = _shape(keys, rotations, picture_centre)
    places = [
        hull.lift(each[:2].T.astype(np.float64), turn, ON_CONTOUR) for each, turn in zip(fields, rotations, strict=True)
    ]
    chosen = sorted(farthest_first(rotations[:, 2], config.templates))  # by elevation, so that a scan can skip blocks
    surface = slice(STAGES[-1].surface * WIDTH, None)
    depths = np.array([each[:, 2].mean() for each in places])
    centres = (np.array([key.centre for key in keys]) - projection.pivot) / projection.unit
    return {
        "points": np.stack([packed(*pair) for pair in zip(fields, places, strict=True)]),
        "view_ids": np.array([key.view.id for key in keys]),
        "rotations": rotations,
        "centres": np.column_stack([centres * (1 + projection.inverse_depth * depths[:, None]), depths]),
        "radii": np.array([key.radius for key in keys]) / projection.unit,
        "fills": np.array([cv2.countNonZero(key.silhouette) / (np.pi * key.radius**2) for key in keys]),
        "levels": np.array([each[COLOUR : COLOUR + 3, surface].mean() for each in fields], np.float64),
        "template_views": np.array(chosen),
        "unit": np.array([projection.unit / scale]),
        "inverse_depth": np.array([projection.inverse_depth]),
        "picture_centre": (picture_centre - projection.pivot) / projection.unit,
        "mounting": np.array(mounting),
        "colourless": np.array([all(is_grey(key.image) for key in keys)]),
        "bulk": hull.bulk(),
    }


def _shape(keys: list[KeyView], rotations: Floats, centre: Floats) -> tuple[Projection, Hull]:
    chosen = farthest_first(rotations[:, 2], CARVING_VIEWS)
    projection = fit_projection([np.concatenate(keys[index].outlines) for index in chosen], rotations[chosen], centre)
    return projection, Hull([keys[index].silhouette for index in chosen], rotations[chosen], projection)


def farthest_first(vectors: NDArray, count: int) -> list[int]:
    """Indices of up to `count` vectors, each the farthest from those before it."""
    chosen, distances = [], np.full(len(vectors), np.inf)
    for _ in range(min(count, len(vectors))):
        chosen.append(int(distances.argmax()))
        distances = np.minimum(distances, np.linalg.norm(vectors - vectors[chosen[-1]], axis=1))
        distances[chosen[-1]] = -1
    return chosen
