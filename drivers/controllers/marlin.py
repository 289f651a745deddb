"""Marlin 2, the firmware of most 3-D printers."""

import math
import re
from functools import reduce
from operator import xor

from drivers.controller import Controller, MotorFacts, Watch
from drivers.errors import DeviceError, RigFileError
from drivers.serial_line import REPLY_S, LineSettings, SerialLine

AXES = ("X", "Y", "Z")
FINEST_REPORT = 0.01
SENDS = 4

_OK = re.compile(r"ok( [ -~]*)?")
_RESEND = re.compile(r"Resend: ?(\d+)")
_POSITION = re.compile(r"X:(-?\d+\.\d+) Y:(-?\d+\.\d+) Z:(-?\d+\.\d+) [ -~]*")
_INFORMATION = re.compile(r"(echo:|busy:|//|Cap:|FIRMWARE_NAME:| ?T:|Error:.*Last Line)[ -~]*|wait")


class MarlinSettings(LineSettings):
    soft_endstops: bool = True  # false sends M211 S0, so that a table can turn past the printer's bed

    def attach(self, line: SerialLine) -> Controller:
        return Marlin(line, soft_endstops=self.soft_endstops)


class Marlin:
    def __init__(self, line: SerialLine, *, soft_endstops: bool = True) -> None:
        self._line = line
        self._soft_endstops = soft_endstops
        self._number = 0

    def connect(self) -> None:
        self._line.connect(self._greet)
        for command in ("G21", "G90", "M220 S100", "M84 S0", "M17"):  # M84 S0: never release the motors when idle
            self._command(command)
        if not self._soft_endstops:
            self._command("M211 S0")

    def motor(self, axis: str) -> MotorFacts:
        if axis.upper() not in AXES:
            raise RigFileError(f"The Marlin driver has no axis {axis!r}. Set `axis` to one of {', '.join(AXES)}.")
        steps, speed, acceleration = (self._setting(command, axis) for command in ("M92", "M203", "M201"))
        step = FINEST_REPORT if steps is None else max(1 / steps, FINEST_REPORT)
        return MotorFacts(step, speed or math.inf, acceleration or math.inf)

    def home(self, axis: str, watch: Watch) -> tuple[str, ...]:
        self._command(f"G28 {axis.upper()}", watch)
        return (axis.upper(),)

    def position(self, axis: str) -> float:
        self._command("M400")  # M114 tells the last position commanded, even on the way there
        for line in self._command("M114"):
            if found := _POSITION.fullmatch(line):
                return float(found[1 + AXES.index(axis.upper())])
        raise DeviceError(f"{self._line.name} did not tell its position. Check its cable.")

    def move(self, axis: str, target: float, speed: float, watch: Watch) -> None:
        self._command(f"G1 {axis.upper()}{target:.4f} F{speed * 60:.3f}")
        self._command("M400", watch)

    def brake(self) -> None:
        self._line.send(b"\nM410\n")
        raise DeviceError("Marlin can only stop abruptly, which may lose steps. Home the axis again.")

    def set_output(self, output: str, level: float) -> None:
        fan = re.fullmatch(r"fan([0-7])", output)
        if not fan:
            raise RigFileError(f"lamps.illuminations: Marlin has no output {output!r}. Use fan0 to fan7.")
        self._command(f"M106 P{fan[1]} S{level * 255:.0f}" if level else f"M107 P{fan[1]}")

    def close(self) -> None:
        self._line.close()

    def _greet(self, boot_s: float) -> bool:
        self._line.wait_for(r"^start$", boot_s)
        for _ in range(3):  # some boards show a logo for seconds before they listen
            self._line.send(b"\nM115\n")
            if self._line.wait_for(r"FIRMWARE_NAME:.*Marlin", REPLY_S):
                self._line.wait_for(r"$^", 0.1)  # every reply still owed, up to a pause
                self._line.send(b"M110 N0\n")
                self._number = 0
                return self._line.wait_for(r"^ok", REPLY_S) is not None
        return False

    def _setting(self, command: str, axis: str) -> float | None:
        """Builds short of memory leave these reports out."""
        found = re.search(rf"{command} .*?{axis.upper()}(\d+\.?\d*)", "\n".join(self._command(command)))
        return (float(found[1]) or None) if found else None

    def _command(self, text: str, watch: Watch | None = None) -> list[str]:
        """Numbered and with a checksum, so that a damaged line is sent again and never run."""
        self._number += 1
        framed = f"N{self._number} {text}".encode("ascii")
        for _ in range(SENDS):
            self._line.send(b"%s*%d\n" % (framed, reduce(xor, framed)))
            lines = self._replies(watch)
            if any(line.startswith("echo:Unknown command") for line in lines):
                raise DeviceError(f"{self._line.name} does not know {text!r}. Build Marlin with it.")
            asked_again = [int(found[1]) for found in map(_RESEND.fullmatch, lines) if found]
            if not asked_again:
                return lines
            if asked_again[-1] != self._number:  # it has lost count, as after a restart
                break
        raise DeviceError(f"{self._line.name} keeps rejecting {text!r}. Check its cable and its power.")

    def _replies(self, watch: Watch | None) -> list[str]:
        """Up to `ok`. Chatter such as `wait` does not put the deadline off."""
        deadline = self._line.clock.now() + (math.inf if watch else REPLY_S)
        lines = []
        while not _OK.fullmatch(line := self._line.reply(deadline - self._line.clock.now(), watch)):
            if line.endswith("start"):
                raise self._line.restarted()
            if not any(pattern.fullmatch(line) for pattern in (_INFORMATION, _POSITION, _RESEND)):
                if line.startswith("Error:"):
                    raise DeviceError(f"{self._line.name} reports {line[:80]!r}. Mend the cause, then restart it.")
                raise self._line.garbled(line)
            lines.append(line)
        return lines
