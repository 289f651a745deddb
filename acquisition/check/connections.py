"""Whether each device answers. Nothing moves, and only what the rig file names is opened."""

import shutil
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

from serial.tools import list_ports

from acquisition.check.findings import Finding
from drivers.assembly import Hardware
from drivers.cameras.gphoto2 import detected_cameras
from drivers.controller import MotorFacts
from drivers.errors import DeviceError, DeviceTimeout, FrozenPicture, RigFileError, WrongBaudRate
from drivers.rig_file import RigFile
from drivers.serial_line import LineSettings
from drivers.settings import AxisSettings, ControllerSettings
from drivers.travel import past_switch, require_clear_of_switch
from viewsphere_core.errors import ViewsphereError

USUAL_BAUDS = (115200, 250000, 57600, 9600)


def list_devices() -> Iterator[Finding]:
    ports = [f"{port.device} ({port.description})" for port in list_ports.comports() if port.hwid != "n/a"]
    yield Finding("ok", "ports", ", ".join(ports) or "The system lists no serial port.")
    names = sorted(Path("/sys/class/video4linux").glob("video*/name"))
    cameras = [f"/dev/{name.parent.name} ({name.read_text(errors='replace').strip()})" for name in names]
    if shutil.which("gphoto2"):
        with suppress(DeviceError):
            cameras += [f"{camera} (gphoto2)" for camera in detected_cameras()]
    yield Finding("ok", "cameras", ", ".join(cameras) or "The system lists no camera. Webcams count from 0.")


def check_connections(file: RigFile, hardware: Hardware) -> Iterator[Finding]:
    for name, settings in file.controllers.items():
        topic = f"controllers.{name}"
        try:
            motors = _connect(file, hardware, name, settings)
            yield Finding("ok", topic, f"It answers as {settings.driver}.")
            for part, motor in motors.items():
                yield from _judge_homing(part, file.axes[part], motor)
        except ViewsphereError as error:
            # At a wrong rate a controller may also stay silent, having understood nothing.
            baud = _working_baud(file, hardware, name) if isinstance(error, WrongBaudRate | DeviceTimeout) else None
            advice = f"The baud rate is wrong: it answers at {baud}. Set {topic}.baud: {baud}."
            yield Finding("problem", topic, advice if baud else str(error))
    try:
        with closing(hardware.camera(file.camera)) as camera:
            height, width = camera.capture().image.shape[:2]
        yield Finding("ok", "camera", f"It sends {width}x{height} pictures.")
    except ViewsphereError as error:
        lamps_still_off = isinstance(error, FrozenPicture) and file.lamps
        if not lamps_still_off:
            yield Finding("problem", "camera", str(error))


def _connect(file: RigFile, hardware: Hardware, name: str, settings: ControllerSettings) -> dict[str, MotorFacts]:
    with closing(hardware.controller(name, settings)) as controller:
        controller.connect()
        return {part: controller.motor(axis.axis) for part, axis in file.axes.items() if axis.controller == name}


def _judge_homing(part: str, axis: AxisSettings, motor: MotorFacts) -> Iterator[Finding]:
    if axis.homing != "switch":
        return
    topic = f"{part}.homing"
    if motor.homing_caution:
        yield Finding("warning", topic, motor.homing_caution)
    if motor.switch is None:
        return
    try:
        require_clear_of_switch(part, axis, motor.switch)
    except RigFileError as error:
        yield Finding("problem", topic, str(error))
        return
    if part == "arm" and (past := past_switch(axis, motor.switch)):
        yield Finding("warning", topic, f"arm.limits reach {past:.1f}° beyond the switch. Narrow them.")
    low, high = axis.limits or (0.0, 360.0)
    if (needed := min(high - low, 360) * abs(axis.units_per_turn) / 360) > motor.switch.search:
        yield Finding(
            "warning",
            topic,
            f"From some angles the switch lies further than the controller seeks it. Set the travel of {axis.axis} "
            f"($130 for X, $131 for Y and so on) to {needed:.6g}.",
        )


def _working_baud(file: RigFile, hardware: Hardware, name: str) -> int | None:
    settings = file.controllers[name]
    if not isinstance(settings, LineSettings) or "://" in settings.port:
        return None
    for baud in USUAL_BAUDS:
        with suppress(ViewsphereError):
            if baud != settings.baud:
                _connect(file, hardware, name, settings.model_copy(update={"baud": baud}))
                return baud
    return None
