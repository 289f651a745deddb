"""GRBL's states: holds, resets, alarms and homing. The commands are in `grbl`."""

from simulators.firmware.base import Firmware, Task
from simulators.firmware.grbl_settings import GrblMemory
from simulators.machine import Machine

UNLOCK = "[MSG:'$H'|'$X' to unlock]"
ALARM_DELAY_S = 0.52


class GrblCore(Firmware):
    banner = "Grbl 1.1h ['$' for help]"
    answers_cut_lines = True

    def __init__(self, machine: Machine) -> None:
        super().__init__(machine)
        self.memory = GrblMemory(machine)
        self.state = "Idle"  # or Alarm, Home or Jog; Run and Hold follow from the machine
        self.line_pending = False
        self.mute = False  # homing and critical alarms answer no `?`
        self.switches_closed = ""
        self.homing_cycles = ["Z", "XY"]  # chosen when the firmware is compiled
        self._deaf = False
        machine.on_rest = self._came_to_rest

    def greet(self) -> None:
        self.state = "Alarm" if self.memory[22] else "Idle"
        self.line_pending = False
        self._begin()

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
        self.state, self.mute, self._deaf = "Alarm", True, True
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
        """Each axis ends at minus the pull-off."""
        self.state, self.mute = "Home", True
        motors = self.machine.motors
        for cycle in self.homing_cycles:
            ways = {axis: motors[axis].load.way_home() for axis in cycle}
            search = {axis: 1.5 * self.memory[130 + list(motors).index(axis)] for axis in cycle}
            target = {
                axis: motors[axis].position + (search[axis] if way is None else way) for axis, way in ways.items()
            }
            self.machine.go(target, self.memory[25] / 60)
            yield from self.finish_moves()
            if None in ways.values():
                self._stop_dead()
                self.start(self._restart(9))
                yield lambda: False
            for axis in cycle:
                motors[axis].load.arrive_home()
                motors[axis].position = -self.memory[27]
        self.state, self.mute, self.switches_closed = "Idle", False, ""

    def _soft_reset(self) -> None:
        number = 6 if self.state == "Home" else 3 if self.machine.moving else None
        if number:
            self._stop_dead()
        self.machine.halt()
        self.machine.outputs_off()
        self.start(self._restart(number))

    def _restart(self, alarm: int | None) -> Task:
        if alarm:
            self.state, self.listening = "Alarm", False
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
        elif self.switches_closed and self.memory[21]:
            self.say("[MSG:Check Limits]", UNLOCK)
        else:
            self.say(UNLOCK)

    def _stop_dead(self) -> None:
        self.machine.halt()
        self.machine.holding = False

    def _came_to_rest(self) -> None:
        if self.state == "Jog":
            self.machine.halt()
            self.state = "Idle"
        if self.memory[1] != 255:
            self.machine.after(self.memory[1] / 1000, self._release)

    def _release(self) -> None:
        self.machine.holding = self.machine.moving
