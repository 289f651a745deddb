"""GRBL 1.1 and grblHAL."""

import math
import re
from contextlib import suppress

from drivers.controller import Controller, HomingSwitch, MotorFacts, Watch
from drivers.controllers.grbl_link import RESET, GrblLink
from drivers.errors import DeviceError, MoveRefused, RigFileError
from drivers.serial_line import LineSettings, SerialLine

AXES = "XYZABC"
IDLE_DELAY, REPORT_INCHES, TOP_SPINDLE_SPEED, LASER_MODE = 1, 13, 30, 32
SOFT_LIMITS, HARD_LIMITS, HOMING, HOMES_NEGATIVE, PULL_OFF = 20, 21, 22, 23, 27
ROTARY_AXES = 376  # grblHAL's; its lowest bit is A
STEPS, TOP_RATE, ACCELERATION, TRAVEL = 100, 110, 120, 130  # the first axis's settings
ALWAYS_HOLD = 255
ORIGIN_AT_HOME = 8  # grblHAL's flag in $22
NOT_FOR_ROTARY = 4  # grblHAL's flag in $21
SEARCH = 1.5  # times the travel: how far a switch is sought
FINEST_REPORT = 0.005
_COOLANTS = {"coolant": "M8", "mist": "M7"}


class GrblSettings(LineSettings):
    def attach(self, line: SerialLine) -> Controller:
        return Grbl(line)


