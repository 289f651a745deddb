"""Where frames come from: a camera, a stream, a rig, a video file, or the caller's own."""

import itertools
import logging
import os
import re
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from acquisition.store.pictures import MAX_PIXELS
from drivers.cameras.backends import this_systems
from drivers.cameras.newest import Arrival, Opener, newest_frames
from viewsphere.live.errors import LiveError
from viewsphere_core.frame import Frame, Image

USUAL_RATE = 30.0  # frames a second, where a source does not say
FASTEST_PREVIEW_S = 1 / 60
STREAM_TIMEOUTS = [cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, 5000, cv2.CAP_PROP_READ_TIMEOUT_MSEC, 3000]

SourceLike = int | str | os.PathLike[str] | Callable[[], Frame] | Iterable[Frame | Image]

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Source:
    arrivals: Iterator[Arrival]
    is_live: bool  # frames come whether or not they are answered, so some are passed over
    rate: float = USUAL_RATE
    length: int | None = None

    @property
    def frames(self) -> Iterator[tuple[int, Frame]]:
        """The arrivals without the drop-outs."""
        return ((number, frame) for number, frame in self.arrivals if frame)


def open_source(
    source: SourceLike,
    objects: Sequence[str] = (),
    *,
    keys: Path | None = None,
    keep_going: Callable[[], bool] = lambda: True,
) -> Source:
    """A simulated rig puts one of `objects` on its table. `keys` are those of a rig on another machine.

    `keep_going` is asked often, also while no frames come.
    """
    if callable(source):
        return Source(newest_frames(lambda: nullcontext(source), keep_going), True)
    if isinstance(source, np.ndarray):
        raise LiveError("The source is one array. Give a list of pictures, or use `Model.recognize` for one picture.")
    if not isinstance(source, int | str | os.PathLike):
        frames = (each if isinstance(each, Frame) else Frame(each, n / USUAL_RATE) for n, each in enumerate(source))
        return Source(itertools.takewhile(lambda _: keep_going(), enumerate(frames)), False)
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")  # failures are reported once, in our own words
    text = str(source) if isinstance(source, int) else os.fspath(source)
    if opener := _live_opener(text, objects, keys):
        return Source(newest_frames(opener, keep_going), True)
    return _video_file(Path(text), keep_going)


def _live_opener(text: str, objects: Sequence[str], keys: Path | None) -> Opener | None:
    if re.fullmatch(r"[0-9]{1,3}|/dev/(video|v4l)\S+", text):
        remedy = "Check its cable, close other programs that use it, or try another number."
        return partial(_capture, partial(_camera, text), f"Camera {text}", remedy)
    if text.startswith(("tcp://", "ipc://")):
        return partial(_served_rig, text, keys)
    if "://" in text:
        name = "The stream " + re.sub(r"(?<=//).*@|\?.*", "", text)  # without its password or token
        opened = partial(cv2.VideoCapture, text, cv2.CAP_FFMPEG, STREAM_TIMEOUTS)
        return partial(_capture, opened, name, "Check its address and the network.")
    if Path(text).suffix.lower() in (".yaml", ".yml") or text == "simulated":
        return partial(_own_rig, text, objects)
    return None


def _camera(device: str) -> cv2.VideoCapture:
    """The light in a room changes, and a capture that was killed leaves the controls locked: so they are set free."""
    backend = this_systems()
    capture = cv2.VideoCapture(int(device) if device.isdecimal() else device, backend.api)
    for control in backend.controls.values():
        capture.set(control.mode, control.automatic)
    capture.set(cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*"MJPG"))  # raw formats are slow at large sizes
    return capture


@contextmanager
def _capture(opened: Callable[[], cv2.VideoCapture], name: str, remedy: str) -> Iterator[Callable[[], Frame]]:
    def read() -> Frame:
        grabbed, now = capture.grab(), time.time()
        decoded, image = capture.retrieve() if grabbed else (False, None)
        if not decoded:
            raise LiveError(f"{name} gives no frames. {remedy}")
        return Frame(np.asarray(image, np.uint8), now)

    capture = opened()
    try:
        if not capture.isOpened():
            raise LiveError(f"{name} cannot be opened. {remedy}")
        yield read
    finally:
        capture.release()


@contextmanager
def _served_rig(address: str, keys: Path | None) -> Iterator[Callable[[], Frame]]:
    """It is only watched, so that another client may drive it."""
    from viewsphere.capture import connect

    with connect(address, keys=keys) as client:
        yield partial(next, _new_previews(client.preview))


@contextmanager
def _own_rig(path: str, objects: Sequence[str]) -> Iterator[Callable[[], Frame]]:
    from simulators.objects import BUILT_IN
    from viewsphere.capture import connect

    with connect(path, object_name=next((name for name in objects if name in BUILT_IN), None)) as client:
        if client.info.illuminations:
            client.light(client.info.illuminations[0])
        yield partial(next, _new_previews(client.preview))


def _new_previews(preview: Callable[[], Frame]) -> Iterator[Frame]:
    last = None
    while True:
        asked, frame = time.monotonic(), preview()
        if frame.time != last:  # during a capture, the preview repeats its latest picture
            yield frame
        last = frame.time
        time.sleep(max(0.0, asked + FASTEST_PREVIEW_S - time.monotonic()))


def _video_file(path: Path, keep_going: Callable[[], bool]) -> Source:
    if not path.is_file():
        raise LiveError(
            f"There is no video file at {path}. Give a camera's number, a video file, a stream's address, "
            "a rig file or a served rig's address; for a folder of pictures, use `viewsphere recognize`."
        )
    capture = cv2.VideoCapture(str(path.absolute()))
    if capture.get(cv2.CAP_PROP_FRAME_WIDTH) * capture.get(cv2.CAP_PROP_FRAME_HEIGHT) > MAX_PIXELS:
        raise LiveError(f"{path} has frames of more than {MAX_PIXELS // 10**6} megapixels. Save it smaller.")
    if not capture.grab():
        raise LiveError(f"{path} is damaged or is not a video. Save it again, as MP4 or AVI.")
    rate, length = capture.get(cv2.CAP_PROP_FPS), int(capture.get(cv2.CAP_PROP_FRAME_COUNT))
    rate = rate if 0 < rate <= 1000 else USUAL_RATE

    def frames() -> Iterator[tuple[int, Frame]]:
        number, seconds, more = 0, -1 / rate, True
        try:
            while more and keep_going():
                stamp = capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
                seconds = stamp if stamp > seconds else seconds + 1 / rate  # raw streams have no time stamps
                decoded, image = capture.retrieve()
                if decoded:
                    yield number, Frame(np.asarray(image, np.uint8), seconds)
                number, more = number + 1, capture.grab()
        finally:
            capture.release()
        if not more and seconds < 0.95 * length / rate - 1:
            log.warning("%s ends after %d of its %d frames: it may be cut short.", path, number, length)

    return Source(frames(), False, rate, length if length > 0 else None)
