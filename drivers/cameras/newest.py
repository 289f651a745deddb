"""A live source, read without pause on its own thread, so that only its newest frame is ever answered."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager

from viewsphere_core.errors import ViewsphereError
from viewsphere_core.frame import Frame

POLL_S = 0.1
RETRY_S = 0.5
CLOSING_S = 10.0  # a device that hangs longer than this is left to the end of the process

Opener = Callable[[], AbstractContextManager[Callable[[], Frame]]]
"""Opens a source and gives the call for its next frame. Both raise ViewsphereError when it is gone."""
Arrival = tuple[int, Frame | None]
"""A frame and its number; or None, with the last frame's number, when the source has dropped out."""

log = logging.getLogger(__name__)


def newest_frames(opener: Opener, keep_going: Callable[[], bool]) -> Iterator[Arrival]:
    """Frames with their numbers, which skip those that were passed over.

    A source that fails before its first frame raises its error. After that it is opened again until it is back.
    """
    reader = _Reader(opener)
    reader.start()
    try:
        while keep_going():
            if (numbered := reader.take()) is not None:
                yield numbered
    finally:
        reader.closing.set()
        reader.join(CLOSING_S)


class _Reader(threading.Thread):
    def __init__(self, opener: Opener) -> None:
        super().__init__(name="frames", daemon=True)
        self.closing = threading.Event()
        self._opener = opener
        self._changed = threading.Condition()
        self._newest: tuple[int, Frame] | None = None
        self._failure: Exception | None = None
        self._count = 0
        self._down = self._told = False

    def take(self) -> Arrival | None:
        """The newest frame that was not yet taken, or None after a short wait."""
        with self._changed:
            self._changed.wait_for(lambda: self._newest or self._failure or (self._down and not self._told), POLL_S)
            newest, self._newest = self._newest, None
            if newest is None and self._down and not self._told:
                self._told = True
                return self._count - 1, None
        if newest is None and self._failure is not None:
            raise self._failure
        return newest

    def run(self) -> None:
        while not self.closing.is_set():
            try:
                self._read_until_closed()
            except Exception as error:
                if not (self._count and isinstance(error, ViewsphereError | OSError)):
                    with self._changed:
                        self._failure = error
                        self._changed.notify()
                    return
                if not self._down:
                    log.warning("%s Waiting for it to come back.", error)
                with self._changed:
                    self._down = True
                    self._changed.notify()
                self.closing.wait(RETRY_S)

    def _read_until_closed(self) -> None:
        with self._opener() as read:
            while not self.closing.is_set():
                frame = read()
                if self._down:
                    log.warning("The source is back.")
                with self._changed:
                    self._down = self._told = False
                    self._newest = (self._count, frame)
                    self._count += 1
                    self._changed.notify()
