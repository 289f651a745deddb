"""USB cameras and network streams through OpenCV."""

import re
import sys
import threading
from collections.abc import Callable
from typing import Any, Self

import cv2
from pydantic import Field, PositiveInt, field_validator, model_validator

from drivers.cameras.fresh import PATIENCE_S, FrameSource, FreeRunningCamera
from drivers.devices import Camera, Clock
from drivers.errors import DeviceError
from drivers.settings import CameraSettings

USUAL_RATE = 30.0
WARM_UP_FRAMES = 30  # for the automatic settings to come to rest before they are locked
NETWORK_TIMEOUT_MS = 4000
_STREAM = re.compile(r"(rtsps?|rtmp|https?)://\S+", re.IGNORECASE)

# The property that holds the value, the one that makes it automatic, and that one's values for off and on.
_CONTROLS = {
    "exposure": (cv2.CAP_PROP_EXPOSURE, cv2.CAP_PROP_AUTO_EXPOSURE, *((1, 3) if sys.platform == "linux" else (0, 1))),
    "white_balance": (cv2.CAP_PROP_WB_TEMPERATURE, cv2.CAP_PROP_AUTO_WB, 0, 1),
    "focus": (cv2.CAP_PROP_FOCUS, cv2.CAP_PROP_AUTOFOCUS, 0, 1),
}
_BACKEND = {"linux": cv2.CAP_V4L2, "win32": cv2.CAP_DSHOW}.get(sys.platform, cv2.CAP_ANY)


class OpenCvSettings(CameraSettings):
    source: str = Field(default="0", max_length=2048)
    size: tuple[PositiveInt, PositiveInt] | None = None
    exposure: float | None = None
    white_balance: float | None = None
    focus: float | None = None
    latency: float | None = Field(default=None, ge=0, le=60)  # seconds by which its pictures may lag

    @field_validator("source")
    @classmethod
    def _live(cls, source: str) -> str:
        if not (_STREAM.fullmatch(source) or re.fullmatch(r"[0-9]{1,3}|/dev/\S+", source)):
            raise ValueError("give a camera's number, a device such as /dev/video0, or an rtsp:// or http:// address")
        return source

    @model_validator(mode="after")
    def _settable(self) -> Self:
        for name in _CONTROLS:
            if self.is_stream and getattr(self, name) is not None:
                raise ValueError(f"a stream's {name} cannot be set from here; remove it, and set it in the camera")
        return self

    @property
    def is_stream(self) -> bool:
        return bool(_STREAM.fullmatch(self.source))

    @property
    def name(self) -> str:
        """Without the password or token that an address may hold."""
        return "The camera " + re.sub(r"(?<=//).*@|\?.*", "", self.source)

    @property
    def lag(self) -> float:
        return float(self.is_stream) if self.latency is None else self.latency

    @property
    def capture_s(self) -> float:
        return self.lag + (6 if self.is_stream else 3) / USUAL_RATE

    def open(self, clock: Clock, video_capture: Callable[..., Any] = cv2.VideoCapture) -> Camera:
        locked = {name: getattr(self, name) for name in _CONTROLS}  # kept, so that a replugged camera is set the same

        def connect() -> FrameSource:
            if self.is_stream:
                timeouts = (cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, cv2.CAP_PROP_READ_TIMEOUT_MSEC)
                options = [number for timeout in timeouts for number in (timeout, NETWORK_TIMEOUT_MS)]
                capture = video_capture(self.source, cv2.CAP_FFMPEG, options)
            else:
                capture = video_capture(int(self.source) if self.source.isdigit() else self.source, _BACKEND)
            try:
                if not capture.isOpened():
                    raise DeviceError(
                        f"{self.name} cannot be opened. Check camera.source and the cable, and close other programs "
                        "that use it. `viewsphere rig check` lists the cameras."
                    )
                return Stream(capture, self) if self.is_stream else Webcam(capture, self, locked)
            except BaseException:
                capture.release()
                raise

        return FreeRunningCamera(self.name, connect, clock, self.lag)


class _Source:
    def __init__(self, capture: Any, wanted: OpenCvSettings) -> None:
        self._capture = capture
        self.settings: dict[str, float | str] = {}
        delivered, image = capture.read()
        if not delivered:
            raise DeviceError(f"{wanted.name} opens but sends no picture. Close other programs that use it.")
        height, width = image.shape[:2]
        if wanted.size not in (None, (width, height)):
            raise DeviceError(
                f"{wanted.name} sends {width}x{height} pictures, not {wanted.size}. Set camera.size to one it has."
            )
        rate = capture.get(cv2.CAP_PROP_FPS)
        self.period = 1 / (rate if 1 <= rate <= 1000 else USUAL_RATE)


class Webcam(_Source):
    def __init__(self, capture: Any, wanted: OpenCvSettings, locked: dict[str, float | None]) -> None:
        capture.set(cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*"MJPG"))  # raw formats are slow at large sizes
        if wanted.size:
            capture.set(cv2.CAP_PROP_FRAME_WIDTH, wanted.size[0])
            capture.set(cv2.CAP_PROP_FRAME_HEIGHT, wanted.size[1])
        super().__init__(capture, wanted)
        self.grab, self.retrieve, self.release = capture.grab, capture.retrieve, capture.release
        undecided = [name for name, value in locked.items() if value is None]
        for name in undecided:
            capture.set(_CONTROLS[name][1], _CONTROLS[name][3])
        for _ in range(WARM_UP_FRAMES if undecided else 0):
            capture.grab()
        for name, value in locked.items():
            self.settings[name] = found = self._lock(name, value)
            asked = getattr(wanted, name)
            if asked is not None and (isinstance(found, str) or abs(found - asked) > 0.02 * abs(asked) + 0.5):
                raise DeviceError(
                    f"{wanted.name} was told {name} {asked:g}, but reads back {found}. "
                    f"Set camera.{name} to a value that it has, or remove the key."
                )
            locked[name] = None if isinstance(found, str) else found

    def _lock(self, name: str, value: float | None) -> float | str:
        """What the camera reads back, for `set` also says yes when it does nothing."""
        holder, automatic, off, on = _CONTROLS[name]
        value = self._capture.get(holder) if value is None else value
        self._capture.set(automatic, off)
        settable = self._capture.set(holder, value)
        if self._capture.get(automatic) == on:
            return "automatic"
        return float(self._capture.get(holder)) if settable else "not adjustable"


class Stream(_Source):
    """Read all the time, or the network would store up seconds of the past."""

    def __init__(self, capture: Any, wanted: OpenCvSettings) -> None:
        super().__init__(capture, wanted)
        self._arrival = threading.Condition()
        self._count = 0
        self._newest: Any = None
        self._running = True
        self._reader = threading.Thread(target=self._read, name="camera stream", daemon=True)
        self._reader.start()

    def grab(self) -> bool:
        with self._arrival:
            count = self._count
            self._arrival.wait_for(lambda: self._count > count or not self._running, PATIENCE_S)
            return self._count > count

    def retrieve(self) -> tuple[bool, Any]:
        return self._newest is not None, self._newest

    def release(self) -> None:
        self._running = False
        self._reader.join()

    def _read(self) -> None:
        while self._running:
            delivered, image = self._capture.read()
            with self._arrival:
                if delivered:
                    self._count, self._newest = self._count + 1, image
                else:
                    self._running = False
                self._arrival.notify_all()
        self._capture.release()
