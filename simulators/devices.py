"""Simulated devices that need no firmware: a plain controller, a webcam, and a person at the rig."""

import threading
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from drivers.controller import MotorFacts, Watch
from drivers.devices import Clock
from drivers.errors import DeviceError
from drivers.hand import SECONDS_A_MOVE
from drivers.serial_line import POLL_S
from simulators.faults import FRAME_FAULTS, HAND_FAULTS, MOVE_FAULTS, Faults
from simulators.machine import Machine
from simulators.world import World
from viewsphere_core.frame import Image

FRAME_PERIOD_S = 1 / 30


@dataclass(frozen=True)
class Bench:
    """What all simulated devices share. Hold the lock to touch the world or a machine."""

    world: World
    faults: Faults
    lock: threading.RLock
    catch_up: Callable[[], None]  # plays out every machine until now

    @property
    def clock(self) -> Clock:
        return self.world.clock


class PlainController:
    """The driver `simulated`, and the stand-in for drivers that have no emulator. It tells of its own faults."""

    def __init__(self, machine: Machine, bench: Bench) -> None:
        self._machine, self._bench = machine, bench
        self._fault: str | None = None
        machine.on_move = self._plan_fault

    def connect(self) -> None:
        with self._bench.lock:
            self._bench.catch_up()
            self._fault, self._machine.holding = None, True

    def motor(self, axis: str) -> MotorFacts:
        motor = self._machine.motors[axis.upper()]
        return MotorFacts(1 / motor.steps_per_unit, motor.top_speed, motor.acceleration)

    def home(self, axis: str, watch: Watch) -> tuple[str, ...]:
        motor = self._machine.motors[axis.upper()]
        self.move(axis, self.position(axis) + (motor.load.way_home() or 0.0), motor.top_speed, watch)
        with self._bench.lock:
            motor.load.arrive_home()
            motor.position = 0.0
        return (axis.upper(),)

    def position(self, axis: str) -> float:
        self._check()
        return self._machine.motors[axis.upper()].position

    def move(self, axis: str, target: float, speed: float, watch: Watch) -> None:
        with self._bench.lock:
            self._check()
            self._machine.go({axis.upper(): target}, speed)
        self._wait(watch)

    def brake(self) -> None:
        with self._bench.lock:
            self._check()
            self._machine.pause()
        self._wait(lambda: None)
        with self._bench.lock:
            self._machine.halt()

    def set_output(self, output: str, level: float) -> None:
        with self._bench.lock:
            self._check()
            self._machine.set_output(output, level)

    def close(self) -> None:
        pass

    def _wait(self, watch: Watch) -> None:
        while self._machine.moving:
            watch()
            self._bench.clock.sleep(pause_until(self._machine.next_event(), self._bench.clock))
            self._check()

    def _check(self) -> None:
        self._bench.catch_up()
        if self._fault:
            raise DeviceError(f"The simulated controller had a fault: {self._fault}. Home its axes again.")

    def _plan_fault(self, duration: float) -> None:
        if drawn := self._bench.faults.draw(MOVE_FAULTS, duration):
            self._machine.after(drawn[1], lambda: self._strike(drawn[0]))

    def _strike(self, fault: str) -> None:
        self._fault = fault
        self._machine.power_off()


def pause_until(event: float, clock: Clock) -> float:
    """How long to sleep before looking again. Never nothing, or a fast clock would stand still."""
    return min(max(event - clock.now(), 1e-5), POLL_S)


@dataclass(frozen=True)
class Exposure:
    number: int = field(compare=False)
    azimuth: float
    elevation: float
    lamp_levels: Mapping[str, float]


class Webcam:
    """A `FrameSource` with a queue like Video4Linux's. Only frames that are looked at are rendered."""

    period = FRAME_PERIOD_S

    def __init__(self, bench: Bench) -> None:
        self._bench = bench
        self._queue: deque[Exposure] = deque()
        self._count = 0
        self._frozen_until = self._dropping_until = 0.0
        self._latest = self._grabbed = self._expose()
        self._rendered: tuple[Exposure, Image] | None = None
        self._last_grab = -float("inf")

    @property
    def settings(self) -> Mapping[str, float | str]:
        """The truth about the last frame, against which a test can hold its label."""
        truth = self._grabbed
        lit = ",".join(name for name, level in truth.lamp_levels.items() if level)
        return {"true_azimuth": truth.azimuth, "true_elevation": truth.elevation, "true_lamps": lit}

    def grab(self) -> bool:
        clock, faults = self._bench.clock, self._bench.faults
        if drawn := faults.draw(FRAME_FAULTS):
            until = clock.now() + faults.spell()
            if drawn[0] == "frozen_frames":
                self._frozen_until = until
            else:
                self._dropping_until = until
        if clock.now() < self._dropping_until:
            return False
        if clock.now() - self._last_grab > 2 * self.period:  # left alone, the queue filled with what it saw then
            self._queue.extend(
                self._repeat(self._latest) for _ in range(faults.settings.stale_frames - len(self._queue))
            )
        if self._queue:
            exposure = self._queue.popleft()
        else:
            exposure = self._latest = self._expose()
            clock.sleep(self.period)
        self._last_grab = clock.now()
        if clock.now() >= self._frozen_until:
            self._grabbed = exposure
        return True

    def retrieve(self) -> tuple[bool, Image]:
        wanted = self._grabbed
        if self._rendered is None or not _follows(wanted, self._rendered[0]):
            self._rendered = (wanted, self._render(wanted))
        image = self._rendered[1].copy()
        image[0, 0, 0] ^= wanted.number % 2  # the least of noise, which spares rendering the next frame anew
        image[0, 0, 1] ^= wanted.number // 2 % 2
        return True, image

    def release(self) -> None:
        self._queue.clear()

    def _expose(self) -> Exposure:
        with self._bench.lock:
            self._bench.catch_up()
            world = self._bench.world
            return self._repeat(Exposure(0, world.azimuth, world.elevation, dict(world.lamp_levels)))

    def _repeat(self, exposure: Exposure) -> Exposure:
        self._count += 1
        return replace(exposure, number=self._count)

    def _render(self, exposure: Exposure) -> Image:
        world = self._bench.world
        with self._bench.lock:
            now = world.azimuth, world.elevation, world.lamp_levels
            world.azimuth, world.elevation = exposure.azimuth, exposure.elevation
            world.lamp_levels = dict(exposure.lamp_levels)
            try:
                return world.picture()
            finally:
                world.azimuth, world.elevation, world.lamp_levels = now


def _follows(exposure: Exposure, earlier: Exposure) -> bool:
    return exposure == earlier and 0 <= exposure.number - earlier.number <= 1


class Person:
    """An `Operator` with a steady hand."""

    def __init__(self, bench: Bench) -> None:
        self._bench = bench
        self.prompt: Callable[[str, float], None] = lambda *_: None  # returns when the hand is to move

    def set_angle(self, part: str, degrees: float) -> None:
        self.prompt(part, degrees)
        self._bench.clock.sleep(SECONDS_A_MOVE)
        if self._bench.faults.draw(HAND_FAULTS):
            return
        with self._bench.lock:
            setattr(self._bench.world, "azimuth" if part == "table" else "elevation", degrees)

    def read_angle(self, part: str) -> float:
        self._bench.catch_up()
        return self._bench.world.azimuth if part == "table" else self._bench.world.elevation
