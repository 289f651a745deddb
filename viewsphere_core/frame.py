"""Pictures, and when and how they were taken."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

Image = NDArray[np.uint8]
"""Height x width x 3, in OpenCV's blue, green, red order."""

Mask = NDArray[np.uint8]
"""Height x width: 255 on the object, 0 elsewhere."""


@dataclass(frozen=True)
class Frame:
    image: Image
    time: float  # seconds since the epoch; the exposure began no earlier
    settings: Mapping[str, float | str] = field(default_factory=dict)  # as read back from the camera
