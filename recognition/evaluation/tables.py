"""An evaluation as tables, which the terminal and the page both show."""

from collections.abc import Sequence
from dataclasses import dataclass

from recognition.evaluation.scoring import POSE_TOLERANCE
from recognition.evaluation.summary import Evaluation, Rate

NOTHING = "(nothing)"
LARGEST_MATRIX = 16  # labels; past that a terminal shows the commonest mistakes instead
MISTAKES_SHOWN = 15

RATE_MEANINGS = {
    "classified": "objects named rightly",
    "localized": f"and in place, within {POSE_TOLERANCE:g}°",
    "precision": "detections that are right",
    "covered": "poses in place whose errors keep their stated bounds",
    "false_alarm": "pictures of nothing known that got a detection",
}
SAMPLE_TITLES = {
    "degrees": "rotation error (°)",
    "pixels": "position error (px)",
    "mm": "position error (mm)",
    "stated_mm": "stated bound (mm)",
    "stated_degrees": "stated bound (°)",
    "ms": "time (ms)",
}


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    text_columns: Sequence[int] = (0,)  # set left; the others hold numbers and are set right

    def __str__(self) -> str:
        lines = [self.header, *self.rows]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        return "\n".join(
            "  ".join(
                cell.ljust(width) if column in self.text_columns else cell.rjust(width)
                for column, (cell, width) in enumerate(zip(line, widths, strict=True))
            ).rstrip()
            for line in lines
        )


def as_text(evaluation: Evaluation) -> str:
    tables = [rates(evaluation), spreads(evaluation), objects(evaluation), confusions(evaluation)]
    heading = "\n".join([f"{len(evaluation.outcomes)} test pictures.", *evaluation.notes])
    return "\n\n".join([heading, *(str(table) for table in tables if table.rows)])


def rates(evaluation: Evaluation) -> Table:
    rows = [
        (name.replace("_", " "), *_rate_cells(rate), f"{rate.count}/{rate.total}", RATE_MEANINGS[name])
        for name, rate in evaluation.rates.items()
    ]
    return Table(("", "rate", "95% interval", "count", ""), rows, (0, 4))


def spreads(evaluation: Evaluation) -> Table:
    rows = [
        (SAMPLE_TITLES[kind], *(f"{value:.1f}" for value in spread.values()))
        for kind, spread in evaluation.spreads.items()
    ]
    return Table(("", "median", "90% below", "largest"), rows)


def objects(evaluation: Evaluation) -> Table:
    rows = [
        (name, str(found["classified"].total), *_rate_cells(found["classified"]), *_rate_cells(found["localized"]))
        for name, found in evaluation.objects.items()
    ]
    return Table(("object", "tests", "classified", "95% interval", "localized", "95% interval"), rows)


def confusions(evaluation: Evaluation) -> Table:
    labels, matrix = evaluation.confusion_matrix()
    if len(labels) > LARGEST_MATRIX:
        mistakes = [(pair, count) for pair, count in evaluation.confusions.most_common() if pair[0] != pair[1]]
        listed = [(truth or NOTHING, named or NOTHING, str(count)) for (truth, named), count in mistakes]
        return Table(("truth", "was taken for", "times"), listed[:MISTAKES_SHOWN], (0, 1))
    rows = [
        (f"{number:>2} {label or NOTHING}", *(str(count or ".") for count in counts))
        for number, (label, counts) in enumerate(zip(labels, matrix, strict=True), 1)
    ]
    return Table(("truth \\ taken for", *map(str, range(1, len(labels) + 1))), rows)


def _rate_cells(rate: Rate) -> tuple[str, str]:
    low, high = rate.interval
    return f"{rate.percent:.1f}%" if rate.total else "-", f"{low:.1f} to {high:.1f}"
