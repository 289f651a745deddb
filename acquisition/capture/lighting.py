"""A lamp that its controller says yes to, but that gives no light: a missing output, a loose wire, a dead bulb."""

from collections.abc import Sequence
from dataclasses import replace

from acquisition.capture.errors import CaptureError
from acquisition.capture.ledger import Ledger
from acquisition.capture.likeness import same_pose
from acquisition.capture.photographer import Photographer
from acquisition.check.pictures import adds_light
from acquisition.plan import Shot
from drivers.errors import DeviceError, PositionLost, Stopped


class LampProof:
    def __init__(self, photographer: Photographer, ledger: Ledger) -> None:
        self._photographer, self._ledger = photographer, ledger
        self._unproven = set(photographer.rig.info.illuminations)

    def prove(self, pose: Sequence[Shot]) -> None:
        """Hold one pose's stored views against one with the lamps off. Each lamp is proven once."""
        shots = [shot for shot in pose if shot.illumination in self._unproven]
        lit = dict(zip((shot.illumination for shot in shots), self._ledger.pictures(shots), strict=True))
        if not lit:
            return
        try:
            unlit = self._photographer.take(replace(pose[0], illumination="")).frame.image
        except (PositionLost, Stopped):
            raise
        except DeviceError:  # in a dark room the camera repeats one black picture, and so would a dead lamp make it
            return
        # A camera that cannot lock its exposure hides the added light, but not the new shading.
        dead = [lamp for lamp, image in lit.items() if not adds_light(image, unlit) and same_pose(image, unlit)]
        if dead:
            self._ledger.withdraw([view for view in self._ledger.open_views() if view.illumination in dead])
            raise CaptureError(
                f"The illumination {dead[0]!r} adds no light. Check its wiring, lamps.warm_up, and that its controller "
                "has the output named in lamps.illuminations; or choose the others with --lamp."
            )
        self._unproven -= lit.keys()
