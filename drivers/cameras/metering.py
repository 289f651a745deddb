"""Exposure for a camera that is opened while the rig's lamps are off."""

from collections.abc import Callable

from drivers.devices import Camera
from drivers.lamps import OutputLamps
from viewsphere_core.frame import Frame


class LampMeteredCamera:
    """A camera that locks its automatic settings as it opens. Before its first lit picture it is opened anew.

    That is always done under the same illumination, so that a resumed capture is exposed as its first part was.
    """

    def __init__(self, camera: Camera, reopen: Callable[[], Camera], lamps: OutputLamps) -> None:
        self._camera, self._reopen, self._lamps = camera, reopen, lamps
        self._metered = False

    def capture(self) -> Frame:
        if not self._metered and self._lamps.lit is not None:
            with self._lamps.brightest():
                self._camera.close()
                self._camera = self._reopen()
            self._metered = True
        return self._camera.capture()

    def close(self) -> None:
        self._camera.close()
