"""Planning and running a capture, and taking views again."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from flask import Blueprint

from acquisition.capture.control import CaptureControl
from acquisition.protocol.client import RigClient
from acquisition.store import Symmetry, object_name
from viewsphere.capture import acquire, estimate, plan_for
from viewsphere.ui.errors import PageError
from viewsphere.ui.jobs import Job
from viewsphere.ui.lab import Lab
from viewsphere.ui.wire import Named


class Wanted(Named):
    spacing: float | None = None
    symmetry: Symmetry | None = None


class Retake(Named):
    views: list[int]


class Captures:
    def __init__(self, lab: Lab) -> None:
        self._bench, self._dataset = lab.bench, lab.dataset
        self._control = CaptureControl()

    def plan(self) -> dict[str, Any]:
        wanted, client = Wanted.read(), self._bench.client
        dataset = self._dataset if wanted.object else None
        plan = plan_for(client, dataset, wanted.object, spacing=wanted.spacing)
        stored = {view.key for view in dataset.views(wanted.object)} if dataset else set()
        poses: dict[tuple[float, float], bool] = {}
        for shot in plan:
            pose = (round(shot.azimuth, 1), round(shot.elevation, 1))
            poses[pose] = poses.get(pose, True) and shot.key in stored
        cost = {}
        if not self._bench.lane.running:  # the estimate takes a picture
            left = estimate(client, plan, dataset, object=wanted.object)
            cost = {"seconds": left.seconds, "bytes": left.bytes}
        return {
            "views": len(plan),
            "missing": sum(shot.key not in stored for shot in plan),
            "poses": [(*pose, taken) for pose, taken in poses.items()],
            "objects": self._dataset.objects(),
            **cost,
        }

    def start(self) -> dict[str, Any]:
        return self._start(Wanted.read()).as_json()

    def retake(self) -> dict[str, Any]:
        asked = Retake.read()
        name = self._dataset.require_object(asked.object)
        planned = {shot.key for shot in plan_for(self._bench.client, self._dataset, name)}
        chosen = [self._dataset.view(id) for id in asked.views]
        if any(view.key not in planned or view.object != name for view in chosen or self._dataset.views(name)[-1:]):
            raise PageError(
                f"The last capture of {name!r} did not take these views, so they cannot be taken again. "
                "Remove them, or capture the object under a new name."
            )
        return self._start(Wanted(object=name), asked.views).as_json()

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

    def _start(self, wanted: Wanted, again: Sequence[int] | None = None) -> Job:
        name, control, ask = object_name(wanted.object), CaptureControl(), self._bench.questions.ask

        def clear_table() -> bool:
            ask(f"Take {name} off the table: pictures of the empty table give cleaner masks. Stop skips them.")
            return True

        def work(client: RigClient, job: Job) -> dict[str, Any]:
            if again is not None and not client.info.simulated:
                ask(f"Put {name} on the table, exactly as it stood when it was captured.")
            self._dataset.remove_views(again or (), reason="to be taken again")
            report = acquire(
                client,
                self._dataset,
                object=name,
                spacing=wanted.spacing,
                symmetry=wanted.symmetry,
                clear_table=clear_table,
                control=control,
                progress=job.report,
                on_notice=job.notice,
            )
            return asdict(report)

        job = self._bench.drive(f"Capturing {name}", work, "capture", object=name, spacing=wanted.spacing, paused=False)
        self._control = control
        return job


def add_routes(api: Blueprint, lab: Lab) -> None:
    captures = Captures(lab)
    api.add_url_rule("/capture/plan", "capture_plan", captures.plan)
    for verb in (captures.start, captures.retake, captures.pause, captures.resume, captures.cancel):
        api.add_url_rule(f"/capture/{verb.__name__}", f"capture_{verb.__name__}", verb, methods=["POST"])
