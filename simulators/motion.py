"""One straight move of a controller's axes: speeding up, cruising and braking."""

import math
from dataclasses import dataclass, field


@dataclass
class Move:
    """Distances are along the path, in the controller's units; times are from the move's start."""

    start: dict[str, float]
    target: dict[str, float]
    top_speed: float
    acceleration: float
    length: float = field(init=False)
    phases: list[tuple[float, float, float]] = field(init=False)  # seconds, speed at first, acceleration

    def __post_init__(self) -> None:
        self.length = math.hypot(*(self.target[axis] - self.start[axis] for axis in self.target))
        peak = min(self.top_speed, math.sqrt(self.length * self.acceleration))
        ramp = peak / self.acceleration
        cruise = self.length / peak - ramp if peak else 0.0
        self.phases = [(ramp, 0.0, self.acceleration), (cruise, peak, 0.0), (ramp, peak, -self.acceleration)]

    @property
    def duration(self) -> float:
        return sum(seconds for seconds, _, _ in self.phases)

    def position(self, time: float) -> dict[str, float]:
        covered = sum(speed * seconds + change * seconds**2 / 2 for seconds, speed, change in self._until(time))
        share = covered / self.length if self.length else 1.0
        return {axis: self.start[axis] + share * (end - self.start[axis]) for axis, end in self.target.items()}

    def speed(self, time: float) -> float:
        seconds, speed, change = self._until(time)[-1]
        return max(speed + change * seconds, 0.0)

    def brake(self, time: float) -> None:
        """End short of the target, as soon as the acceleration allows."""
        speed = self.speed(time)
        self.phases = [*self._until(time), (speed / self.acceleration, speed, -self.acceleration)]

    def _until(self, time: float) -> list[tuple[float, float, float]]:
        phases = []
        for seconds, speed, change in self.phases:
            phases.append((min(seconds, time), speed, change))
            time -= seconds
            if time <= 0:
                break
        return phases
