"""GRBL's states: holds, resets, alarms and homing. The commands are in `grbl`."""

import re
from collections.abc import Mapping

from simulators.firmware.base import Firmware, Task
from simulators.firmware.gcode import Rejected
from simulators.firmware.grbl_settings import GrblMemory
from simulators.machine import Machine

UNLOCK = "[MSG:'$H'|'$X' to unlock]"
ALARM_DELAY_S = 0.52


class GrblCore(Firmware):
    banner = "Grbl 1.1h ['$' for help]"
    answers_cut_lines = True
    extra_settings: Mapping[int, float] = {}

    def __init__(self, machine: Machine) -> None:
        super().__init__(machine)
        self.memory = GrblMemory(machine, self.extra_settings)
        self.state = "Idle"  # or Alarm, Home or Jog; Run and Hold follow from the machine
        self.alarm_number = 0
        self.homed = False
        self.line_pending = False
        self.mute = False  # homing and critical alarms answer no `?`
        self.switches_closed = ""
        self.homing_cycles = ["Z", "XY"]  # chosen when the firmware is compiled
        self._deaf = False
        machine.on_rest = self._came_to_rest

    def configure(self, name: str, value: float) -> None:
        try:
            if not re.fullmatch(r"\$\d+", name):
                raise Rejected(3)
            self.memory[int(name[1:])] = value
        except Rejected as error:
            raise ValueError(f"the firmware answers error:{error.number}; give settings such as $23") from None

    def greet(self) -> None:
        self.state, self.alarm_number = "Alarm" if self.locks_at_start() else "Idle", 0
        self.line_pending = self.homed = False
        blank, self.memory.blank = self.memory.blank, False
        before, after = self.complaints_of_blank_memory() if blank else ([], [])
        self.say(*before)
        self._begin()
        self.say(*after)

    def locks_at_start(self) -> bool:
        return self.memory.flag(22, 1)

    def complaints_of_blank_memory(self) -> tuple[list[str], list[str]]:
        """Before the banner, and after it."""
        return ["error:7", *self.memory.listing()], [">:error:7"] * 2

    def home_position(self, index: int) -> float:
        """The machine position at which that axis's homing ends."""
        return self.memory[27] - self.memory[130 + index] if self.side(index) < 0 else -self.memory[27]

    def side(self, index: int) -> int:
        """The direction in which that axis seeks its switch."""
        return -1 if self.memory.flag(23, 1 << index) else 1

    def announce_lock(self) -> None:
        """After the banner."""
        if self.state == "Alarm":
            self.say(*["[MSG:Check Limits]"] * bool(self.switches_closed and self.memory[21]), UNLOCK)

    def clear_modes(self) -> None:
        """Whatever a reset forgets."""

    def report(self, *, full: bool) -> str:
        raise NotImplementedError

    def shown_state(self) -> str:
        if self.machine.paused and self.state != "Jog":
            return "Hold:1" if self.machine.moving else "Hold:0"
        return "Run" if self.machine.moving and self.state == "Idle" else self.state

    def interrupt(self, byte: int) -> bool:
        if byte == 0x18:
            if not self._deaf:
                self._soft_reset()
        elif byte == ord("?"):
            if not self.mute:
                self.say(self.report(full=False))
        elif byte == ord("!") or (byte == 0x85 and self.state == "Jog"):
            if self.state in ("Idle", "Jog") and not self.mute:
                self.machine.pause()
        elif byte == ord("~"):
            self.machine.resume()
        else:
            return byte >= 0x80
        return True

    def alarm(self) -> None:
        if self.listening:
            self._stop_dead()
            self.start(self.critical(1))

    def critical(self, number: int) -> Task:
        """Nothing but a reset is answered, and at first not even that."""
        self.state, self.alarm_number, self.mute, self._deaf = "Alarm", number, True, True
        self.machine.outputs_off()
        self.say(f"ALARM:{number}")
        yield from self.sleep(ALARM_DELAY_S)
        self._deaf = False
        self.say("[MSG:Reset to continue]")
        yield lambda: False

    def breach_soft_limit(self) -> Task:
        if self.machine.moving:
            self.machine.pause()
            yield lambda: not self.machine.moving
            self._stop_dead()
        yield from self.critical(2)

    def home(self) -> Task:
        """Each cycle's axes seek their switches in the direction of $23, for 1.5 times the longest travel."""
        self.state, self.mute = "Home", True
        motors = self.machine.motors
        for cycle in self.homing_cycles:
            indices = {axis: list(motors).index(axis) for axis in cycle}
            search = 1.5 * (max(self.memory[130 + index] for index in indices.values()) or 360)
            target, found = {}, True
            for axis, index in indices.items():
                way = motors[axis].load.way_home(self.side(index))
                if way is None or abs(way) > search:
                    way, found = self.side(index) * search, False
                target[axis] = motors[axis].position + way
            self.machine.go(target, self.memory[25] / 60)
            yield from self.finish_moves()
            if not found:
                self._stop_dead()
                self.start(self._restart(9))
                yield lambda: False
            for axis, index in indices.items():
                motors[axis].load.arrive_home()
                motors[axis].position = self.home_position(index)
        self.state, self.mute, self.switches_closed, self.homed = "Idle", False, "", True

    def _soft_reset(self) -> None:
        number = 6 if self.state == "Home" else 3 if self.machine.moving else None
        if number:
            self._stop_dead()
        self.machine.halt()
        self.machine.outputs_off()
        self.start(self._restart(number))

    def _restart(self, alarm: int | None) -> Task:
        if alarm:
            self.state, self.alarm_number, self.listening = "Alarm", alarm, False
            self.say(f"ALARM:{alarm}")
            yield from self.sleep(ALARM_DELAY_S)
        if self.line_pending and self.answers_cut_lines:
            self.say("ok")
        self.line_pending = False
        self._begin()
        yield from self.serve()

    def _begin(self) -> None:
        self.mute = self._deaf = False
        self.machine.holding = self.memory[1] == 255
        self.clear_modes()
        self.say("", self.banner)
        if self.state != "Alarm":
            self.state = "Idle"
        self.announce_lock()

    def _stop_dead(self) -> None:
        self.machine.halt()
        self.machine.holding = self.homed = False

    def _came_to_rest(self) -> None:
        if self.state == "Jog":
            self.machine.halt()
            self.state = "Idle"
        if self.memory[1] != 255:
            self.machine.after(self.memory[1] / 1000, self._release)

    def _release(self) -> None:
        self.machine.holding = self.machine.moving
