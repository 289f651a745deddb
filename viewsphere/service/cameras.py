"""A picture on request, exposed after the request: a robot has just moved, and an old frame would show it before."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from viewsphere.live.errors import LiveError
from viewsphere.live.sources import Source, SourceLike, open_source
from viewsphere_core.errors import ViewsphereError
from viewsphere_core.frame import Frame

UNDER_WAY = 2  # frames: as one arrives, the next is already being exposed
STREAM_LATENCY_S = 0.5
PATIENCE_S = 5.0


@contextmanager
def open_camera(
    source: SourceLike, objects: Sequence[str], *, keys: Path | None, latency: float | None
) -> Iterator[Callable[[], Frame]]:
    """Gives the call for a fresh frame, once the source has proven that it works."""
    text = str(source)
    if text.startswith(("tcp://", "ipc://")) or text.lower().endswith((".yaml", ".yml")) or text == "simulated":
        from simulators.objects import BUILT_IN
        from viewsphere.capture import connect

        # A rig's camera takes a fresh picture when asked, so it can rest in between.
        with connect(text, keys=keys, object_name=next((name for name in objects if name in BUILT_IN), None)) as rig:
            if "://" not in text and rig.info.illuminations:
                rig.light(rig.info.illuminations[0])
            rig.preview()
            yield rig.preview
        return
    leaving = threading.Event()
    opened = open_source(source, keep_going=lambda: not leaving.is_set())
    if not opened.is_live:
        raise LiveError(f"{text[:200]} is no camera. Give a camera's number, a stream's address or a rig.")
    camera = _FreeRunning(opened, STREAM_LATENCY_S * ("://" in text) if latency is None else latency)
    try:
        yield camera.fresh
    finally:
        leaving.set()
        camera.join()


class _FreeRunning(threading.Thread):
    """Reads without pause, so that no queue of old frames builds up between requests."""

    def __init__(self, source: Source, latency: float) -> None:
        super().__init__(name="camera", daemon=True)
        self._frames, self._latency, self._arrived = source.frames, latency, threading.Condition()
        self._number, self._frame = next(source.frames)
        self.start()

    def run(self) -> None:
        for numbered in self._frames:
            with self._arrived:
                self._number, self._frame = numbered
                self._arrived.notify_all()

    def fresh(self) -> Frame:
        time.sleep(self._latency)
        with self._arrived:
            stale = self._number + UNDER_WAY
            if not self._arrived.wait_for(lambda: self._number > stale, PATIENCE_S):
                raise ViewsphereError("The camera has stopped sending frames. Check its cable, then ask again.")
            return self._frame
