"""Steering a capture from another thread, and hearing from it."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from acquisition.protocol.client import RigClient
from acquisition.store import Progress, View
from drivers.errors import Stopped
from viewsphere_core.errors import ViewsphereError


@dataclass(frozen=True)
class Listeners:
    """They may be called from the thread that stores the views."""

    progress: Progress | None = None
    on_view: Callable[[View], None] | None = None  # once the view is on disk
    on_withdrawn: Callable[[list[View]], None] | None = None  # views whose labels could not be vouched for
    on_notice: Callable[[str], None] | None = None  # a fault, and what is being done about it

    def notice(self, text: str) -> None:
        if self.on_notice:
            self.on_notice(text)


class CaptureControl:
    """Pass one to a capture, and call its methods from any thread."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._rig: RigClient | None = None
        self.paused = self.cancelled = False

    def pause(self) -> None:
        """After the current view, the rig holds still with its lamps off."""
        with self._changed:
            self.paused = True

    def resume(self) -> None:
        with self._changed:
            self.paused = False
            self._changed.notify_all()

    def cancel(self) -> None:
        """Stop the motors now. What is stored stays, and a later capture takes the rest."""
        with self._changed:
            self.cancelled, self.paused = True, False
            self._changed.notify_all()
            if self._rig:
                with suppress(ViewsphereError):  # the capture meets the same failure, and reports it
                    self._rig.stop()

    @contextmanager
    def steering(self, rig: RigClient) -> Iterator[None]:
        with self._changed:
            self._rig = rig
        try:
            yield
        finally:
            with self._changed:
                self._rig = None

    def checkpoint(self, rig: RigClient) -> None:
        """Called by the capture before each picture."""
        while self.paused:
            rig.light(None)  # asked again and again, so that a stop or a lost rig ends a pause too
            with self._changed:
                self._changed.wait_for(lambda: not self.paused, timeout=1.0)
        if self.cancelled:
            raise Stopped("The capture was cancelled. Run it again to go on.")
