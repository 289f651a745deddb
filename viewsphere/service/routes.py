"""The service's requests. `openapi.yaml` describes them."""

import argparse
import json
import time
from collections.abc import Callable
from dataclasses import replace
from importlib import resources
from typing import Annotated, Any

import yaml
from flask import Flask, Response, abort, request
from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from acquisition.store import decode_picture
from recognition.batch import Result
from recognition.detection import Search
from recognition.errors import QueryError
from recognition.model.opened import Model
from viewsphere import __version__
from viewsphere.camera_file import Camera
from viewsphere.options import counted, expectation
from viewsphere.service.guard import guard
from viewsphere.web import explain_errors
from viewsphere_core.errors import ViewsphereError
from viewsphere_core.frame import Frame, Image

_LISTS = ("expect", "objects")


class Query(BaseModel):
    """What one request changes of the service's own search. A misspelt name is refused, not passed over."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    expect: list[Annotated[tuple[str, int], BeforeValidator(expectation)]] = []
    objects: list[str] = []
    min_score: float | None = None
    max_objects: int | None = None
    region: Annotated[tuple[int, int, int, int], BeforeValidator(lambda text: text.split(","))] | None = None
    robot_pose: str | None = None
    outline: bool = False

    @classmethod
    def read(cls) -> "Query":
        given = request.args.to_dict(flat=False)
        if twice := [name for name, values in given.items() if values[1:] and name not in _LISTS]:
            raise QueryError(f"{twice[0]!r:.60} is given twice. Give it once.")
        try:
            return cls.model_validate({name: values if name in _LISTS else values[0] for name, values in given.items()})
        except argparse.ArgumentTypeError as error:
            raise QueryError(f"Cannot use 'expect': {str(error)[:100]}. Give NAME or NAME=N.") from None
        except ValidationError as error:
            first = error.errors()[0]
            raise QueryError(f"Cannot use {first['loc'][0]!r:.60}: {first['msg']}. See /openapi.json.") from None

    def search(self, usual: Search, camera: Camera | None) -> Search:
        changes = self.model_dump(include={"objects", "min_score", "max_objects", "region"}, exclude_unset=True)
        if self.expect:
            changes = {"objects": (), "min_score": None, "expect": counted(self.expect)} | changes
        elif self.objects or self.min_score is not None:
            changes["expect"] = {}
        search = replace(usual, **changes)
        if self.robot_pose is not None and camera is None:
            raise QueryError("A robot's pose was given, but the service has no camera. Start it with --intrinsics.")
        return camera.aimed(search, self.robot_pose) if camera else search


def create_app(
    model: Callable[[], Model],
    search: Search,
    camera: Camera | None,
    take: Callable[[], Frame] | None,
    token: str | None,
) -> Flask:
    app = Flask(__package__, static_folder=None)
    guard(app, token)
    explain_errors(app)
    description = yaml.safe_load(resources.files(__package__).joinpath("openapi.yaml").read_text("utf-8"))
    description["info"]["version"] = __version__

    def answer(name: str, image: Image, wanted: Search, query: Query, **more: float) -> Response:
        start = time.perf_counter()
        detections = model().recognize(image, wanted)
        result = Result(name, 1000 * (time.perf_counter() - start), detections)
        return _json(result.as_json(outline=query.outline) | more)

    @app.post("/recognize")
    def recognize() -> Response:
        wanted = (query := Query.read()).search(search, camera)
        if request.mimetype == "multipart/form-data":
            files = [file for _, file in request.files.items(multi=True)]
            data = files[0].read() if len(files) == 1 and not request.form else b""
        else:
            data = request.get_data()
        if not data:
            raise QueryError("Send one picture's file as the body, and nothing else. Options go in the address.")
        return answer("posted", decode_picture(data, "The posted picture"), wanted, query)

    @app.post("/capture")
    def capture() -> Response:
        wanted = (query := Query.read()).search(search, camera)
        if request.content_length:
            raise QueryError("This request takes no body. Options go in the address, and a picture to /recognize.")
        if take is None:
            abort(409, "The service has no camera. Start it with --source, or post a picture to /recognize.")
        try:
            frame = take()
        except ViewsphereError as error:
            abort(503, str(error))
        return answer("captured", frame.image, wanted, query, time=round(frame.time, 4))

    @app.get("/model")
    def describe_model() -> Response:
        now = model()
        objects = {name: {"symmetry": now.symmetry(name), "grasps": [*now.frames(name).grasps]} for name in now.objects}
        return _json({"objects": objects})

    @app.get("/openapi.json")
    def describe_service() -> Response:
        return _json(description)

    return app


def _json(content: dict[str, Any]) -> Response:
    return Response(json.dumps(content) + "\n", mimetype="application/json")
