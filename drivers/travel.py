"""Where an axis may go."""

import math

from drivers.errors import MoveRefused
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