class Grbl:
    def __init__(self, line: SerialLine) -> None:
        self._link = GrblLink(line, r"Grbl(HAL)? 1\.\d\w \[")
        self._name = line.name
        self._settings: dict[int, float] = {}
        self._work_offset: tuple[float, ...] | None = None
        self._coolants_on: set[str] = set()
        self._locked = False

    def connect(self) -> None:
        self._link.connect()
        self._settings = self._link.settings()
        if self._settings.get(IDLE_DELAY) != ALWAYS_HOLD:  # or an arm sags between moves, unseen
            self._link.command(f"${IDLE_DELAY}={ALWAYS_HOLD}")
            self._link.stop()  # its reset makes the setting count
            if self._link.settings().get(IDLE_DELAY) != ALWAYS_HOLD:
                raise DeviceError(f"{self._name} does not keep ${IDLE_DELAY}={ALWAYS_HOLD}. Set that, and try again.")
        self._forget()
        self._locked = self._link.status().state == "Alarm"
        if self._locked:
            with suppress(DeviceError):  # grblHAL can be set to let only homing unlock it
                self._link.command("$X")
                self._locked = False

    def motor(self, axis: str) -> MotorFacts:
        index = self._index(axis)
        try:
            steps, rate, acceleration, travel = (
                self._settings[first + index] for first in (STEPS, TOP_RATE, ACCELERATION, TRAVEL)
            )
        except KeyError as error:
            raise DeviceError(f"{self._name} did not list its setting ${error}. Try again.") from error
        if min(steps, rate, acceleration) <= 0:
            raise DeviceError(f"{self._name} has a zero among its settings for {axis}. Set ${STEPS + index} and up.")
        switch = HomingSwitch(
            side=-1 if self._flag(HOMES_NEGATIVE, 1 << index) else 1,
            pull_off=self._settings.get(PULL_OFF, 0.0),
            search=SEARCH * (travel or 360.0),  # grblHAL marks an endless rotary axis by a travel of 0
            trips=self._flag(HARD_LIMITS, 1) and not (self._rotary(index) and self._flag(HARD_LIMITS, NOT_FOR_ROTARY)),
        )
        return MotorFacts(max(1 / steps, FINEST_REPORT), rate / 60, acceleration, self._reach(travel, switch), switch)

    def home(self, axis: str, watch: Watch) -> tuple[str, ...]:
        try:
            self._link.command("$H", watch)
        except BaseException:
            self._link.line.send(RESET)  # homing heeds no hold
            raise
        self._locked = False
        return tuple(AXES)

    def position(self, axis: str) -> float:
        for _ in range(32):  # where only work positions are reported, their offset comes with every 30th or sooner
            reported = self._link.idle_status().coordinates
            self._work_offset = reported.get("WCO", self._work_offset)
            if "MPos" in reported:
                return self._pick(reported["MPos"], axis)
            if self._work_offset is not None:
                return self._pick(reported["WPos"], axis) + self._pick(self._work_offset, axis)
        raise DeviceError(f"{self._name} does not report its machine position. Set $10=1.")

    def move(self, axis: str, target: float, speed: float, watch: Watch) -> None:
        self._link.command(f"G21 G90 G94 G53 G1 {axis.upper()}{target:.4f} F{speed * 60:.3f}")
        self._link.command("G4 P0", watch)

    def brake(self) -> None:
        self._link.stop()
        self._forget()
        self._link.idle_status()

    def set_output(self, output: str, level: float) -> None:
        if self._locked and level:
            raise MoveRefused(f"{self._name} lights no lamp until it has been homed. Home the rig first.")
        commands = self._spindle(level) if output == "spindle" else self._coolant(output, level)
        if not commands or self._locked:  # locked, it refuses everything, but its outputs are off
            return
        for command in commands:
            self._link.command(command)
        modes = re.findall(r"[MS]\d+", " ".join(self._link.command("$G")))  # a damaged line may also earn an ok
        if not set(commands[-1].split()) <= set(modes):
            raise DeviceError(f"{self._name} did not take {commands[-1]!r}. Keep its cable away from the motors'.")

    def close(self) -> None:
        self._link.line.close()

    def _reach(self, travel: float, switch: HomingSwitch) -> tuple[float, float]:
        """The soft limits. They lie below zero, unless zero is put at a switch that is at the negative end."""
        if not (self._settings.get(SOFT_LIMITS) and travel):
            return -math.inf, math.inf
        build = " ".join(self._link.command("$I"))
        margin = switch.pull_off if switch.trips and "grblHAL" in build else 0.0
        if self._flag(HOMING, ORIGIN_AT_HOME) or re.search(r"\[OPT:[^,\]]*Z", build):  # in GRBL, a build option
            return (0.0, travel - margin) if switch.side < 0 else (margin - travel, 0.0)
        return margin - travel, 0.0 - margin

    def _flag(self, setting: int, mask: int) -> bool:
        return bool(int(self._settings.get(setting, 0)) & mask)

    def _rotary(self, index: int) -> bool:
        return index >= 3 and self._flag(ROTARY_AXES, 1 << index - 3)

    def _spindle(self, level: float) -> list[str]:
        if self._settings.get(LASER_MODE) == 1:
            raise RigFileError(f"{self._name} is in laser mode, where lamps on `spindle` stay dark. Set $32=0.")
        return [f"M3 S{level * self._settings.get(TOP_SPINDLE_SPEED, 1000):.0f}" if level else "M5"]

    def _coolant(self, output: str, level: float) -> list[str]:
        if output not in _COOLANTS:
            raise RigFileError(f"lamps.illuminations: GRBL has no output {output!r}. Use spindle, coolant or mist.")
        if 0 < level < 1:
            raise RigFileError(f"lamps.illuminations: GRBL cannot dim {output!r}. Use level 1, or the spindle output.")
        if level:
            self._coolants_on.add(output)
            return [_COOLANTS[output]]
        if self._coolants_on and output not in self._coolants_on:
            return []
        self._coolants_on.discard(output)
        return ["M9", *(_COOLANTS[other] for other in self._coolants_on)]  # M9 turns both off

    def _forget(self) -> None:
        """What a reset undoes."""
        self._work_offset = None
        self._coolants_on.clear()

    def _index(self, axis: str) -> int:
        axes = [letter for index, letter in enumerate(AXES) if STEPS + index in self._settings]
        if axis.upper() not in axes:
            raise RigFileError(f"{self._name} has no axis {axis!r}. Set `axis` to one of {', '.join(axes)}.")
        return AXES.index(axis.upper())

    def _pick(self, coordinates: tuple[float, ...], axis: str) -> float:
        index = self._index(axis)
        if index >= len(coordinates):
            raise self._link.line.garbled(str(coordinates))
        return coordinates[index] * (25.4 if self._settings.get(REPORT_INCHES) and not self._rotary(index) else 1.0)
