"""A turntable or an arm on any controller: degrees, limits, backlash, and the proof of where it is."""

import math
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from drivers.board import Board
from drivers.controller import Controller, Watch, move_time
from drivers.devices import Clock
from drivers.errors import DeviceError, DeviceTimeout, MoveRefused, PositionLost, Stopped
from drivers.hand import Operator
from drivers.settings import AxisSettings, TableSettings
from drivers.travel import destination, require_clear_of_switch
from viewsphere_core.geometry import wrap

HOMING_TIMEOUT_S = 180.0
_UNFINISHED = "homing did not finish."


class MotorAxis:
    """Targets are absolute and reckoned from the zero, so rounding to whole steps never adds up."""

    def __init__(
        self, part: str, settings: AxisSettings, board: Board, clock: Clock, operator: Operator, stop: threading.Event
    ) -> None:
        """For as long as `stop` is set, every move ends with Stopped."""
        self._part, self._settings, self._board, self._clock, self._operator = part, settings, board, clock, operator
        self._scale = settings.units_per_turn / 360
        self._busy = threading.RLock()
        self._halt, self._stop = threading.Event(), stop
        self._closed = False
        self._stops = 0
        self.first_homing: Callable[[], None] | None = None  # the whole rig's, while it waits for the first move
        self._doubt: str | None = "it has not been homed."
        self._zero = 0.0  # the controller's position at angle 0
        self._proven: float | None = None  # its position when last seen at rest; None after an interrupted move
        self._slack_taken_up = False
        with board.use() as controller:
            self._motor = controller.motor(settings.axis)
        require_clear_of_switch(part, settings, self._motor.switch)
        self._speed = min(settings.speed * abs(self._scale), self._motor.top_speed)
        board.retain()
        board.on_failure.append(self._lose)
        board.on_homed.append(self._homed)

    @property
    def limits(self) -> tuple[float, float] | None:
        return self._settings.limits

    def travel_time(self, degrees: float) -> float:
        backlash = self._settings.backlash if degrees < 0 else 0.0
        return self._seconds((abs(degrees) + backlash) * self._scale) + self._seconds(backlash * self._scale)

    def start(self) -> None:
        """Find the zero for the first time, unless homing another axis has just done so."""
        if self._settings.homing == "none":
            with self._board.use() as controller:
                self._set_zero(controller, self._settings.home_at)
        elif self._doubt:
            self._find_zero()

    def home(self) -> None:
        (self.first_homing or self._find_zero)()

    def position(self) -> float:
        with self._proving() as controller:
            return self._label(self._verify(controller))

    def move_to(self, degrees: float) -> float:
        if self.first_homing:
            destination(self._part, self._settings, self._settings.home_at, degrees)  # a refused move homes nothing
            stops = self._stops
            self.first_homing()  # without the lock, or `stop` would wait here while another axis runs
            if stops != self._stops:
                raise self._stopped()
        with self._busy, self._proving() as controller:
            here = self._verify(controller)
            for target in self._route(self._angle(here), degrees):
                here = self._move(controller, here, target)
            return self._label(here)

    def stop(self) -> None:
        self._stops += 1
        self._halt.set()
        with self._busy:  # the moving thread sees the flag, and brakes before it lets go
            self._halt.clear()

    def close(self) -> None:
        self.stop()
        if not self._closed:
            self._closed = True
            self._board.release()

    def _route(self, here: float, degrees: float) -> list[float]:
        """Controller positions to visit. Every angle is reached from below, so the gears rest on one flank."""
        goal = destination(self._part, self._settings, here, degrees)
        backlash = self._settings.backlash
        if abs(goal - here) * abs(self._scale) < self._motor.step / 2 and (self._slack_taken_up or not backlash):
            return []
        stops = [goal]
        if backlash and goal - here < (0 if self._slack_taken_up else backlash):
            stops.insert(0, max(goal - backlash, self.limits[0] if self.limits else -math.inf))
        targets = [self._zero + angle * self._scale for angle in stops]
        low, high = self._motor.travel
        if not all(low <= target <= high for target in targets):
            raise MoveRefused(
                f"The {self._part} cannot move to {degrees:g}°: its controller's soft limits allow only {low:g} to "
                f"{high:g} in its own units. Set {self._part}.limits to match, or widen the controller's."
            )
        return targets

    def _move(self, controller: Controller, here: float, target: float) -> float:
        watch = self._watch(2 * self._seconds(target - here) + 5)
        watch()
        self._proven, self._slack_taken_up = None, False
        try:
            with self._board.moving():
                controller.move(self._settings.axis, target, self._speed, watch)
        except (Stopped, KeyboardInterrupt):
            if not self._doubt:
                self._verify(controller)
            raise
        self._proven = target
        reached = self._verify(controller)
        self._slack_taken_up = (target - here) * self._scale >= 0
        return reached

    def _verify(self, controller: Controller) -> float:
        """The controller's position, if it is where it was left."""
        position = controller.position(self._settings.axis)
        if self._proven is not None and abs(position - self._proven) > self._motor.step:
            raise DeviceError(
                f"its controller reports {self._angle(position):.2f}° instead of {self._angle(self._proven):.2f}°. "
                "Check the controller's power and its own soft limits."
            )
        self._proven = position
        return position

    @contextmanager
    def _proving(self) -> Iterator[Controller]:
        """The controller, for as long as the position is beyond doubt."""
        try:
            with self._board.use() as controller:
                if not self._doubt:
                    yield controller
                    return
        except (MoveRefused, Stopped):
            raise
        except DeviceError as error:
            self._doubt = str(error)
        raise PositionLost(f"The {self._part}'s position is in doubt: {self._doubt}")

    def _watch(self, timeout: float) -> Watch:
        deadline = self._clock.now() + timeout

        def watch() -> None:
            if self._halt.is_set() or self._stop.is_set():
                raise self._stopped()
            if self._clock.now() > deadline:
                raise DeviceTimeout(
                    f"The {self._part} did not arrive within {timeout:.0f} s. Check its cable and power, "
                    f"and that it can reach {self._part}.speed."
                )

        return watch

    def _stopped(self) -> Stopped:
        return Stopped(f"The {self._part} was stopped on its way. Move it again to go on.")

    def _find_zero(self) -> None:
        if self._settings.homing == "none":
            raise PositionLost(
                f"The {self._part} cannot find its zero again, as {self._part}.homing is 'none'. Run the command "
                "again, and a capture finds it from its own pictures; or fit a switch, and set homing: switch."
            )
        self._lose(_UNFINISHED)
        if self._settings.homing == "ask":
            self._ask_for_zero()
            return
        with self._busy:
            self._board.home(self._settings.axis, self._watch(HOMING_TIMEOUT_S))

    def _ask_for_zero(self) -> None:
        """No lock is held while the person thinks, or stopping and closing would wait for them too."""
        with self._board.use() as controller:  # connected first, so that the motor holds what is read off
            controller.position(self._settings.axis)
        angle = self._operator.read_angle(self._part)
        if self._doubt != _UNFINISHED or self._closed:
            raise PositionLost(f"The {self._part}'s position is in doubt: {self._doubt}")
        with self._board.use() as controller:
            self._set_zero(controller, angle)

    def _homed(self, controller: Controller, axes: tuple[str, ...]) -> None:
        if self._settings.homing == "switch" and self._settings.axis.upper() in axes:
            self._set_zero(controller, self._settings.home_at)

    def _set_zero(self, controller: Controller, angle: float) -> None:
        self._proven = controller.position(self._settings.axis)
        self._zero = self._proven - angle * self._scale
        self._doubt, self._slack_taken_up = None, False

    def _lose(self, reason: str) -> None:
        self._doubt = reason

    def _seconds(self, units: float) -> float:
        return move_time(units, self._speed, self._motor.acceleration)

    def _angle(self, position: float) -> float:
        return (position - self._zero) / self._scale

    def _label(self, position: float) -> float:
        angle = round(self._angle(position), 6)
        return wrap(angle) if isinstance(self._settings, TableSettings) else angle + 0.0
