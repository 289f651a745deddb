"""Answers that were given earlier, by `recognize --json` or by another program."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, ConfigDict, TypeAdapter

from recognition.batch import Result
from recognition.detection import Detection, Uncertainty
from recognition.evaluation import EvaluationError
from recognition.evaluation.cases import Case, Posed, parse, read_text


@dataclass(frozen=True)
class _Stated(Detection):
    """With the bounds that its file states, which need not follow from a covariance."""

    bounds: Uncertainty | None = None

    @property
    def uncertainty(self) -> Uncertainty | None:
        return self.bounds


class _Found(Posed):
    score: float = 1.0
    box: tuple[int, int, int, int] | None = None
    uncertainty: Uncertainty | None = None

    def detection(self) -> Detection:
        box = self.box or (round(self.x) - 20, round(self.y) - 20, 40, 40)
        return _Stated(**self.model_dump(exclude={"box", "uncertainty"}), box=box, bounds=self.uncertainty)


class _Line(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    image: str
    ms: float = 0.0
    detections: list[_Found]


def read_answers(path: Path, cases: Sequence[Case]) -> list[Result | None]:
    """Each case's answer, or None. An answer belongs to the case whose name is the longest ending of its path."""
    shape, names = TypeAdapter(_Line), {_spelling(case.name) for case in cases}
    answers: dict[str, Result] = {}
    lines: dict[str, tuple[int, int]] = {}  # the depth of its path, and its number
    for number, text in enumerate(re.split(r"\r\n?|\n", read_text(path)), 1):
        if not text.strip():
            continue
        line = parse(shape, text, f"{path}, line {number}")
        name = whole = _spelling(line.image)
        while name and name not in names:
            name = name.partition("/")[2]
        if not name:
            continue
        result, rest = Result(name, line.ms, [found.detection() for found in line.detections]), whole.count("/")
        if name in lines and lines[name][0] == rest and answers[name].detections != result.detections:
            raise EvaluationError(f"{path}, lines {lines[name][1]} and {number} both answer {name}. Remove one.")
        if name not in lines or rest < lines[name][0]:
            answers[name], lines[name] = result, (rest, number)
    if not answers:
        raise EvaluationError(f"No line of {path} answers one of these tests. Check that it was made from them.")
    return [answers.get(_spelling(case.name)) for case in cases]


def _spelling(name: str) -> str:
    return unicodedata.normalize("NFC", name).replace("\\", "/").removeprefix("./")
