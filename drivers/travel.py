"""Where an axis may go."""

import math

from drivers.controller import HomingSwitch
from drivers.errors import MoveRefused, RigFileError
from drivers.settings import AxisSettings, TableSettings


def destination(part: str, settings: AxisSettings, here: float, degrees: float) -> float:
    """The unwrapped angle to go to: for a table, the nearest allowed one that shows the same side."""
    if not math.isfinite(degrees):
        raise MoveRefused(f"The {part} cannot move to {degrees}. Give an angle in degrees.")
    low, high = settings.limits or (-math.inf, math.inf)
    candidates = [degrees]
    if isinstance(settings, TableSettings):
        ahead = here + (degrees - here) % 360
        candidates = [ahead + 360 * turns for turns in (0, -1, 1, -2)]
    allowed = [angle for angle in candidates if low - 1e-9 <= angle <= high + 1e-9]
    if not allowed:
        raise MoveRefused(
            f"The {part} cannot move to {degrees:g}°: its limits are {low:g}° to {high:g}°. "
            f"Ask for an angle between them, or change {part}.limits in the rig file."
        )
    return min(allowed, key=lambda angle: abs(angle - here))


def past_switch(settings: AxisSettings, switch: HomingSwitch) -> float:
    """The degrees by which the axis's limits reach beyond its homing switch."""
    low, high = settings.limits or (-math.inf, math.inf)
    upwards = switch.side * settings.units_per_turn > 0
    reach = high - settings.home_at if upwards else settings.home_at - low
    return max(reach - switch.pull_off * 360 / abs(settings.units_per_turn), 0.0)


def require_clear_of_switch(part: str, settings: AxisSettings, switch: HomingSwitch | None) -> None:
    """A table may turn past a switch that does not trip. An arm's switch ends its travel."""
    if switch is None or settings.homing != "switch" or not (past := past_switch(settings, switch)):
        return
    low, high = settings.limits or (-math.inf, math.inf)
    if part == "arm" and past > (high - low) / 2:
        raise RigFileError(
            f"The arm would be driven into its switch: its controller homes {settings.axis} in the "
            f"{'positive' if switch.side > 0 else 'negative'} direction, and arm.limits lie further that way than "
            f"arm.home_at, {settings.home_at:g}°. Set arm.home_at to the elevation at the switch, reverse the sign of "
            "arm.units_per_turn, or flip this axis's bit in the controller's $23."
        )
    if switch.trips:
        raise RigFileError(
            f"The {part} would reach its switch, which raises an alarm while hard limits are on. "
            f"Set $21=0 in the controller, or keep {part}.limits on one side of {part}.home_at, away from the switch."
        )
