"""The BQ Ciclop's turntable (horus-fw 0.2): one axis, speeds per second, and `ok` only when a move has ended."""

from drivers.controller import Controller, MotorFacts, Watch
from drivers.controllers.grbl import ACCELERATION, STEPS, TOP_RATE
from drivers.controllers.grbl_link import GrblLink
from drivers.errors import DeviceError, RigFileError
from drivers.serial_line import LineSettings, SerialLine

OUTPUTS = ("laser1", "laser2", "laser3", "laser4")


class CiclopSettings(LineSettings):
    def attach(self, line: SerialLine) -> Controller:
        return Ciclop(line)


class Ciclop:
    def __init__(self, line: SerialLine) -> None:
        self._link = GrblLink(line, r"Horus 0\.\d \[")

    def connect(self) -> None:
        self._link.connect()
        self._hold()

    def motor(self, axis: str) -> MotorFacts:
        if axis.upper() != "X":
            raise RigFileError(f"The Ciclop has no axis {axis!r}. Set `axis: X`, and give an arm its own controller.")
        settings = self._link.settings()
        steps, speed, acceleration = (settings.get(number, 0.0) for number in (STEPS, TOP_RATE, ACCELERATION))
        if min(steps, speed, acceleration) <= 0:
            raise DeviceError(f"{self._link.line.name} did not list its settings. Check that it runs horus-fw 0.2.")
        return MotorFacts(1 / steps, speed, acceleration)

    def home(self, axis: str, watch: Watch) -> tuple[str, ...]:
        raise RigFileError("The Ciclop has no homing switch. Set `homing` to none or ask.")

    def position(self, axis: str) -> float:
        reported = self._link.idle_status().coordinates
        return (reported.get("MPos") or reported["WPos"])[0]

    def move(self, axis: str, target: float, speed: float, watch: Watch) -> None:
        self._link.command(f"G1 F{speed:.3f}")
        self._link.command(f"G1 X{target:.4f}", watch)

    def brake(self) -> None:
        self._link.stop()
        self._hold()

    def set_output(self, output: str, level: float) -> None:
        if output not in OUTPUTS or 0 < level < 1:
            raise RigFileError(f"lamps.illuminations: the Ciclop has {', '.join(OUTPUTS)}, and cannot dim them.")
        number = OUTPUTS.index(output) + 1
        self._link.command(f"M70 T{number}")  # also before lighting: it starts the output's 255 s timer again
        if level:
            self._link.command(f"M71 T{number}")

    def close(self) -> None:
        self._link.line.close()

    def _hold(self) -> None:
        self._link.command("M17")
