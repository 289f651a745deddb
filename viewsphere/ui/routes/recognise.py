"""Live recognition, and single photographs."""

import time
from typing import Literal

from flask import Blueprint

from acquisition.store import decode_picture
from viewsphere.live.sources import SourceLike
from viewsphere.ui.errors import PageError
from viewsphere.ui.lab import Lab
from viewsphere.ui.routes.cameras import search_through
from viewsphere.ui.sight import Eye, paced, simulated_camera
from viewsphere.ui.wire import LIMITS, Form, sent_file


class Watch(Form):
    """The page names no file and no address: only the command line can."""

    source: Literal["rig", "simulated", "given", "0", "1", "2", "3"]
    lens: str = ""


class Photograph(Form):
    name: str = "The photograph"
    lens: str = ""


class Seen(Form):
    after: int = -1


def add_routes(api: Blueprint, lab: Lab) -> None:
    @api.post("/live/start")
    def start_live() -> dict:
        asked, model = Watch.read(), lab.model()
        name, eye = asked.source, Eye(search_through(lab, asked.lens), lab.dataset)
        source: SourceLike | None = lab.source if name == "given" else name
        if name == "rig":
            lab.bench.light_up()
            source = paced(lambda: lab.bench.client.preview())
        elif name == "simulated":
            if asked.lens:
                raise PageError("The simulated camera has no one lens. Set the lens to Unknown.")
            source = simulated_camera(model, lab.dataset)
        if source is None:
            raise PageError("No other source was given. Start `viewsphere ui` with --source.")
        lab.live.start(model, eye, source, **asked.model_dump())
        return {}

    @api.post("/live/stop")
    def stop_live() -> dict:
        lab.live.lane.finish()
        return {}

    @api.get("/live/frame")
    def live_frame() -> dict:
        return lab.live.newest(Seen.read().after)

    @api.post("/recognise")
    def recognise() -> dict:
        given, model = Photograph.read(from_query=True), lab.model()
        eye = Eye(search_through(lab, given.lens), lab.dataset)
        image = decode_picture(sent_file(given.name, LIMITS["photograph"]), given.name)
        started = time.perf_counter()
        detections = model.recognize(image, eye.search)
        return eye.sight(image, detections, 1000 * (time.perf_counter() - started))
