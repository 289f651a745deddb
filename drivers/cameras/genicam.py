"""GigE Vision and USB3 Vision cameras through Aravis, one software trigger for each frame."""

import ipaddress
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, Literal

import cv2
import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from drivers.devices import Camera, Clock
from drivers.errors import DeviceError, DeviceTimeout
from drivers.settings import CameraSettings, Name
from viewsphere_core.frame import Frame, Image

TRIES = 5
FRAME_TIMEOUT_S = 2.0
CONTROL_PORT = 3956
SOCKET_BUFFER = 4 << 20  # with the system's usual size, no large frame arrives whole

# Best first. OpenCV names a Bayer pattern after its second row.
_CONVERSIONS = {
    "RGB8": cv2.COLOR_RGB2BGR,
    "BGR8": None,
    "BayerRG8": cv2.COLOR_BayerBG2BGR,
    "BayerGR8": cv2.COLOR_BayerGB2BGR,
    "BayerGB8": cv2.COLOR_BayerGR2BGR,
    "BayerBG8": cv2.COLOR_BayerRG2BGR,
    "Mono8": cv2.COLOR_GRAY2BGR,
}


class GenicamSettings(CameraSettings):
    address: Name
    size: tuple[PositiveInt, PositiveInt] | None = None
    exposure_us: PositiveFloat | None = None
    gain: float | None = Field(default=None, ge=0)
    pixel_format: Literal["RGB8", "BGR8", "BayerRG8", "BayerGR8", "BayerGB8", "BayerBG8", "Mono8"] | None = None

    @property
    def capture_s(self) -> float:
        return 0.05 + (self.exposure_us or 0.0) / 1e6

    def open(self, clock: Clock) -> Camera:
        return GenicamCamera(self, clock)


