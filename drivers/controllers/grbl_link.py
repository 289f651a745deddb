"""The conversation that GRBL and its descendants share: one reply a line, status reports, and the safe stop."""

import math
import re
from contextlib import suppress
from dataclasses import dataclass

from drivers.controller import Watch
from drivers.errors import DeviceError, DeviceTimeout
from drivers.serial_line import REPLY_S, SerialLine

RESET = b"\x18"
BRAKING_S = 30.0
ANSWER_S = 2 * REPLY_S  # for a whole answer: grblHAL's list of settings is long
STATUS_PERIOD_S = 0.2

_STATE = re.compile(r"<([A-Z][a-z]+)(?::(\d+))?[|,][ -;=?-~]*>")
_COORDINATES = re.compile(r"[|,](MPos|WPos|WCO):(-?\d+\.\d{3,4}(?:,-?\d+\.\d{3,4})*)(?=[|>]|,[A-Z])")
_SETTING = re.compile(r"\$(\d+)=(-?\d+(?:\.\d+)?)(?: \(.*\))?")
# grblHAL's alarm 11 follows any reset until it has homed. It is a lock, not a mishap, and shows in the next status.
_INFORMATION = re.compile(r"\[.*\]|\$\d+=.*|>[ -~]*|ALARM:11")
_AT_REST = ("Idle", "Hold:0", "Queue", "Alarm", "Door:0", "Door:1", "Check", "Sleep", "Tool")

_ALARMS = {
    "1": "a limit switch was hit. Narrow the axis's limits, or check the switch's wiring",
    "2": "the move is beyond its soft limits. Narrow the axis's limits, or widen $130 and $131",
    "3": "it was reset while moving. Check its reset pin and its power",
    "8": "the switch stayed closed after homing. Raise the pull-off, $27",
    "9": "a homing switch was not found. Check its direction, $23, and the travel, $130 and up. "
    "Stock GRBL homes Z first: fit that switch, or build it without Z homing",
    "10": "the emergency stop is pressed. Release it",
    "11": "it must be homed first. Set `homing: switch`, or take 4 off its $22",
    "12": "a limit switch is closed. Move the axis off it by hand",
    "17": "a motor driver reports a fault. Check its power and its wiring",
}
_ERRORS = {
    "5": "homing is off. Set $22=1 in the firmware, or change `homing` in the rig file",
    "9": "it is locked by an alarm. Check its switches, and home it",
    "20": "this build does not have that command. Check the axis or the output in the rig file",
}


@dataclass(frozen=True)
class Status:
    state: str
    substate: str | None  # the 0 of Hold:0, or the number of an alarm
    coordinates: dict[str, tuple[float, ...]]  # whichever of MPos, WPos and WCO were reported

    @property
    def at_rest(self) -> bool:
        return self.state in _AT_REST or f"{self.state}:{self.substate}" in _AT_REST


class GrblLink:
    def __init__(self, line: SerialLine, banner: str) -> None:
        self.line = line
        self._banner = banner

    def connect(self) -> None:
        """Leaves the firmware at rest and freshly reset, whatever it was doing."""
        self.line.connect(self._greet)

    def command(self, text: str, watch: Watch | None = None) -> list[str]:
        """The lines of information that came before `ok`. With a watch, it alone ends the wait."""
        self.line.send(text.encode("ascii") + b"\n")
        information: list[str] = []
        deadline = self.line.clock.now() + (math.inf if watch else ANSWER_S)
        while (line := self._next(deadline - self.line.clock.now(), watch)) != "ok":
            if line.startswith("error:"):
                meaning = _ERRORS.get(line.removeprefix("error:"), "look it up in the firmware's list of errors")
                raise DeviceError(f"{self.line.name} refused {text!r} with {line}: {meaning}.")
            if not _STATE.fullmatch(line):  # grblHAL can be set to report unasked
                information.append(line)
            if len(information) > 1000:
                raise self.line.garbled(line)
        return information

    def settings(self) -> dict[int, float]:
        found = map(_SETTING.fullmatch, self.command("$$"))
        return {int(setting[1]): float(setting[2]) for setting in found if setting}

    def status(self, *, replies_pending: bool = False) -> Status:
        deadline = self.line.clock.now() + ANSWER_S

        def next_line() -> str:
            line = self._next(REPLY_S)
            in_turn = replies_pending or _INFORMATION.fullmatch(line) or _STATE.fullmatch(line)
            if not in_turn or self.line.clock.now() > deadline:
                raise self.line.garbled(line)
            return line

        while self.line.has_unread():  # a report that came unasked is old, and a restart may lie behind it
            next_line()
        self.line.send(b"?")
        while not (state := _STATE.fullmatch(line := next_line())):
            pass
        coordinates = {name: tuple(map(float, text.split(","))) for name, text in _COORDINATES.findall(line)}
        if not coordinates.keys() & {"MPos", "WPos"}:
            raise self.line.garbled(line)
        return Status(state[1], state[2], coordinates)

    def idle_status(self) -> Status:
        status = self.status()
        if status.state != "Idle":
            meaning = _ALARMS.get(status.substate or "") if status.state == "Alarm" else None
            remedy = f": {meaning}" if meaning else ". Check its switches, and home it"
            raise DeviceError(f"{self.line.name} is in the state {status.state}, not Idle{remedy}.")
        return status

    def stop(self) -> None:
        """Hold, and reset only at rest: that empties the queue and keeps the position."""
        self.line.send(b"!")
        deadline = self.line.clock.now() + BRAKING_S
        while not self.status(replies_pending=True).at_rest:
            if self.line.clock.now() > deadline:
                raise DeviceTimeout(f"{self.line.name} does not come to rest. Switch it off.")
            self.line.clock.sleep(STATUS_PERIOD_S)
        self.line.send(RESET)
        if not self.line.wait_for(self._banner, REPLY_S):
            raise DeviceTimeout(f"{self.line.name} did not answer a reset. Switch it off and on again.")

    def _greet(self, boot_s: float) -> bool:
        if self.line.wait_for(self._banner, boot_s):
            return True
        for _ in range(3):  # old or broken lines may be waiting, and each try passes over some
            with suppress(DeviceError):
                self.stop()
                return True
        for _ in range(2):  # after an alarm only a reset is answered, and one sent too early is lost
            self.line.send(RESET)
            if self.line.wait_for(self._banner, 1.0):
                return True
        self.line.send(b"\n")  # other firmware names itself in its answer to this
        self.line.wait_for(self._banner, 0.3)
        return False

    def _next(self, timeout: float, watch: Watch | None = None) -> str:
        """The next line, unless it tells of trouble."""
        line = self.line.reply(timeout, watch)
        if re.search(self._banner, line):
            raise self.line.restarted()
        if line == "ok" or line.startswith("error:") or _STATE.fullmatch(line) or _INFORMATION.fullmatch(line):
            return line
        if line.startswith("ALARM"):
            meaning = _ALARMS.get(line.removeprefix("ALARM:"), "look it up in the firmware's list of alarms")
            raise DeviceError(f"{self.line.name} raised {line}: {meaning}.")
        raise self.line.garbled(line)
