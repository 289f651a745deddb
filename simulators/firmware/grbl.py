"""GRBL 1.1h: commands and reports."""

import math
import re

from simulators.firmware.base import Task
from simulators.firmware.gcode import Block, Rejected, parse, significant
from simulators.firmware.grbl_core import GrblCore
from simulators.machine import Machine

COOLANTS = {"mist": "M7", "coolant": "M8"}
PLANNER_BLOCKS = 15
REPORTS_PER_OFFSET = 10


class GrblFirmware(GrblCore):
    axes = "XYZ"
    extended = False
    identity: tuple[str, ...] = ("[VER:1.1h.20190830:]", "[OPT:V,15,128]")

    def __init__(self, machine: Machine) -> None:
        super().__init__(machine)
        self._stored_offset = dict.fromkeys(self.axes, 0.0)
        self.clear_modes()

    def clear_modes(self) -> None:
        self._modes = {"motion": "G0", "units": "G21", "distance": "G90", "spindle": "M5"}
        self._feed = self._spindle_speed = 0.0
        self._passing_offset = dict.fromkeys(self.axes, 0.0)
        self._reports = 0

    def execute(self, line: str) -> Task:
        self.line_pending = True
        yield lambda: not self.machine.paused
        try:
            text = significant(line)
            yield from self._system(text[1:]) if text.startswith("$") else self.run_gcode(text)
            self.say("ok")
        except Rejected as error:
            self.say(f"error:{error.number}")
        self.line_pending = False

    def run_gcode(self, text: str) -> Task:
        if not text:
            return
        if self.state in ("Alarm", "Jog"):
            raise Rejected(9)
        block = parse(text, self.axes, extended=self.extended)
        modes, action = self._modes | block.commands, block.commands.get("action")
        feed = block.values.get("F", self._feed)
        moves = bool(self._axis_words(block)) and action not in ("G10", "G92")
        if moves and modes["motion"] == "G1" and not feed:
            raise Rejected(22)
        self._modes, self._feed = modes, feed
        if action in ("G4", "G10", "G92") or block.commands.keys() & {"spindle", "coolant"} or "S" in block.values:
            yield from self.finish_moves()
            self._switch_outputs(block)
        if action == "G4":
            yield from self.sleep(block.values["P"])
        elif action in ("G10", "G92"):
            self._set_offset(block)
        if moves:
            target = self._target(block, modes)
            if self._beyond_soft_limits(target):
                yield from self.breach_soft_limit()
            yield lambda: self.machine.queued < PLANNER_BLOCKS
            self.machine.go(target, feed / 60 if modes["motion"] == "G1" else math.inf)
            self._watch_switches(target)

    def report(self, *, full: bool) -> str:
        mask, position = int(self.memory[10]), self.machine.position
        offset = self._offset()
        fields = [self.shown_state()]
        if mask & 1:
            fields.append(f"MPos:{self._coordinates(position)}")
        else:
            fields.append(f"WPos:{self._coordinates({axis: position[axis] - offset[axis] for axis in self.axes})}")
        if mask & 2:
            fields.append(f"Bf:{PLANNER_BLOCKS - self.machine.queued},128")
        fields.append(f"FS:{self.machine.speed * 60:.0f},{self._spindle_speed * (self._modes['spindle'] != 'M5'):.0f}")
        if self.switches_closed:
            fields.append(f"Pn:{self.switches_closed}")
        fields += self.optional_fields(self._reports, f"WCO:{self._coordinates(offset)}", full=full)
        self._reports += 1
        return f"<{'|'.join(fields)}>"

    def optional_fields(self, count: int, offset: str, *, full: bool) -> list[str]:
        return {0: [offset], 1: ["Ov:100,100,100"]}.get(count % REPORTS_PER_OFFSET, [])

    def modes_line(self) -> str:
        lit = [command for output, command in COOLANTS.items() if self.machine.outputs.get(output)]
        modes = self._modes | {"coolant": " ".join(lit) or "M9"}
        return "[GC:{motion} G54 G17 {units} {distance} G94 {spindle} {coolant} T0 F{0:.0f} S{1:.0f}]".format(
            self._feed, self._spindle_speed, **modes
        )

    def unlock(self) -> None:
        if self.state == "Alarm":
            self.state = "Idle"
            self.say("[MSG:Caution: Unlocked]")

    def soft_limits(self, index: int) -> tuple[float, float]:
        return -self.memory[130 + index], 0.0

    def is_rotary(self, axis: str) -> bool:
        return False

    def _system(self, text: str) -> Task:
        if text == "G":
            self.say(self.modes_line())
        elif text == "X":
            self.unlock()
        elif text.startswith("J="):
            self._jog(text[2:])
        elif self.shown_state().partition(":")[0] not in ("Idle", "Alarm"):
            raise Rejected(8)
        elif text == "$":
            self.say(*self.memory.listing())
        elif text == "I":
            self.say(*self.identity)
        elif text.startswith("H"):
            if not self.memory[22]:
                raise Rejected(5)
            if text != "H":
                self.state = "Home"
                raise Rejected(3)
            yield from self.home()
        elif setting := re.fullmatch(r"(\d+)=(-?\d+\.?\d*)", text):
            self.memory[int(setting[1])] = float(setting[2])
            self._reports = 0 if setting[1] == "13" else self._reports
        else:
            raise Rejected(2)

    def _jog(self, text: str) -> None:
        if self.shown_state() not in ("Idle", "Jog"):
            raise Rejected(8)
        block = parse(text, self.axes, extended=self.extended)
        if not block.values.get("F"):
            raise Rejected(22)
        target = self._target(block, self._modes | block.commands)
        if self._beyond_soft_limits(target):
            raise Rejected(15)
        self.state = "Jog"
        self.machine.go(target, block.values["F"] / 60)

    def _switch_outputs(self, block: Block) -> None:
        self._spindle_speed = block.values.get("S", self._spindle_speed)
        dark = self._modes["spindle"] == "M5" or (self.memory[32] and self._modes["motion"] == "G0")
        self.machine.set_output("spindle", 0.0 if dark else min(self._spindle_speed / (self.memory[30] or 1), 1.0))
        coolant = block.commands.get("coolant")
        for output, command in COOLANTS.items():
            if coolant in (command, "M9"):
                self.machine.set_output(output, float(coolant == command))

    def _set_offset(self, block: Block) -> None:
        position = self.machine.position
        for axis, value in self._axis_words(block).items():
            if block.commands["action"] == "G92":
                self._passing_offset[axis] = position[axis] - self._stored_offset[axis] - value
            elif block.values["L"] == 20:
                self._stored_offset[axis] = position[axis] - self._passing_offset[axis] - value
            else:
                self._stored_offset[axis] = value
        self._reports = 0

    def _target(self, block: Block, modes: dict[str, str]) -> dict[str, float]:
        origin = self.machine.planned if modes["distance"] == "G91" else self._offset()
        if block.commands.get("action") == "G53":
            origin = dict.fromkeys(self.axes, 0.0)
        unit = 25.4 if modes["units"] == "G20" else 1.0
        return {axis: origin[axis] + value * unit for axis, value in self._axis_words(block).items()}

    def _beyond_soft_limits(self, target: dict[str, float]) -> bool:
        limits = {axis: self.soft_limits(self.axes.index(axis)) for axis in target}
        inside = all(low <= target[axis] <= high for axis, (low, high) in limits.items())
        return bool(self.memory[20]) and not inside

    def _watch_switches(self, target: dict[str, float]) -> None:
        """With hard limits on, a homed axis meets its switch one pull-off from where homing ended."""

        def past_switch(axis: str, position: float) -> float:
            index = self.axes.index(axis)
            return self.side(index) * (position - self.home_position(index)) - self.memory[27]

        beyond = [axis for axis, end in target.items() if self.memory[21] and past_switch(axis, end) > 0]

        def look() -> None:
            position = self.machine.position
            self.switches_closed = "".join(axis for axis in beyond if past_switch(axis, position[axis]) >= 0)
            if self.switches_closed:
                self.alarm()
            elif self.machine.moving:
                self.machine.after(0.002, look)

        if beyond:
            self.machine.after(0.002, look)

    def _axis_words(self, block: Block) -> dict[str, float]:
        return {axis: value for axis, value in block.values.items() if axis in self.axes}

    def _offset(self) -> dict[str, float]:
        return {axis: self._stored_offset[axis] + self._passing_offset[axis] for axis in self.axes}

    def _coordinates(self, values: dict[str, float]) -> str:
        return ",".join(
            f"{values[axis] / 25.4:z.4f}" if self.memory[13] and not self.is_rotary(axis) else f"{values[axis]:z.3f}"
            for axis in self.axes
        )
