"""How well a view lies between its neighbours in a ring, judged by the distances between their sketches.

A true view is about as far from the one before as from the one after, and nearer to each than they are to each other.
That is only roughly so: the bounds are those that about one in 200 true views of rendered objects exceeds.
"""

import math
from collections.abc import Sequence

from acquisition.capture.likeness import SAME_PICTURE, Sketch, distance, shift
from viewsphere_core.geometry import wrap

WIDEST_TELLING_GAP = 45.0  # degrees
HAND_SLACK = 0.15  # on the imbalance, for a dial that is set a degree or two off
TWIN_SHARE = 0.25


class Spacing:
    """One lamp's views of a ring, in the order of their azimuths. Numbers wrap round."""

    def __init__(self, azimuths: Sequence[float], sketches: Sequence[Sketch], *, by_hand: bool) -> None:
        self._azimuths, self._sketches, self._slack = azimuths, list(sketches), HAND_SLACK * by_hand
        self._distances: dict[tuple[int, int], float] = {}

    def replace(self, number: int, sketch: Sketch) -> None:
        self._sketches[number] = sketch
        self._distances = {pair: value for pair, value in self._distances.items() if number not in pair}

    def suspicion(self, number: int) -> float:
        """Above 1, the view may not be where its label says."""
        count = len(self._azimuths)
        first, before, here, after, last = five = [(number + offset) % count for offset in range(-2, 3)]
        gaps = [wrap(self._azimuths[five[each + 1]] - self._azimuths[five[each]]) for each in range(4)]
        gap = max(gaps[1:3])
        if count < len(five) or gap > WIDEST_TELLING_GAP:
            return 0.0
        back, on = self._apart(before, here), self._apart(here, after)
        outside = max(back, on) / self._apart(before, after)
        if min(gaps[1:3]) < 0.9 * gap:
            score = outside / max(0.63 + 0.0008 * gap**2, 1.3)
        else:
            even = max(gaps) - min(gaps) < 0.1 * gap
            trend = math.log(self._apart(first, before) / self._apart(after, last)) if even else 0.0
            imbalance = abs(math.log(back / on) - trend / 2)
            score = max(
                outside / max(0.63 + 0.0008 * gap**2, 0.8), imbalance / (max(0.05 + 0.02 * gap, 0.25) + self._slack)
            )
        farther = self._sketches[before if back > on else after]
        return 0.0 if score > 1 and shift(self._sketches[here], farther) < SAME_PICTURE else score  # mere noise

    def stands_still(self, number: int) -> bool:
        """Whether the picture hardly changes from this view to the next, though it does before and after."""
        back, here, on = (self._apart(number + offset, number + offset + 1) for offset in (-1, 0, 1))
        return here < TWIN_SHARE * min(back, on)

    def _apart(self, first: int, second: int) -> float:
        first, second = pair = first % len(self._sketches), second % len(self._sketches)
        if pair not in self._distances:
            self._distances[pair] = distance(self._sketches[first], self._sketches[second]) + 1e-3
        return self._distances[pair]
