"""Recognition as the page shows it."""

import base64
import time
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from acquisition.capture.ledger import NOTE
from acquisition.store import Dataset, DatasetError
from recognition.detection import Detection, Search
from recognition.model.opened import Model
from viewsphere.live import LiveResult, watch
from viewsphere.live.sources import USUAL_RATE, SourceLike, open_source
from viewsphere.ui.errors import PageError
from viewsphere.ui.jobs import Job, Lane
from viewsphere.ui.wire import jpeg
from viewsphere_core.camera import Intrinsics
from viewsphere_core.frame import Frame, Image
from viewsphere_core.geometry import facing, rotation
from viewsphere_core.transform import Transform

UNWATCHED_S = 60.0  # after this long with no tab looking, the camera is let go
_SIMULATED_OBJECTS = 3


@dataclass(frozen=True)
class Eye:
    """The camera that pictures are searched through, and the dataset that their results refer to."""

    search: Search
    dataset: Dataset

    def sight(self, image: Image, detections: Sequence[Detection], ms: float) -> dict[str, Any]:
        """A picture and what is in it, for the page to draw. The model may still know objects that were removed."""
        size, lens = (image.shape[1], image.shape[0]), self.search.intrinsics
        kept = [each for each in detections if self._is_current(each.object)]
        return {
            "picture": "data:image/jpeg;base64," + base64.b64encode(jpeg(image)).decode(),
            "size": size,
            "ms": ms,
            "detections": [self._described(found, lens and lens.for_picture(size)) for found in kept],
        }

    def _is_current(self, name: str) -> bool:
        return bool(self.dataset.view_count(name)) or not self.dataset.has_had(name)

    def _described(self, found: Detection, lens: Intrinsics | None) -> dict[str, Any]:
        if lens and found.pose:
            marks = [_mark(name, pose, lens) for name, pose in (("", found.pose), *found.grasps.items())]
        else:
            turn = rotation(found.azimuth, found.elevation, found.roll)
            marks = [{"name": "", "at": (found.x, found.y), "axes": turn.T.round(3).tolist()}]
        outline = np.round(found.outline, 1).tolist()
        return found.as_json() | {"view": self._stored_view(found), "outline": outline, "marks": marks}

    def _stored_view(self, found: Detection) -> int | None:
        with suppress(DatasetError):
            if found.view is not None and self.dataset.view(found.view).object == found.object:
                return found.view
        return None


def _mark(name: str, pose: Transform, lens: Intrinsics) -> dict[str, Any]:
    """Where a frame's origin is in the picture, and how its axes look from there."""
    place = np.array(pose.translation_mm)
    axes = (facing(place) @ pose.rotation).T
    return {"name": name, "at": lens.project(place[None])[0].tolist(), "axes": axes.round(3).tolist()}


class LiveView:
    """Runs the live loop, and keeps its newest result for whichever tab asks."""

    def __init__(self, keys: Path | None) -> None:
        self.lane = Lane()
        self._keys = keys
        self._newest: tuple[Eye, LiveResult] | None = None
        self._watched = 0.0

    def start(self, model: Model, eye: Eye, source: SourceLike, /, **details: str) -> None:
        def work(job: Job) -> None:
            def wanted() -> bool:
                return not job.cancelled.is_set() and time.monotonic() - self._watched < UNWATCHED_S

            opened = open_source(source, keys=self._keys, keep_going=wanted)
            with closing(watch(model, opened, eye.search)) as results:
                for result in results:
                    self._newest = eye, result
                    if not opened.is_live:
                        time.sleep(max(0.0, 1 / opened.rate - result.ms / 1000))

        self.lane.finish()
        self._newest, self._watched = None, time.monotonic()
        self.lane.start("live", "Live recognition", work, **details)

    def newest(self, after: int) -> dict[str, Any]:
        """Empty if the tab has this frame already."""
        self._watched, newest = time.monotonic(), self._newest
        if newest is None or newest[1].frame == after:
            return {}
        eye, result = newest
        return {"frame": result.frame, **eye.sight(result.image, [each.detection for each in result.tracks], result.ms)}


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
    names = [name for name in model.objects if name in captured and dataset.note(name, NOTE)][:_SIMULATED_OBJECTS]
    if not names:
        raise PageError("The model knows no object that the simulated rig has captured. Choose another source.")
    scenes = video([object_named(name) for name in names], training_size=min(captured[names[0]]["size"]), seed=20)
    return paced(lambda: Frame(next(scenes).image, 0.0))
