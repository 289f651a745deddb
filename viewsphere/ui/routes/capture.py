"""Planning and running a capture, and taking views again."""

from collections.abc import Callable
from functools import partial
from typing import Any, Literal

from flask import Blueprint

from acquisition.capture.backdrops import lacking_backdrop
from acquisition.capture.control import CaptureControl
from acquisition.plan import Plan
from acquisition.protocol.client import RigClient
from acquisition.store import Symmetry, missing_sides, object_name
from recognition.placements import next_placement
from viewsphere.capture import acquire, estimate, plan_for
from viewsphere.ui.errors import PageError
from viewsphere.ui.jobs import Job
from viewsphere.ui.lab import Lab
from viewsphere.ui.retaking import kept_unless_replaced, retake
from viewsphere.ui.wire import Named, new_name


class Wanted(Named):
    mode: Literal["new", "rest", "replace", "over"] = "new"  # all but the first are for a name in use
    spacing: float | None = None
    symmetry: Symmetry | None = None


class Mending(Named):
    views: tuple[int, ...] = ()  # to take again; without any, the gaps are filled


def own_plan(lab: Lab, name: str) -> Plan | None:
    """The plan of the object's last capture, if this rig can go on with it."""
    views = lab.dataset.views(name)
    if not lab.bench.connected or any(view.pose for view in views):
        return None
    plan = plan_for(lab.bench.client, lab.dataset, name)
    return None if {view.key for view in views}.isdisjoint(shot.key for shot in plan) else plan


class Captures:
    def __init__(self, lab: Lab) -> None:
        self._lab, self._bench, self._dataset = lab, lab.bench, lab.dataset
        self._control = CaptureControl()

    def plan(self) -> dict[str, Any]:
        """What starting would do, and how much of it is done."""
        wanted, client = Wanted.read(), self._bench.client
        name = wanted.object and object_name(wanted.object)
        views = self._dataset.views(name) if name else []
        dataset = self._dataset if views and wanted.mode != "replace" else None
        other_side = next_placement(self._dataset, name) if views else name
        part = other_side if wanted.mode == "over" else name
        stored = {view.key for view in dataset.views(part)} if dataset else set()
        plan = plan_for(client, dataset, part if stored else name, spacing=wanted.spacing)
        poses: dict[tuple[float, float], bool] = {}
        for shot in plan:
            pose = (round(shot.azimuth, 1), round(shot.elevation, 1))
            poses[pose] = poses.get(pose, True) and shot.key in stored
        cost = {}
        if not self._bench.lane.running:  # the estimate takes a picture
            left = estimate(client, plan, dataset, object=part)
            cost = {"seconds": left.seconds, "bytes": left.bytes}
        return {
            "object": name,
            "stored": len(views),
            "unjoined": self._dataset.view_count(other_side) if views else 0,
            "can_go_on": bool(views) and own_plan(self._lab, name) is not None,
            "symmetry": dataset and dataset.symmetry(name),
            "unseen": missing_sides(views) if views else [],
            "views": len(plan),
            "missing": sum(shot.key not in stored for shot in plan),
            "unproven": dataset.unproven(name) if dataset else 0,
            "empty_table": bool(dataset and not lacking_backdrop(dataset, name)),
            "poses": [(*pose, taken) for pose, taken in poses.items()],
            "objects": self._dataset.objects(),
            **cost,
        }

    def start(self) -> dict[str, Any]:
        wanted = Wanted.read()
        over, symmetry, ask = wanted.mode == "over", wanted.symmetry, self._bench.questions.ask
        if wanted.mode == "new" and not self._bench.client.info.simulated:
            symmetry = symmetry or "none"  # a capture that stored nothing may have declared one under this name
        name = new_name(wanted.object) if wanted.mode == "new" else self._dataset.require_object(wanted.object)
        if wanted.mode == "new" and self._dataset.view_count(name):
            raise PageError(f"There is an object {name!r} already. Replace its views, or type another name.")
        if wanted.mode == "rest" and own_plan(self._lab, name) is None:
            raise PageError(f"The views of {name!r} are not this rig's. Replace them, or type another name.")

        def clear_table() -> bool:
            ask(f"Take {name} off the table, for pictures that give cleaner outlines. Stop skips them.")
            return True

        def work(capture: partial) -> None:
            if over:
                ask(f"Lay {name} on the table another way, so that its unseen sides show.")
            with kept_unless_replaced(self._dataset, name):
                settings = {"spacing": wanted.spacing, "symmetry": symmetry, "restart": wanted.mode == "replace"}
                capture(another_side=over, clear_table=clear_table, **settings)

        return self._start(name, work, mode=wanted.mode, spacing=wanted.spacing)

    def mend(self) -> dict[str, Any]:
        asked = Mending.read()
        name = self._dataset.require_object(asked.object)
        plan, chosen = own_plan(self._lab, name), [self._dataset.view(id) for id in asked.views]
        planned = {shot.key for shot in plan or ()}
        if plan is None or any(view.key not in planned or view.object != name for view in chosen):
            raise PageError(f"This rig did not take these views of {name!r}, so it cannot take them again.")
        if chosen and self._dataset.unproven(name):
            raise PageError(f"The capture of {name!r} has not finished. Take the rest on the Capture step first.")

        def work(capture: partial) -> None:
            if not self._bench.client.info.simulated:
                self._bench.questions.ask(f"Put {name} on the table, exactly as it stood when it was captured.")
            if chosen:
                retake(self._dataset, plan, chosen, partial(capture, backdrops=False))
            else:
                capture(backdrops=False)

        return self._start(name, work, mode="rest", spacing=None)

    def pause(self) -> dict[str, Any]:
        job = self._running()
        self._control.pause()
        job.details["paused"] = True
        return {}

    def resume(self) -> dict[str, Any]:
        job = self._running()
        job.restart_pace()
        self._control.resume()
        job.details["paused"] = False
        return {}

    def cancel(self) -> dict[str, Any]:
        self._running()
        self._bench.stop()
        return {}

    def _running(self) -> Job:
        if (job := self._bench.lane.running) is None or job.kind != "capture":
            raise PageError("No capture is under way. Start one first.")
        return job

    def _start(self, name: str, work: Callable[[partial], None], **details: Any) -> dict[str, Any]:
        """`work` is given `acquire`, ready for this rig, dataset and object."""
        self._lab.require_free()
        control = CaptureControl()

        def run(client: RigClient, job: Job) -> None:
            steered = partial(acquire, control=control, progress=job.report, on_notice=job.notice)
            work(partial(steered, client, self._dataset, object=name))

        job = self._bench.drive(f"Capturing {name}", run, "capture", object=name, paused=False, **details)
        self._control = control
        return job.as_json()


def add_routes(api: Blueprint, lab: Lab) -> None:
    captures = Captures(lab)
    api.add_url_rule("/capture/plan", "capture_plan", captures.plan)
    for verb in (captures.start, captures.mend, captures.pause, captures.resume, captures.cancel):
        api.add_url_rule(f"/capture/{verb.__name__}", f"capture_{verb.__name__}", verb, methods=["POST"])
