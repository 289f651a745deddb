"""The comparator: a small convolutional network that is shown a view and the query warped onto it."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from recognition.networks import FOLDER
from recognition.networks.planes import planes_of

FILE = FOLDER / "comparator.onnx"
NEAR, THERE, EXACT = range(3)


class Comparison(NamedTuple):
    flow: NDArray[np.float32]  # (N, 4, 16, 16): where each of the view's cells lies in x and y, and a weight for each
    odds: NDArray[np.float32]  # (N, 3): log odds that the pose is near the truth, that the object is there, and exact


def compare(views: NDArray[np.uint8], queries: NDArray[np.float32]) -> Comparison:
    """For one or more views' patches, and what `refinement.flow.warp_onto_views` gives."""
    return Comparison(*session().run(None, planes_of(views, queries)._asdict()))


@cache
def session() -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # its own threads would spin between the calls
    return onnxruntime.InferenceSession(FILE, options, ["CPUExecutionProvider"])
