"""Lines of text over a serial port, and what to tell the user when the wrong thing answers."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import Protocol, TypeVar

import serial
from pydantic import Field, field_validator

from drivers.controller import Controller, Watch
from drivers.devices import Clock
from drivers.errors import DeviceError, DeviceTimeout, UnknownFirmware, WrongBaudRate
from drivers.settings import ControllerSettings

POLL_S = 0.05
REPLY_S = 2.0
BOOT_S = 2.5  # opening the port restarts boards like the Arduino Uno
REPLUG_S = 10.0
MAX_LINE = 1024

_FIRMWARES = {
    "grbl": rb"Grbl|MPos:[^>]*\||error:\d",
    "ciclop": rb"Horus",
    "marlin": rb"Marlin|echo:",
    "zaber": rb"@\d\d ",
}

Opened = TypeVar("Opened")


class Port(Protocol):
    """The part of `serial.Serial` in use. `read` waits for POLL_S at most."""

    @property
    def in_waiting(self) -> int: ...

    def read(self, size: int, /) -> bytes: ...

    def write(self, data: bytes, /) -> int | None: ...

    def close(self) -> None: ...


class SerialSettings(ControllerSettings):
    port: str = Field(min_length=1, max_length=512, pattern=r"^[^\x00-\x1f]+$")
    baud: int = Field(default=115200, ge=300, le=12_000_000)

    @field_validator("port")
    @classmethod
    def _plain_port(cls, port: str) -> str:
        if "://" in port and not port.startswith(("socket://", "rfc2217://")):  # pyserial's spy:// writes files
            raise ValueError("give a device such as /dev/ttyUSB0 or COM3, or socket://HOST:PORT")
        return port


class LineSettings(SerialSettings):
    """A controller that speaks in lines of text."""

    def open(self, clock: Clock) -> Controller:
        return self.attach(SerialLine(self, self.open_port, clock))

    def open_port(self) -> Port:
        return serial.serial_for_url(self.port, self.baud, timeout=POLL_S, write_timeout=REPLY_S, exclusive=True)

    def attach(self, line: "SerialLine") -> Controller:
        """The driver, talking over this line."""
        raise NotImplementedError


class SerialLine:
    def __init__(self, settings: SerialSettings, open_port: Callable[[], Port], clock: Clock) -> None:
        self.clock = clock
        self.name = f"The controller on {settings.port}"
        self._settings, self._open_port = settings, open_port
        self._port: Port | None = None
        self._was_connected = False
        self._unread = b""
        self._heard = b""  # the first bytes since opening

    def connect(self, greet: Callable[[float], bool]) -> None:
        """`greet`, given the time to allow for a restart, tells whether the expected firmware answers."""
        if self._port is not None:  # opening again would restart the board, and let go of the arm
            self._unread = b""
            with suppress(DeviceError):
                if greet(0.0):
                    return
        self.close()
        self._unread = self._heard = b""
        again, self._was_connected = self._was_connected, False
        self._port = open_port(self._settings.port, self._open_port, self.clock, again=again)
        if not greet(BOOT_S):
            self.close()
            raise self._diagnosis()
        self._was_connected = True

    def send(self, data: bytes) -> None:
        try:
            self._opened().write(data)
        except OSError as error:
            raise self._unplugged(error) from error

    def read(self, timeout: float, watch: Watch | None = None) -> str | None:
        """The next line that is not empty, or None if none is complete in time."""
        deadline = self.clock.now() + timeout
        late = False
        while True:
            line, ended, rest = self._unread.partition(b"\n")
            if ended or len(line) > MAX_LINE:
                self._unread = rest
                if text := line.decode("ascii", "replace").strip():
                    return text
                continue
            if late:
                return None
            if watch is not None:
                watch()
            late = self.clock.now() >= deadline  # one more look: a busy computer is not a silent controller
            self._receive()

    def has_unread(self) -> bool:
        """Whether anything has arrived that was not yet read. It does not wait."""
        try:
            if self._opened().in_waiting:
                self._receive()
        except OSError as error:
            raise self._unplugged(error) from error
        return bool(self._unread.strip())

    def reply(self, timeout: float = REPLY_S, watch: Watch | None = None) -> str:
        line = self.read(timeout, watch)
        if line is None:
            raise DeviceTimeout(f"{self.name} has stopped answering. Check its cable and its power.")
        return line

    def wait_for(self, pattern: str, timeout: float) -> re.Match[str] | None:
        """Pass over lines until one holds the pattern."""
        deadline = self.clock.now() + timeout
        while (left := deadline - self.clock.now()) > 0 and (line := self.read(left)) is not None:
            if found := re.search(pattern, line):
                return found
        return None

    def garbled(self, line: str) -> DeviceError:
        return DeviceError(f"{self.name} sent the garbled line {line[:80]!r}. Keep its cable away from the motors'.")

    def restarted(self) -> DeviceError:
        return DeviceError(f"{self.name} restarted and forgot its position. Check its power supply and its cable.")

    def close(self) -> None:
        port, self._port = self._port, None
        if port is not None:
            with suppress(OSError):
                port.close()

    def _opened(self) -> Port:
        if self._port is None:
            raise DeviceError(f"{self.name} is not connected. Check its cable, then try again.")
        return self._port

    def _receive(self) -> None:
        port = self._opened()
        try:
            data = port.read(max(port.in_waiting, 1))
        except OSError as error:
            raise self._unplugged(error) from error
        self._unread += data
        self._heard = (self._heard + data)[:MAX_LINE]

    def _unplugged(self, error: OSError) -> DeviceError:
        self.close()
        return DeviceError(f"{self.name} is gone ({error}). Plug its cable in again.")

    def _diagnosis(self) -> DeviceError:
        port, baud, heard = self._settings.port, self._settings.baud, self._heard
        if not heard:
            return DeviceTimeout(f"{port} is silent. Check that the controller has power and that `port` is its port.")
        if len(re.findall(rb"[^\t\r\n -~]", heard)) > len(heard) / 4:
            return WrongBaudRate(f"{port} sends only noise at {baud} baud. Set `baud` to the firmware's rate.")
        said = heard.decode("ascii", "replace").strip()[:60]
        others = [name for name, sign in _FIRMWARES.items() if re.search(sign, heard)]
        if others and self._settings.driver.startswith(others[0]):
            return DeviceError(f"{self.name} said {said!r}, but then did not answer. Switch it off and on again.")
        remedy = f"Set `driver: {others[0]}`." if others else "This firmware is unknown: check `port` and `driver`."
        return UnknownFirmware(f"{port} says {said!r}, which is not {self._settings.driver}. {remedy}")


def open_port(
    port: str,
    attempt: Callable[[], Opened],
    clock: Clock,
    *,
    again: bool,
    failures: tuple[type[Exception], ...] = (OSError, ValueError),
) -> Opened:
    """A port that was open before gets some time to come back."""
    deadline = clock.now() + (REPLUG_S if again else 0.0)
    while True:
        try:
            return attempt()
        except failures as error:
            if clock.now() >= deadline:
                raise DeviceError(
                    f"Cannot open {port}: {error}. Check `port` and the cable, close other programs that use it, and "
                    "see that you may use it (on Linux, the group dialout). `viewsphere rig check` lists the ports."
                ) from error
            clock.sleep(0.5)
