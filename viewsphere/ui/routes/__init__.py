"""The page's requests, one module for each step."""

from flask import Blueprint

from viewsphere.ui.lab import Lab
from viewsphere.ui.routes import cameras, capture, dataset, importing, outlines, recognise, rig, shape, showing, train


def blueprint(lab: Lab) -> Blueprint:
    api = Blueprint("api", __name__, url_prefix="/api")
    api.add_url_rule("/state", view_func=lab.state)

    @api.post("/cancel")
    def cancel() -> dict:
        lab.computing.cancel()
        return {}

    for step in (rig, capture, importing, showing, dataset, outlines, train, shape, recognise, cameras):
        step.add_routes(api, lab)
    return api
