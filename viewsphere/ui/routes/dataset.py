"""Looking through an object's views, and editing them."""

from dataclasses import asdict
from typing import Annotated

import cv2
import numpy as np
from flask import Blueprint, Response
from pydantic import Field

from acquisition.store import Dataset, Symmetry, View, find_gaps, find_suspects
from recognition.kernels.pyramid import resized
from recognition.outlines.plain import plain_area
from viewsphere.ui.jobs import Job
from viewsphere.ui.lab import Lab
from viewsphere.ui.wire import SHOWN_SIDE, Form, Named, picture_response, shrunk
from viewsphere_core.frame import Image

_THUMBNAIL = 160
_MASK_TINT, _MASK_OUTLINE = (72, 40, 24), (190, 214, 79)


class Look(Form):
    view: int
    mask: bool = False
    side: Annotated[int, Field(ge=16, le=SHOWN_SIDE)] = 720


class Chosen(Form):
    views: list[int]


class Declared(Named):
    symmetry: Symmetry


def add_routes(api: Blueprint, lab: Lab) -> None:
    dataset = lab.dataset

    @api.get("/dataset")
    def overview() -> dict:
        return {**dataset.info(), "path": str(dataset.path), "undoable": bool(dataset.removals())}

    @api.get("/dataset/views")
    def views() -> dict:
        listed = dataset.views(Named.read().object)
        return {
            "views": [{"id": view.id, **_pose(view)} for view in listed],
            "gaps": [asdict(gap) for gap in find_gaps(listed)],
        }

    @api.get("/dataset/cover")
    def cover() -> Response:
        listed = dataset.views(dataset.require_object(Named.read().object))
        view = min(listed, key=lambda view: abs(view.elevation - 25) + abs(view.azimuth - 20))
        return picture_response(shrunk(dataset.read(view, min_side=_THUMBNAIL), _THUMBNAIL))

    @api.get("/dataset/picture")
    def picture() -> Response:
        look = Look.read()
        view = dataset.view(look.view)
        image = shrunk(dataset.read(view, min_side=look.side), look.side)
        return picture_response(_with_mask(dataset, view, image) if look.mask else image)

    @api.post("/dataset/review")
    def review() -> dict:
        name = dataset.require_object(Named.read().object)
        inputs, last = [dataset.fingerprint(name), dataset.symmetry(name)], lab.reviewing.jobs.get("review")

        def work(job: Job) -> list[dict]:
            suspects = find_suspects(dataset, name, job.progress)
            return [{"id": one.view.id, "reason": one.reason, **_pose(one.view)} for one in suspects]

        if last and last.details == {"object": name, "inputs": inputs} and not last.error:
            return last.as_json()
        lab.reviewing.finish()
        return lab.reviewing.start("review", "Looking for suspect views", work, object=name, inputs=inputs).as_json()

    @api.post("/dataset/remove-views")
    def remove_views() -> dict:
        lab.bench.require_no_capture()
        return {"removed": dataset.remove_views(Chosen.read().views)}

    @api.post("/dataset/remove-object")
    def remove_object() -> dict:
        lab.bench.require_no_capture()
        return {"removed": dataset.remove_object(Named.read().object)}

    @api.post("/dataset/undo")
    def undo() -> dict:
        lab.bench.require_no_capture()
        return {"restored": dataset.undo()}

    @api.post("/dataset/symmetry")
    def symmetry() -> dict:
        declared = Declared.read()
        dataset.set_symmetry(dataset.require_object(declared.object), declared.symmetry)
        return {}


def _pose(view: View) -> dict:
    return {"azimuth": view.azimuth, "elevation": view.elevation, "illumination": view.illumination}


def _with_mask(dataset: Dataset, view: View, image: Image) -> Image:
    """The object's area as training finds it, outlined, with the rest tinted."""
    size = (image.shape[1], image.shape[0])
    if (mask := dataset.read_mask(view)) is None:
        mask = plain_area(image, dataset.read_backdrop(view))
    inside = resized(mask, size) > 127
    shown = np.where(inside[..., None], image, image // 3 + np.array(_MASK_TINT, np.uint8))
    outlines, _ = cv2.findContours(inside.astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    return np.asarray(cv2.drawContours(shown, outlines, -1, _MASK_OUTLINE, 1, cv2.LINE_AA), np.uint8)
