"""What to say of an axis that does not turn as far, or the way, that it is told to."""

from collections.abc import Mapping

import numpy as np

from acquisition.check.findings import Finding
from drivers.rig_file import RigFile
from drivers.settings import HAND, AxisSettings


def reversed_axis(part: str, settings: AxisSettings) -> Finding:
    if settings.controller == HAND:
        way = "the object turns anticlockwise, seen from above" if part == "table" else "the camera rises"
        return Finding("problem", part, f"It was turned the wrong way. Number its dial so that angles grow as {way}.")
    return Finding(
        "problem", part, f"It turns the wrong way. Set {part}.units_per_turn: {-settings.units_per_turn:.8g}."
    )


def wrong_ratio(part: str, settings: AxisSettings, ratio: float, *, rough: bool = False) -> Finding:
    """`ratio` is the degrees turned for each one asked."""
    turned = f"It turns {'roughly ' * rough}{abs(ratio) * 360:.{0 if rough else 1}f}° for 360° asked"
    turned += ", and the wrong way." if ratio < 0 else "."
    if settings.controller == HAND:
        return Finding("problem", part, f"{turned} Check its dial.")
    units = f"{settings.units_per_turn / ratio:.{3 if rough else 5}g}"
    return Finding("problem", part, f"{turned} Set {part}.units_per_turn: {float(units):.10g}, then check again.")


def wrong_elevation(file: RigFile, measured: Mapping[float, float], tolerance: float) -> Finding:
    """The setting behind elevations that were `measured` otherwise than claimed, each to within `tolerance`."""
    claimed, true = np.array(list(measured.items())).T
    errors, arm = true - claimed, file.arm
    ratio = None
    if arm and len(claimed) > 1:
        asked, risen = claimed - arm.home_at, true - arm.home_at
        from_home = asked @ risen / (asked @ asked)  # if the zero is right, it gives a longer lever
        if arm.homing == "switch" and np.abs(from_home * asked - risen).max() < min(np.ptp(errors), tolerance) / 2:
            ratio = from_home
        elif np.ptp(errors) > tolerance:
            ratio = np.polyfit(claimed, true, 1)[0]
    if arm and ratio is not None:
        if abs(ratio) * np.ptp(claimed) < tolerance:
            return Finding("problem", "arm", "It does not move. Check its motor's power, and arm.axis.")
        if abs(ratio + 1) * np.ptp(claimed) < tolerance:
            return reversed_axis("arm", arm)
        return wrong_ratio("arm", arm, float(ratio))
    remedy = f"Set elevation: {true[0]:.1f}."
    if arm:
        by_switch = arm.homing == "switch"
        remedy = f"Set arm.home_at: {arm.home_at + errors.mean():.1f}." if by_switch else "Correct the arm's dial."
    return Finding("problem", "elevation", f"The camera looks down by {true[0]:.1f}°, not {claimed[0]:g}°. {remedy}")
