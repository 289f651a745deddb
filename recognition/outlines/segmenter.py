"""Segment Anything 2.1 (Ravi et al., 2024) on onnxruntime: the graphs ship here, and the weights come from the hub."""

import json
import logging
import os
import threading
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from recognition.errors import ModelError
from viewsphere_core.frame import Image

REPOSITORY, REVISION = "facebook/sam2.1-hiera-tiny", "de431c4043854a71d8101e17995dfe596bf101a5"
WEIGHTS = "model.safetensors"
FOLDER_VARIABLE = "VIEWSPHERE_SAM2"
GRAPHS = Path(__file__).parent / "graphs"
SIDE = 448  # a fifth of the pixels that it was trained on, and a size that its attention windows tile
GRID = SIDE // 4  # cells along a side of its masks
PADDING, OUTSIDE, INSIDE, TOP_LEFT, BOTTOM_RIGHT = range(-1, 4)  # what a prompt's point stands for

Singles = NDArray[np.float32]
_loading = threading.Lock()
log = logging.getLogger(__name__)


class Embedding(NamedTuple):
    """Features of a picture squeezed into a square, each (1, channels, rows, columns)."""

    coarse: Singles  # GRID / 4 cells along a side
    middle: Singles  # GRID / 2
    fine: Singles  # GRID


class Segments(NamedTuple):
    logits: Singles  # (N, GRID, GRID), above 0 inside
    quality: Singles  # (N,): the overlap with the truth that the network expects


def embed(picture: Image) -> Embedding:
    shrinks = min(picture.shape[:2]) > SIDE
    square = cv2.resize(picture, (SIDE, SIDE), interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_CUBIC)
    return Embedding(*_session("encoder").run(None, {"picture": square}))


def segment(embedding: Embedding, points: ArrayLike = (), box: ArrayLike | None = None) -> Segments:
    """Four readings of a prompt: `points` (N, 2) on a thing, and two corners round it, as shares of the picture."""
    places = np.reshape(points, (-1, 2))
    corners = np.reshape(() if box is None else box, (-1, 2))
    labels = [TOP_LEFT, BOTTOM_RIGHT][: len(corners)] + [INSIDE] * len(places) + [PADDING]
    prompt = {"points": np.vstack([corners, places, (0, 0)]).astype(np.float32), "labels": np.array(labels, np.int64)}
    return Segments(*_session("decoder").run(None, embedding._asdict() | prompt))


def weights_file() -> Path:
    """In the folder that the user names, or else in the hub's cache, where it is fetched once."""
    if folder := os.environ.get(FOLDER_VARIABLE):
        return Path(folder, WEIGHTS)
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    if isinstance(cached := try_to_load_from_cache(REPOSITORY, WEIGHTS, revision=REVISION), str):
        return Path(cached)  # asked to download, the hub's client would go online even for this
    log.warning("Downloading the network for outlines, %s (156 MB). That is done once.", REPOSITORY)
    return Path(hf_hub_download(REPOSITORY, WEIGHTS, revision=REVISION))


def _session(graph: str) -> Any:
    with _loading:
        return _load(graph)[0]


@cache
def _load(graph: str) -> tuple[Any, list]:
    """The session, and the weights, which must outlive it."""
    import onnxruntime
    from safetensors import safe_open

    names = json.loads((GRAPHS / f"{graph}.json").read_text())
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # pictures are outlined side by side instead
    try:
        with safe_open(weights_file(), "numpy") as file:
            weights = [onnxruntime.OrtValue.ortvalue_from_numpy(file.get_tensor(name)) for name in names]
        options.add_external_initializers(names, weights)
        return onnxruntime.InferenceSession(GRAPHS / f"{graph}.onnx", options, ["CPUExecutionProvider"]), weights
    except Exception as error:  # the hub, safetensors and onnxruntime share no narrower class
        raise ModelError(
            f"Outlines before this backdrop need the network {REPOSITORY} (156 MB), which could not be loaded: "
            f"{str(error).partition(chr(10))[0]} Connect to the internet once, or put its {WEIGHTS} in a folder and "
            f"name that in the environment variable {FOLDER_VARIABLE}. Views with masks, or before a plain backdrop, "
            "need no network."
        ) from None
