"""The angles of a table that makes a whole turn before a camera, measured frame by frame."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from recognition.reconstruction.circling import adjust
from recognition.reconstruction.tracks import track_corners
from viewsphere_core.frame import Image, Mask
from viewsphere_core.framing import CameraPose
from viewsphere_core.geometry import Floats

FEWEST_TRACKS = 60
MOST_DOUBT = 2.25  # degrees: the standard deviation of the least certain angle
STILL_FIXED = (1.15, 3.5)  # how much worse corners and outlines fit a camera that is fixed, for its fewer unknowns
STEADY, STEADY_IF_MOVED = 1.5, 4.0  # degrees of lead that are the measurement's own error
WIDEST_GAP = 40.0  # degrees


class Turning(NamedTuple):
    lead: Floats  # degrees by which the table is ahead of a steady one, since the first picture
    elevation: float


def measure_turning(
    pictures: Sequence[Image], phases: Floats, masks: Mapping[int, Mask], sense: int, elevation: float
) -> Turning | None:
    """None if the pictures do not settle it. They go once round, and some have masks.

    A phase counts the turns of a steady table, which have this `sense`. `elevation` is a first guess.
    """
    tracks = track_corners(pictures, masks)
    if sum(len(each.places) for each in tracks) < FEWEST_TRACKS:
        return None
    fixed, moved = (adjust(phases, tracks, masks, sense, elevation, fixed=each) for each in (True, False))
    fit = fixed if (fixed.misfits < STILL_FIXED * moved.misfits).all() else moved
    if fit.doubt > MOST_DOUBT or fit.elevation < -10:  # from below is how the wrong sense looks
        return None
    if abs(fit.lead).max() <= (max(STEADY, 2 * fit.doubt) if fit is fixed else STEADY_IF_MOVED):
        return Turning(np.zeros(len(phases)), fit.elevation)
    # Frames that shift and waver may be from a hand-held camera, which has no one elevation.
    return Turning(fit.lead - fit.lead[0], fit.elevation) if fit is fixed else None


def goes_round(poses: Iterable[CameraPose]) -> bool:
    """Whether poses with z up leave no wide gap. Those of a whole turn do if they are squeezed or folded."""
    azimuths = np.sort([np.degrees(np.arctan2(*pose.centre[:2])) for pose in poses])
    return bool(np.diff(azimuths, append=azimuths[0] + 360).max() <= WIDEST_GAP)
