"""Pictures at the object's own azimuths, reached from one side and never stale."""

import math
from collections import deque
from dataclasses import replace

import numpy as np

from acquisition.capture.control import CaptureControl, Listeners
from acquisition.capture.errors import CaptureError
from acquisition.capture.likeness import SAME_PICTURE, Sketch, same_pose, shift, sketch
from acquisition.plan import Shot
from acquisition.protocol.client import Photo, RigClient
from acquisition.store import View
from drivers.errors import DeviceError
from viewsphere_core.frame import Image
from viewsphere_core.geometry import wrap

RUN_UP = 5.0  # degrees: takes up the play in the gears, also where the rig file declares none
LONGEST_HOP = 170.0  # a table takes the shorter way, so a longer one forwards needs a stop between
QUEUED_FRAMES = 5  # a camera may be this many pictures behind
TRIES_BY_HAND = 3
TELLING_MOVE = 2.0  # degrees


class Photographer:
    def __init__(self, rig: RigClient, control: CaptureControl, listeners: Listeners) -> None:
        self.rig, self._control, self._listeners = rig, control, listeners
        self.offset = 0.0  # the table's angle at the object's azimuth 0
        self.period = 360.0  # the turn after which the scene looks the same; 0 if it does from every side
        self.unmoved = False  # the last picture was that of the pose before it, though the two should differ
        self._last: Shot | None = None  # in the table's angles
        self._recent: deque[tuple[Shot, Sketch]] = deque(maxlen=QUEUED_FRAMES)

    @property
    def turns_freely(self) -> bool:
        return self.rig.info.table.limits is None and not self.rig.info.by_hand

    def forget(self) -> None:
        """The table may not be where it was left: a motor takes a run-up, and a person is asked again."""
        self._last = None

    def take(self, shot: Shot, *, forwards: bool = False) -> Photo:
        """With `forwards` the table never turns back, so that a ring adds up to one whole turn of the motor."""
        self._control.checkpoint(self.rig)
        shot = replace(shot, azimuth=wrap(shot.azimuth + self.offset))
        last, self._last = self._last, None
        if self.turns_freely:
            self._approach(last, shot.azimuth, forwards)
        elif self.rig.info.by_hand and last is None:
            self.rig.move(shot.azimuth, shot.elevation)
        photo = self._fresh(shot)
        self._last = shot
        return replace(photo, azimuth=wrap(round(photo.azimuth - self.offset, 6)))

    def shows(self, shot: Shot, image: Image, *, forwards: bool = False) -> bool:
        """Whether the rig, sent to this pose, shows this picture. Only a person gets more than one try."""
        if not self.rig.info.by_hand:
            return same_pose(self.take(shot, forwards=forwards).frame.image, image)
        for attempt in range(TRIES_BY_HAND):
            if attempt:
                self._listeners.notice("That does not look like the earlier picture from there. Set it exactly.")
                self.forget()
            if same_pose(self.take(shot).frame.image, image, by_hand=True):
                return True
        return False

    def should_differ(self, first: Shot, second: Shot) -> bool:
        """Whether the scene must look otherwise from these two poses."""
        if not self.period:
            return False
        turn = math.remainder(first.azimuth - second.azimuth, self.period)
        return max(abs(turn), abs(first.elevation - second.elevation)) > TELLING_MOVE

    def shot_of(self, view: View) -> Shot:
        """The angle reached can lie a fraction of a step beyond the arm's limit."""
        arm = self.rig.info.arm
        low, high = (arm and arm.limits) or (-math.inf, math.inf)
        nearest = min(max(view.elevation, low), high)
        return Shot(view.azimuth, nearest if abs(nearest - view.elevation) < 0.5 else view.elevation, view.illumination)

    def _approach(self, last: Shot | None, azimuth: float, forwards: bool) -> None:
        ahead = wrap(azimuth - last.azimuth) if last else math.inf
        if ahead <= LONGEST_HOP:
            return
        if last and forwards:
            hops = math.ceil(ahead / LONGEST_HOP)
            for hop in range(1, hops):
                self.rig.move(azimuth=last.azimuth + ahead * hop / hops)
        else:
            self.rig.move(azimuth=azimuth - RUN_UP)

    def _fresh(self, shot: Shot) -> Photo:
        """A person who confirmed without moving anything is asked again.

        If the table's picture stays, the earlier one may be the wrong one: that is settled when the ring is whole.
        """
        photo, seen, echoed = self._past_stale_frames(shot)
        for _ in range(1, TRIES_BY_HAND if self.rig.info.by_hand else 0):
            if not any(self.should_differ(shot, earlier) for earlier in echoed):
                break
            self._listeners.notice("The picture has not changed. Move the rig to the angle asked for.")
            self.rig.move(shot.azimuth, shot.elevation)
            photo, seen, echoed = self._past_stale_frames(shot)
        if self.period and any(abs(shot.elevation - earlier.elevation) > 2 * TELLING_MOVE for earlier in echoed):
            raise CaptureError(
                f"From elevation {shot.elevation:g}° the picture is just that from another, so the arm has not moved. "
                "Check it with `viewsphere rig check`, then run the command again."
            )
        self.unmoved = any(earlier is self._recent[-1][0] and self.should_differ(shot, earlier) for earlier in echoed)
        self._recent.append((shot, seen))
        return photo

    def _past_stale_frames(self, shot: Shot) -> tuple[Photo, Sketch, list[Shot]]:
        """A picture just like a recent one of another pose or lamp is stale, unless the camera insists on it.

        Also gives the shots whose pictures it still repeats.
        """
        previous = None
        for _ in range(QUEUED_FRAMES + 1):
            photo = self.rig.photograph(shot.azimuth, shot.elevation, shot.illumination)
            seen = sketch(photo.frame.image)
            echoed = [earlier for earlier, then in self._recent if self._is_echo(shot, seen, earlier, then)]
            if not echoed:
                break
            frozen = previous is not None and np.array_equal(previous, photo.frame.image)
            previous = photo.frame.image
        else:
            if frozen:
                raise DeviceError("The camera sends one picture again and again. Plug it in anew.")
        return photo, seen, echoed

    def _is_echo(self, shot: Shot, seen: Sketch, earlier: Shot, seen_earlier: Sketch) -> bool:
        climbed = abs(shot.elevation - earlier.elevation) > TELLING_MOVE
        changed = climbed or self.should_differ(shot, earlier) or shot.illumination != earlier.illumination
        return changed and seen.shape == seen_earlier.shape and shift(seen, seen_earlier) < SAME_PICTURE
