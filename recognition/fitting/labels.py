"""How far each hypothesis lies from the truth of its scene."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from recognition.kernels.records import HYPOTHESIS
from viewsphere_core.geometry import Floats, nearest_equivalent, separation

LEAST_VISIBLE = 0.3  # of an object that ought to be found
PLAIN_TWIN = 0.75  # of a look-alike, for its difference to show
UNSURE = -1


class Errors(NamedTuple):
    """Against the nearest instance of each hypothesis' object; `offset` is infinite where there is none."""

    instance: NDArray[np.int64]
    poses: NDArray  # the true ones; of a symmetric object's, the nearest
    offset: Floats  # in place or log size, whichever is larger, in units
    degrees: Floats
    visible: Floats
    twin: NDArray[np.bool_]

    def within(self, offset: float, degrees: float = 360) -> NDArray[np.bool_]:
        return (self.offset < offset) & (self.degrees < degrees)

    def label(self, right: NDArray[np.bool_], close: NDArray[np.bool_]) -> NDArray[np.float32]:
        """1 where `right`, UNSURE where only `close` or too hidden to tell, and 0 elsewhere and on look-alikes."""
        telling = np.where(self.twin, self.visible >= PLAIN_TWIN, self.visible >= LEAST_VISIBLE)
        return np.select([telling & self.twin, telling & right, close], [0, 1, UNSURE]).astype(np.float32)


def errors(hypotheses: NDArray, truths: NDArray) -> Errors:
    if not len(truths):
        nothing = np.zeros(len(hypotheses))
        return Errors(nothing.astype(int), hypotheses, nothing + np.inf, nothing + 180, nothing, nothing > 0)
    true, found = truths["pose"], hypotheses[:, None]
    offsets = np.maximum(
        np.hypot(found["x"] - true["x"], found["y"] - true["y"]) / true["zoom"],
        abs(np.log(found["zoom"] / true["zoom"])),
    )
    offsets[found["object"] != true["object"]] = np.inf
    instance = offsets.argmin(axis=1)
    poses, period = np.array(true[instance], HYPOTHESIS), truths["period"][instance]
    poses["rotation"] = nearest_equivalent(poses["rotation"], period, hypotheses["rotation"])
    degrees = separation(poses["rotation"], hypotheses["rotation"])
    return Errors(
        instance, poses, offsets.min(axis=1), degrees, truths["visible"][instance], truths["twin"][instance] > 0
    )
