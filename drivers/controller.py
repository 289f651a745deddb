"""What a motion controller's driver must do. Degrees, limits, backlash and doubt are handled above it."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

Watch = Callable[[], None]
"""Called at least ten times a second while waiting for motion. It raises when the wait must end."""


@dataclass(frozen=True)
class HomingSwitch:
    """What a controller's settings tell of an axis's switch, in its own units."""

    side: int  # 1 if it is sought in the positive direction, else -1
    pull_off: float  # from the switch back to where homing ends
    search: float  # how far it is sought
    trips: bool  # reaching it in an ordinary move raises an alarm


@dataclass(frozen=True)
class MotorFacts:
    """In the controller's own units, and seconds."""

    step: float  # the most by which a reported position may differ from the target
    top_speed: float = math.inf
    acceleration: float = math.inf
    travel: tuple[float, float] = (-math.inf, math.inf)  # beyond this the controller would raise an alarm
    switch: HomingSwitch | None = None
    homing_caution: str | None = None  # what `rig check` must say if the axis homes on a switch


class Controller(Protocol):
    """Called by one thread at a time. Any DeviceError but MoveRefused puts all of its axes in doubt."""

    def connect(self) -> None:
        """Open the connection, anew if it was open, and leave the controller at rest with its motors held."""

    def motor(self, axis: str) -> MotorFacts:
        """Raises RigFileError if there is no such axis."""

    def home(self, axis: str, watch: Watch) -> tuple[str, ...]:
        """Run to the switch; return every axis that this homed."""

    def position(self, axis: str) -> float:
        """Ask the device. Raises DeviceError unless it is at rest and has neither restarted nor raised an alarm."""

    def move(self, axis: str, target: float, speed: float, watch: Watch) -> None:
        """Move to an absolute position, and return when the device says that motion has ended."""

    def brake(self) -> None:
        """End the interrupted move and keep holding. Raises DeviceError if steps may have been lost."""

    def set_output(self, output: str, level: float) -> None:
        """Level 0 is off and 1 is full. Raises RigFileError if there is no such output, or it cannot dim."""

    def close(self) -> None:
        """Never fails, and leaves the motors held."""


def move_time(distance: float, speed: float, acceleration: float) -> float:
    """Seconds from rest to rest."""
    distance = abs(distance)
    if distance < speed**2 / acceleration:
        return 2 * math.sqrt(distance / acceleration)
    return distance / speed + speed / acceleration
