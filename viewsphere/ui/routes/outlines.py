"""An object's outlines at a glance, and mending them with a mark."""

from flask import Blueprint

from recognition.outlines import Prompt, outline
from recognition.outlines.stored import Outlines
from viewsphere.labelled import evenly
from viewsphere.ui.jobs import Job
from viewsphere.ui.lab import Lab
from viewsphere.ui.wire import Named

_MOST_SHOWN = 48


class Marked(Named):
    view: int | None = None
    point: tuple[float, float] | None = None
    box: tuple[float, float, float, float] | None = None
    again: bool = False


def add_routes(api: Blueprint, lab: Lab) -> None:
    dataset = lab.dataset

    @api.get("/outlines")
    def outlines() -> dict:
        """Before a plain backdrop, training makes outlines as it goes. Any other has to be found first."""
        name = dataset.require_object(Named.read().object)
        stored, views = Outlines(dataset, name), dataset.views(name)
        lacking, left_out = stored.lacking(views), stored.left_out(views)
        plain = bool(lacking) and stored.are_plain(lacking)
        shown = dict.fromkeys([*evenly(left_out, _MOST_SHOWN // 2), *evenly(views, _MOST_SHOWN)])
        return {
            "shown": [view.id for view in shown],
            "plain": plain,
            "lacking": 0 if plain else len(lacking),
            "left_out": [view.id for view in left_out],
            "given": sum(view.mask_origin == "given" for view in views),
        }

    @api.post("/outlines")
    def start_outlining() -> dict:
        asked = Marked.read()
        name = dataset.require_object(asked.object)
        prompt = None if asked.view is None else Prompt(asked.view, asked.point, asked.box)

        def work(job: Job) -> None:
            outline(dataset, objects=[name], prompt=prompt, again=asked.again, progress=job.progress)

        return lab.compute("outline", f"Outlining {name}", work)
