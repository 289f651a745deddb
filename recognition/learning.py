"""Learning one object: a model of it, the templates that propose its poses, and for the fused method its keypoints."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from recognition.errors import ModelError
from recognition.kernels.cores import side_by_side
from recognition.learned import Learned
from recognition.metric.bias import unbiased
from recognition.modelling.keyviews import KeyView, key_view
from recognition.modelling.library import PREFIX
from recognition.modelling.object_model import model_object
from recognition.modelling.views import ObjectViews
from recognition.proposal.templates.weights import template_arrays
from recognition.shape.given import MESH_NOTE, noted_mesh
from recognition.shape.surface import make_surface

KEY_SPACING = 11.0  # degrees between key views; the shape predicts the views between
WIDEST_GAP = 60.0  # degrees that alignment bridges


def learn_dense(views: ObjectViews) -> Learned:
    return learn_from(views, *key_views(views))


def learn_from(views: ObjectViews, keys: list[KeyView], doubts: list[str]) -> Learned:
    arrays, projection = model_object(keys, views.framing)

    def surface() -> dict[str, NDArray]:
        mesh = noted_mesh(views.note(MESH_NOTE), views.views)
        made = make_surface(keys, arrays["rotations"], projection, views.calibration, mesh)
        return unbiased(made, views, keys, arrays["rotations"]).arrays() if made else {}

    shape, templates = side_by_side(surface, lambda: template_arrays(arrays["patches"][arrays["template_views"]]))
    return Learned({PREFIX + name: array for name, array in (arrays | templates).items()} | shape, doubts)


def key_views(views: ObjectViews) -> tuple[list[KeyView], list[str]]:
    """The key views, and warnings of what they lack."""
    poses = views.poses(KEY_SPACING)
    keys = [key for lamps in poses if (key := key_view(views, lamps)) is not None]
    if not keys:
        raise ModelError(
            f"Nothing stands out from the backdrop in the views of {views.name!r}. Capture it before a backdrop of "
            "another colour, or remove it with `viewsphere dataset remove DATASET --object NAME`."
        )
    return keys, [f"{views.name!r} {doubt}" for doubt in _doubts(keys, len(poses))]


def _doubts(keys: list[KeyView], poses: int) -> Iterator[str]:
    if len(keys) < poses:
        yield f"shows only the backdrop in {poses - len(keys)} poses, which were left out."
    azimuths = np.sort([key.view.azimuth for key in keys])
    if (gap := np.diff(azimuths, append=azimuths[0] + 360).max()) > WIDEST_GAP:
        yield (
            f"has no view over {gap:.0f}° of azimuth, where it will be missed or given a wrong pose. "
            "Add views there, and check that its labels are degrees."
        )
