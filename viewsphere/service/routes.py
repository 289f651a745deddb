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
from acquisition.store.pictures import MAX_PIXELS
from recognition.batch import Result
from recognition.detection import Search
from recognition.errors import QueryError
from recognition.model.opened import Model
from viewsphere import __version__
from viewsphere.camera_file import Camera
from viewsphere.options import counted, expectation
from viewsphere.service.guard import guard
from viewsphere.together import recognize_scene
from viewsphere.web import explain_errors
from viewsphere_core.errors import ViewsphereError
from viewsphere_core.frame import Frame, Image

MOST_PICTURES = 8  # of one scene
_LISTS = ("expect", "objects", "robot_pose")


class Query(BaseModel):
    """What one request changes of the service's own search. A misspelt name is refused, not passed over."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    expect: list[Annotated[tuple[str, int], BeforeValidator(expectation)]] = []
    objects: list[str] = []
    min_score: float | None = None
    max_objects: int | None = None
    region: Annotated[tuple[int, int, int, int], BeforeValidator(lambda text: text.split(","))] | None = None
    robot_pose: list[str] = []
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

    def search(self, usual: Search, camera: Camera | None, pictures: int = 1) -> Search:
        changes = self.model_dump(include={"objects", "min_score", "max_objects", "region"}, exclude_unset=True)
        if self.expect:
            changes = {"objects": (), "min_score": None, "expect": counted(self.expect)} | changes
        elif self.objects or self.min_score is not None:
            changes["expect"] = {}
        search = replace(usual, **changes)
        if (self.robot_pose or pictures > 1) and camera is None:
            raise QueryError(
                "A robot's pose, and several pictures, need a camera. Start the service with --intrinsics."
            )
        if len(self.robot_pose) > pictures:
            raise QueryError("`robot_pose` is given more often than there are pictures. Give it once for each.")
        return camera.aimed(search, *self.robot_pose[:1]) if camera else search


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
        query, files = Query.read(), _posted_files()
        wanted, images = query.search(search, camera, len(files)), []
        for data in files:
            images.append(decode_picture(data, "The posted picture"))
            if sum(image.shape[0] * image.shape[1] for image in images) > MAX_PIXELS:
                raise QueryError(f"The pictures have more than {MAX_PIXELS // 10**6} megapixels in all. Send fewer.")
        if camera and images[1:]:
            result = recognize_scene(model(), "posted", images, [camera] * len(images), query.robot_pose, wanted)
            return _json(result.as_json(outline=query.outline))
        return answer("posted", images[0], wanted, query)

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


def _posted_files() -> list[bytes]:
    """Any other type of body is a picture: curl calls it a form, unless told."""
    if request.mimetype != "multipart/form-data":
        files = [request.get_data()]
    elif request.form or len(request.files) > 1:  # across several names, the order of the parts is lost
        files = []
    else:
        files = [file.read() for _, file in request.files.items(multi=True)]
    if not (0 < len(files) <= MOST_PICTURES and all(files)):
        raise QueryError(
            f"Send one picture's file as the body, or a form of up to {MOST_PICTURES} that are all called `picture`. "
            "Options go in the address."
        )
    return files


def _json(content: dict[str, Any]) -> Response:
    return Response(json.dumps(content) + "\n", mimetype="application/json")
