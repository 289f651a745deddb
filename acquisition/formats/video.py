"""Views out of a video of a steady turn, from a camera that stands still."""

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
from acquisition.formats.wavering import wavering
from acquisition.store import DatasetError, object_name
from acquisition.store.files import digest_of
from acquisition.store.pictures import MAX_PIXELS
from viewsphere_core.frame import Image
from viewsphere_core.geometry import Floats, wrap

DEFAULT_STEP = 3.0
MAX_FRAMES = 40_000
_MOST_WAVERING_DEG = 8
_KEPT_FRAMES = 1500
_TRACKED_SIDE = 320
_COMPARED_SIDE = 80
_GIVE_PERIOD = "or give the seconds a turn takes with --period (negative if it is clockwise from above)"


@dataclass(frozen=True)
class _Preview:
    """Small copies of frames evenly spaced in time, and the time of every frame."""

    times: Floats  # seconds
    interval: float  # seconds between the copies
    greys: list[NDArray[np.uint8]]
    levels: NDArray[np.float32]


def read_video(
    path: Path, *, object: str | None, step: float | None, elevation: float | None, period: float | None
) -> Source:
    """The frames of the first whole turn, about `step` degrees apart, with azimuth 0 where the turning starts."""
    name, step = object_name(object or path.stem), DEFAULT_STEP if step is None else step
    if not (0.01 <= step <= 180 and abs(elevation or 0) <= 90 and (period is None or 0 < abs(period) < np.inf)):
        raise DatasetError("Give a step of 0.01 to 180 degrees, an elevation of -90 to 90, and a period other than 0.")
    preview = _preview(path)
    start, stop, pause = periods.turning_part(preview.levels)
    greys, may_join = preview.greys[start:stop], elevation is not None
    if period is None:
        frames, spin = _find_turn(path, preview.levels[start:stop], greys, pause)
        if (degrees := wavering(greys, preview.levels[start:stop], frames, spin)) > _MOST_WAVERING_DEG:
            raise DatasetError(
                f"The speed of the turning in {path} wavers, so labels would be up to {degrees:.0f} degrees wrong. "
                f"Film it on a table with a motor. If it did turn steadily, add a mark to the table, {_GIVE_PERIOD}."
            )
        period = spin.direction * frames * preview.interval
    elif elevation is None:
        spin = measure_spin(greys, abs(period) / preview.interval) or Spin(1, None, 0)
    sense = "counter-clockwise" if period > 0 else "clockwise"
    notes = [f"One turn takes {abs(period):.2f} s, {sense} from above. Azimuth 0 is where the turning starts."]
    if elevation is None:
        elevation = 5.0 * round(spin.elevation / 5)
        notes.append(f"The elevation is only estimated, at {elevation:g} degrees; --elevation gives the true one.")

    began = (start + periods.delay(preview.levels[start:]) if start else 0) * preview.interval
    turned = 360 * np.maximum(preview.times - began, 0) / abs(period)
    per_frame = 360 * float(np.median(np.diff(preview.times))) / abs(period)
    step = per_frame * max(1, round(step / per_frame))  # whole frames, so that the views are evenly spaced
    wanted = np.arange(0, min(360 - step / 2, turned[-1] + step / 4), step)
    numbers = [number for number in np.unique(_nearest(turned, wanted)).tolist() if turned[number] < 360 - step / 2]
    azimuths = {number: wrap(round(float(turned[number] * np.sign(period)), 3)) for number in numbers}
    views = (
        SourceView(partial(_unmasked, frame), name, azimuths[number], elevation)
        for number, frame in _frames(path, set(numbers))
    )
    origin = Origin(digest_of(preview.greys[0].tobytes() + preview.times.tobytes()), may_join)
    return Source("video", views, len(numbers), origins={name: origin}, notes=tuple(notes), identity=origin.digest)


