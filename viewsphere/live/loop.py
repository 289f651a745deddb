"""The live loop as an iterator."""

import logging
import os
import time
from collections.abc import Callable, Generator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from recognition.batch import outline_of, warm_up
from recognition.detection import Search
from recognition.drawing import draw
from recognition.model.opened import DEFAULT_SEARCH, Model
from recognition.tracking.tracker import Track
from recognition.tracking.watcher import SEARCH_INTERVAL_S, Watcher
from viewsphere.live.sources import Source, SourceLike, open_source
from viewsphere_core.errors import ViewsphereError
from viewsphere_core.frame import Frame, Image

RELOAD_CHECK_S = 0.5

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class LiveResult:
    frame: int  # its number in the source; a live source's numbers skip the frames that were passed over
    time: float  # of capture: seconds since the epoch, or into a video file
    ms: float  # from decoded pixels to tracks
    image: Image
    tracks: list[Track]
    source_lost: bool = False  # it has dropped out, so the picture is black and there are no tracks

    def as_json(self, *, outline: bool = False) -> dict[str, Any]:
        """The documented result format, with `frame`, `time` and each detection's `id`."""
        return {
            "image": f"frame {self.frame}",
            "frame": self.frame,
            "time": round(self.time, 4),
            "ms": round(self.ms, 2),
            "detections": [track.as_json() | (outline_of(track.detection) if outline else {}) for track in self.tracks],
        } | ({"source_lost": True} if self.source_lost else {})

    def drawn(self) -> Image:
        labels = [f"{track.detection.object} #{track.id}" for track in self.tracks]
        return draw(self.image, [track.detection for track in self.tracks], labels)


def watch(
    model: Model | str | os.PathLike[str],
    source: SourceLike | Source,
    search: Search = DEFAULT_SEARCH,
    *,
    keys: Path | None = None,
    threads: int | None = None,
    keep_going: Callable[[], bool] = lambda: True,
) -> Generator[LiveResult, None, None]:
    """The tracked objects of each frame. Leaving the loop closes the source.

    The source is a camera's number, a stream's or a served rig's address, a rig file, or a function that gives the
    next `Frame`: these are live, and only their newest frame is answered. Of a video file, or any iterable of
    pictures, every frame is. A model that is retrained meanwhile is picked up.
    """
    model = model if isinstance(model, Model) else Model.load(model)
    opened = (
        source if isinstance(source, Source) else open_source(source, model.objects, keys=keys, keep_going=keep_going)
    )
    with ExitStack() as stack:
        stack.callback(getattr(opened.arrivals, "close", lambda: None))
        watcher = stack.enter_context(
            closing(Watcher(ready(model, search), search, aside=opened.is_live and threads != 1))
        )
        reloader = stack.enter_context(closing(Reloader(model, search)))
        last_number, last, drop_outs, start = -1, Frame(np.zeros((1, 1, 3), np.uint8), -float("inf")), 0, 0.0
        for number, frame in opened.arrivals:
            if frame is None:  # or a consumer would go on with the last poses
                drop_outs += 1
                now = last.time + time.perf_counter() - start  # by the source's clock
                yield LiveResult(number + drop_outs, now, 0.0, np.zeros_like(last.image), [], source_lost=True)
                continue
            if newer := reloader.poll():
                watcher.use(newer)
            start = time.perf_counter()
            period = (frame.time - last.time) / (number - last_number)
            tracks = watcher.answer(frame.image, frame.time, hurried=period < SEARCH_INTERVAL_S)
            last_number, last = number, frame
            yield LiveResult(number + drop_outs, frame.time, 1000 * (time.perf_counter() - start), frame.image, tracks)


def ready(model: Model, search: Search) -> Model:
    model.follow(*warm_up(model, search))
    return model


class Reloader:
    """Loads a retrained model off the frames' path. One that cannot be loaded leaves the old one at work."""

    def __init__(self, model: Model, search: Search) -> None:
        self.model, self._search = model, search
        self._pool = ThreadPoolExecutor(1, "reload")
        self._loading: Future[Model] | None = None
        self._checked = time.monotonic()
        self._complaint = ""

    def poll(self) -> Model | None:
        if self._loading is None and time.monotonic() - self._checked > RELOAD_CHECK_S:
            self._checked = time.monotonic()
            if self.model.changed_on_disk():
                self._loading = self._pool.submit(lambda: ready(Model.load(self.model.path), self._search))
        if self._loading is None or not self._loading.done():
            return None
        loading, self._loading, self._checked = self._loading, None, time.monotonic()
        try:
            self.model, self._complaint = loading.result(), ""
        except (ViewsphereError, OSError) as error:
            if str(error) != self._complaint:
                log.warning("%s Going on with the model as it was.", error)
            self._complaint = str(error)
            return None
        log.warning("Now using the retrained model, of %d objects.", len(self.model.objects))
        return self.model

    def close(self) -> None:
        self._pool.shutdown()
