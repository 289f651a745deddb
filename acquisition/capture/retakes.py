"""Single views that do not fit their angle. Their neighbours raise the suspicion, and a second picture settles it.

A view without near neighbours always gets that second picture: from a motor at once, by hand in a second round.
"""

from collections import Counter
from collections.abc import Collection, Sequence

from acquisition.capture.control import Listeners
from acquisition.capture.errors import CaptureError, Mismatch
from acquisition.capture.ledger import Ledger
from acquisition.capture.likeness import COARSE_SIDE, SAME_PICTURE, Sketch, same_pose, shift, sketch
from acquisition.capture.photographer import TRIES_BY_HAND, Photographer
from acquisition.capture.spacing import Spacing, lone_azimuths
from acquisition.plan import Shot
from acquisition.protocol.client import Photo
from viewsphere_core.frame import Image

CLEARLY_BETTER = 0.75  # of a suspicion
UNSETTLED = "The picture still changes after the rig has settled. Raise `settle` in the rig file."


class Retakes:
    """For one ring."""

    def __init__(self, photographer: Photographer, ledger: Ledger, ring: Sequence[Shot], listeners: Listeners) -> None:
        self._photographer, self._ledger, self._listeners = photographer, ledger, listeners
        self._ring, self._by_hand = sorted(ring, key=lambda shot: shot.azimuth), photographer.rig.info.by_hand
        self._sketches: dict[Shot, Sketch] = {}
        self._fine_sketches: dict[Shot, Sketch] = {}  # by hand only
        self._lone = lone_azimuths(ring) if photographer.period else set()
        self._unconfirmed = set(self._lone)  # azimuths that still need their second picture

    def take(self, shot: Shot, *, forwards: bool) -> Photo:
        """Take a view and store it."""
        photo = self._photographer.take(shot, forwards=forwards)
        if not self._by_hand and shot.azimuth in self._unconfirmed:
            self._unconfirmed.remove(shot.azimuth)
            photo = self._at_rest(shot, photo)
        self._add(shot, photo)
        return photo

    def mend(self) -> bool:
        """Once the ring is whole, take the suspects among its open views again. Tells whether any was replaced."""
        if not self._photographer.period:
            return False
        unread = [shot for shot in self._ring if shot not in self._sketches]
        for shot, image in zip(unread, self._ledger.pictures(unread), strict=True):
            self._keep(shot, image)
        withdrawn = self._ledger.withdrawn
        due = self._lone if self._by_hand else set()
        if len(due) > 1:
            self._listeners.notice("Views this far apart cannot vouch for each other, so they are asked for once more.")
        for lamp in dict.fromkeys(shot.illumination for shot in self._ring):
            due = self._mend([shot for shot in self._ring if shot.illumination == lamp], due)
        return self._ledger.withdrawn > withdrawn

    def _at_rest(self, shot: Shot, photo: Photo) -> Photo:
        for _ in range(2):
            earlier, photo = photo, self._photographer.take(shot)
            if same_pose(earlier.frame.image, photo.frame.image):
                return photo
        raise Mismatch(UNSETTLED)

    def _add(self, shot: Shot, photo: Photo) -> None:
        """The sketch is kept, which spares reading the view back."""
        self._ledger.add(shot, photo)
        self._keep(shot, photo.frame.image)

    def _keep(self, shot: Shot, image: Image) -> None:
        self._sketches[shot] = sketch(image, COARSE_SIDE)
        if self._by_hand:
            self._fine_sketches[shot] = sketch(image)

    def _mend(self, shots: list[Shot], due: set[float]) -> set[float]:
        """The worst suspect first, as it makes its neighbours look wrong too. Two takes that agree clear a view.

        The azimuths in `due` are taken again anyway. Gives those that were wrong, as they will be under other lamps.
        """
        spacing = Spacing(shots, [self._sketches[shot] for shot in shots], by_hand=self._by_hand)
        uncleared = {number for number, shot in enumerate(shots) if self._ledger.is_open(shot)}
        replaced: Counter[int] = Counter()
        acquitted: set[int] = set()
        while uncleared:
            # What misplaced one view may have lasted, and then the views next to it fit each other.
            urgent = self._twins(shots, spacing) if self._by_hand else _beside(replaced, len(shots))
            suspicions = {number: spacing.suspicion(number) for number in sorted(uncleared)}
            for number in _beside(acquitted, len(shots)) & uncleared if self._by_hand else ():
                suspicions[number] /= CLEARLY_BETTER  # the misfit is still unexplained
            number = max(suspicions, key=lambda each: (each in urgent, suspicions[each]))
            suspect = number in urgent or (suspicions[number] > 1 and len(acquitted) < max(4, len(shots) // 10))
            if not suspect:
                if not (waiting := [each for each in suspicions if shots[each].azimuth in due]):
                    break
                number = min(waiting, key=replaced.__getitem__)  # a person turns away before a third try
            elif self._by_hand:
                self._listeners.notice(
                    f"The picture at {shots[number].azimuth:g}° does not fit those beside it. Set that exactly."
                )
            if suspect or replaced[number] or not self._by_hand:
                self._photographer.forget()
            if replaced[number] >= TRIES_BY_HAND:
                raise Mismatch(
                    f"No two pictures at {shots[number].azimuth:g}° agree. Keep the scene still, raise `settle` in the "
                    "rig file, and set a dial exactly."
                )
            if self._retake(shots[number], number, spacing):
                replaced[number] += 1
            else:
                uncleared.remove(number)
                if suspect and number not in urgent:
                    acquitted.add(number)
        if self._by_hand and (twins := [shots[number] for number in sorted(self._twins(shots, spacing))]):
            self._refuse(twins)
        return {shots[number].azimuth for number in replaced}

    def _refuse(self, shots: list[Shot]) -> None:
        self._ledger.withdraw(self._ledger.views_of(filter(self._ledger.is_open, shots)))
        raise CaptureError(
            f"At {shots[-1].azimuth:g}°, {self._ledger.object!r} looks just the same as at another angle. Run the "
            "command again, and turn the table as asked. If it truly does, add --symmetry round, or set it a little "
            "off the table's centre and add --restart."
        )

    def _retake(self, shot: Shot, number: int, spacing: Spacing) -> bool:
        """Tells whether the new picture has replaced the old."""
        photo, (stored,) = self._photographer.take(shot), self._ledger.pictures([shot])
        if self._by_hand and self._photographer.unmoved:
            self._refuse([shot])
        if same_pose(photo.frame.image, stored):
            return False
        before = spacing.suspicion(number)
        spacing.replace(number, sketch(photo.frame.image, COARSE_SIDE))
        # A person never comes back exactly, so a near picture counts as agreeing, unless it fits clearly better.
        better = spacing.suspicion(number) < CLEARLY_BETTER * before
        if self._by_hand and not better and same_pose(photo.frame.image, stored, by_hand=True):
            spacing.replace(number, self._sketches[shot])
            return False
        self._ledger.withdraw(self._ledger.views_of([shot]))
        self._add(shot, photo)
        return True

    def _twins(self, shots: list[Shot], spacing: Spacing) -> set[int]:
        """Neighbours that show one pose, as when a person confirms without turning."""
        fine = [self._fine_sketches[shot] for shot in shots]
        pairs = [(number, (number + 1) % len(shots)) for number in range(len(shots))]
        return {
            number
            for first, second in pairs
            if self._photographer.should_differ(shots[first], shots[second])
            and (spacing.stands_still(first) or shift(fine[first], fine[second]) < SAME_PICTURE)
            for number in (first, second)
        }


def _beside(numbers: Collection[int], count: int) -> set[int]:
    return {(number + side) % count for number in numbers for side in (-1, 1)}.difference(numbers)
