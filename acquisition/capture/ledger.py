"""The dataset's side of a capture: views are stored while the rig moves on, and their standing is kept on disk."""

import zlib
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from typing import Self

from filelock import FileLock, Timeout

from acquisition.capture.control import Listeners
from acquisition.capture.errors import CaptureError
from acquisition.plan import Plan, Shot
from acquisition.protocol.client import Photo
from acquisition.store import Dataset, View
from viewsphere_core.frame import Image

NOTE, NOTE_VERSION = "capture", 1
MOST_IN_FLIGHT = 3  # pictures in memory; past this, the rig waits for the disk


class Ledger:
    """A view is *open* until its ring has closed, and *unconfirmed* until the first ring has been seen again.

    Both lists are written before the views that they name, so that a later run knows what is left to prove.
    """

    def __init__(self, dataset: Dataset, object: str, plan: Plan, listeners: Listeners, *, restart: bool) -> None:
        self._restart = restart
        self.dataset, self.object, self._listeners = dataset, object, listeners
        self._planned = {shot.key for shot in plan}
        self._in_flight: deque[Future[None]] = deque()
        self.withdrawn = 0

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            lock = FileLock(self.dataset.path / f".capture-{zlib.crc32(self.object.encode()):08x}.lock", timeout=0)
            try:
                stack.enter_context(lock)
            except Timeout:
                raise CaptureError(
                    f"{self.object!r} is being captured into {self.dataset.path} already. Wait for that to end."
                ) from None
            self._writer = stack.enter_context(ThreadPoolExecutor(1, thread_name_prefix="capture store"))
            if self._restart and self.object in self.dataset.objects():
                self.dataset.remove_object(self.object)
            self._load()
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def _load(self) -> None:
        note = self.dataset.note(self.object, NOTE) or {"version": NOTE_VERSION, "open": [], "unconfirmed": []}
        if note["version"] > NOTE_VERSION:
            raise CaptureError(f"A newer release began the capture of {self.object!r}. Upgrade viewsphere.")
        self._open, self._unconfirmed = set(note["open"]), set(note["unconfirmed"])
        self._stored = {view.key for view in self.views()} & self._planned

    @property
    def stored(self) -> int:
        """How many of the plan's views are on disk."""
        return len(self._stored)

    def missing(self, shots: Iterable[Shot]) -> list[Shot]:
        self.flush()
        return [shot for shot in shots if shot.key not in self._stored]

    def views(self) -> list[View]:
        self.flush()
        return self.dataset.views(self.object)

    def views_of(self, shots: Iterable[Shot]) -> list[View]:
        stored = {view.key: view for view in self.views()}
        return [stored[shot.key] for shot in shots]

    def pictures(self, shots: Sequence[Shot]) -> Iterator[Image]:
        """Read one at a time, as a ring of large ones would not fit in memory."""
        return map(self.dataset.read, self.views_of(shots) if shots else [])

    def is_open(self, shot: Shot) -> bool:
        return shot.key in self._open

    def open_views(self) -> list[View]:
        return [view for view in self.views() if view.key in self._open] if self._open else []

    def closed_views(self) -> list[View]:
        return [view for view in self.views() if view.key not in self._open]

    def unconfirmed_views(self) -> list[View]:
        return [view for view in self.views() if view.key in self._unconfirmed]

    def open_ring(self, shots: Sequence[Shot]) -> None:
        keys = {shot.key for shot in shots}
        self._save(self._open | keys, self._unconfirmed | keys)

    def close_ring(self) -> None:
        self._save(set(), self._unconfirmed)

    def confirm(self) -> None:
        self._save(set(), set())

    def add(self, shot: Shot, photo: Photo) -> None:
        """Returns before the view is on disk; a failure to store it is raised by a later call."""
        while self._in_flight and (self._in_flight[0].done() or len(self._in_flight) >= MOST_IN_FLIGHT):
            self._in_flight.popleft().result()
        self._in_flight.append(self._writer.submit(self._store, shot, photo))

    def flush(self) -> None:
        while self._in_flight:
            self._in_flight.popleft().result()

    def withdraw(self, views: list[View]) -> None:
        if not views:
            return
        self.dataset.remove_views([view.id for view in views], reason="capture could not vouch for their labels")
        self._stored -= {view.key for view in views}
        self.withdrawn += len(views)
        if self._listeners.on_withdrawn:
            self._listeners.on_withdrawn(views)
        self._listeners.notice(f"Views withdrawn, as their labels cannot be vouched for: {len(views)}.")
        self.report_progress()

    def report_progress(self) -> None:
        if self._listeners.progress:
            self._listeners.progress(self.stored, len(self._planned))

    def _store(self, shot: Shot, photo: Photo) -> None:
        view = self.dataset.add_view(
            self.object,
            photo.frame.image,
            azimuth=photo.azimuth,
            elevation=photo.elevation,
            illumination=photo.illumination,
            time=photo.frame.time,
            settings=photo.frame.settings,
            key=shot.key,
        )
        self._stored.add(shot.key)
        if self._listeners.on_view:
            self._listeners.on_view(view)
        self.report_progress()

    def _save(self, open: set[str], unconfirmed: set[str]) -> None:
        self.flush()
        note = {"version": NOTE_VERSION, "open": sorted(open), "unconfirmed": sorted(unconfirmed)}
        self.dataset.set_note(self.object, NOTE, note)
        self._open, self._unconfirmed = open, unconfirmed


def rings_of(views: Iterable[View]) -> list[list[View]]:
    """The views by elevation, oldest ring first and oldest view first."""
    rings: dict[float, list[View]] = {}
    for view in views:
        rings.setdefault(round(view.elevation, 1), []).append(view)
    return list(rings.values())
