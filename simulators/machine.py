"""The hardware of a controller board: step counters, motor drivers, outputs and timers."""

import heapq
import itertools
import math
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Protocol

from simulators.motion import Move


class Load(Protocol):
    """What a motor turns. Distances are in the controller's units."""

    def turn(self, distance: float) -> None: ...

    def coast(self, seconds: float) -> None:
        """The motor was released for this long."""

    def way_home(self, side: int = 0) -> float | None:
        """How far it is to where homing ends, going to that side (1 or -1; 0 for either). None without a switch."""

    def arrive_home(self) -> None: ...


@dataclass
class Shaft:
    """A bare motor."""

    home: float | None = 0.0
    turned: float = 0.0

    def turn(self, distance: float) -> None:
        self.turned += distance

    def coast(self, seconds: float) -> None:
        pass

    def way_home(self, side: int = 0) -> float | None:
        return None if self.home is None or side * (self.home - self.turned) < -1e-6 else self.home - self.turned

    def arrive_home(self) -> None:
        pass


@dataclass
class Motor:
    steps_per_unit: float
    top_speed: float  # units a second
    acceleration: float
    load: Load = field(default_factory=Shaft)
    position: float = 0.0  # as the firmware counts it

    def step_to(self, position: float) -> None:
        position = round(position * self.steps_per_unit) / self.steps_per_unit
        self.load.turn(position - self.position)
        self.position = position


class Machine:
    """Nothing happens by itself: `advance` plays out everything up to a moment."""

    def __init__(self, motors: dict[str, Motor], now: float = 0.0) -> None:
        self.motors = motors
        self.now = now
        self.holding = False  # the motor drivers are enabled
        self.paused = False
        self.outputs: dict[str, float] = {}
        self.on_output: Callable[[str, float], None] = lambda output, level: None
        self.on_move: Callable[[float], None] = lambda duration: None
        self.on_event: Callable[[], None] = lambda: None
        self.on_rest: Callable[[], None] = lambda: None
        self._queue: deque[tuple[dict[str, float], float]] = deque()
        self._move: Move | None = None
        self._began = now
        self._timers: list[tuple[float, int, Callable[[], None]]] = []
        self._order = itertools.count()

    @property
    def moving(self) -> bool:
        return self._move is not None

    @property
    def queued(self) -> int:
        """Moves not yet finished."""
        return len(self._queue)

    @property
    def speed(self) -> float:
        return self._move.speed(self.now - self._began) if self._move else 0.0

    @property
    def position(self) -> dict[str, float]:
        return {axis: motor.position for axis, motor in self.motors.items()}

    @property
    def planned(self) -> dict[str, float]:
        """Where the queued moves will end."""
        position = self.position
        for target, _ in self._queue:
            position |= target
        return position

    def after(self, seconds: float, action: Callable[[], None] = lambda: None) -> None:
        heapq.heappush(self._timers, (self.now + seconds, next(self._order), action))

    def next_event(self) -> float:
        return min(self._arrival(), self._timers[0][0] if self._timers else math.inf)

    def advance(self, now: float) -> None:
        while (moment := self.next_event()) <= now:
            self._pass_time(moment)
            if self._move and self._arrival() <= moment:
                self._arrive(self._move)
            else:
                heapq.heappop(self._timers)[2]()
            self.on_event()
        self._pass_time(now)

    def go(self, target: Mapping[str, float], speed: float = math.inf) -> None:
        self._queue.append((dict(target), speed))
        self._start()

    def pause(self) -> None:
        """Brake, and keep the queue."""
        if self._move and not self.paused:
            self._move.brake(self.now - self._began)
        self.paused = True

    def resume(self) -> None:
        if not self._move:
            self.paused = False
            self._start()

    def halt(self) -> None:
        """Stop dead, and empty the queue."""
        self._move, self.paused = None, False
        self._queue.clear()

    def set_output(self, output: str, level: float) -> None:
        self.outputs[output] = level
        self.on_output(output, level)

    def outputs_off(self) -> None:
        for output in self.outputs:
            self.set_output(output, 0.0)

    def power_off(self) -> None:
        self.halt()
        self.outputs_off()
        self.holding = False
        for motor in self.motors.values():
            motor.position = 0.0

    def _arrival(self) -> float:
        return self._began + self._move.duration if self._move else math.inf

    def _pass_time(self, now: float) -> None:
        if now <= self.now:
            return
        if not self.holding:
            for motor in self.motors.values():
                motor.load.coast(now - self.now)
        self.now = now
        if self._move:
            self._step(self._move, now - self._began)

    def _step(self, move: Move, time: float) -> None:
        for axis, position in move.position(time).items():
            self.motors[axis].step_to(position)

    def _start(self) -> None:
        if self._move or self.paused or not self._queue:
            return
        target, speed = self._queue[0]
        distances = {axis: abs(end - self.motors[axis].position) for axis, end in target.items()}
        length, acceleration = math.hypot(*distances.values()), 1e12
        for axis, distance in distances.items():
            if distance:
                speed = min(speed, self.motors[axis].top_speed * length / distance)
                acceleration = min(acceleration, self.motors[axis].acceleration * length / distance)
        self._move, self._began, self.holding = Move(self.position, target, speed, acceleration), self.now, True
        self.on_move(self._move.duration)

    def _arrive(self, move: Move) -> None:
        self._step(move, math.inf)
        self._move = None
        if not self.paused:
            self._queue.popleft()
            self._start()
        if not self._move:
            self.on_rest()
