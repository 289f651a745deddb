"""When to search a whole frame. Following is cheap and is done on every frame; searching is done now and then."""

import math
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace

from recognition.detection import Detection, Search
from recognition.tracking.tracker import Follows, Track, Tracker
from viewsphere_core.frame import Image

SEARCH_INTERVAL_S, THOROUGH_INTERVAL_S = 0.2, 1.0  # the searches between are quick ones
CATCH_UP_FRAMES = 3  # a finished search is followed through this many of the frames that passed meanwhile
MOST_PASSED = 16


class Watcher:
    """Frames in, tracks out.

    With `aside`, searches run on a thread of their own and no frame waits for one. Without, the answers depend
    on the frames and their times alone.
    """

    def __init__(self, model: Follows, search: Search, *, aside: bool) -> None:
        self._model, self._search = model, replace(search, max_objects=None)
        self._tracker = Tracker(model, search)
        self._pool = ThreadPoolExecutor(1, "search") if aside else None
        self._running: Future[list[Detection]] | None = None
        self._passed: deque[Image] = deque(maxlen=MOST_PASSED)
        self._searched: float | None = None
        self._thorough = 0.0  # the time of the last such search
        self._complete = True  # whether the last search was one

    def use(self, model: Follows) -> None:
        self._model, self._running = model, None
        self._tracker.use(model)

    def answer(self, image: Image, time: float, *, hurried: bool = True) -> list[Track]:
        """The objects in this frame. Pass `hurried=False` when the next frame is far off, to search this one now."""
        lost = self._tracker.follow(image, time)
        alone = self._searched is None or not hurried  # no other search is near enough to give a second opinion
        due = lost or self._searched is None or abs(time - self._searched) >= SEARCH_INTERVAL_S - 1e-6
        if self._pool is None or alone:
            if due:
                self._running, search = None, self._next_search(time, thorough=alone)
                self._merge(time, self._model.recognize(image, search), at_once=alone)
        elif self._running is not None:
            self._passed.append(image)
            if self._running.done():
                self._merge(time, self._caught_up(self._running.result()), at_once=False)
                self._running = None
        elif due:
            self._passed.clear()
            self._running = self._pool.submit(self._model.recognize, image, self._next_search(time, thorough=False))
        return self._tracker.tracks()

    def close(self) -> None:
        if self._pool is not None:
            self._pool.shutdown()

    def _next_search(self, time: float, *, thorough: bool) -> Search:
        self._searched, self._complete = time, thorough or abs(time - self._thorough) >= THOROUGH_INTERVAL_S - 1e-6
        if self._complete:
            self._thorough = time
        return self._search if self._complete else replace(self._search, quick=True)

    def _merge(self, time: float, detections: list[Detection], *, at_once: bool) -> None:
        if self._tracker.merge(time, detections, at_once=at_once, complete=self._complete):
            self._thorough = -math.inf  # the next search decides whether what was overlooked is there

    def _caught_up(self, detections: list[Detection]) -> list[Detection]:
        stride = -(-len(self._passed) // CATCH_UP_FRAMES)
        rough = replace(self._search, intrinsics=None, camera_pose=None, table=None)  # only the last needs millimetres
        for age, image in reversed(list(enumerate(list(self._passed)[::-stride]))):
            if detections:
                followed = self._model.follow(image, detections, rough if age else self._search)
                detections = [found for found in followed if found]
        return detections
