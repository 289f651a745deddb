"""The simulated hardware behind a rig file. Its real drivers run unchanged on it."""

import os
import tempfile
import threading
from contextlib import ExitStack, closing
from pathlib import Path

from pydantic import Field

from drivers.cameras.fresh import FreeRunningCamera
from drivers.controller import Controller
from drivers.devices import Camera
from drivers.errors import RigFileError
from drivers.rig_file import RigFile
from drivers.serial_line import LineSettings, SerialLine, SerialSettings
from drivers.settings import CameraSettings, ControllerSettings
from simulators.cable import Cable, DirectPort
from simulators.devices import Bench, Person, PlainController, Webcam
from simulators.faults import Faults, FaultSettings
from simulators.firmware.base import BOOT_S
from simulators.objects import BUILT_IN, object_named
from simulators.settings import WorldSettings
from simulators.wiring import build_firmware, build_machine
from simulators.world import World

DEFAULT_OBJECT = "mug"


class SimulationSettings(WorldSettings):
    """The `simulation` section of a rig file."""

    faults: FaultSettings = FaultSettings()
    firmware: dict[str, dict[str, float | bool]] = Field(default_factory=dict)  # by controller: settings and options


class Simulation:
    """A `Hardware`. It outlives the rigs that are opened on it, as real hardware outlives a program."""

    def __init__(self, file: RigFile, settings: SimulationSettings) -> None:
        self.file = file
        self.world = World(settings.model_copy(update={"lamps": file.lamps.outputs} if file.lamps else {}))
        self.clock = self.world.clock
        self.faults = Faults(settings.faults)
        self.bench = Bench(self.world, self.faults, threading.RLock(), self.catch_up)
        self.operator = Person(self.bench)
        self.world.azimuth = file.table.home_at % 360
        self.world.elevation = file.arm.home_at if file.arm else file.elevation or 0.0
        self.machines = {name: build_machine(file, name, self.bench) for name in file.controllers}
        self.cables: dict[str, Cable] = {}
        for name, controller in file.controllers.items():
            firmware = build_firmware(file, name, self.machines[name], settings.firmware.get(name, {}))
            if firmware and isinstance(controller, SerialSettings):
                self.cables[name] = Cable(firmware, self.bench, controller.baud)
        if strangers := settings.firmware.keys() - self.cables.keys():
            raise RigFileError(
                f"simulation.firmware.{min(strangers)} is no controller with emulated firmware. Remove it."
            )
        if self.cables:
            self.clock.sleep(BOOT_S)
        self._ptys: dict[str, Path] = {}
        self._resources = ExitStack()
        self._name = settings.object
        self._ours = self._taken_off = self.world.mesh
        if settings.object is None:
            self.place(DEFAULT_OBJECT)

    def catch_up(self) -> None:
        """Bring the world up to the present. Devices do so whenever they are used."""
        with self.bench.lock:
            now = self.clock.now()
            for machine in self.machines.values():
                machine.advance(now)

    def place(self, name: str | None) -> str | None:
        """Clear the table, or put the named object on it; return the symmetry of what is then there.

        What the rig file pins stays whatever the name; so does a mesh put there through the world, but for a built-in.
        """
        with self.bench.lock:
            there = self.world.mesh or self._taken_off
            if name is None:
                self._taken_off, self.world.mesh = there, None
            elif name == self._name or self.world.settings.object or (there is not self._ours and name not in BUILT_IN):
                self.world.mesh = there
            else:
                self.world.place(object_named(name))
                self._name, self._ours = name, self.world.mesh
            return self.world.mesh.symmetry if self.world.mesh else None

    def controller(self, name: str, settings: ControllerSettings) -> Controller:
        if name not in self.cables:
            return PlainController(self.machines[name], self.bench)
        on_pty = os.name == "posix" and self.world.settings.realtime
        if isinstance(settings, LineSettings) and not on_pty:
            cable, baud = self.cables[name], settings.baud
            return settings.attach(SerialLine(settings, lambda: DirectPort(cable, self.bench, baud), self.clock))
        return settings.model_copy(update={"port": str(self.pty(name))}).open(self.clock)

    def camera(self, settings: CameraSettings) -> Camera:
        return FreeRunningCamera("The simulated camera", lambda: Webcam(self.bench), self.clock)

    def pty(self, controller: str) -> Path:
        """The path of a real serial port with this controller's emulator behind it."""
        if os.name != "posix":
            raise RigFileError("This system has no pseudo-terminals. Use `driver: simulated`, or Linux or macOS.")
        if controller not in self._ptys:
            from simulators.pty_port import PtyPort

            path = Path(self._resources.enter_context(tempfile.TemporaryDirectory(prefix="viewsphere-"))) / "tty"
            self._resources.enter_context(closing(PtyPort(self.cables[controller], self.bench, path)))
            self._ptys[controller] = path
        return self._ptys[controller]

    def close(self) -> None:
        self._resources.close()
        self._ptys.clear()
