"""From a rig file to open devices."""

import threading
from contextlib import ExitStack, closing
from functools import partial
from typing import Protocol

from drivers.axis import MotorAxis
from drivers.board import Board
from drivers.cameras.metering import LampMeteredCamera
from drivers.clock import WallClock
from drivers.controller import Controller
from drivers.devices import Axis, Camera, Clock, Rig
from drivers.hand import HandAxis, Operator, Terminal
from drivers.lamps import OutputLamps
from drivers.rig_file import RigFile
from drivers.settings import HAND, CameraSettings, ControllerSettings


class Hardware(Protocol):
    """What stands behind a rig file: the real devices, or a simulation of them."""

    @property
    def clock(self) -> Clock: ...

    @property
    def operator(self) -> Operator: ...

    def controller(self, name: str, settings: ControllerSettings) -> Controller: ...

    def camera(self, settings: CameraSettings) -> Camera: ...


class RealHardware:
    def __init__(self, operator: Operator | None = None) -> None:
        self.clock = WallClock()
        self.operator = operator or Terminal()

    def controller(self, name: str, settings: ControllerSettings) -> Controller:
        return settings.open(self.clock)

    def camera(self, settings: CameraSettings) -> Camera:
        return settings.open(self.clock)


def assemble(file: RigFile, hardware: Hardware, stop: threading.Event | None = None, *, home: bool = False) -> Rig:
    """Open every device. Nothing stays open after a failure.

    No motor moves unless `home` is set: a rig with homing switches homes before its first move instead.
    Setting `stop` ends any motion, this first homing included.
    """
    boards: dict[str, Board] = {}
    with ExitStack() as opened:

        def board(name: str) -> Board:
            if name not in boards:
                controller = hardware.controller(name, file.controllers[name])
                boards[name] = Board(opened.enter_context(closing(controller)))
            return boards[name]

        camera: Camera = opened.enter_context(closing(hardware.camera(file.camera)))
        axes: dict[str, Axis] = {}
        motors: list[tuple[bool, MotorAxis]] = []
        for part, settings in file.axes.items():
            if settings.controller == HAND:
                axes[part] = HandAxis(part, settings, hardware.operator)
            else:
                axes[part] = motor = MotorAxis(
                    part,
                    settings,
                    board(settings.controller),
                    hardware.clock,
                    hardware.operator,
                    stop or threading.Event(),
                )
                motors.append((settings.homing != "switch", motor))
        lamps = OutputLamps(file.lamps, board(file.lamps.controller), hardware.clock) if file.lamps else None
        if lamps and file.camera.meters_on_opening:
            camera = LampMeteredCamera(camera, partial(hardware.camera, file.camera), lamps)
        # A homing cycle may move the other axes too, so those with a switch go first.
        in_order = [motor for _, motor in sorted(motors, key=lambda entry: entry[0])]
        if home or all(moves_nothing for moves_nothing, _ in motors):
            _start(in_order)
        else:
            for motor in in_order:
                motor.first_homing = partial(_start, in_order)
        opened.pop_all()
    return Rig(
        table=axes["table"],
        arm=axes.get("arm"),
        lamps=lamps,
        camera=camera,
        clock=hardware.clock,
        settle_s=file.settle,
        fixed_elevation=file.elevation or 0.0,
        exposure_s=file.camera.capture_s,
        by_hand=any(axis.controller == HAND for axis in file.axes.values()),
    )


def _start(motors: list[MotorAxis]) -> None:
    for motor in motors:
        motor.start()
    for motor in motors:
        motor.first_homing = None
