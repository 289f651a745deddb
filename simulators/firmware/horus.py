"""horus-fw 0.2, the firmware of the BQ Ciclop."""

from simulators.firmware.base import Firmware, Task
from simulators.firmware.gcode import Rejected, significant, words
from simulators.machine import Machine

LASER_TIMER_S = 255.0
_COMMANDS = ("G1", "G50", "M17", "M18", "M70", "M71")
_GENERAL_SETTINGS = (
    "$0=10 (step pulse, usec)",
    "$1=25 (step idle delay, msec)",
    "$2=0 (step port invert mask:00000000)",
    "$3=6 (dir port invert mask:00000110)",
    "$4=0 (step enable invert, bool)",
    "$5=0 (limit pins invert, bool)",
    "$6=0 (probe pin invert, bool)",
    "$10=3 (status report mask:00000011)",
    "$11=0.020 (junction deviation, deg)",
    "$12=0.002 (arc tolerance, deg)",
    "$13=0 (report inches, bool)",
    "$14=1 (auto start, bool)",
    "$20=0 (soft limits, bool)",
    "$21=0 (hard limits, bool)",
    "$22=0 (homing pull-off, mm)",
)


class HorusFirmware(Firmware):
    axes = "X"

    def __init__(self, machine: Machine) -> None:
        super().__init__(machine)
        self._motor = machine.motors["X"]
        self._feed = 0.0
        self._hold_motor = self._line_pending = self._locked = False
        self._lit_at: dict[str, float] = {}

    def greet(self) -> None:
        self._line_pending = self._locked = False
        self._begin()

    def interrupt(self, byte: int) -> bool:
        if byte == ord("?"):
            position = f"{self._motor.position + 0.0:.3f},0.000,0.000"
            self.say(f"<{self._state()},MPos:{position},WPos:{position}>")
        elif byte == ord("!"):
            if self.machine.moving:
                self.machine.pause()
        elif byte == ord("~"):
            self.machine.resume()
        elif byte == 0x18:
            self._reset()
        else:
            return False
        return True

    def alarm(self) -> None:
        """Having no switches, it knows only the reset while moving."""
        self._reset()

    def execute(self, line: str) -> Task:
        self._line_pending = True
        try:
            text = significant(line)
            if text == "$$":
                self._list_settings()
            elif text == "$X":
                self._locked = False
            elif text:
                yield from self._run_gcode(text)
            self.say("ok")
        except Rejected as error:
            self.say("error: " + {9: "Alarm lock", 22: "Undefined feed rate"}.get(error.number, "Unsupported command"))
        self._line_pending = False

    def _run_gcode(self, text: str) -> Task:
        if self._locked:
            raise Rejected(9)
        (letter, number), *rest = words(text)
        command, values = f"{letter}{number:g}", dict(rest)
        if command not in _COMMANDS or values.keys() - set("FTX"):
            raise Rejected(20)
        self._feed = max(values.get("F", self._feed), 0.0)
        if command == "G1":
            if not self._feed:
                raise Rejected(22)
            if "X" in values:
                self.machine.go({"X": values["X"]}, self._feed)
                yield from self.finish_moves()
        elif command == "G50":
            self._motor.position = 0.0
        elif command in ("M17", "M18"):
            self._hold_motor = command == "M17"
        else:
            self._switch_laser(f"laser{values.get('T', 0):g}", lit=command == "M71")
        self.machine.holding = self._hold_motor

    def _switch_laser(self, output: str, *, lit: bool) -> None:
        def expire() -> None:
            if self.machine.now >= self._lit_at[output] + LASER_TIMER_S - 1e-3:
                self.machine.set_output(output, 0.0)

        if lit and not self.machine.outputs.get(output):
            self._lit_at[output] = self.machine.now
            self.machine.after(LASER_TIMER_S, expire)
        self.machine.set_output(output, float(lit))

    def _list_settings(self) -> None:
        motor = self._motor
        self.say(*_GENERAL_SETTINGS)
        for first, value, meaning in (
            (100, motor.steps_per_unit, "{}, step/deg"),
            (110, motor.top_speed, "{} max rate, deg/sec"),
            (120, motor.acceleration, "{} accel, deg/sec^2"),
            (130, 1080.0, "{} max travel, deg"),
        ):
            self.say(*(f"${first + index}={value:.3f} ({meaning.format(axis)})" for index, axis in enumerate("xyz")))

    def _state(self) -> str:
        if self.machine.paused:
            return "Hold" if self.machine.moving else "Queue"
        return "Alarm" if self._locked else "Run" if self.machine.moving else "Idle"

    def _reset(self) -> None:
        if self.machine.moving:
            self._locked = True
            self.say("ALARM: Abort during cycle")
        if self._line_pending:
            self.say("ok")
        self._line_pending = False
        self.machine.halt()
        self._begin()
        self.start(self.serve())

    def _begin(self) -> None:
        self._feed, self._hold_motor, self.machine.holding = 0.0, False, False
        self.machine.outputs_off()
        self.say("", "Horus 0.2 ['$' for help]")
