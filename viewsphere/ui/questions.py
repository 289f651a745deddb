"""Asking the person at the rig through the page."""

import threading
from typing import Any

from drivers.errors import Stopped
from viewsphere.ui.errors import PageError


class Questions:
    """An `Operator`. The thread that asks waits until the page answers or Stop is pressed."""

    def __init__(self) -> None:
        self.open: dict[str, Any] | None = None
        self._changed = threading.Condition()
        self._asked = 0
        self._answer: float | None = None

    def set_angle(self, part: str, degrees: float) -> None:
        self.ask(f"Set the {part} to {degrees:g}°, and take your hands out of the picture.")

    def read_angle(self, part: str) -> float:
        return self.ask(f"At how many degrees does the {part} stand now?", wants_angle=True)

    def ask(self, text: str, *, wants_angle: bool = False) -> float:
        with self._changed:
            self._asked += 1
            self.open, self._answer = {"id": self._asked, "text": text, "wants_angle": wants_angle}, None
            self._changed.wait_for(lambda: self.open is None)
            if self._answer is None:
                raise Stopped("The rig was stopped before the question was answered.")
            return self._answer

    def answer(self, id: int, degrees: float | None) -> None:
        """The id keeps a second tab from confirming the next pose too, which would label it wrongly."""
        with self._changed:
            if self.open is None or self.open["id"] != id:
                raise PageError("That question was answered already. Read the next one.")
            if self.open["wants_angle"] and degrees is None:
                raise PageError("The answer lacks its angle. Give it in degrees.")
            self.open, self._answer = None, degrees or 0.0
            self._changed.notify_all()

    def withdraw(self) -> None:
        with self._changed:
            self.open = None
            self._changed.notify_all()
