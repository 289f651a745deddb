"""USB cameras and network streams through OpenCV."""

import re
import threading
from collections.abc import Callable
from typing import Any, Self

import cv2
from pydantic import Field, PositiveInt, field_validator, model_validator

from drivers.cameras.backends import CONTROLS, Backend, Control, this_systems
from drivers.cameras.fresh import PATIENCE_S, FrameSource, FreeRunningCamera
from drivers.devices import Camera, Clock
from drivers.errors import DeviceError
from drivers.settings import CameraSettings

USUAL_RATE = 30.0
WARM_UP_FRAMES = 30  # for the automatic settings to come to rest before they are locked
NETWORK_TIMEOUT_MS = 4000
_STREAM = re.compile(r"(rtsps?|rtmp|https?)://\S+", re.IGNORECASE)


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
        for name in CONTROLS:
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

    @property
    def meters_on_opening(self) -> bool:
        return not self.is_stream and any(getattr(self, name) is None for name in CONTROLS)

    def open(self, clock: Clock, video_capture: Callable[..., Any] = cv2.VideoCapture) -> Camera:
        locked = {name: getattr(self, name) for name in CONTROLS}  # kept, so that a replugged camera is set the same
        backend = this_systems()

        def connect() -> FrameSource:
            if self.is_stream:
                timeouts = (cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, cv2.CAP_PROP_READ_TIMEOUT_MSEC)
                options = [number for timeout in timeouts for number in (timeout, NETWORK_TIMEOUT_MS)]
                capture = video_capture(self.source, cv2.CAP_FFMPEG, options)
            else:
                capture = video_capture(int(self.source) if self.source.isdigit() else self.source, backend.api)
            try:
                if not capture.isOpened():
                    raise DeviceError(
                        f"{self.name} cannot be opened. Check camera.source and the cable, and close other programs "
                        "that use it. `viewsphere rig check` lists the cameras."
                    )
                return Stream(capture, self) if self.is_stream else Webcam(capture, self, backend, locked)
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
    """A camera keeps its controls after it is closed, so `release` puts them back as they were found."""

    def __init__(self, capture: Any, wanted: OpenCvSettings, backend: Backend, locked: dict[str, float | None]) -> None:
        size = list(zip((cv2.CAP_PROP_FRAME_WIDTH, cv2.CAP_PROP_FRAME_HEIGHT), wanted.size or (), strict=False))
        jpeg = [(cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*"MJPG"))]  # raw formats are slow at large sizes
        for key, number in size + jpeg if backend.format_last else jpeg + size:
            capture.set(key, number)
        super().__init__(capture, wanted)
        self._backend = backend
        self._read: tuple[bool, Any] = (False, None)
        self._found = {each: (capture.get(each.mode), capture.get(each.value)) for each in backend.controls.values()}
        try:
            self._lock_all(wanted, locked)
        except BaseException:
            self._restore()
            raise

    def grab(self) -> bool:
        if self._backend.grab_waits:
            return bool(self._capture.grab())
        self._read = self._capture.read()
        return self._read[0]

    def retrieve(self) -> tuple[bool, Any]:
        return self._capture.retrieve() if self._backend.grab_waits else self._read

    def release(self) -> None:
        self._restore()
        self._capture.release()

    def _lock_all(self, wanted: OpenCvSettings, locked: dict[str, float | None]) -> None:
        controls = self._backend.controls
        undecided = [control for name, control in controls.items() if locked[name] is None]
        for control in undecided:
            self._capture.set(control.mode, control.automatic)
        for _ in range(WARM_UP_FRAMES if undecided else 0):
            self.grab()
        for name, value in locked.items():
            self.settings[name] = found = self._lock(controls[name], value) if name in controls else "automatic"
            asked = getattr(wanted, name)
            if asked is not None and name not in controls:
                raise DeviceError(f"On this system OpenCV cannot set a camera's {name}. Remove camera.{name}.")
            if asked is not None and (isinstance(found, str) or abs(found - asked) > 0.02 * abs(asked) + 0.5):
                raise DeviceError(
                    f"{wanted.name} was told {name} {asked:g}, but reads back {found}. "
                    f"Set camera.{name} to a value that it has, or remove the key."
                )
            locked[name] = None if isinstance(found, str) else found

    def _lock(self, control: Control, value: float | None) -> float | str:
        """What the camera reads back, for `set` also says yes when it does nothing."""
        value = self._capture.get(control.value) if value is None else value  # first: going manual may reset it
        self._capture.set(control.mode, control.manual)
        settable = self._capture.set(control.value, value)
        if self._capture.get(control.mode) in control.reads_automatic:
            return "automatic"
        return float(self._capture.get(control.value)) if settable else "not adjustable"

    def _restore(self) -> None:
        for control, (mode, value) in self._found.items():
            if mode in control.reads_automatic:
                self._capture.set(control.mode, mode)
                continue
            self._capture.set(control.mode, control.manual)
            self._capture.set(control.value, value)
            if mode < 0:  # DirectShow does not tell the exposure's mode, and cameras come with it automatic
                self._capture.set(control.mode, control.automatic)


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
