"""How well a view lies between its neighbours in a ring, judged by the distances between their sketches.

A true view is about as far from the one before as from the one after, and nearer to each than they are to each other.
That is only roughly so: the bounds are those that about one in fifty true views of rendered objects exceeds.
"""

import math
from collections.abc import Iterable, Sequence
from itertools import pairwise

from acquisition.capture.likeness import SAME_PICTURE, Sketch, distance, shift
from acquisition.plan import Shot
from viewsphere_core.geometry import wrap

WIDEST_TELLING_GAP = 45.0  # degrees
MOST_DETOUR, MOST_OUTSIDE = 1.12, 1.3
LOOKALIKE = 1.2  # on the detour of a view that is much more like some far view than like its neighbours
LOOKALIKE_GAP = 26.0  # further apart, many true views are
LEAST_IMBALANCE, LEAST_BY_HAND = 0.25, 0.4  # the second for a dial that is set a degree or two off
LEVEL, LEVEL_SLACK = 10.0, 1.3  # from this low, a flat side appears and vanishes within one step
TWIN_SHARE = 0.25


def lone_azimuths(ring: Iterable[Shot]) -> set[float]:
    """Those whose neighbours lie too far off to tell anything of them."""
    azimuths = sorted({shot.azimuth for shot in ring})
    steps = pairwise(azimuths + [azimuth + 360 for azimuth in azimuths[:1]])
    return {
        azimuths[(number + side) % len(azimuths)]
        for number, (start, end) in enumerate(steps)
        if end - start > WIDEST_TELLING_GAP
        for side in (0, 1)
    }


class Spacing:
    """One lamp's views of a ring, in the order of their azimuths. Numbers wrap round."""

    def __init__(self, shots: Sequence[Shot], sketches: Sequence[Sketch], *, by_hand: bool) -> None:
        self._shots, self._sketches, self._by_hand = shots, list(sketches), by_hand
        self._lone = lone_azimuths(shots)
        self._distances: dict[tuple[int, int], float] = {}

    def replace(self, number: int, sketch: Sketch) -> None:
        self._sketches[number] = sketch
        self._distances = {pair: value for pair, value in self._distances.items() if number not in pair}

    def suspicion(self, number: int) -> float:
        """Above 1, the view may not be where its label says."""
        if self._shots[number].azimuth in self._lone:
            return 0.0
        five = [(number + offset) % len(self._shots) for offset in range(-2, 3)]
        _, before, here, after, _ = five
        gaps = [wrap(self._shots[second].azimuth - self._shots[first].azimuth) for first, second in pairwise(five)]
        gap = max(gaps[1:3])
        earlier, back, on, later = (self._apart(*pair) for pair in pairwise(five))
        outside = max(back, on) / self._apart(before, after)
        if max(gaps) - min(gaps) > 0.1 * gap:
            score = outside / MOST_OUTSIDE
        else:
            detour = math.sqrt(outside * (back + on) / (earlier + later))
            doubtful = gap <= LOOKALIKE_GAP and MOST_DETOUR / LOOKALIKE < detour < MOST_DETOUR
            if doubtful and self._nearest_stranger(here) < 0.75 * min(back, on):
                detour *= LOOKALIKE
            imbalance = abs(math.log(back / on) - math.log(earlier / later) / 2)  # beyond the trend of the outer steps
            most_imbalance = (
                max(0.02 * gap, LEAST_BY_HAND) if self._by_hand else max(0.05 + 0.02 * gap, LEAST_IMBALANCE)
            )
            score = max(detour / MOST_DETOUR, imbalance / most_imbalance)
        score /= LEVEL_SLACK if abs(self._shots[here].elevation) < LEVEL else 1.0
        farther = self._sketches[before if back > on else after]
        return 0.0 if score > 1 and shift(self._sketches[here], farther) < SAME_PICTURE else score  # mere noise

    def stands_still(self, number: int) -> bool:
        """Whether the picture hardly changes from this view to the next, though it does before and after."""
        back, here, on = (self._apart(number + offset, number + offset + 1) for offset in (-1, 0, 1))
        return here < TWIN_SHARE * min(back, on)

    def _nearest_stranger(self, number: int) -> float:
        """The distance to the most similar view that is neither a neighbour nor the opposite side."""
        azimuth = self._shots[number].azimuth
        others = (other % len(self._shots) for other in range(number + 2, number + len(self._shots) - 1))
        aside = (other for other in others if abs(wrap(self._shots[other].azimuth - azimuth) - 180) > 15)
        return min((self._apart(number, other) for other in aside), default=math.inf)

    def _apart(self, first: int, second: int) -> float:
        first, second = pair = first % len(self._sketches), second % len(self._sketches)
        if pair not in self._distances:
            self._distances[pair] = distance(self._sketches[first], self._sketches[second]) + 1e-3
        return self._distances[pair]
