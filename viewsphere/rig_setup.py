"""Setting a rig up: checking it, calibrating it, and putting a simulated one behind real ports."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Any, cast

import yaml

from acquisition import check
from acquisition.calibration import Measurement, calibrate, judge_angles
from acquisition.charuco import SQUARE_MM, CharucoBoard
from acquisition.check import Finding
from acquisition.store import atomic_write
from drivers.calibration_file import CalibrationFile, calibration_path
from drivers.errors import DeviceError, RigFileError
from drivers.hand import Operator
from drivers.rig_file import RigFile
from drivers.settings import HAND
from drivers.yaml_file import validate
from viewsphere.rigs import load_rig

if TYPE_CHECKING:
    from simulators.simulation import Simulation

Progress = Callable[[int, int], None]
STREAM_LATENCY_S = 0.3
SIMULATED_SQUARE_MM = 26.0  # large enough for the default picture of 256 pixels


def check_rig(
    path: str | Path, *, operator: Operator | None = None, progress: Progress | None = None, stop: Event | None = None
) -> Iterator[Finding]:
    """Try every device; if all answer, home the rig and turn the table once. An object should stand on it.

    Setting `stop` from another thread brakes the motors and ends the check.
    """
    loaded = load_rig(path)
    if loaded.simulation is None:
        yield from check.list_devices()
    with loaded.hardware(operator) as hardware:
        connected = True
        for finding in check.check_connections(loaded.file, hardware):
            connected &= finding.level != "problem"
            yield finding
        if connected:
            try:
                with loaded.open(hardware, home=True, stop=stop) as rig:
                    yield from check.check_rig(rig, loaded.file, progress)
            except (DeviceError, RigFileError) as error:
                yield Finding("problem", "rig", str(error))


def calibrate_rig(
    path: str | Path,
    *,
    square_mm: float = SQUARE_MM,
    operator: Operator | None = None,
    progress: Progress | None = None,
    stop: Event | None = None,
) -> tuple[Measurement, list[Finding]]:
    """Measure the rig with the board on its table, and save the result beside the rig file.

    A simulated rig lays the board itself and saves nothing, since it knows its true geometry. `stop` brakes.
    """
    loaded = load_rig(path)
    board = CharucoBoard(SIMULATED_SQUARE_MM if loaded.simulation else square_mm)
    with loaded.hardware(operator) as hardware, loaded.open(hardware, calibrated=False, home=True, stop=stop) as rig:
        if loaded.simulation:
            lay_board(cast("Simulation", hardware))
        measured = calibrate(rig, board, progress)
    if rig.calibration:
        focal, distance = rig.calibration.intrinsics.fx, rig.calibration.distance_mm
        outcome = f"Nothing is saved. The truth: focal length {focal:.1f} pixels, distance {distance:.1f} mm."
    else:
        with atomic_write(calibration_path(loaded.path)) as file:
            file.write(CalibrationFile.of(measured.calibration, measured.size).text().encode())
        outcome = f"Saved in {calibration_path(loaded.path)}. Every capture from now on keeps it."
    return measured, [*judge_angles(measured, loaded.file), Finding("ok", "calibration", outcome)]


def lay_board(simulation: "Simulation") -> None:
    """Put the board on a simulated table as a person would: a little turned, and off centre."""
    from simulators.render import Mesh

    board = CharucoBoard(SIMULATED_SQUARE_MM)
    sheet = Mesh.from_picture(board.picture(), board.side_mm, board.side_mm)
    simulation.world.lay(sheet, turn=20.0, shift_mm=(6.0, -4.0))


@contextmanager
def simulate_rig(path: str | Path, out: Path, **simulation: Any) -> Iterator["Simulation"]:
    """Emulate a rig file's hardware in real time, on pseudo-terminals and a video stream on loopback.

    `out` becomes a rig file by which any program reaches that hardware as if it were real. It is removed afterwards.
    """
    from simulators.simulation import Simulation
    from simulators.video_stream import VideoStream

    loaded = load_rig(path, simulation=simulation | {"realtime": True})
    assert loaded.simulation is not None
    content = _with_firmware(loaded.file)
    with (
        closing(Simulation(validate(content, RigFile, str(loaded.path)), loaded.simulation)) as hardware,
        closing(VideoStream(hardware.bench)) as stream,
    ):
        for name, controller in content["controllers"].items():
            controller["port"] = str(hardware.pty(name))
        content["camera"] = {"driver": "opencv", "source": stream.address, "latency": STREAM_LATENCY_S}
        hardware.faults.armed = True
        with out.open("x", encoding="utf-8") as file:
            yaml.safe_dump(content, file, sort_keys=False, allow_unicode=True)
        try:
            yield hardware
        finally:
            out.unlink(missing_ok=True)


def _with_firmware(file: RigFile) -> dict[str, Any]:
    """The rig file's content, with grblHAL in place of each controller that has no emulator."""
    from simulators.wiring import FIRMWARES

    if any(axis.controller == HAND for axis in file.axes.values()):
        raise RigFileError("An axis turned by hand has no port to emulate. Add `simulation:` to the rig file instead.")
    content = file.model_dump(mode="json", exclude_none=True)
    plain = [name for name, controller in file.controllers.items() if controller.driver not in FIRMWARES]
    content["controllers"] |= {name: {"driver": "grblhal", "port": "emulated"} for name in plain}
    for part, letter in (("table", "X"), ("arm", "Y")):
        if part in content and content[part]["controller"] in plain:
            content[part]["axis"] = letter
    if file.lamps and file.lamps.controller in plain:
        renamed = dict(zip(file.lamps.outputs, ("spindle", "coolant", "mist"), strict=False))
        content["lamps"]["illuminations"] = {
            name: {renamed.get(output, output): level for output, level in levels.items()}
            for name, levels in file.lamps.illuminations.items()
        }
    return content
