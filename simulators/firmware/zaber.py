"""A chain of Zaber devices: as much of the ASCII protocol as the maker's library needs to move them."""

import re
from contextlib import suppress

from drivers.controllers.zaber import address
from simulators.firmware.base import Firmware, Task
from simulators.machine import Machine

_REQUEST = re.compile(r"/((\d+) (\d+) (\d+) ?([^:]*)):([0-9A-F]{2})")


class ZaberFirmware(Firmware):
    """The machine's motors are named as in a rig file. One of them moves at a time."""

    restarts_on_open = False

    def __init__(self, machine: Machine) -> None:
        super().__init__(machine)
        self._axes = {address(axis): axis for axis in machine.motors}
        self._flags: dict[str, set[str]] = {}
        self._active: str | None = None
        self._homing = False
        machine.on_rest = self._came_to_rest

    def greet(self) -> None:
        self._flags = {axis: {"WR"} for axis in self.machine.motors}
        self._active, self._homing, self.machine.holding = None, False, True

    def alarm(self) -> None:
        self.machine.halt()
        self._homing = False
        if self._active:
            self._flags[self._active].add("FS")

    def execute(self, line: str) -> Task:
        yield lambda: True
        request = _REQUEST.fullmatch(line)
        if not request or (sum(request[1].encode("latin-1")) + int(request[6], 16)) % 256:
            return
        device, number = int(request[2]), int(request[3])
        if (axis := self._axes.get((device, number or 1))) is None:
            return
        data = self._obey(axis, request[5])
        verdict = "RJ" if data.startswith("BAD") else "OK"
        state = "BUSY" if self.machine.moving and self._active == axis else "IDLE"
        self.say(f"@{device:02} {number} {request[4]} {verdict} {state} {min(self._flags[axis], default='--')} {data}")

    def _obey(self, axis: str, command: str) -> str:
        motor, flags = self.machine.motors[axis], self._flags[axis]
        if command == "get pos":
            return f"{motor.position + 0.0:.0f}"
        if command in ("warnings", "warnings clear"):
            listed = " ".join([f"{len(flags):02}", *sorted(flags)])
            if command == "warnings clear":
                flags.discard("FS")
            return listed
        if command == "home":
            self._go(axis, motor.position + (motor.load.way_home() or 0.0), homing=True)
        elif command.startswith("move abs "):
            if "WR" not in flags:
                with suppress(ValueError):
                    self._go(axis, int(command.removeprefix("move abs ")), homing=False)
                    return "0"
            return "BADDATA"
        elif command == "stop":
            if self.machine.moving and self._active == axis:
                self._homing = False
                self.machine.pause()
        elif command:
            return "BADCOMMAND"
        return "0"

    def _go(self, axis: str, target: float, *, homing: bool) -> None:
        self.machine.halt()
        self._active, self._homing = axis, homing
        self.machine.go({axis: target})

    def _came_to_rest(self) -> None:
        self.machine.halt()
        if self._homing and self._active:
            motor = self.machine.motors[self._active]
            motor.load.arrive_home()
            motor.position, self._homing = 0.0, False
            self._flags[self._active].discard("WR")
