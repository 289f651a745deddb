"""The comparator: a small convolutional network that is shown a view and the query warped onto it."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from recognition.networks import FOLDER

FILE = FOLDER / "comparator.onnx"
NEAR, THERE, EXACT = range(3)
BATCH = 8  # pairs at a time, so that their planes stay in the cache


class Comparison(NamedTuple):
    flow: NDArray[np.float32]  # (N, 4, 16, 16): where each of the view's cells lies in x and y, and a weight for each
    odds: NDArray[np.float32]  # (N, 3): log odds that the pose is near the truth, that the object is there, and exact


def compare(views: NDArray[np.uint8], queries: NDArray[np.float32]) -> Comparison:
    """For one or more views' patches, and what `refinement.flow.warp_onto_views` gives."""
    parts = [
        session().run(None, {"views": views[first : first + BATCH], "queries": queries[first : first + BATCH]})
        for first in range(0, len(views), BATCH)
    ]
    return Comparison(*map(np.concatenate, zip(*parts, strict=True)))


@cache
def session() -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # pictures are answered side by side instead
    return onnxruntime.InferenceSession(FILE, options, ["CPUExecutionProvider"])
