"""Whether the camera looks down as steeply as the rig claims: the arm's direction, ratio and zero, or `elevation`."""

import math
from collections.abc import Callable

import numpy as np

from acquisition.check.findings import TOO_PLAIN, Finding
from acquisition.check.gearing import wrong_elevation
from acquisition.epipolar import BEST_TURN, SWEEP, Elevation, measure_elevation, working_copy
from drivers.devices import Rig
from drivers.rig_file import RigFile
from drivers.settings import HAND
from viewsphere_core.frame import Image

LOW, RISE = 15.0, 25.0  # degrees; no higher, since an arm with a wrong ratio may go twice as far
STEPS_BY_HAND = 3
BY_EYE = 3.0  # degrees that a dial, or a camera set by eye, may add to the measurement's error


def trial_elevations(rig: Rig) -> list[float]:
    """Highest first. They stay near the level, whatever the arm's limits."""
    if rig.arm is None or rig.arm.limits is None:
        return [rig.fixed_elevation]
    lowest, highest = rig.arm.limits
    high = min(max(LOW, lowest) + RISE, highest)
    return [high, max(high - RISE, lowest)]


def check_elevations(rig: Rig, file: RigFile, picture: Callable[[], Image]) -> Finding:
    """Needs a table that turns as it is told."""
    topic = "arm" if rig.arm else "elevation"
    measured: dict[float, Elevation] = {}
    for elevation in trial_elevations(rig):
        claimed = rig.arm.move_to(elevation) if rig.arm else elevation
        sweep = [(rig.table.move_to(azimuth), working_copy(picture())) for azimuth in _azimuths(rig, file)]
        if found := measure_elevation(sweep):
            measured[claimed] = found
    if not measured:
        return Finding("warning", topic, f"The camera's elevation could not be measured. {TOO_PLAIN}")
    slack = BY_EYE if rig.by_hand or not rig.arm else 0.0
    # The error is that of the sine, so in degrees it grows towards the pole.
    error = max((each.error + slack) / max(math.cos(math.radians(each.degrees)), 0.3) for each in measured.values())
    if not any(found.differs_from(claimed, slack) for claimed, found in measured.items()):
        message = f"The elevation is right within {error:.0f}°. `viewsphere rig calibrate` measures it more closely."
        return Finding("ok", topic, message)
    if rig.arm and len(measured) < 2:
        ((claimed, found),) = measured.items()
        return Finding(
            "problem",
            topic,
            f"Sent to {claimed:g}°, it looks down by about {found.degrees:.0f}°, so arm.units_per_turn or its zero is "
            f"wrong. To learn which: {TOO_PLAIN}",
        )
    return wrong_elevation(file, {claimed: found.degrees for claimed, found in measured.items()}, min(error, 3.0))


def _azimuths(rig: Rig, file: RigFile) -> list[float]:
    low, high = rig.table.limits or (0.0, 360.0)
    turns = np.arange(STEPS_BY_HAND + 1) * BEST_TURN if file.table.controller == HAND else np.array(SWEEP)
    return [low + float(turn) for turn in turns if low + turn <= high]
