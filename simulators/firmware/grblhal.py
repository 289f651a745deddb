"""Where grblHAL differs from GRBL 1.1h."""

import math
from collections.abc import Mapping

from simulators.firmware.base import Task
from simulators.firmware.gcode import Rejected
from simulators.firmware.grbl import REPORTS_PER_OFFSET, GrblFirmware

HOMING_ON, HOMING_REQUIRED, ORIGIN_AT_HOME, LOCK_OVERRIDE = 1, 4, 8, 64  # flags in $22
ALARM_NUMBER_SHOWN = 1024  # in $10
MUST_HOME = 11


class GrblHalFirmware(GrblFirmware):
    """A four-axis build on a native-USB board, which does not restart when its port is opened."""

    banner = "GrblHAL 1.1f ['$' or '$HELP' for help]"
    axes = "XYZA"
    extended = True
    answers_cut_lines = False
    restarts_on_open = False
    extra_settings: Mapping[int, float] = {10: 511, 376: 1}  # A is rotary
    identity = (
        "[VER:1.1f.20260817:]",
        "[OPT:VNML+,100,1024,4,0]",
        "[AXS:4:XYZA]",
        "[NEWOPT:ENUMS,RT+,TC,SED]",
        "[FIRMWARE:grblHAL]",
        "[SIGNALS:D]",
        "[NVS STORAGE:*EEPROM]",
        "[DRIVER:Simulator]",
        "[DRIVER VERSION:260324]",
    )

    def locks_at_start(self) -> bool:
        return False  # `announce_lock` does it, after every reset

    def complaints_of_blank_memory(self) -> tuple[list[str], list[str]]:
        return ["error:7"], []

    def announce_lock(self) -> None:
        if not self._must_home():
            super().announce_lock()
            return
        if (self.state, self.alarm_number) != ("Alarm", MUST_HOME):
            self.state, self.alarm_number = "Alarm", MUST_HOME
            self.say(f"ALARM:{MUST_HOME}")
        self.say("[MSG:Homing cycle required]")

    def unlock(self) -> None:
        if self.state == "Alarm" and self._must_home() and not self.memory.flag(22, LOCK_OVERRIDE):
            raise Rejected(46)
        super().unlock()

    def shown_state(self) -> str:
        numbered = self.state == "Alarm" and self.memory.flag(10, ALARM_NUMBER_SHOWN)
        return f"Alarm:{self.alarm_number}" if numbered else super().shown_state()

    def home_position(self, index: int) -> float:
        return 0.0 if self.memory.flag(22, ORIGIN_AT_HOME) else super().home_position(index)

    def soft_limits(self, index: int) -> tuple[float, float]:
        """With hard limits on, they keep a pull-off clear of the switch."""
        travel, margin = self.memory[130 + index], self.memory[27] * self.memory.flag(21, 1)
        if not travel:
            return -math.inf, math.inf
        if not self.memory.flag(22, ORIGIN_AT_HOME):
            return margin - travel, -margin
        return (0.0, travel - margin) if self.side(index) < 0 else (margin - travel, 0.0)

    def is_rotary(self, axis: str) -> bool:
        return axis == "A" and self.memory.flag(376, 1)

    def clear_modes(self) -> None:
        super().clear_modes()
        self._sticky_error: Rejected | None = None

    def execute(self, line: str) -> Task:
        if not line.strip() or line.lstrip().startswith("$"):
            self._sticky_error = None
        yield from super().execute(line)

    def run_gcode(self, text: str) -> Task:
        if self._sticky_error:
            raise self._sticky_error
        try:
            yield from super().run_gcode(text)
        except Rejected as error:
            self._sticky_error = error
            raise

    def interrupt(self, byte: int) -> bool:
        if byte == 0x87:
            self.say(self.report(full=True))
        return super().interrupt(byte)

    def end_length(self, end: bytearray) -> int:
        return 2 if end == b"\r\n" else 1

    def optional_fields(self, count: int, offset: str, *, full: bool) -> list[str]:
        rare = ["Ov:100,100,100", "A:", "TLR:0"]
        return [offset, *rare, "FW:grblHAL"] if full else {0: rare, 1: [offset]}.get(count % REPORTS_PER_OFFSET, [])

    def modes_line(self) -> str:
        return super().modes_line().replace("G94", "G94 G40 G49 G98 G50").replace("]", ".]")

    def _must_home(self) -> bool:
        return self.memory.flag(22, HOMING_ON) and self.memory.flag(22, HOMING_REQUIRED) and not self.homed
