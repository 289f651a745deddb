"""Training and evaluation."""

from dataclasses import asdict

from flask import Blueprint, Response

from recognition.model.training import train
from viewsphere.evaluation import evaluate
from viewsphere.ui.errors import PageError
from viewsphere.ui.jobs import Job
from viewsphere.ui.lab import Lab
from viewsphere.ui.wire import Form

_MOST_TESTS = 1000
_REPORT_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; frame-ancestors 'none'"


class Training(Form):
    method: str = "fused"


def add_routes(api: Blueprint, lab: Lab) -> None:
    @api.post("/train")
    def start_training() -> dict:
        method = Training.read().method

        def work(job: Job) -> dict:
            report = train(lab.dataset, lab.model_path, method=method, progress=job.progress, outlining=job.progress)
            lab.evaluation = None
            return asdict(report)

        return lab.learning.start("train", "Training", work).as_json()

    @api.post("/evaluate")
    def start_evaluating() -> dict:
        model = lab.model()

        def work(job: Job) -> None:
            lab.evaluation = evaluate(model, lab.dataset, limit=_MOST_TESTS, progress=job.progress)

        return lab.learning.start("evaluate", "Evaluating", work).as_json()

    @api.post("/train/cancel")
    def cancel_learning() -> dict:
        lab.learning.cancel()
        return {}

    @api.get("/evaluation")
    def evaluation() -> dict:
        return {"evaluation": lab.evaluation and lab.evaluation.as_json()}

    @api.get("/evaluation/report")
    def report() -> Response:
        from recognition.evaluation.page import as_html

        if lab.evaluation is None:
            raise PageError("This model has not been evaluated. Press Evaluate first.")
        return Response(as_html(lab.evaluation), headers={"Content-Security-Policy": _REPORT_POLICY})
