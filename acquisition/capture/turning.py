"""Faults after which a ring still closes: a table that turns backwards, several times over, or not at all."""

from collections.abc import Iterator, Sequence

import numpy as np

from acquisition.capture.errors import CaptureError
from acquisition.capture.ledger import rings_of
from acquisition.capture.likeness import misfits, same_pose
from acquisition.plan import Shot
from acquisition.store import Dataset, View
from viewsphere_core.frame import Image
from viewsphere_core.geometry import wrap

NUDGE = 5.0  # degrees between two pictures that are taken to measure a turn
MOST_RINGS_MEASURED = 3

_WIDEST_TELLING_TURN = 30.0
_TELLING_ELEVATIONS = (15.0, 80.0)  # from the side, both ways look alike; from above, a ring has too few poses
_RATIOS = (1, -1, 2, -2, 4)  # of the true turn to the one asked
_CLEARLY_WORSE, _CLEARLY_BETTER = 1.4, 0.6
_PERIODS = (2, 3, 5, 7)


class TurnMeter:
    """Measures small turns in the pictures, in ring after ring, until they clearly are what was asked for."""

    def __init__(self, *, by_hand: bool) -> None:
        self._by_hand = by_hand
        self.proven = False
        self.rings_measured = 0

    def nudges(self, poses: Sequence[Shot]) -> dict[int, float]:
        """After which of a ring's poses to take one more picture, and how many degrees further on."""
        low, high = _TELLING_ELEVATIONS
        if self.proven or self.rings_measured >= MOST_RINGS_MEASURED:
            return {}
        if not poses or not low <= poses[0].elevation <= high:
            return {}
        numbers = {0, len(poses) // 4} - {len(poses) - 1}  # an object seen end on tells little, so also from its side
        gaps = {number: wrap(poses[number + 1].azimuth - poses[number].azimuth) for number in numbers}
        if self._by_hand:  # the next pose itself
            return {number: gap for number, gap in gaps.items() if gap <= _WIDEST_TELLING_TURN}
        return {number: min(gap, NUDGE) for number, gap in gaps.items()}

    def measure(self, pairs: Sequence[tuple[Image, Image, float]], elevation: float) -> None:
        """Each pair is two pictures and the degrees asked for between them."""
        if not pairs:
            return
        self.rings_measured += 1
        ratios = np.array(_RATIOS[:2] if self._by_hand else _RATIOS)
        asked, *others = np.sum(
            [misfits(first, second, elevation, list(turn * ratios)) for first, second, turn in pairs], axis=0
        )
        if asked <= _CLEARLY_WORSE * min(others):
            self.proven = asked < _CLEARLY_BETTER * min(others)
        elif ratios[1 + np.argmin(others)] > 0:
            raise CaptureError("The table turns much further than asked. `viewsphere rig check` finds the setting.")
        else:
            raise wrong_way(by_hand=self._by_hand)


def wrong_way(*, by_hand: bool) -> CaptureError:
    remedy = "Number its dial the other way." if by_hand else "Change the sign of table.units_per_turn."
    return CaptureError(f"The table turns the wrong way: seen from above, it must go anticlockwise. {remedy}")


def require_variety(dataset: Dataset, object: str) -> None:
    """Views that repeat within a turn are right for a symmetric object only, and only the user can say it is one."""
    symmetry = dataset.symmetry(object)
    if symmetry == "round":
        return
    rings = [[v for v in ring if v.illumination == ring[0].illumination] for ring in rings_of(dataset.views(object))]
    turned = ((ring[0], view) for ring in rings for view in ring[1:])
    if max(map(len, rings), default=0) > 2 and _all_alike(dataset, turned):
        raise CaptureError(
            f"{object!r} looks the same from every side. Check that it is on the table and that the table turns. "
            "If it really is round, run the command again with --symmetry round."
        )
    for period in _PERIODS[symmetry == "half-turn" :]:
        if _all_alike(dataset, _pairs(rings, 360 / period)):
            raise CaptureError(
                f"The pictures of {object!r} repeat every {360 / period:.0f}°, so the table may turn {period} times "
                "as far as asked: run `viewsphere rig check`. If the object really is symmetric, set it a little "
                "off the table's centre, or give --symmetry."
            )


def _pairs(rings: list[list[View]], apart: float) -> Iterator[tuple[View, View]]:
    for ring in rings:
        azimuths = np.array([view.azimuth for view in ring])
        for view in ring:
            for number in np.flatnonzero(abs((azimuths - view.azimuth) % 360 - apart) < 0.2):
                yield view, ring[number]


def _all_alike(dataset: Dataset, pairs: Iterator[tuple[View, View]]) -> bool:
    """False if there are no pairs. The first difference settles it, so an ordinary object costs a few reads."""
    alike = (same_pose(dataset.read(first), dataset.read(second)) for first, second in pairs)
    return next(alike, False) and all(alike)
