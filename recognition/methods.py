"""The recognition methods and their named configurations. Each is imported only when it is used."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from recognition.detection import Recogniser
from recognition.errors import ModelError
from recognition.learned import Arrays, Learned
from recognition.modelling.views import ObjectViews

METHODS = ("fused", "dense", "sparse")


@dataclass(frozen=True)
class Method:
    config: Any  # a frozen dataclass; its repr decides whether an object must be trained again
    train_object: Callable[[ObjectViews, Any], Learned]
    recogniser: Callable[[Mapping[str, Arrays], Any], Recogniser]


def configurations(method: str) -> dict[str, Method]:
    """A method's configurations by name."""
    if method != "dense":
        return _usual_configurations(method)
    from recognition.published import dense as published

    return _usual_configurations(method) | {
        name: Method(config, published.train_object, published.PublishedRecogniser)
        for name, config in published.CONFIGS.items()
    }


def _usual_configurations(method: str) -> dict[str, Method]:
    """All but the papers' dense ones, whose imports would slow every start."""
    if method == "fused":
        from recognition import fused

        return {"default": Method(fused.SparseConfig(), fused.train_object, fused.FusedRecogniser)}
    if method == "dense":
        from recognition import learning, pipeline

        return {
            "default": Method(
                None, lambda views, _: learning.learn_dense(views), lambda o, _: pipeline.DenseRecogniser(o)
            )
        }
    if method == "sparse":
        from recognition.proposal.keypoints.config import CONFIGS
        from recognition.proposal.keypoints.learning import train_object
        from recognition.published import sparse

        return {name: Method(config, train_object, sparse.SparseRecogniser) for name, config in CONFIGS.items()}
    raise ModelError(f"There is no method {method!r}. Choose one of: {', '.join(METHODS)}.")


def find_method(method: str, config: str = "default") -> Method:
    named = _usual_configurations(method) if config == "default" else configurations(method)
    if config not in named:
        raise ModelError(f"The {method} method has no configuration {config!r}. Choose one of: {', '.join(named)}.")
    return named[config]
