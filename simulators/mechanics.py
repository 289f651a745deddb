"""The table and the arm between a motor and the world, with their play, their gears and their weight."""

import math

from drivers.settings import AxisSettings
from simulators.faults import Faults
from simulators.world import World


def switch_side(settings: AxisSettings) -> int:
    """In the controller's units. The switch is at the end of the limits that is nearer to where homing ends."""
    if settings.limits is None:
        return 1
    at_top = settings.home_at > sum(settings.limits) / 2
    return 1 if at_top == (settings.units_per_turn > 0) else -1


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

    def way_home(self, side: int = 0) -> float | None:
        if self._settings.homing != "switch":
            return None
        way = round(math.remainder(self._settings.home_at - self._world.azimuth, 360), 6) / self._degrees_per_unit
        return way + side * abs(self._settings.units_per_turn) if side * way < 0 else way

    def arrive_home(self) -> None:
        self._world.azimuth, self._slack = self._settings.home_at % 360, 0.0


class Arm:
    def __init__(self, settings: AxisSettings, world: World, faults: Faults) -> None:
        self._settings, self._world, self._faults = settings, world, faults
        self._degrees_per_unit = 360 / settings.units_per_turn
        self._lowest = min(settings.home_at, settings.limits[0] if settings.limits else 0.0)

    def turn(self, distance: float) -> None:
        self._world.elevation += distance * self._degrees_per_unit * self._faults.settings.arm_ratio

    def coast(self, seconds: float) -> None:
        if self._world.elevation > self._lowest:
            self._world.elevation = max(self._world.elevation - self._faults.settings.sag * seconds, self._lowest)

    def way_home(self, side: int = 0) -> float | None:
        if self._settings.homing != "switch" or side == -switch_side(self._settings):
            return None
        return (self._settings.home_at - self._world.elevation) / self._degrees_per_unit

    def arrive_home(self) -> None:
        self._world.elevation = self._settings.home_at
