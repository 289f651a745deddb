"""Preview, jog, lamps, check and stop."""

from typing import Annotated

from flask import Blueprint, Response
from pydantic import Field

from viewsphere.ui.lab import Lab
from viewsphere.ui.wire import SHOWN_SIDE, Form, picture_response

Degrees = Annotated[float, Field(ge=-360, le=360)]


class Jog(Form):
    azimuth: Degrees = 0.0
    elevation: Degrees = 0.0


class Lighting(Form):
    illumination: str | None


class Board(Form):
    square_mm: Annotated[float, Field(ge=1, le=1000)]


class Answer(Form):
    id: int
    degrees: Degrees | None = None


def add_routes(api: Blueprint, lab: Lab) -> None:
    bench = lab.bench

    @api.get("/rig/preview")
    def preview() -> Response:
        return picture_response(bench.client.preview(SHOWN_SIDE).image)

    @api.post("/rig/stop")
    def stop() -> dict:
        bench.stop()
        return {}

    @api.post("/rig/connect")
    def connect() -> dict:
        return bench.connect().as_json()

    @api.post("/rig/jog")
    def jog() -> dict:
        by = Jog.read()
        return bench.move("Moving", lambda client: client.jog(by.azimuth, by.elevation)).as_json()

    @api.post("/rig/home")
    def home() -> dict:
        return bench.move("Homing", lambda client: client.home()).as_json()

    @api.post("/rig/light")
    def light() -> dict:
        illumination = Lighting.read().illumination
        return bench.move("Switching the lamps", lambda client: client.light(illumination)).as_json()

    @api.post("/rig/check")
    def check() -> dict:
        return bench.check().as_json()

    @api.post("/rig/calibrate")
    def calibrate() -> dict:
        return bench.calibrate(Board.read().square_mm).as_json()

    @api.post("/rig/answer")
    def answer() -> dict:
        given = Answer.read()
        bench.questions.answer(given.id, given.degrees)
        return {}
