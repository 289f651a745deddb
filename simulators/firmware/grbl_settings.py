"""GRBL's `$` settings. Those of the axes are the machine's motors."""

from collections.abc import Mapping

from simulators.firmware.gcode import Rejected
from simulators.machine import Machine

_DEFAULTS: dict[int, float] = {
    0: 10, 1: 25, 2: 0, 3: 0, 4: 0, 5: 0, 6: 0, 10: 1, 11: 0.01, 12: 0.002, 13: 0, 20: 0, 21: 0, 22: 0, 23: 0,
    24: 25, 25: 500, 26: 250, 27: 1, 30: 1000, 31: 0, 32: 0,
}  # fmt: skip
_FRACTIONAL = (11, 12, 24, 25, 27)
_OF_MOTOR = {100: ("steps_per_unit", 1), 110: ("top_speed", 60), 120: ("acceleration", 1)}


class GrblMemory:
    def __init__(self, machine: Machine, extra: Mapping[int, float]) -> None:
        self.blank = False  # as on a newly flashed board
        self._motors = list(machine.motors.values())
        self._values = _DEFAULTS | dict(extra)
        for index, motor in enumerate(self._motors):
            self._values[130 + index] = 200.0
            for first, (name, factor) in _OF_MOTOR.items():
                self._values[first + index] = getattr(motor, name) * factor

    def __getitem__(self, number: int) -> float:
        return self._values[number]

    def __setitem__(self, number: int, value: float) -> None:
        of_motor = _OF_MOTOR.get(number - number % 10)
        if number not in self._values:
            raise Rejected(3)
        if value < 0 or (of_motor and value == 0):
            raise Rejected(4)
        if number == 20 and value and not self._values[22]:
            raise Rejected(10)
        self._values[number] = value
        if of_motor:
            setattr(self._motors[number % 10], of_motor[0], value / of_motor[1])

    def flag(self, number: int, mask: int) -> bool:
        return bool(int(self._values[number]) & mask)

    def listing(self) -> list[str]:
        return [
            f"${number}={value:.{3 if number in _FRACTIONAL or 100 <= number < 200 else 0}f}"
            for number, value in sorted(self._values.items())
        ]
