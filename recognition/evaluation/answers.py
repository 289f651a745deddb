"""Answers that were given earlier, by `recognize --json` or by another program."""

from collections.abc import Sequence
from pathlib import Path

from pydantic import BaseModel, ConfigDict, TypeAdapter

from recognition.batch import Result
from recognition.detection import Detection
from recognition.evaluation import EvaluationError
from recognition.evaluation.cases import Case, Posed, parse, read_text


class _Found(Posed):
    score: float = 1.0
    box: tuple[int, int, int, int] | None = None

    def detection(self) -> Detection:
        return Detection(**{**self.model_dump(), "box": self.box or (round(self.x) - 20, round(self.y) - 20, 40, 40)})


class _Line(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    image: str
    ms: float = 0.0
    detections: list[_Found]


def read_answers(path: Path, cases: Sequence[Case]) -> list[Result | None]:
    """Each case's answer, or None. An answer belongs to the case whose name is the longest ending of its path."""
    shape, names = TypeAdapter(_Line), {case.name for case in cases}
    answers = {}
    for number, text in enumerate(read_text(path).split("\n"), 1):
        if not text.strip():
            continue
        line = parse(shape, text, f"{path}, line {number}")
        name = line.image.replace("\\", "/")
        while name and name not in names:
            name = name.partition("/")[2]
        if name:
            answers[name] = Result(name, line.ms, [found.detection() for found in line.detections])
    if not answers:
        raise EvaluationError(f"No line of {path} answers one of these tests. Check that it was made from them.")
    return [answers.get(case.name) for case in cases]