class GenicamCamera:
    def __init__(self, settings: GenicamSettings, clock: Clock) -> None:
        try:
            import gi

            gi.require_version("Aravis", "0.8")
            from gi.repository import Aravis, Gio, GLib
        except (ImportError, ValueError) as error:
            raise DeviceError(
                f"The GenICam driver needs Aravis ({error}). Install viewsphere's extra `genicam`, "
                "and the system's Aravis 0.8 (on Debian: apt install gir1.2-aravis-0.8)."
            ) from error
        self._aravis, self._gio, self._failure = Aravis, Gio, GLib.GError
        self._wanted, self._clock = settings, clock
        self._name = f"The camera {settings.address}"
        self._camera: Any = None
        self._stream: Any = None
        self._settings: dict[str, float | str] = {}
        with self._closing_on_failure():
            self._connect()

    def capture(self) -> Frame:
        with suppress(DeviceTimeout):
            return self._try_capture()
        return self._try_capture()

    def close(self) -> None:
        if self._stream is not None:
            with suppress(self._failure):
                self._camera.stop_acquisition()
        self._camera = self._stream = None

    def _try_capture(self) -> Frame:
        with self._closing_on_failure():  # then a new stream, so that a late frame is never taken for the next
            if self._stream is None:
                self._connect()
            return self._trigger()

    def _trigger(self) -> Frame:
        """A broken frame is taken again. The first often is: only then does Aravis enlarge its socket's buffer."""
        while (old := self._stream.try_pop_buffer()) is not None:
            self._stream.push_buffer(old)
        for _ in range(TRIES):
            began = self._clock.now()
            self._camera.software_trigger()
            buffer = self._stream.timeout_pop_buffer(int((FRAME_TIMEOUT_S + self._wanted.capture_s) * 1e6))
            if buffer is None:
                break
            image = self._picture(buffer) if buffer.get_status() == self._aravis.BufferStatus.SUCCESS else None
            self._stream.push_buffer(buffer)
            if image is not None:
                return Frame(image, began, self._settings)
        raise DeviceTimeout(
            f"{self._name} sends no whole frame. Check its cable and the firewall, or lower camera.size."
        )

    def _picture(self, buffer: Any) -> Image:
        pixel_format = str(self._settings["pixel_format"])
        shape = (buffer.get_image_height(), buffer.get_image_width(), 3 if pixel_format in ("RGB8", "BGR8") else 1)
        pixels = np.frombuffer(buffer.get_data(), np.uint8, int(np.prod(shape))).reshape(shape)
        conversion = _CONVERSIONS[pixel_format]
        return pixels.copy() if conversion is None else np.asarray(cv2.cvtColor(pixels, conversion), np.uint8)

    def _connect(self) -> None:
        aravis = self._aravis
        camera = self._camera = self._find()
        self._configure(camera)
        if camera.is_gv_device():
            camera.gv_set_stream_options(aravis.GvStreamOption.PACKET_SOCKET_DISABLED)  # that one needs root
        stream = self._stream = camera.create_stream(None, None)
        if camera.is_gv_device():
            stream.set_property("socket-buffer", aravis.GvStreamSocketBuffer.FIXED)
            stream.set_property("socket-buffer-size", max(SOCKET_BUFFER, camera.get_payload()))
        for _ in range(2):
            stream.push_buffer(aravis.Buffer.new_allocate(camera.get_payload()))
        camera.set_trigger("Software")
        camera.start_acquisition()

    def _find(self) -> Any:
        """Speaks to the one camera named: Aravis's own search would broadcast on every network."""
        try:
            address = str(ipaddress.IPv4Address(self._wanted.address))
        except ValueError:
            self._aravis.disable_interface("GigEVision")
            return self._aravis.Camera.new(self._wanted.address)
        with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as route:
            route.connect((address, CONTROL_PORT))  # sends nothing; it picks the interface that leads there
            ends = map(self._gio.InetAddress.new_from_string, (route.getsockname()[0], address))
        return self._aravis.Camera.new_with_device(self._aravis.GvDevice.new(*ends))

    def _configure(self, camera: Any) -> None:
        wanted = self._wanted
        offered = camera.dup_available_pixel_formats_as_strings()
        acceptable: list[str] = [wanted.pixel_format] if wanted.pixel_format else list(_CONVERSIONS)
        pixel_format = next((name for name in acceptable if name in offered), None)
        if pixel_format is None:
            raise DeviceError(f"{self._name} offers only {', '.join(offered)}. Set camera.pixel_format to suit.")
        camera.set_pixel_format_from_string(pixel_format)
        for feature in ("ExposureAuto", "GainAuto", "BalanceWhiteAuto"):
            if camera.is_feature_available(feature):
                camera.set_string(feature, "Off")
        if wanted.size:
            camera.set_region(0, 0, *wanted.size)
            if (found := tuple(camera.get_region())[2:]) != wanted.size:
                raise DeviceError(f"{self._name} reads back the size {found}. Set camera.size to one that it has.")
        self._settings = {"pixel_format": camera.get_pixel_format_as_string()}
        for key, feature in (("exposure_us", "exposure_time"), ("gain", "gain")):
            asked = getattr(wanted, key)
            if asked is None and not getattr(camera, f"is_{feature}_available")():
                continue
            if asked is not None:
                getattr(camera, f"set_{feature}")(asked)
            self._settings[key] = value = getattr(camera, f"get_{feature}")()
            if asked is not None and abs(value - asked) > 0.05 * asked + 0.5:
                raise DeviceError(f"{self._name} reads back {key} {value:g}. Set camera.{key} to a value that it has.")

    @contextmanager
    def _closing_on_failure(self) -> Iterator[None]:
        try:
            yield
        except (self._failure, OSError) as error:
            self.close()
            raise DeviceError(
                f"{self._name} failed: {getattr(error, 'message', error)}. Check camera.address, its cable and its "
                "power, and close other programs that use it."
            ) from error
        except BaseException:
            self.close()
            raise
