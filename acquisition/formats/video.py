"""A video's frames, and the turn of a table in them, if they repeat."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from acquisition.formats import period as periods
from acquisition.formats.source import Origin, Source, SourceView
from acquisition.formats.spin import Spin, measure_spin
from acquisition.store import DatasetError
from acquisition.store.files import digest_of
from acquisition.store.pictures import MAX_PIXELS
from viewsphere_core.frame import Image
from viewsphere_core.geometry import Floats, wrap
from viewsphere_core.shrinking import shrunk

MAX_FRAMES = 40_000
_KEPT_FRAMES = 1500
_TRACKED_SIDE = 320
_COMPARED_SIDE = 80


@dataclass(frozen=True)
class _Preview:
    """Small copies of frames evenly spaced in time, and the time of every frame."""

    times: Floats  # seconds
    interval: float  # seconds between the copies
    numbers: NDArray[np.int64]  # of the frames that they are
    greys: list[NDArray[np.uint8]]
    levels: NDArray[np.float32]


@dataclass(frozen=True)
class Turn:
    seconds: float  # negative if it is clockwise from above
    spin: Spin


class Video:
    def __init__(self, path: Path) -> None:
        self._path, self._preview = path, _preview(path)
        self.times, self.digest = (
            self._preview.times,
            digest_of(self._preview.greys[0].tobytes() + self._preview.times.tobytes()),
        )
        self._start, stop, self._pause = periods.turning_part(self._preview.levels)
        self._moving = slice(self._start, stop)
        self._greys, self._levels = self._preview.greys[self._moving], self._preview.levels[self._moving]

    def frames(self, numbers: set[int]) -> Iterator[tuple[int, Image]]:
        with _opened(self._path) as video:
            for number in range(max(numbers) + 1):
                if video.grab() and number in numbers and (frame := video.retrieve()[1]) is not None:
                    yield number, np.asarray(frame, np.uint8)

    def spread(self, count: int) -> set[int]:
        """The first frame, and the sharpest of each further stretch in which the picture changes equally much."""
        change = np.cumsum(np.linalg.norm(np.diff(self._levels, axis=0), axis=1))
        stretches = (count - 1) * change / (change[-1] + 1e-9)
        sharpness = np.array([cv2.norm(cv2.Laplacian(grey, cv2.CV_16S)) for grey in self._greys[1:]])
        # From the middle half of a stretch, so that the steps stay about even.
        merits = (np.where(abs(stretches - each) < 0.25, sharpness, -abs(stretches - each)) for each in range(1, count))
        return {0, *(int(self._preview.numbers[self._start + 1 + merit.argmax()]) for merit in merits)}

    def turn_of(self, seconds: float) -> Turn:
        return Turn(seconds, measure_spin(self._greys, abs(seconds) / self._preview.interval) or Spin(1, None, 0))

    def find_turn(self) -> Turn | None:
        """A symmetric object repeats before a whole turn, which the speed of its surface gives away."""
        repeats = periods.repeats(self._levels)
        spin = measure_spin(self._greys, repeats[0]) if repeats and self._pause <= 0.1 * repeats[0] else None
        if not (spin and spin.period):
            return None
        ratios = np.array(repeats) / spin.period
        best = int(np.abs(np.log(ratios)).argmin())
        tolerance = 1.8 if len(repeats) == 1 else 1.3  # with a choice to make, the speed must be surer
        spin = (measure_spin(self._greys, repeats[best]) if best else None) or spin
        turn = Turn(spin.direction * repeats[best] * self._preview.interval, spin)
        return turn if 1 / tolerance < ratios[best] < tolerance else None

    def phases(self, turn: Turn) -> Floats:
        """For each frame, the turns that a steady table would have made."""
        began = self._start + periods.delay(self._levels) if self._start else 0
        return np.maximum(self.times - began * self._preview.interval, 0) / abs(turn.seconds)

    def views(self, turn: Turn, lead: Floats, name: str, step: float, elevation: float, *, may_join: bool) -> Source:
        """The frames of the first turn, about `step` degrees apart. `lead` is each one's over a steady table."""
        turned = np.maximum.accumulate(360 * self.phases(turn) + lead)
        per_frame = 360 * float(np.median(np.diff(self.times))) / abs(turn.seconds)
        step = per_frame * max(1, round(step / per_frame))  # whole frames, so that the views are evenly spaced
        wanted = np.arange(0, min(360 - step / 2, turned[-1] + step / 4), step)
        numbers = {number for number in _nearest(turned, wanted).tolist() if turned[number] < 360 - step / 2}
        azimuths = {number: wrap(round(float(turned[number] * np.sign(turn.seconds)), 3)) for number in numbers}
        views = (
            SourceView(partial(_unmasked, frame), name, azimuths[number], elevation)
            for number, frame in self.frames(numbers)
        )
        return Source("video", views, len(numbers), origins={name: Origin(self.digest, may_join)}, identity=self.digest)


