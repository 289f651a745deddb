"""Stored views as landmarks: proof that the object stands as it stood, and the way back to its zero if not."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from acquisition.capture.errors import CaptureError
from acquisition.capture.ledger import Ledger, rings_of
from acquisition.capture.likeness import COARSE_SIDE, FINE_SIDE, difference, sketch
from acquisition.capture.photographer import Photographer
from acquisition.store import View
from drivers.errors import MoveRefused

SCAN_STEP = 10.0
FINER_STEPS = (2.0, 0.5, 0.125)
CANDIDATES = 3  # a nearly symmetric object looks almost right in more than one place

_START_OVER = "or begin again with --restart, or use another object name."


class Landmarks:
    def __init__(self, photographer: Photographer, ledger: Ledger, notice: Callable[[str], None]) -> None:
        self._photographer, self._ledger, self._notice = photographer, ledger, notice

    def still_stand(self) -> bool:
        """One look. Rings begin at the first landmark's azimuth, where a table that has jammed would pass."""
        return all(map(self._seen_again, self._chosen()[:2][-1:]))

    def open_ring_stands(self) -> bool:
        """After a device's fault. Both ends are looked at, as closing the ring will vouch only for what follows."""
        return all(map(self._seen_again, self._ledger.open_views()[:1] + self._ledger.views()[-1:]))

    def regain(self) -> None:
        """Make the table's angles mean what they meant for the stored views, then test the unproven ones."""
        chosen = self._chosen()[: 1 if self._photographer.rig.info.by_hand else None]
        try:
            found = all(map(self._seen_again, chosen)) or self._find_again(chosen)
        except MoveRefused as refusal:
            raise CaptureError(
                f"{self._ledger.object!r} has views that this rig cannot take again, so new ones could not be tied "
                f"to them. {refusal} Use the rig that took them, {_START_OVER}"
            ) from None
        if not found:
            self._ledger.withdraw(self._ledger.open_views())
            raise CaptureError(
                f"{self._ledger.object!r} no longer looks as in its stored views: the object, the arm's zero, the "
                f"camera or the light has changed. Put things back exactly and run the command again, {_START_OVER}"
            )
        for ring in rings_of(self._ledger.unconfirmed_views()):
            if not self._seen_again(ring[-1]):  # a slip spoils every view after it, so the last one tells
                self._ledger.withdraw(ring)

    def _chosen(self) -> list[View]:
        """The oldest closed ring's first view, its next, and the one opposite; failing that, the very first view."""
        rings = rings_of(self._ledger.closed_views())
        if not rings:
            return self._ledger.views()[:1]
        poses = list({view.azimuth: view for view in rings[0]}.values())
        return [poses[number] for number in sorted({0, 1, len(poses) // 2}) if number < len(poses)]

    def _seen_again(self, view: View) -> bool:
        return self._photographer.shows(self._photographer.shot_of(view), self._ledger.dataset.read(view))

    def _find_again(self, chosen: list[View]) -> bool:
        photographer = self._photographer
        if photographer.rig.info.by_hand:
            return False
        self._notice("The object does not look as it did. Homing the rig, and looking for the table's old zero.")
        photographer.rig.home()
        photographer.forget()
        for offset in {photographer.offset, 0.0}:
            photographer.offset = offset
            if all(map(self._seen_again, chosen)):
                return True
        if not photographer.turns_freely:
            return False
        photographer.offset = self._best_offset(chosen[:2][-1])
        if not all(map(self._seen_again, chosen)):
            return False
        moved = math.remainder(photographer.offset, 360)
        self._notice(f"The object or the table's zero has turned by {moved:.1f}°. New labels allow for that.")
        return True

    def _best_offset(self, landmark: View) -> float:
        """Scan one turn, then close in on the likeliest places."""
        photographer, stored = self._photographer, self._ledger.dataset.read(landmark)
        shot = photographer.shot_of(landmark)

        def mismatch(offset: float, side: int) -> float:
            # The offset is left alone: after a fault, a guess that was nearly right would pass for the zero.
            image = photographer.take(replace(shot, azimuth=shot.azimuth + offset - photographer.offset)).frame.image
            if image.shape != stored.shape:
                raise CaptureError(
                    f"The camera's pictures are {image.shape[1]}x{image.shape[0]}, but the stored views are "
                    f"{landmark.width}x{landmark.height}. Set the camera's size back, {_START_OVER}"
                )
            return difference(sketch(image, side), sketch(stored, side))

        def refined(offset: float) -> tuple[float, float]:
            for step in FINER_STEPS:  # forwards, so that no move needs a run-up but the first
                least, offset = min((mismatch(offset + n * step, FINE_SIDE), offset + n * step) for n in range(-3, 4))
            return least, offset

        offsets = np.arange(0, 360, SCAN_STEP)
        scan = np.array([mismatch(float(offset), COARSE_SIDE) for offset in offsets])
        dips = np.flatnonzero((scan <= np.roll(scan, 1)) & (scan <= np.roll(scan, -1)))
        # The true place may fall between two steps, so a dip is a rival if it is as deep as the best one's flank.
        flank = min(scan[scan.argmin() - 1], scan[(scan.argmin() + 1) % len(scan)])
        rivals = sorted((dip for dip in dips if scan[dip] <= flank), key=scan.__getitem__)[:CANDIDATES]
        return min(refined(float(offsets[dip])) for dip in rivals)[1]
