"""Long work, which runs in the server and so outlives the tab that started it."""

import itertools
import logging
import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import CancelledError
from typing import Any

from drivers.errors import Stopped
from viewsphere.ui.errors import PageError
from viewsphere.ui.wording import reworded
from viewsphere_core.errors import ViewsphereError

_MOST_NOTICES = 5
_ids = itertools.count(1)
log = logging.getLogger(__name__)


class Job:
    def __init__(self, kind: str, title: str, details: dict[str, Any]) -> None:
        self.id, self.kind, self.title, self.details = next(_ids), kind, title, details
        self.cancelled, self.ended = threading.Event(), threading.Event()
        self.result: Any = None
        self.error: str | None = None
        self.scratch = ""
        self._notices: list[str] = []
        self._done = self._total = 0
        self._pace_from: tuple[float, int] | None = None

    def report(self, done: int, total: int) -> None:
        if self._pace_from is None or total != self._total:
            self._pace_from = (time.monotonic(), done)
        self._done, self._total = done, total

    def progress(self, done: int, total: int) -> None:
        """Report, and end the work if it was cancelled."""
        self.report(done, total)
        self.check()

    def check(self) -> None:
        if self.cancelled.is_set():
            raise CancelledError

    def restart_pace(self) -> None:
        """Keep a pause out of the time left."""
        self._pace_from = None

    def worded(self, message: str) -> str:
        """In the page's terms, and without the scratch folder that the user's files were sent to."""
        if self.scratch:
            message = message.replace(self.scratch + os.sep, "").replace(self.scratch, "What was sent")
        return reworded(message)

    def notice(self, text: str) -> None:
        self._notices = [*self._notices, self.worded(text)][-_MOST_NOTICES:]

    def run(self, work: Callable[["Job"], Any]) -> None:
        try:
            self.result = work(self)
        except (CancelledError, Stopped):
            self.cancelled.set()
        except (ViewsphereError, OSError) as error:
            self.error = self.worded(str(error))
        except Exception as error:
            log.exception("%s failed", self.title)
            self.error = f"{self.title} failed unexpectedly ({error!r}). The terminal has the details to report."
        finally:
            self.ended.set()

    def as_json(self) -> dict[str, Any]:
        running = not self.ended.is_set()  # read first: a job that has ended has its result
        since, done_then = self._pace_from or (0.0, self._done)
        gained = self._done - done_then
        return {
            **self.details,
            "id": self.id,
            "title": self.title,
            "running": running,
            "cancelled": self.cancelled.is_set(),
            "done": self._done,
            "total": self._total,
            "seconds_left": (time.monotonic() - since) / gained * (self._total - self._done) if gained > 0 else None,
            "notices": self._notices,
            "result": self.result,
            "error": self.error,
        }


class Lane:
    """Jobs that need the same thing, such as the rig, and so run one at a time. The last of each kind is kept."""

    def __init__(self) -> None:
        self.jobs: dict[str, Job] = {}
        self._lock = threading.Lock()
        self._current: Job | None = None

    def start(self, kind: str, title: str, work: Callable[[Job], Any], **details: Any) -> Job:
        with self._lock:
            self.require_idle()
            self._current = job = Job(kind, title, details)
            self.jobs = self.jobs | {kind: job}
            threading.Thread(target=job.run, args=(work,), name=kind, daemon=True).start()
        return job

    @property
    def running(self) -> Job | None:
        job = self._current
        return job if job and not job.ended.is_set() else None

    def require_idle(self) -> None:
        if job := self.running:
            raise PageError(f"{job.title} is under way. Wait until it has finished, or cancel it.")

    def cancel(self) -> None:
        if job := self.running:
            job.cancelled.set()

    def finish(self, timeout_s: float = 15.0) -> None:
        """Cancel, and wait for the end."""
        if job := self.running:
            job.cancelled.set()
            job.ended.wait(timeout_s)