def _find_turn(
    path: Path, levels: NDArray[np.float32], greys: list[NDArray[np.uint8]], pause: int
) -> tuple[float, Spin]:
    """The frames a turn takes. A symmetric object repeats sooner, which the speed of its surface gives away."""
    repeats = periods.repeats(levels)
    if not repeats:
        raise DatasetError(
            f"{path} never shows the same side twice. Film a little more than one steady turn from a fixed camera, "
            f"{_GIVE_PERIOD}."
        )
    if pause > 0.1 * repeats[0]:
        raise DatasetError(f"The turning in {path} seems to stop for a while. Film one steady turn, {_GIVE_PERIOD}.")
    spin = measure_spin(greys, repeats[0])
    if spin and spin.period:
        ratios = np.array(repeats) / spin.period
        best = int(np.abs(np.log(ratios)).argmin())
        tolerance = 1.8 if len(repeats) == 1 else 1.3  # with a choice to make, the speed must be surer
        if 1 / tolerance < ratios[best] < tolerance:
            return repeats[best], (measure_spin(greys, repeats[best]) if best else None) or spin
    raise DatasetError(
        f"{path} repeats, but the object's motion does not confirm that as one whole turn; it may be symmetric or "
        f"too plain. Film a little more than one turn with a mark on the table, {_GIVE_PERIOD}."
    )


def _preview(path: Path) -> _Preview:
    times: list[float] = []
    kept: dict[int, tuple[NDArray[np.uint8], NDArray[np.uint8]]] = {}
    stride = 1
    with _opened(path) as video:
        while video.grab():
            if len(times) % stride == 0 and (frame := video.retrieve()[1]) is not None:
                small = _shrunk(frame, _TRACKED_SIDE)
                grey = np.asarray(cv2.cvtColor(small, cv2.COLOR_BGR2GRAY), np.uint8)
                kept[len(times)] = grey, _shrunk(small, _COMPARED_SIDE)
            times.append(video.get(cv2.CAP_PROP_POS_MSEC) / 1000)
            if len(kept) > _KEPT_FRAMES:
                stride *= 2
                kept = {number: copies for number, copies in kept.items() if number % stride == 0}
            if len(times) > MAX_FRAMES:
                raise DatasetError(f"{path} has more than {MAX_FRAMES:,} frames. Cut it down to one turn and a bit.")
        rate = video.get(cv2.CAP_PROP_FPS) or 30
    if len(kept) < periods.FEWEST_FRAMES:
        raise DatasetError(f"{path} is damaged, or has only {len(kept)} frames. Copy it again, or film a slower turn.")
    # Phones vary their frame rate, so the frames' own times count wherever the file has them.
    seconds = np.array(times) - times[0] if (np.diff(times) > 0).all() else np.arange(len(times)) / rate
    numbers = np.array(list(kept))
    even, interval = np.linspace(0, seconds[numbers[-1]], len(numbers), retstep=True)
    greys, colours = zip(*(kept[number] for number in numbers[_nearest(seconds[numbers], even)]), strict=True)
    return _Preview(seconds, float(interval), list(greys), periods.signals(np.array(colours)))


def _frames(path: Path, numbers: set[int]) -> Iterator[tuple[int, Image]]:
    with _opened(path) as video:
        for number in range(max(numbers) + 1):
            if video.grab() and number in numbers and (frame := video.retrieve()[1]) is not None:
                yield number, np.asarray(frame, np.uint8)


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


def _shrunk(frame: cv2.typing.MatLike, side: int) -> NDArray[np.uint8]:
    while max(frame.shape) >= 2 * side and min(frame.shape[:2]) > 1:  # halving is several times quicker than any ratio
        frame = cv2.resize(frame, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    scale = min(1, side / max(frame.shape))
    size = [max(1, round(extent * scale)) for extent in frame.shape[1::-1]]
    return np.asarray(cv2.resize(frame, size, interpolation=cv2.INTER_AREA), np.uint8)


def _nearest(rising: Floats, wanted: Floats) -> NDArray[np.int64]:
    return np.rint(np.interp(wanted, rising, np.arange(len(rising)))).astype(np.int64)
