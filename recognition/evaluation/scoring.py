"""Which detection answers which object, and how far off it is."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from recognition.detection import Detection
from recognition.evaluation.cases import Case, Instance
from viewsphere_core.geometry import PERIODS, nearest_equivalent, rotation, separation
from viewsphere_core.transform import Transform

POSE_TOLERANCE = 15.0  # degrees


@dataclass(frozen=True)
class Verdict:
    """What became of one object that is truly in a picture."""

    truth: Instance
    named: str | None  # what it was taken for
    classified: bool = False
    pixels: float | None = None  # the errors of the detection that bears its name
    degrees: float | None = None
    mm: float | None = None  # where both it and the truth are in millimetres
    uncertainty: tuple[float, float] | None = None  # the bounds that it stated, in millimetres and degrees

    @property
    def covered(self) -> bool | None:
        """Whether both errors keep their bounds; None unless it is in place and has some."""
        if not self.placed or self.uncertainty is None or self.mm is None or self.degrees is None:
            return None
        return self.mm <= self.uncertainty[0] and self.degrees <= self.uncertainty[1]

    @property
    def placed(self) -> bool:
        return self.pixels is not None and self.pixels <= self.truth.tolerance

    @property
    def localized(self) -> bool:
        return self.placed and self.degrees is not None and self.degrees <= POSE_TOLERANCE


@dataclass(frozen=True)
class Outcome:
    """One test picture, judged."""

    case: Case
    ms: float | None  # None where no answer was given
    detections: Sequence[Detection]
    verdicts: Sequence[Verdict]

    @property
    def wanted(self) -> list[Verdict]:
        return [verdict for verdict in self.verdicts if not verdict.truth.optional]

    @property
    def wrong_detections(self) -> int:
        return len(self.detections) - sum(verdict.classified for verdict in self.verdicts)

    @property
    def badness(self) -> float:
        """0 for a right answer. Wrong names weigh most, then misses and false detections, then wrong poses."""
        total = self.wrong_detections * (1 + max((min(found.score, 1) for found in self.detections), default=0))
        for verdict in self.wanted:
            if not verdict.classified:
                total += 2
            elif not verdict.localized:
                total += 0.5 + (verdict.degrees or 0) / 360
        return total


def rotation_error(truth: Instance, found: Detection, symmetry: str = "none") -> float:
    """Degrees between the two poses, leaving out turns about the table's axis that the object does not show."""
    estimate = rotation(found.azimuth, found.elevation, found.roll)
    declared = (symmetry, truth.symmetry)
    turns = np.array([0, 180] if "half-turn" in declared or truth.half_turn_symmetric else [0])
    poses = rotation(truth.azimuth + turns, truth.elevation, truth.roll)
    if "round" in declared:
        return math.degrees(math.acos(np.clip(poses[0, :, 2] @ estimate[:, 2], -1, 1)))
    return float(separation(poses, estimate).min())


def metric_errors(truth: Instance, stated: Transform, symmetry: str, origin: Transform) -> tuple[float, float]:
    """Degrees and millimetres from the nearest pose that looks like the true one.

    Symmetries lie in the frame of the object's views, and both poses in the frame `origin` of that.
    """
    views, estimate = (
        Transform.of(np.array(truth.rotation), np.array(truth.translation_mm)) @ origin.inverse,
        stated @ origin.inverse,
    )
    twins = views.matrix @ (np.eye(4)[None] if truth._symmetries is None else truth._symmetries)
    period = min(PERIODS[symmetry], PERIODS[truth.symmetry], 180 if truth.half_turn_symmetric else 360)
    twins[:, :3, :3] = nearest_equivalent(twins[:, :3, :3], np.full(len(twins), period), np.array(estimate.rotation))
    degrees = separation(twins[:, :3, :3], np.array(estimate.rotation))
    place = (twins[degrees.argmin()] @ origin.matrix)[:3, 3]
    return float(degrees.min()), math.dist(place, stated.translation_mm)


def judge(
    instances: Sequence[Instance],
    detections: Sequence[Detection],
    symmetries: Mapping[str, str],
    *,
    crowded: bool,
    origins: Mapping[str, Transform] | None = None,
) -> list[Verdict]:
    """One verdict for each instance.

    Where no test picture holds more than one object, only the best detection counts, and its name alone decides
    whether the object is classified. In `crowded` tests it must also lie on the object.
    """
    ranked = sorted(detections, key=lambda found: -found.score)[: None if crowded else 1]
    partners = _pair(instances, ranked)
    used = [
        found for index, found in partners.items() if _distance(instances[index], found) <= instances[index].tolerance
    ]
    verdicts = []
    for index, truth in enumerate(instances):
        there = [found for found in ranked if not crowded or _distance(truth, found) <= truth.tolerance]
        found = partners.get(index)
        if found is not None and found in there:
            symmetry, mm = symmetries.get(truth.object, "none"), None
            if truth.rotation and found.pose:
                degrees, mm = metric_errors(truth, found.pose, symmetry, (origins or {}).get(truth.object, Transform()))
            else:
                degrees = rotation_error(truth, found, symmetry)
            verdicts.append(Verdict(truth, truth.object, True, _distance(truth, found), degrees, mm, found.uncertainty))
        else:
            mistakes = (other.object for other in there if other.object != truth.object and other not in used)
            verdicts.append(Verdict(truth, next(mistakes, None)))
    return verdicts


def _pair(instances: Sequence[Instance], ranked: Sequence[Detection]) -> dict[int, Detection]:
    """An object that is there N times gets its best N detections, nearest first: further guesses earn nothing."""
    partners: dict[int, Detection] = {}
    for name in {truth.object for truth in instances}:
        indices = [index for index, truth in enumerate(instances) if truth.object == name]
        candidates = [found for found in ranked if found.object == name][: len(indices)]
        pairs = sorted(
            (_distance(instances[index], found), index, rank)
            for index in indices
            for rank, found in enumerate(candidates)
        )
        taken = set()
        for _, index, rank in pairs:
            if index not in partners and rank not in taken:
                partners[index] = candidates[rank]
                taken.add(rank)
    return partners


def _distance(truth: Instance, found: Detection) -> float:
    return math.hypot(found.x - truth.x, found.y - truth.y)
