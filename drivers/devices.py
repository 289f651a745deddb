"""What a rig's devices promise. Real drivers and simulated devices pass one contract suite."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Protocol

from viewsphere_core.camera import Calibration
from viewsphere_core.frame import Frame


class Clock(Protocol):
    """Time, so that a simulation can run faster than the wall."""

    def now(self) -> float:
        """Seconds since the epoch; never runs backwards."""

    def sleep(self, seconds: float) -> None: ...


class Axis(Protocol):
    """A turntable (azimuth) or a camera arm (elevation: 0 level, 90 from above), in degrees."""

    @property
    def limits(self) -> tuple[float, float] | None:
        """The lowest and highest angle allowed; None for a table that turns freely."""

    def travel_time(self, degrees: float) -> float:
        """Seconds that a move by this much should take. Negative ones take longer, to take up backlash."""

    def home(self) -> None:
        """Find the zero again. Raises PositionLost if the device has no means to.

        Some controllers home all their axes at once, so move each of them afterwards.
        """

    def position(self) -> float:
        """The angle now, asked of the device. Raises PositionLost when it is in doubt."""

    def move_to(self, degrees: float) -> float:
        """Block until arrival is proven, and return the angle reached: label views with that.

        A rig that has not been homed since it was opened homes first.
        A table takes the shorter way and answers in [0, 360). Raises MoveRefused before moving if the target
        is out of limits, Stopped after `stop`, and PositionLost if it may be elsewhere, as when it never arrives.
        """

    def stop(self) -> None:
        """Brake and keep holding. Safe to call twice, and from another thread."""

    def close(self) -> None: ...


class Lamps(Protocol):
    @property
    def names(self) -> tuple[str, ...]:
        """The illuminations there are to choose from."""

    def switch(self, name: str | None) -> None:
        """Light that illumination alone, or none; returns once it is so."""

    def close(self) -> None: ...


class Camera(Protocol):
    def capture(self) -> Frame:
        """A frame whose exposure began after this call. Raises DeviceError rather than return a stale one."""

    def close(self) -> None: ...


@dataclass(frozen=True)
class Rig:
    """Open devices, and the facts about them that capture needs."""

    table: Axis
    arm: Axis | None
    lamps: Lamps | None
    camera: Camera
    clock: Clock
    settle_s: float = 0.0  # from arrival until the picture is still
    fixed_elevation: float = 0.0  # the camera's, when there is no arm
    calibration: Calibration | None = None
    exposure_s: float = 0.0  # about how long `camera.capture` takes
    by_hand: bool = False  # a person sets the angles: they are rough, and a move takes however long it takes
    # Simulated rigs only: put an object on the table, or none, and learn the symmetry of what is then there.
    place: Callable[[str | None], str | None] | None = None

    def close(self) -> None:
        """Stop the motors, turn the lamps off and let go of every device, even if one of them fails."""
        with ExitStack() as stack:
            devices = [device for device in (self.camera, self.arm, self.table, self.lamps) if device is not None]
            for device in devices:
                stack.callback(device.close)
            for axis in filter(None, (self.table, self.arm)):
                stack.callback(axis.stop)
