"""The last log odds of a hypothesis, from the cues of its alignment and from the comparator, which err differently.

These numbers are set by hand on real photographs and rendered scans, where the networks saw only generated objects.
"""

import math

import numpy as np
from numpy.typing import NDArray

from recognition.kernels.pyramid import Pyramid
from recognition.kernels.simd import inlined, kernel
from viewsphere_core.geometry import Floats

# Columns: a hypothesis's score, presence and merit.
WEIGHTS = np.array(
    [
        [0.4, 0.0, 0.0],  # the cues' odds of a right pose
        [0.0, 0.4, 0.0],  # of presence
        [0.0, 0.0, 1.0],  # and their merit
        [0.6, 0.0, 0.3],  # the comparator's odds of a near pose
        [0.0, 0.65, 0.0],  # of presence
        [0.0, 0.5, 0.8],  # and of an exact pose
    ]
)
# Of the presence. A rig search has far fewer poses to be wrong in; without colour, many more things look alike.
OFFSET, RIG_OFFSET, GREY_OFFSET = 0.1, 1.0, -1.95
GREY_PRINT_ODDS = 1.2  # and one print is much like another
SHARED_ODDS = 0.85  # divided among the objects sought: the fewer they are, the likelier each is to be there
# The networks are taught to ignore exposure, but one that differs this much is more often another, paler thing.
USUAL_GAIN, GAIN_SLOPE, MOST_FOR_GAIN = 0.2, 12.0, 4.0  # in half log brightness
WELL_EXPOSED = 220
CUT_OFF_ODDS, CUT_OFF_SHARE = 1.7, 0.1  # for an object so far outside the picture, where any part may be assumed
# Clutter offers countless specks and strips, and a few pixels of one look like those of any plain object.
SPECK_SIZE, SPECK_SLOPE, MOST_FOR_SPECK = 29.0, 4.5, 2.5  # the radius of a disc of its area, in pixels
# Keypoints also match a mirror image, a repeated logo or any print of like letters, so they only rank the doubtful.
MOST_BY_KEYPOINTS, FULL_SUPPORT = -0.7, 6.0


def dimness_of(pyramid: Pyramid) -> float:
    """By how much the picture's brightest area falls short of a well exposed one's, in half log brightness."""
    glimpse = pyramid.picture(max(len(pyramid.levels) - 7, 0))[..., :3]
    return max(math.log(WELL_EXPOSED / (int(glimpse.max()) + 10)) / 2, 0.0)


@kernel
def final_odds(
    compared: NDArray, objects: NDArray, views: NDArray, upright: bool, grey: bool, dimness: float, sought: int
) -> Floats:
    """Shape (N, 3), for the hypotheses' score, presence and merit. A picture's `dimness` excuses a loss of light."""
    odds = np.zeros((len(compared), 3))
    for index in range(len(compared)):
        each, own = compared[index], odds[index]
        for column in range(3):
            for row in range(3):
                own[column] += (
                    each["evidence"][row] * WEIGHTS[row, column] + each["verdict"][row] * WEIGHTS[3 + row, column]
                )
        presence, gain = (
            own[1] + (GREY_OFFSET if grey else RIG_OFFSET if upright else OFFSET) + SHARED_ODDS / sought,
            each["light"][0],
        )
        presence -= _held(GAIN_SLOPE * (max(gain, -gain - dimness) - USUAL_GAIN), MOST_FOR_GAIN)
        presence -= GREY_PRINT_ODDS * (grey and objects[each["object"]]["printed"] > 0)
        presence -= CUT_OFF_ODDS * min((1 - each["inside"]) / CUT_OFF_SHARE, 1)
        own[1] = presence + max(MOST_BY_KEYPOINTS - presence, 0) * math.tanh(each["support"] / FULL_SUPPORT)
        if not (upright or grey):  # in grey, all need more evidence already
            size = each["radius"] * math.sqrt(views[each["view"]]["fill"])
            own[1] -= _held(SPECK_SLOPE * math.log(SPECK_SIZE / size), MOST_FOR_SPECK)
    return odds


@inlined
def _held(value: float, most: float) -> float:
    return min(max(value, 0.0), most)
