"""Live recognition, and single photographs."""

import time
from typing import Literal

from flask import Blueprint, request

from acquisition.store import decode_picture
from viewsphere.live.sources import SourceLike
from viewsphere.ui.errors import PageError
from viewsphere.ui.lab import Lab
from viewsphere.ui.sight import paced, sight, simulated_camera
from viewsphere.ui.wire import Form


class Watch(Form):
    """The page names no file and no address: only the command line can."""

    source: Literal["rig", "simulated", "given", "0", "1", "2", "3"]


class Seen(Form):
    after: int = -1


def add_routes(api: Blueprint, lab: Lab) -> None:
    @api.post("/live/start")
    def start_live() -> dict:
        name, model = Watch.read().source, lab.model()
        source: SourceLike | None = lab.source if name == "given" else name
        if name == "rig":
            lab.bench.light_up()
            source = paced(lambda: lab.bench.client.preview())
        elif name == "simulated":
            source = simulated_camera(model, lab.dataset)
        if source is None:
            raise PageError("No other source was given. Start `viewsphere ui` with --source.")
        lab.live.start(model, name, source)
        return {}

    @api.post("/live/stop")
    def stop_live() -> dict:
        lab.live.lane.finish()
        return {}

    @api.get("/live/frame")
    def live_frame() -> dict:
        return lab.live.newest(Seen.read().after, lab.dataset)

    @api.post("/recognise")
    def recognise() -> dict:
        model = lab.model()
        image = decode_picture(request.get_data(), request.args.get("name", "The photograph")[:200])
        started = time.perf_counter()
        detections = model.recognize(image)
        return sight(image, detections, 1000 * (time.perf_counter() - started), lab.dataset)
