"""The figures of a whole test."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from recognition.batch import Result
from recognition.evaluation.cases import Case
from recognition.evaluation.scoring import Outcome, Verdict, judge
from viewsphere_core.transform import Transform

FORMAT_VERSION = 1
Z_95 = 1.959964


@dataclass(frozen=True)
class Rate:
    count: int
    total: int

    @classmethod
    def of(cls, flags: Iterable[bool]) -> "Rate":
        listed = list(flags)
        return cls(sum(listed), len(listed))

    @property
    def percent(self) -> float:
        return 100 * self.count / max(self.total, 1)

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's 95% interval in percent, which stays sound at 0% and at 100%."""
        if not self.total:
            return 0.0, 100.0
        spread = Z_95 * math.sqrt(self.count * (self.total - self.count) / self.total + Z_95**2 / 4)
        middle, weight = self.count + Z_95**2 / 2, 100 / (self.total + Z_95**2)
        return max(0.0, (middle - spread) * weight), min(100.0, (middle + spread) * weight)

    def as_json(self) -> dict[str, Any]:
        interval = [round(end, 1) for end in self.interval]
        return {"percent": round(self.percent, 1), "interval": interval, "count": self.count, "total": self.total}


@dataclass(frozen=True)
class Evaluation:
    outcomes: Sequence[Outcome]
    notes: Sequence[str] = ()  # what was left out or held out, and why
    errors: Sequence[str] = ()  # one for each picture that could not be tested

    @classmethod
    def of(
        cls,
        cases: Sequence[Case],
        results: Sequence[Result | None],
        symmetries: Mapping[str, str],
        origins: Mapping[str, Transform] | None = None,
    ) -> "Evaluation":
        """Judge one result for each case; a missing one counts as no detection. `origins` are the objects' frames."""
        crowded = any(len(case.instances) > 1 for case in cases)
        outcomes = []
        for case, result in zip(cases, results, strict=True):
            detections = sorted(result.detections, key=lambda found: -found.score) if result else []
            verdicts = judge(case.instances, detections, symmetries, crowded=crowded, origins=origins)
            outcomes.append(Outcome(case, result.ms if result else None, detections, verdicts))
        return cls(outcomes)

    @cached_property
    def verdicts(self) -> list[Verdict]:
        """Those of the objects that had to be found."""
        return [verdict for outcome in self.outcomes for verdict in outcome.wanted]

    @cached_property
    def rates(self) -> dict[str, Rate]:
        """Those of classified, localized, precision, covered and false_alarm that these tests can tell."""
        rates = {}
        if self.verdicts:
            reported = sum(len(outcome.detections) for outcome in self.outcomes)
            wrong = sum(outcome.wrong_detections for outcome in self.outcomes)
            rates = {**_found(self.verdicts), "precision": Rate(reported - wrong, reported)}
        if covered := [verdict.covered for verdict in self.verdicts if verdict.covered is not None]:
            rates["covered"] = Rate.of(covered)
        if alarms := [bool(outcome.detections) for outcome in self.outcomes if not outcome.verdicts]:
            rates["false_alarm"] = Rate.of(alarms)
        return rates

    @cached_property
    def objects(self) -> dict[str, dict[str, Rate]]:
        grouped = defaultdict(list)
        for verdict in self.verdicts:
            grouped[verdict.truth.object].append(verdict)
        return {name: _found(grouped[name]) for name in sorted(grouped)}

    @cached_property
    def confusions(self) -> Counter[tuple[str | None, str | None]]:
        """How often each true object (first) was given each name. None stands for no known object."""
        counts: Counter[tuple[str | None, str | None]] = Counter()
        counts.update((verdict.truth.object, verdict.named) for verdict in self.verdicts)
        for outcome in self.outcomes:
            if not outcome.verdicts:
                counts[None, outcome.detections[0].object if outcome.detections else None] += 1
        return counts

    def confusion_matrix(self) -> tuple[list[str | None], list[list[int]]]:
        """The labels, with None last, and a row of counts for each true label."""
        labels = [*sorted({name for pair in self.confusions for name in pair if name is not None}), None]
        return labels, [[self.confusions[truth, named] for named in labels] for truth in labels]

    @cached_property
    def samples(self) -> dict[str, list[float]]:
        """Errors in pixels of the classified objects, the other errors and bounds of those also in place, and times."""
        metric = [verdict for verdict in self.verdicts if verdict.placed and verdict.mm is not None]
        return {
            "degrees": [verdict.degrees or 0.0 for verdict in self.verdicts if verdict.placed],
            "pixels": [verdict.pixels or 0.0 for verdict in self.verdicts if verdict.classified],
            "mm": [verdict.mm or 0.0 for verdict in metric],
            "stated_mm": [verdict.uncertainty[0] for verdict in metric if verdict.uncertainty],
            "stated_degrees": [verdict.uncertainty[1] for verdict in metric if verdict.uncertainty],
            "ms": [outcome.ms for outcome in self.outcomes if outcome.ms is not None],
        }

    @cached_property
    def spreads(self) -> dict[str, dict[str, float]]:
        """The median, 90th percentile and largest value of each kind of sample there is."""
        return {
            kind: dict(zip(("median", "p90", "max"), np.percentile(values, (50, 90, 100)).tolist(), strict=True))
            for kind, values in self.samples.items()
            if values
        }

    def failures(self) -> list[Outcome]:
        """The pictures with any fault, worst first."""
        return sorted((outcome for outcome in self.outcomes if outcome.badness), key=lambda outcome: -outcome.badness)

    def figures(self) -> dict[str, float]:
        """The headline numbers alone."""
        medians = {f"median_{kind}": spread["median"] for kind, spread in self.spreads.items()}
        percents = {name: rate.percent for name, rate in self.rates.items()}
        return {"images": len(self.outcomes)} | {name: round(value, 1) for name, value in (percents | medians).items()}

    def as_json(self) -> dict[str, Any]:
        labels, matrix = self.confusion_matrix()
        return {
            "version": FORMAT_VERSION,
            **self.figures(),
            "rates": _rates_as_json(self.rates),
            "spreads": {
                kind: {name: round(value, 2) for name, value in spread.items()} for kind, spread in self.spreads.items()
            },
            "objects": {name: _rates_as_json(rates) for name, rates in self.objects.items()},
            "confusion": {"labels": labels, "matrix": matrix},
            "failures": [outcome.case.name for outcome in self.failures()],
            "notes": list(self.notes),
            "errors": list(self.errors),
        }


def _found(verdicts: Sequence[Verdict]) -> dict[str, Rate]:
    return {
        "classified": Rate.of(verdict.classified for verdict in verdicts),
        "localized": Rate.of(verdict.localized for verdict in verdicts),
    }


def _rates_as_json(rates: Mapping[str, Rate]) -> dict[str, Any]:
    return {name: rate.as_json() for name, rate in rates.items()}
