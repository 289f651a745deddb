"""The table and the arm between a motor and the world, with their play, their gears and their weight."""

from drivers.settings import AxisSettings
from simulators.faults import Faults
from simulators.world import World


class Table:
    """Turns the world by differences, so that a test may nudge the world behind the controller's back."""

    def __init__(self, settings: AxisSettings, world: World, faults: Faults) -> None:
        self._settings, self._world, self._faults = settings, world, faults
        self._degrees_per_unit = 360 / settings.units_per_turn
        self._slack = 0.0  # how far the motor can turn forwards before the table follows

    def turn(self, distance: float) -> None:
        faults = self._faults.settings
        degrees = distance * self._degrees_per_unit * faults.gear_ratio
        slack = min(max(self._slack - degrees, 0.0), faults.backlash)
        self._world.azimuth = (self._world.azimuth + degrees + slack - self._slack) % 360
        self._slack = slack

    def coast(self, seconds: float) -> None:
        pass

    def way_home(self) -> float | None:
        if self._settings.homing != "switch":
            return None
        return ((self._settings.home_at - self._world.azimuth + 180) % 360 - 180) / self._degrees_per_unit

    def arrive_home(self) -> None:
        self._world.azimuth, self._slack = self._settings.home_at % 360, 0.0


class Arm:
    def __init__(self, settings: AxisSettings, world: World, faults: Faults) -> None:
        self._settings, self._world, self._faults = settings, world, faults
        self._degrees_per_unit = 360 / settings.units_per_turn
        self._lowest = min(settings.home_at, settings.limits[0] if settings.limits else 0.0)

    def turn(self, distance: float) -> None:
        self._world.elevation += distance * self._degrees_per_unit

    def coast(self, seconds: float) -> None:
        if self._world.elevation > self._lowest:
            self._world.elevation = max(self._world.elevation - self._faults.settings.sag * seconds, self._lowest)

    def way_home(self) -> float | None:
        if self._settings.homing != "switch":
            return None
        return (self._settings.home_at - self._world.elevation) / self._degrees_per_unit

    def arrive_home(self) -> None:
        self._world.elevation = self._settings.home_at
