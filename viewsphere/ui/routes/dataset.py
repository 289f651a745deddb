"""Looking through an object's views, and editing them."""

from dataclasses import asdict
from functools import lru_cache
from typing import Annotated, Literal

import cv2
from flask import Blueprint, Response
from pydantic import Field

from acquisition.store import Gap, Symmetry, View, find_gaps, find_suspects, missing_sides
from recognition.kernels.pyramid import resized
from recognition.modelling.views import WORKING_SIDE
from recognition.outlines.outlining import drawn
from recognition.outlines.plain import plain_area
from viewsphere.ui.errors import PageError
from viewsphere.ui.lab import Lab
from viewsphere.ui.routes.capture import own_plan
from viewsphere.ui.undoing import rehearse_undo, undo
from viewsphere.ui.wire import SHOWN_SIDE, Form, Named, new_name, picture_response
from viewsphere_core.frame import Image, Mask
from viewsphere_core.shrinking import shrunk

_THUMBNAIL = 160


class Look(Form):
    view: int
    outline: Literal["", "stored", "plain"] = ""  # plain: without a stored one, as training makes it
    close: bool = False  # only the outline and its surroundings
    side: Annotated[int, Field(ge=16, le=SHOWN_SIDE)] = 720


class Chosen(Form):
    views: list[int]


class Declared(Named):
    symmetry: Symmetry


class Renamed(Named):
    name: str


class Undone(Form):
    removal: int


def add_routes(api: Blueprint, lab: Lab) -> None:
    dataset = lab.dataset

    @api.get("/dataset")
    def overview() -> dict:
        info = dataset.info()
        for name, facts in info["objects"].items():
            facts["fingerprint"] = dataset.fingerprint(name)
        return info

    @api.get("/dataset/views")
    def views() -> dict:
        name = Named.read().object
        listed, plan = dataset.views(name), own_plan(lab, name)
        planned, stored = {shot.key: shot for shot in plan or ()}, {view.key for view in listed}
        missing = [Gap(**asdict(shot)) for key, shot in planned.items() if key not in stored]
        return {
            "views": [_described(view) | {"planned": view.key in planned} for view in listed],
            "gaps": [asdict(gap) for gap in (missing if plan else _unplanned_gaps(listed, dataset.vacated(name)))],
            "planned": plan is not None,
            "unseen": missing_sides(listed) if listed else [],
        }

    @api.get("/dataset/cover")
    def cover() -> Response:
        listed = dataset.views(dataset.require_object(Named.read().object))
        view = min(listed, key=lambda view: abs(view.elevation - 25) + abs(view.azimuth - 20))
        return picture_response(shrunk(dataset.read(view, min_side=_THUMBNAIL), longer=_THUMBNAIL))

    @api.get("/dataset/picture")
    def picture() -> Response:
        look = Look.read()
        view = dataset.view(look.view)
        image = dataset.read(view, min_side=look.side * (2 if look.close else 1))
        if not look.outline:
            return picture_response(shrunk(image, longer=look.side))
        if (mask := dataset.read_mask(view)) is None and look.outline == "plain":
            mask = plain_area(dataset.read(view, min_side=2 * WORKING_SIDE), dataset.read_backdrop(view))
        if look.close and mask is not None and mask.any():
            image, mask = _close_up(image, mask)
        return picture_response(drawn(shrunk(image, longer=look.side), mask))

    @lru_cache(16)
    def suspects_of(name: str, *_inputs: object) -> list[dict]:
        return [_described(each.view) | {"reason": each.reason} for each in find_suspects(dataset, name)]

    @api.get("/dataset/suspects")
    def suspects() -> dict:
        name = dataset.require_object(Named.read().object)
        ids = tuple(view.id for view in dataset.views(name))
        return {"suspects": suspects_of(name, dataset.fingerprint(name), dataset.symmetry(name), ids)}

    @api.get("/dataset/undo")
    def undoable() -> dict:
        undoing = None if lab.occupant else rehearse_undo(dataset)
        return asdict(undoing) if undoing else {}

    @api.post("/dataset/undo")
    def undo_last() -> dict:
        lab.require_free()
        with dataset.index.transaction():
            if (done := undo(dataset)) is None or done.removal.id != Undone.read().removal:
                raise PageError("The dataset has changed meanwhile. Read what Undo would do now.")
        return asdict(done)

    @api.post("/dataset/remove-views")
    def remove_views() -> dict:
        lab.require_free()
        return {"removed": dataset.remove_views(Chosen.read().views)}

    @api.post("/dataset/remove-object")
    def remove_object() -> dict:
        lab.require_free()
        return {"removed": dataset.remove_object(Named.read().object)}

    @api.post("/dataset/rename")
    def rename() -> dict:
        lab.require_free()
        renamed = Renamed.read()
        dataset.rename_object(renamed.object, name := new_name(renamed.name))
        return {"object": name}

    @api.post("/dataset/symmetry")
    def symmetry() -> dict:
        lab.require_free()
        declared = Declared.read()
        dataset.set_symmetry(dataset.require_object(declared.object), declared.symmetry)
        return {}


def _close_up(image: Image, mask: Mask) -> tuple[Image, Mask]:
    """With enough round the outline to show a part that it has missed."""
    fitted = resized(mask, (image.shape[1], image.shape[0]))
    left, top, width, height = cv2.boundingRect(fitted)
    reach = max(round(0.75 * max(width, height)), _THUMBNAIL // 4)
    part = tuple(slice(max(middle - reach, 0), middle + reach) for middle in (top + height // 2, left + width // 2))
    return image[part], fitted[part]


def _unplanned_gaps(views: list[View], vacated: list[View]) -> list[Gap]:
    """Without the rig there is no plan. The views that it once took are known, and so are the holes between all."""
    if not views or any(view.pose for view in views):  # joining has changed the axes that removed views refer to
        vacated = []
    return [Gap(view.azimuth, view.elevation, view.illumination) for view in vacated] + find_gaps(views + vacated)


def _described(view: View) -> dict:
    names = ("id", "azimuth", "elevation", "illumination", "width", "height", "mask_file")
    return {name: getattr(view, name) for name in names}
