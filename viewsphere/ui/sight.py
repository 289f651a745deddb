"""Recognition as the page shows it."""

import base64
import time
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import numpy as np

from acquisition.store import Dataset, DatasetError
from recognition.detection import Detection
from recognition.model.opened import Model
from viewsphere.live import LiveResult, watch
from viewsphere.live.sources import USUAL_RATE, SourceLike, open_source
from viewsphere.ui.errors import PageError
from viewsphere.ui.jobs import Job, Lane
from viewsphere.ui.wire import jpeg
from viewsphere_core.frame import Frame, Image
from viewsphere_core.geometry import rotation

UNWATCHED_S = 60.0  # after this long with no tab looking, the camera is let go
_SIMULATED_OBJECTS = 3


def sight(image: Image, detections: Sequence[Detection], ms: float, dataset: Dataset) -> dict[str, Any]:
    """A picture and what is in it, for the page to draw. A model may still know objects that were removed."""
    return {
        "picture": "data:image/jpeg;base64," + base64.b64encode(jpeg(image)).decode(),
        "size": image.shape[1::-1],
        "ms": ms,
        "detections": [
            {
                **found.as_json(),
                "view": _stored_view(found, dataset),
                "outline": np.round(found.outline, 1).tolist(),
                "axes": rotation(found.azimuth, found.elevation, found.roll).T.round(3).tolist(),
            }
            for found in detections
            if dataset.view_count(found.object) or not dataset.has_had(found.object)
        ],
    }


def _stored_view(found: Detection, dataset: Dataset) -> int | None:
    with suppress(DatasetError):
        if found.view is not None and dataset.view(found.view).object == found.object:
            return found.view
    return None


class LiveView:
    """Runs the live loop, and keeps its newest result for whichever tab asks."""

    def __init__(self, keys: Path | None) -> None:
        self.lane = Lane()
        self._keys = keys
        self._newest: LiveResult | None = None
        self._watched = 0.0

    def start(self, model: Model, name: str, source: SourceLike) -> None:
        def work(job: Job) -> None:
            def wanted() -> bool:
                return not job.cancelled.is_set() and time.monotonic() - self._watched < UNWATCHED_S

            opened = open_source(source, keys=self._keys, keep_going=wanted)
            with closing(watch(model, opened)) as results:
                for self._newest in results:
                    if not opened.is_live:
                        time.sleep(max(0.0, 1 / opened.rate - self._newest.ms / 1000))

        self.lane.finish()
        self._newest, self._watched = None, time.monotonic()
        self.lane.start("live", "Live recognition", work, source=name)

    def newest(self, after: int, dataset: Dataset) -> dict[str, Any]:
        """Empty if the tab has this frame already."""
        self._watched, result = time.monotonic(), self._newest
        if result is None or result.frame == after:
            return {}
        found = [track.detection for track in result.tracks]
        return {"frame": result.frame, **sight(result.image, found, result.ms, dataset)}


def paced(read: Callable[[], Frame]) -> Callable[[], Frame]:
    """No faster than a camera, for a source that answers at once."""
    due = 0.0

    def next_frame() -> Frame:
        nonlocal due
        time.sleep(max(0.0, due - time.monotonic()))
        due = time.monotonic() + 1 / USUAL_RATE
        return Frame(read().image, time.time())

    return next_frame


def simulated_camera(model: Model, dataset: Dataset) -> Callable[[], Frame]:
    """Some of the objects that a simulated rig has taught, drifting over clutter."""
    from simulators.objects import object_named
    from simulators.scenes import video

    captured = dataset.info()["objects"]
    names = [name for name in model.objects if name in captured][:_SIMULATED_OBJECTS]
    if not names:
        raise PageError("The model's objects are not in the dataset. Train again.")
    scenes = video([object_named(name) for name in names], training_size=min(captured[names[0]]["size"]), seed=20)
    return paced(lambda: Frame(next(scenes).image, 0.0))
