"""An evaluation as one web page that needs no other file."""

import base64
from importlib import resources

import cv2
import jinja2

from recognition.drawing import draw, draw_axes
from recognition.evaluation import plots, tables
from recognition.evaluation.scoring import Outcome, Verdict
from recognition.evaluation.summary import Evaluation
from viewsphere_core.frame import Image
from viewsphere_core.geometry import rotation

FAILURES_SHOWN = 12
PICTURE_WIDTH = 480


def as_html(evaluation: Evaluation, title: str = "Evaluation") -> str:
    figures = {"Confusion matrix": plots.confusion_matrix(evaluation), "Errors": plots.distributions(evaluation)}
    if evaluation.verdicts:
        figures["Failures over the view sphere"] = plots.view_sphere(evaluation)
    failures = evaluation.failures()
    source = resources.files(__package__).joinpath("page.html").read_text("utf-8")
    return jinja2.Template(source, autoescape=True, trim_blocks=True, lstrip_blocks=True).render(
        title=title,
        evaluation=evaluation,
        rates=tables.rates(evaluation),
        spreads=tables.spreads(evaluation),
        objects=tables.objects(evaluation),
        confusions=tables.confusions(evaluation),
        plots={name: _data_address("png", plots.as_png(figure)) for name, figure in figures.items()},
        failed=len(failures),
        failures=[_failure(outcome) for outcome in failures[:FAILURES_SHOWN]],
    )


def _failure(outcome: Outcome) -> dict[str, object]:
    image = outcome.case.read()
    faults = [_fault(verdict) for verdict in outcome.wanted if not verdict.localized]
    if outcome.wrong_detections:
        faults.append(f"wrong detections: {outcome.wrong_detections} of {len(outcome.detections)}")
    return {
        "name": outcome.case.name,
        "truth": _thumbnail(_draw_truth(image, outcome)),
        "answer": _thumbnail(draw(image, outcome.detections)),
        "faults": faults,
    }


def _fault(verdict: Verdict) -> str:
    name = verdict.truth.object
    if verdict.classified:
        return f"{name}: {verdict.degrees:.0f}° and {verdict.pixels:.0f} px off"
    return f"{name}: taken for {verdict.named}" if verdict.named else f"{name}: missed"


def _draw_truth(image: Image, outcome: Outcome) -> Image:
    canvas = image.copy()
    for truth in (verdict.truth for verdict in outcome.wanted):
        pose = rotation(truth.azimuth, truth.elevation, truth.roll)
        draw_axes(canvas, (truth.x, truth.y), pose, min(image.shape[:2]) / (3 + len(outcome.wanted)))
    return canvas


def _thumbnail(image: Image) -> str:
    factor = min(1, PICTURE_WIDTH / max(image.shape[:2]))
    size = [max(1, round(side * factor)) for side in image.shape[1::-1]]
    return _data_address(
        "jpeg", cv2.imencode(".jpg", cv2.resize(image, size, interpolation=cv2.INTER_AREA))[1].tobytes()
    )


def _data_address(kind: str, content: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
