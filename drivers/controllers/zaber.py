"""Zaber stages through the maker's library, in native microsteps, so that nothing is looked up on the web."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from drivers.controller import Controller, MotorFacts, Watch
from drivers.devices import Clock
from drivers.errors import DeviceError, DeviceTimeout, RigFileError
from drivers.serial_line import SerialSettings, open_port

if TYPE_CHECKING:
    from zaber_motion.ascii import Axis, Connection

POLL_S = 0.01
BRAKING_S = 30.0


class ZaberSettings(SerialSettings):
    def open(self, clock: Clock) -> Controller:
        return Zaber(self, clock)


def address(axis: str) -> tuple[int, int]:
    """Device and axis number, from "2" (device 2) or "1/2" (device 1, axis 2)."""
    found = re.fullmatch(r"([1-9]\d?)(?:/([1-9]))?", axis)
    if not found:
        raise RigFileError(f"Zaber has no axis {axis!r}. Set `axis` to the device's number, or to DEVICE/AXIS.")
    return int(found[1]), int(found[2] or 1)


class Zaber:
    def __init__(self, settings: ZaberSettings, clock: Clock) -> None:
        try:
            import zaber_motion
        except ImportError as error:
            raise DeviceError("The Zaber driver needs zaber-motion. Install viewsphere's extra `zaber`.") from error
        self._library = zaber_motion
        self._settings, self._clock = settings, clock
        self._name = f"The Zaber device on {settings.port}"
        self._connection: Connection | None = None
        self._was_connected = False
        self._moving: str | None = None

    def connect(self) -> None:
        from zaber_motion.ascii import Connection

        self.close()
        port, baud = self._settings.port, self._settings.baud
        again, self._was_connected = self._was_connected, False
        self._connection = open_port(
            port,
            lambda: Connection.open_serial_port(port, baud, direct=True),
            self._clock,
            again=again,
            failures=(self._library.MotionLibException,),
        )
        self._was_connected = True
        self.brake()

    def motor(self, axis: str) -> MotorFacts:
        with self._axis(axis) as stage:
            stage.is_busy()
        return MotorFacts(step=1.0)

    def home(self, axis: str, watch: Watch) -> tuple[str, ...]:
        self._moving = axis
        with self._axis(axis) as stage:
            stage.warnings.clear_flags()
            stage.home(wait_until_idle=False)
            self._wait(stage, watch)
        return (axis,)

    def position(self, axis: str) -> float:
        with self._axis(axis) as stage:
            reply = stage.generic_command("get pos")
            if reply.status != "IDLE" or reply.warning_flag in ("WR", "WH") or reply.warning_flag.startswith("F"):
                raise DeviceError(
                    f"{self._name} is {reply.status.lower()} with the flag {reply.warning_flag}: it has stalled, "
                    "lost its reference or been moved. Check its load and its power, and that `homing` is switch."
                )
            return float(int(reply.data))

    def move(self, axis: str, target: float, speed: float, watch: Watch) -> None:
        """At the speed that is set in the device."""
        self._moving = axis
        with self._axis(axis) as stage:
            stage.move_absolute(round(target), wait_until_idle=False)
            self._wait(stage, watch)

    def brake(self) -> None:
        if self._moving is None:
            return
        deadline = self._clock.now() + BRAKING_S

        def watch() -> None:
            if self._clock.now() > deadline:
                raise DeviceTimeout(f"{self._name} does not come to rest. Switch it off.")

        with self._axis(self._moving) as stage:
            stage.stop(wait_until_idle=False)
            self._wait(stage, watch)

    def set_output(self, output: str, level: float) -> None:
        raise RigFileError("lamps.controller: the Zaber driver switches no lamps. Give them another controller.")

    def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection is not None:
            with suppress(self._library.MotionLibException):
                connection.close()

    def _wait(self, stage: "Axis", watch: Watch) -> None:
        while stage.is_busy():
            watch()
            self._clock.sleep(POLL_S)
        self._moving = None

    @contextmanager
    def _axis(self, axis: str) -> Iterator["Axis"]:
        device, number = address(axis)
        if self._connection is None:
            raise DeviceError(f"{self._name} is not connected. Check its cable, then try again.")
        try:
            yield self._connection.get_device(device).get_axis(number)
        except self._library.RequestTimeoutException as error:
            raise DeviceTimeout(
                f"{self._settings.port} is silent for device {device}. Check its power, `port`, `baud` and `axis`."
            ) from error
        except (self._library.MotionLibException, ValueError) as error:
            raise DeviceError(f"{self._name} failed: {error}. Check its cable and the axis's limits.") from error
