"""Marlin 2.1, built without EMERGENCY_PARSER."""

import re
from functools import reduce
from operator import xor

from simulators.firmware.base import Firmware, Task
from simulators.machine import Machine

BED = (0.0, 200.0)
BUSY_PERIOD_S = 2.0
COMMAND_QUEUE = 4
Z_RAISE = 4.0  # before X or Y is homed
_REPORTS = {  # the motors' field, and the extruder's value
    "M92": ("steps_per_unit", 93.0),
    "M203": ("top_speed", 25.0),
    "M201": ("acceleration", 5000.0),
}


class MarlinFirmware(Firmware):
    axes = "XYZ"
    line_end = "\n"
    _last_line: int
    _feed: float
    _clipping: bool

    def __init__(self, machine: Machine) -> None:
        super().__init__(machine)
        self.fans = 6  # these three are chosen when it is built
        self.software_endstops = True
        self.home_sides = dict.fromkeys(self.axes, -1)
        self._recent = b""
        self._cut_short = False
        self._rested_at = machine.now
        self._forget()
        machine.on_rest = self._came_to_rest

    def configure(self, name: str, value: float) -> None:
        if name == "fans":
            self.fans = int(value)
        elif name == "software_endstops":
            self.software_endstops = bool(value)
        else:
            raise ValueError("choose from fans and software_endstops")

    def greet(self) -> None:
        self._forget()
        self.say("start", "PowerUp", "Marlin 2.1.2.7", *(f"echo:{self._report(command)}" for command in _REPORTS))

    def interrupt(self, byte: int) -> bool:
        """The two emergency commands act as they are read, ahead of those that wait. A full queue reads nothing."""
        self._recent = (self._recent + bytes([byte]))[-5:]
        if byte != ord("\n") or 1 + len(re.findall(rb"[^\r\n]+[\r\n]", self._input)) >= COMMAND_QUEUE:
            return False
        if self._recent == b"M410\n":
            self._cut_short = self.machine.moving
            self.machine.halt()
        elif self._recent == b"M112\n":
            self.alarm("M112 Shutdown")
        return False

    def alarm(self, cause: str = "KILLED.") -> None:
        self.say(f"echo:{cause}", "Error:Printer halted. kill() called!", "//action:poweroff")
        self.power_off()

    def execute(self, line: str) -> Task:
        text = line.partition(";")[0].strip()
        if not text:
            return
        if framed := re.fullmatch(r"(N(\d+) ?([^*]*))(?:\*(.*))?", text):
            if problem := self._framing_problem(framed):
                self.drop_input()
                self.say(f"Error:{problem}, Last Line: {self._last_line}", f"Resend: {self._last_line + 1}", "ok")
                return
            self._last_line, text = int(framed[2]), framed[3]
        command, _, rest = text.partition(" ")
        values = {letter: float(number or 0) for letter, number in re.findall(r"([A-Z])(-?\d+\.?\d*)?", rest)}
        yield from self._run_command(command, values, text)
        self.say("ok")

    def _framing_problem(self, framed: re.Match[str]) -> str | None:
        if int(framed[2]) != self._last_line + 1 and not framed[3].startswith("M110"):
            return "Line Number is not Last Line Number+1"
        if framed[4] is None:
            return "No Checksum with line number"
        return None if framed[4] == str(reduce(xor, framed[1].encode("latin-1"))) else "checksum mismatch"

    def _run_command(self, command: str, values: dict[str, float], text: str) -> Task:
        if command in ("G0", "G1"):
            self._move(values)
        elif command == "G28":
            yield from self._home([axis for axis in self.axes if axis in values] or list(self.axes), values)
        elif command in ("M400", "G4", "M106", "M107"):
            yield from self._wait_busily()
            if command == "G4":
                yield from self.sleep(values.get("P", 0) / 1000 + values.get("S", 0))
            elif command != "M400" and values.get("P", 0) < self.fans:  # for any other it says ok all the same
                level = values.get("S", 255) / 255 if command == "M106" else 0.0
                self.machine.set_output(f"fan{values.get('P', 0):g}", level)
        elif command == "M114":
            self._report_position()
        elif command == "M115":
            self.say("FIRMWARE_NAME:Marlin 2.1.2.7 PROTOCOL_VERSION:1.0", "Cap:EMERGENCY_PARSER:0")
        elif command in _REPORTS:
            self.say(self._report(command))
        elif command == "M110":
            self._last_line = int(values.get("N", self._last_line))
        elif command == "M211" and self.software_endstops:
            self._clipping = bool(values.get("S", self._clipping))
        elif command in ("M18", "M84") and "S" in values:
            self._release_after = values["S"]
        elif command in ("M17", "M18", "M84"):
            self.machine.holding = command == "M17"
            self._came_to_rest()
        elif command not in ("G21", "G90", "M220", "M410"):
            self.say(f'echo:Unknown command: "{text}"')

    def _move(self, values: dict[str, float]) -> None:
        self._feed = values["F"] if values.get("F", 0) > 0 else self._feed
        target = {axis: values[axis] for axis in self.axes if axis in values}
        for axis in self._homed & target.keys() if self._clipping else ():
            target[axis] = min(max(target[axis], BED[0]), BED[1])
        self.machine.go(target, self._feed / 60)

    def _home(self, axes: list[str], values: dict[str, float]) -> Task:
        """M410 ends only the present leg: after the raise the seek begins, and a seek cut short has failed."""
        if axes != ["Z"] and (height := values.get("R", Z_RAISE)) > self.machine.planned["Z"]:
            self.machine.go({"Z": height})
            yield from self._wait_busily()
        for axis in axes:
            motor, side = self.machine.motors[axis], self.home_sides[axis]
            way, self._cut_short = motor.load.way_home(side), False
            self.machine.go({axis: self.machine.planned[axis] + (side * 1.5 * BED[1] if way is None else way)})
            yield from self._wait_busily()
            if way is None or self._cut_short:
                self.alarm("Homing Failed")
                yield lambda: False
            motor.load.arrive_home()
            motor.position = BED[side > 0]
            self._homed.add(axis)
        self._report_position()

    def _report(self, command: str) -> str:
        field, extruder = _REPORTS[command]
        values = " ".join(f"{axis}{getattr(motor, field):.2f}" for axis, motor in self.machine.motors.items())
        return f"  {command} {values} E{extruder:.2f}"

    def _wait_busily(self) -> Task:
        while self.machine.queued:
            due = self.machine.now + BUSY_PERIOD_S
            self.machine.after(BUSY_PERIOD_S)
            yield lambda: not self.machine.queued or self.machine.now >= due  # noqa: B023
            if self.machine.queued:
                self.say("echo:busy: processing")

    def _report_position(self) -> None:
        commanded = " ".join(f"{axis}:{value + 0.0:.2f}" for axis, value in self.machine.planned.items())
        counts = " ".join(f"{a}:{m.position * m.steps_per_unit:.0f}" for a, m in self.machine.motors.items())
        self.say(f"{commanded} E:0.00 Count {counts}")

    def _came_to_rest(self) -> None:
        self._rested_at = rested_at = self.machine.now

        def release() -> None:
            if self._release_after and self._rested_at == rested_at and not self.machine.moving:
                self.machine.holding = False

        if self._release_after:
            self.machine.after(self._release_after, release)

    def _forget(self) -> None:
        self._last_line = 0
        self._feed, self._release_after, self._clipping = 1500.0, 120.0, self.software_endstops
        self._homed: set[str] = set()
