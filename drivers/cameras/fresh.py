"""Fresh frames from a camera that runs freely and queues what it sees."""

from collections.abc import Callable, Mapping
from typing import Any, Protocol

import numpy as np

from drivers.devices import Clock
from drivers.errors import DeviceError, DeviceTimeout, FrozenPicture
from viewsphere_core.frame import Frame, Image

QUEUED_FRAMES = 4  # Video4Linux's default, which not every driver lets us lower
PATIENCE_S = 5.0
RETRY_S = 0.1


class FrameSource(Protocol):
    """The part of `cv2.VideoCapture` that delivers frames, and the settings that it was found to have."""

    @property
    def settings(self) -> Mapping[str, float | str]: ...

    @property
    def period(self) -> float:
        """Seconds from one frame to the next."""

    def grab(self) -> bool: ...

    def retrieve(self) -> tuple[bool, Any]: ...

    def release(self) -> None: ...


class FreeRunningCamera:
    def __init__(self, name: str, connect: Callable[[], FrameSource], clock: Clock, latency: float = 0.0) -> None:
        self._name, self._connect, self._clock, self._latency = name, connect, clock, latency
        self._queued = QUEUED_FRAMES
        self._source: FrameSource | None = connect()

    def capture(self) -> Frame:
        source = self._source = self._source or self._connect()
        began = self._clock.now()
        if self._latency:
            self._clock.sleep(self._latency)
        deadline = self._clock.now() + PATIENCE_S + (self._queued + 3) * source.period
        try:
            self._drain(source, deadline)
            return Frame(self._live_picture(source, deadline), began, dict(source.settings))
        except DeviceError:
            self.close()  # opening it again is what revives a camera that was unplugged or hung
            raise

    def close(self) -> None:
        if self._source is not None:
            self._source.release()
            self._source = None

    def _drain(self, source: FrameSource, deadline: float) -> None:
        """Pass over the old frames. They come at once, so two that had to be waited for mark the end of any queue."""
        grabbed, waited = 0, 0.0
        while grabbed <= self._queued or waited < 1.5 * source.period:
            before = self._clock.now()
            if self._grab(source, deadline):
                grabbed += 1
                waited += min(self._clock.now() - before, source.period)
                if waited < source.period / 10:  # remembered, since a busy computer can make an old frame seem slow
                    self._queued = max(self._queued, grabbed)

    def _live_picture(self, source: FrameSource, deadline: float) -> Image:
        """A working sensor's noise makes each frame differ from the last; a frozen camera repeats one."""
        previous = None
        while self._clock.now() < deadline:
            before = self._clock.now()
            delivered, image = source.retrieve()
            if delivered and previous is None:  # a slow first decoding is this computer's doing, not the camera's
                deadline += self._clock.now() - before
            if delivered and previous is not None and not np.array_equal(image, previous):
                return image
            previous = image if delivered else previous
            while not self._grab(source, deadline + RETRY_S + 2 * source.period):
                pass
        raise FrozenPicture(
            f"{self._name} sends the same picture again and again: it is frozen, or sees only black or white. "
            "Check the light and the lens cap, or plug it in again."
        )

    def _grab(self, source: FrameSource, deadline: float) -> bool:
        if self._clock.now() > deadline:
            raise DeviceTimeout(f"{self._name} has stopped sending frames. Check its cable and its power.")
        if source.grab():
            return True
        self._clock.sleep(RETRY_S)
        return False
