"""Training and evaluation."""

import json
from dataclasses import asdict
from typing import Any

from flask import Blueprint, Response

from acquisition.store import OwnedFolder, checksum
from recognition.model.storage import MANIFEST, Manifest
from recognition.model.training import outdated, train
from viewsphere.evaluation import evaluate
from viewsphere.ui.errors import PageError
from viewsphere.ui.jobs import Job
from viewsphere.ui.lab import Lab
from viewsphere.ui.wire import Form
from viewsphere.ui.wording import reworded

_MOST_TESTS = 1000
_EVALUATION = ".evaluation.json"  # in the model's folder; hidden, so that it never stands in a training's way
_REPORT_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; frame-ancestors 'none'"


class Training(Form):
    method: str = "fused"


def add_routes(api: Blueprint, lab: Lab) -> None:
    dataset, folder = lab.dataset, lab.model_path

    def evaluated() -> dict[str, Any]:
        """The kept evaluation, if it is of the model that is there now."""
        if not (lab.trained and OwnedFolder(folder).owns(folder / _EVALUATION)):
            return {}
        kept = json.loads((folder / _EVALUATION).read_bytes())
        return kept if kept["model"] == checksum(folder / MANIFEST) else {}

    @api.get("/model")
    def model() -> dict:
        facts = {"objects": len(dataset.objects()), "views": dataset.view_count()}
        if not lab.trained:
            return facts
        manifest, changes = Manifest.read(folder), outdated(dataset, folder)
        warnings = [warning for stored in manifest.objects.values() for warning in stored.warnings]
        return facts | {
            "method": manifest.method,
            "known": len(manifest.objects),
            "outdated": changes,
            "warnings": [reworded(warning) for warning in (*dataset.warnings(dataset.objects()), *warnings)],
            "evaluation": None if changes else evaluated().get("figures"),
        }

    @api.post("/train")
    def start_training() -> dict:
        method = Training.read().method

        def work(job: Job) -> dict:
            return asdict(train(dataset, folder, method=method, progress=job.progress, outlining=job.progress))

        return lab.compute("train", "Training", work, method=method)

    @api.post("/evaluate")
    def start_evaluating() -> dict:
        model, mark = lab.model(), checksum(folder / MANIFEST)
        if outdated(dataset, folder):
            raise PageError("The dataset has changed since the model was trained. Train again, then evaluate.")

        def work(job: Job) -> None:
            from recognition.evaluation.page import as_html

            evaluation = evaluate(model, dataset, limit=_MOST_TESTS, progress=job.progress)
            kept = {"model": mark, "figures": evaluation.as_json(), "report": as_html(evaluation)}
            OwnedFolder(folder).write(folder / _EVALUATION, json.dumps(kept).encode())

        return lab.compute("evaluate", "Evaluating", work)

    @api.get("/evaluation/report")
    def report() -> Response:
        if not (kept := evaluated()):
            raise PageError("This model has not been evaluated. Press Evaluate first.")
        return Response(kept["report"], headers={"Content-Security-Policy": _REPORT_POLICY})