def _preview(path: Path) -> _Preview:
    times: list[float] = []
    kept: dict[int, tuple[NDArray[np.uint8], NDArray[np.uint8]]] = {}
    stride = 1
    with _opened(path) as video:
        while video.grab():
            if len(times) % stride == 0 and (frame := video.retrieve()[1]) is not None:
                small = shrunk(frame, longer=_TRACKED_SIDE)
                grey = np.asarray(cv2.cvtColor(small, cv2.COLOR_BGR2GRAY), np.uint8)
                kept[len(times)] = grey, shrunk(small, longer=_COMPARED_SIDE)
            times.append(video.get(cv2.CAP_PROP_POS_MSEC) / 1000)
            if len(kept) > _KEPT_FRAMES:
                stride *= 2
                kept = {number: copies for number, copies in kept.items() if number % stride == 0}
            if len(times) > MAX_FRAMES:
                raise DatasetError(f"{path} has more than {MAX_FRAMES:,} frames. Cut it down to a round or two.")
        rate = video.get(cv2.CAP_PROP_FPS) or 30
    if len(kept) < periods.FEWEST_FRAMES:
        raise DatasetError(f"{path} is damaged, or has only {len(kept)} frames. Copy it again, or film a slower turn.")
    # Phones vary their frame rate, so the frames' own times count wherever the file has them.
    seconds = np.array(times) - times[0] if (np.diff(times) > 0).all() else np.arange(len(times)) / rate
    numbers = np.array(list(kept))
    even, interval = np.linspace(0, seconds[numbers[-1]], len(numbers), retstep=True)
    numbers = numbers[_nearest(seconds[numbers], even)]
    greys, colours = zip(*(kept[number] for number in numbers), strict=True)
    return _Preview(seconds, float(interval), numbers, list(greys), periods.signals(np.array(colours)))


@contextmanager
def _opened(path: Path) -> Iterator[cv2.VideoCapture]:
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")  # or FFmpeg prints its own lines beside our message
    video = cv2.VideoCapture(str(path.absolute()), cv2.CAP_FFMPEG)
    try:
        if not video.isOpened():
            raise DatasetError(f"{path} is truncated, or is not a video that can be read. Save it again as H.264 MP4.")
        if video.get(cv2.CAP_PROP_FRAME_WIDTH) * video.get(cv2.CAP_PROP_FRAME_HEIGHT) > MAX_PIXELS:
            raise DatasetError(f"{path} has frames of more than {MAX_PIXELS // 10**6} megapixels. Save it smaller.")
        yield video
    finally:
        video.release()


def _unmasked(frame: Image) -> tuple[Image, None]:
    return frame, None


def _nearest(rising: Floats, wanted: Floats) -> NDArray[np.int64]:
    return np.rint(np.interp(wanted, rising, np.arange(len(rising)))).astype(np.int64)
