"""A table or an arm that a person moves, so that a webcam and a paper dial are enough to teach an object."""

import math
import sys
from typing import Protocol

from drivers.errors import DeviceError, PositionLost, Stopped
from drivers.settings import AxisSettings, TableSettings
from drivers.travel import destination
from viewsphere_core.geometry import wrap

SECONDS_A_MOVE = 4.0


class Operator(Protocol):
    """The person at the rig. `part` is "table" or "arm"."""

    def set_angle(self, part: str, degrees: float) -> None:
        """Return once the part stands at this angle."""

    def read_angle(self, part: str) -> float:
        """The angle at which the part stands."""


class Terminal:
    """Asks on standard error, and reads the answers from standard input."""

    def set_angle(self, part: str, degrees: float) -> None:
        self._ask(f"Set the {part} to {degrees:g}°, take your hands out of the picture, and press Enter.")

    def read_angle(self, part: str) -> float:
        while True:
            answer = self._ask(f"At how many degrees does the {part} stand now?")
            try:
                degrees = float(answer.strip().removesuffix("°").replace(",", "."))
            except ValueError:
                continue
            if math.isfinite(degrees) and abs(degrees) <= (90 if part == "arm" else 360):
                return degrees

    def _ask(self, question: str) -> str:
        print(f"\n{question} ", end="", file=sys.stderr, flush=True)
        answer = sys.stdin.readline()
        if not answer:
            raise DeviceError(f"Nobody can answer {question!r}, as the input has ended. Run this in a terminal.")
        return answer


class HandAxis:
    def __init__(self, part: str, settings: AxisSettings, operator: Operator) -> None:
        self._part, self._settings, self._operator = part, settings, operator
        self._angle: float | None = None
        self._stops = 0

    @property
    def limits(self) -> tuple[float, float] | None:
        return self._settings.limits

    def travel_time(self, degrees: float) -> float:
        return SECONDS_A_MOVE if degrees else 0.0

    def home(self) -> None:
        self.forget()
        self.move_to(self._start)

    def forget(self) -> None:
        """Ask at the next move, even if it is to the angle that was last confirmed."""
        self._angle = None

    def position(self) -> float:
        if self._angle is None:
            raise PositionLost(f"Nobody has confirmed where the {self._part} stands. Move it to an angle first.")
        return self._angle

    def move_to(self, degrees: float) -> float:
        goal = destination(self._part, self._settings, self._start, degrees)
        goal = round(goal, 1)  # nobody reads a dial more finely, and the label is what was asked for
        goal = wrap(goal) if isinstance(self._settings, TableSettings) else goal
        if goal != self._angle:
            self._angle, stops = None, self._stops
            self._operator.set_angle(self._part, goal)
            if stops != self._stops:
                raise Stopped(f"The {self._part} was stopped on its way. Move it again to go on.")
            self._angle = goal
        return goal

    def stop(self) -> None:
        self._stops += 1

    def close(self) -> None:
        pass

    @property
    def _start(self) -> float:
        low, high = self.limits or (-math.inf, math.inf)
        return min(max(self._settings.home_at, low), high)
