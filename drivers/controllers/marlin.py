"""Marlin 2, the firmware of most 3-D printers."""

import math
import re
from contextlib import suppress
from functools import reduce
from operator import xor

from drivers.controller import Controller, MotorFacts, Watch
from drivers.errors import DeviceError, DeviceTimeout, RigFileError
from drivers.serial_line import REPLY_S, LineSettings, SerialLine

AXES = ("X", "Y", "Z")
FINEST_REPORT = 0.01
SENDS = 4

HALTING = (
    "Marlin cannot brake while it homes, so a stop then halts the board, which lets go of its motors. "
    "Give an arm a counterweight or a worm gear."
)

_OK = re.compile(r"ok( [ -~]*)?")
_REJECTED = re.compile(r"Resend: ?(\d+)|Error:.*Last Line: ?(\d+)")
_POSITION = re.compile(r"((?:[A-Z]:-?\d+\.\d+ )+).*")


class _UnknownCommand(DeviceError):
    """This build was compiled without it."""


class MarlinSettings(LineSettings):
    soft_endstops: bool = True  # false sends M211 S0, so that a table can turn past the printer's bed

    def attach(self, line: SerialLine) -> Controller:
        return Marlin(line, soft_endstops=self.soft_endstops)


class Marlin:
    def __init__(self, line: SerialLine, *, soft_endstops: bool = True) -> None:
        self._line = line
        self._soft_endstops = soft_endstops
        self._number = 0
        self._homing = self._halted = self._uses_z = False

    def connect(self) -> None:
        try:
            self._line.connect(self._greet)
        except DeviceTimeout:
            if self._halted:  # and opening the port did not restart it
                raise DeviceError(f"{self._line.name} has halted. Switch it off and on again.") from None
            raise
        self._homing = self._halted = False
        for command in ("G21", "G90", "M220 S100", "M84 S0", "M17"):  # M84 S0: never release the motors when idle
            self._command(command)
        if not self._soft_endstops:
            with suppress(_UnknownCommand):  # then it has none to turn off
                self._command("M211 S0")

    def motor(self, axis: str) -> MotorFacts:
        if axis.upper() not in AXES:
            raise RigFileError(f"The Marlin driver has no axis {axis!r}. Set `axis` to one of {', '.join(AXES)}.")
        self._uses_z |= axis.upper() == "Z"
        steps, speed, acceleration = (self._setting(command, axis) for command in ("M92", "M203", "M201"))
        step = FINEST_REPORT if steps is None else max(1 / steps, FINEST_REPORT)
        return MotorFacts(step, speed or math.inf, acceleration or math.inf, homing_caution=HALTING)

    def home(self, axis: str, watch: Watch) -> tuple[str, ...]:
        self._homing = True
        self._command(f"G28 {axis.upper()}{' R0' * self._uses_z}", watch)  # R0: do not raise Z first
        self._homing = False
        return (axis.upper(),)

    def position(self, axis: str) -> float:
        self._command("M400")  # M114 tells the last position commanded, even on the way there
        for line in reversed(self._command("M114")):  # the earlier ones came unasked
            if (report := _POSITION.fullmatch(line)) and (found := re.search(rf"{axis.upper()}:(\S+)", report[1])):
                return float(found[1])
        raise DeviceError(f"{self._line.name} did not tell its position. Check its cable.")

    def move(self, axis: str, target: float, speed: float, watch: Watch) -> None:
        self._command(f"G1 {axis.upper()}{target:.4f} F{speed * 60:.3f}")
        self._command("M400", watch)

    def brake(self) -> None:
        """Both commands act as they are read, even without EMERGENCY_PARSER, since the queue is never full."""
        if self._homing:  # M410 would end one leg of the homing, and the next leg would start
            self._line.send(b"\nM112\n")
            self._line.wait_for("halted", REPLY_S)
            self._halt()
            raise DeviceError("Marlin was halted to end its homing. Home the axis again.")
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
        with suppress(_UnknownCommand):
            if found := re.search(rf"{command} .*?{axis.upper()}(\d+\.?\d*)", "\n".join(self._command(command))):
                return float(found[1]) or None
        return None

    def _halt(self) -> None:
        """Only a restart revives it, which on many boards comes with opening the port."""
        self._homing, self._halted = False, True
        self._line.close()

    def _command(self, text: str, watch: Watch | None = None) -> list[str]:
        """Numbered and with a checksum, so that a damaged line is sent again and never run."""
        self._number += 1
        framed = f"N{self._number} {text}".encode("ascii")
        for _ in range(SENDS):
            self._line.send(b"%s*%d\n" % (framed, reduce(xor, framed)))
            lines = self._replies(watch)
            if any(line.startswith("echo:Unknown command") for line in lines):
                raise _UnknownCommand(f"{self._line.name} does not know {text!r}. Build Marlin with it.")
            asked_again = [int(found[1] or int(found[2]) + 1) for found in map(_REJECTED.fullmatch, lines) if found]
            if not asked_again:
                return lines
            if asked_again[-1] != self._number:  # it has lost count, as after a restart
                break
        raise DeviceError(f"{self._line.name} keeps rejecting {text!r}. Check its cable and its power.")

    def _replies(self, watch: Watch | None) -> list[str]:
        """Up to `ok`. Every build has its own chatter, which is passed over and does not put the deadline off."""
        deadline = self._line.clock.now() + (math.inf if watch else REPLY_S)
        lines: list[str] = []
        while not _OK.fullmatch(line := self._line.reply(deadline - self._line.clock.now(), watch)):
            if line == "start":
                self._homing = False
                raise self._line.restarted()
            if line.startswith("Error:") and not _REJECTED.fullmatch(line):
                if "halted" in line:
                    self._halt()
                said = " ".join([*(each for each in lines[-1:] if "busy" not in each), line])
                raise DeviceError(f"{self._line.name} reports {said[:120]!r}. Mend the cause, then restart it.")
            lines.append(line)
        return lines
