"""Builds the board that a rig file describes: its motors, their loads, and the firmware that runs it."""

from collections.abc import Callable, Mapping

from drivers.errors import RigFileError
from drivers.rig_file import RigFile
from simulators.devices import Bench
from simulators.firmware.base import Firmware
from simulators.firmware.grbl import GrblFirmware
from simulators.firmware.grblhal import GrblHalFirmware
from simulators.firmware.horus import HorusFirmware
from simulators.firmware.marlin import MarlinFirmware
from simulators.firmware.zaber import ZaberFirmware
from simulators.machine import Machine, Motor
from simulators.mechanics import Arm, Table, switch_side

STEPS_PER_DEGREE = 40.0
CICLOP_STEPS_PER_DEGREE = 3200 / 360
SECONDS_TO_TOP_SPEED = 0.25

FIRMWARES: dict[str, tuple[Callable[[Machine], Firmware], str]] = {
    "ciclop": (HorusFirmware, HorusFirmware.axes),
    "grbl": (GrblFirmware, GrblFirmware.axes),
    "grblhal": (GrblHalFirmware, GrblHalFirmware.axes),
    "marlin": (MarlinFirmware, MarlinFirmware.axes),
    "zaber": (ZaberFirmware, ""),
}
"""By driver, with the axes that the board has whether or not they are used."""


def build_machine(file: RigFile, controller: str, bench: Bench) -> Machine:
    driver = file.controllers[controller].driver
    fixed_axes = FIRMWARES[driver][1] if driver in FIRMWARES else ""
    motors = {axis: Motor(250.0, 500 / 60, 10.0) for axis in fixed_axes}
    for part, axis in file.axes.items():
        if axis.controller == controller and (axis.axis.upper() in motors or not fixed_axes):
            scale = abs(axis.units_per_turn) / 360
            steps = {"zaber": scale, "ciclop": CICLOP_STEPS_PER_DEGREE}.get(driver, STEPS_PER_DEGREE) / scale
            load = (Table if part == "table" else Arm)(axis, bench.world, bench.faults)
            speed = axis.speed * scale
            motors[axis.axis.upper()] = Motor(steps, speed, speed / SECONDS_TO_TOP_SPEED, load)
    machine = Machine(motors, bench.clock.now())
    if file.lamps and file.lamps.controller == controller:

        def light(output: str, level: float) -> None:
            if output in bench.world.lamp_levels:
                bench.world.lamp_levels[output] = level

        machine.on_output = light
    return machine


def build_firmware(file: RigFile, controller: str, machine: Machine, changes: Mapping[str, float]) -> Firmware | None:
    """Set up to suit the rig file, and then changed as asked. None for a driver that has no emulator."""
    driver = file.controllers[controller].driver
    if driver not in FIRMWARES:
        return None
    firmware = FIRMWARES[driver][0](machine)
    switched = {a.axis.upper(): a for a in file.axes.values() if a.controller == controller and a.homing == "switch"}
    if isinstance(firmware, MarlinFirmware):
        firmware.home_sides |= {letter: switch_side(axis) for letter, axis in switched.items() if axis.limits}
    if isinstance(firmware, GrblFirmware) and switched:
        axes = {index: switched[letter] for index, letter in enumerate(firmware.axes) if letter in switched}
        firmware.homing_cycles = ["".join(firmware.axes[index] for index in axes)]
        firmware.memory[22] = 1
        firmware.memory[23] = sum(1 << index for index, axis in axes.items() if switch_side(axis) < 0)
        firmware.memory[25] = 60 * max(motor.top_speed for motor in machine.motors.values())
        for index, axis in axes.items():
            firmware.memory[130 + index] = abs(axis.units_per_turn)
    for name, value in changes.items():
        try:
            firmware.configure(name, value)
        except ValueError as error:
            raise RigFileError(f"simulation.firmware.{controller}.{name}: {error}.") from None
    return firmware
