"""Opens the rig that a rig file describes, real or simulated."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Any, cast

from drivers.assembly import Hardware, RealHardware, assemble
from drivers.calibration_file import CalibratedCamera, CalibrationFile, calibration_path
from drivers.devices import Rig
from drivers.errors import RigFileError
from drivers.hand import Operator
from drivers.rig_file import RigFile
from drivers.yaml_file import read_mapping, validate

if TYPE_CHECKING:
    from simulators.simulation import Simulation, SimulationSettings

_PACKAGE = Path(__file__).parent


def shipped_configs() -> dict[str, Path]:
    folder = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"
    return {path.stem: path for path in sorted(folder.glob("*.yaml")) if "." not in path.stem}


def shipped_config(name: str) -> Path:
    """One of the commented rig files that come with viewsphere, such as "simulated" or "grbl"."""
    configs = shipped_configs()
    if name.removesuffix(".yaml") not in configs:
        raise RigFileError(f"No rig file named {name!r} comes with viewsphere. Choose from: {', '.join(configs)}.")
    return configs[name.removesuffix(".yaml")]


@dataclass(frozen=True)
class LoadedRig:
    """A rig file, read and checked. No device has been touched."""

    path: Path
    file: RigFile
    simulation: "SimulationSettings | None"

    @contextmanager
    def hardware(self, operator: Operator | None = None) -> Iterator[Hardware]:
        """A simulated rig brings its own hand, which waits for the `operator` to confirm each angle."""
        if self.simulation is None:
            yield RealHardware(operator)
            return
        from simulators.simulation import Simulation

        with closing(Simulation(self.file, self.simulation)) as simulation:
            if operator:
                simulation.operator.prompt = operator.set_angle
            yield simulation

    @contextmanager
    def open(
        self, hardware: Hardware, *, calibrated: bool = True, home: bool = False, stop: Event | None = None
    ) -> Iterator[Rig]:
        """Real motors stand still until they are sent somewhere, unless `home` is set.

        A simulated rig is homed at once, and its calibration is its world's truth.
        """
        if not isinstance(hardware, RealHardware):
            simulation = cast("Simulation", hardware)
            simulation.faults.armed = False
            with closing(assemble(self.file, simulation, stop, home=True)) as rig:
                simulation.faults.armed = True
                yield replace(rig, calibration=simulation.world.calibration, place=simulation.place)
            return
        path = calibration_path(self.path)
        stored = validate(read_mapping(path), CalibrationFile, str(path)) if calibrated and path.exists() else None
        with closing(assemble(self.file, hardware, stop, home=home)) as rig:
            if stored:
                camera = CalibratedCamera(rig.camera, stored.size, path)
                rig = replace(rig, calibration=stored.calibration, camera=camera)
            yield rig


def load_rig(path: str | Path, *, simulation: Mapping[str, Any] | None = None) -> LoadedRig:
    """`path` may be the bare name of a shipped file. `simulation` adds to that section, or supplies it."""
    name = Path(path).as_posix()
    shipped = name in shipped_configs() or name == "configs/simulated.yaml"
    path = shipped_config(Path(name).name) if shipped and not Path(path).is_file() else Path(path)
    content = read_mapping(path)
    simulated = "simulation" in content or simulation is not None
    section = content.pop("simulation", None) or {}
    file = validate(content, RigFile, str(path))
    return LoadedRig(path, file, _simulation_settings(path, section, simulation or {}) if simulated else None)


@contextmanager
def open_rig(path: str | Path, *, object_name: str | None = None, operator: Operator | None = None) -> Iterator[Rig]:
    """The rig's devices. Opening moves no motor: the first move homes. Leaving stops them and turns the lamps off.

    `operator` is asked to move what has no motor; by default that is whoever sits at the terminal.
    A simulated rig puts `object_name` on its table, unless the file pins an object.
    """
    loaded = load_rig(path)
    with loaded.hardware(operator) as hardware, loaded.open(hardware) as rig:
        if rig.place and object_name is not None:
            rig.place(object_name)
        yield rig


class SimulatedRig:
    """Any rig file on simulated hardware, with the truth and the faults in reach. For tests.

    Keywords are those of the `simulation` section, as in `SimulatedRig("grbl", size=64, faults={"reboot": 0.1})`.
    """

    def __init__(self, path: str | Path = "simulated", **simulation: Any) -> None:
        from simulators.simulation import Simulation

        self.loaded = load_rig(path, simulation=simulation)
        assert self.loaded.simulation is not None
        self.hardware = Simulation(self.loaded.file, self.loaded.simulation)
        self.world, self.faults = self.hardware.world, self.hardware.faults
        self._opened = ExitStack()

    def open(self) -> Rig:
        """Open the devices, as a program that starts would. Those opened before are closed; the world stays."""
        self._opened.close()
        return self._opened.enter_context(self.loaded.open(self.hardware))

    def truth(self) -> tuple[float, float]:
        """The true azimuth and elevation now."""
        self.hardware.catch_up()
        return self.world.azimuth, self.world.elevation

    def close(self) -> None:
        with closing(self.hardware):
            self._opened.close()

    def __enter__(self) -> "SimulatedRig":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _simulation_settings(path: Path, section: Any, changes: Mapping[str, Any]) -> "SimulationSettings":
    from simulators.objects import BUILT_IN
    from simulators.simulation import SimulationSettings

    if isinstance(section, dict):
        if isinstance(section.get("object"), str) and section["object"] not in BUILT_IN and "." in section["object"]:
            section = section | {"object": str(path.parent / section["object"].replace("\\", "/"))}
        section = section | dict(changes)
    return validate(section, SimulationSettings, str(path), under="simulation")
