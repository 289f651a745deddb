"""Simulated time."""

import threading
import time


class FastClock:
    """Runs with the wall, but jumps over every sleep, so that a capture takes only its computing time."""

    def __init__(self) -> None:
        self._offset = time.time() - time.monotonic()
        self._lock = threading.Lock()

    def now(self) -> float:
        return time.monotonic() + self._offset

    def sleep(self, seconds: float) -> None:
        with self._lock:
            self._offset += max(seconds, 0.0)
        time.sleep(0)  # whatever the sleeper waits for may be another thread's work
