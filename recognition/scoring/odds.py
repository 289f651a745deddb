"""The last log odds of a hypothesis, from the cues of its alignment and from the comparator, which err differently."""

import numpy as np
from numpy.typing import NDArray

from viewsphere_core.geometry import Floats

# Rows: the cues' odds of a right pose, of presence, and their merit; the comparator's of near, there and exact; and
# the view's support by keypoints. Columns: a hypothesis's score, presence and merit.
WEIGHTS = np.array(
    [
        [0.4, 0.0, 0.0],
        [0.0, 0.5, 0.0],
        [0.0, 0.0, 1.0],
        [0.6, 0.0, 0.3],
        [0.0, 0.5, 0.0],
        [0.0, 0.5, 0.7],
    ]
)
MOST_BY_KEYPOINTS = -0.7
OFFSETS = {False: 0.0, True: 0.0}  # of the presence, in colour and in grey


def final_odds(compared: NDArray, grey: bool) -> Floats:
    odds = np.hstack([compared["evidence"], compared["verdict"]]) @ WEIGHTS
    odds[:, 1] += OFFSETS[grey]
    # Keypoints also match a mirror image, a repeated logo or any print of like letters, so they only rank the doubtful.
    odds[:, 1] += np.clip(MOST_BY_KEYPOINTS - odds[:, 1], 0, None) * np.tanh(compared["support"] / 6)
    return odds
