"""Connecting to a rig, and capturing an object with it."""

import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from acquisition.capture.control import CaptureControl, Listeners
from acquisition.capture.errors import CaptureError
from acquisition.capture.estimate import Estimate, capture_seconds
from acquisition.capture.ledger import Ledger
from acquisition.capture.photographer import Photographer
from acquisition.capture.run import Capture, CaptureReport
from acquisition.plan import Plan, make_plan
from acquisition.protocol.client import RigClient
from acquisition.protocol.client_keys import client_keys
from acquisition.protocol.security import is_address
from acquisition.protocol.server import RigServer
from acquisition.store import Dataset, Progress, Symmetry, View, object_name
from acquisition.store.files import encode_png
from acquisition.store.index import INDEX_NAME
from drivers.devices import Rig
from drivers.hand import Operator
from viewsphere.rigs import open_rig
from viewsphere_core.errors import ViewsphereError
from viewsphere_core.geometry import PERIODS

RigSource = str | Path | Rig | RigClient
"""A rig file, a served rig's address, open devices, or a connection."""

_PLAN_NOTE = "plan"
_LOCAL_LEASE_S = 3600.0  # a client in the server's own process cannot be lost, only slow


@contextmanager
def connect(
    rig: RigSource, *, keys: str | Path | None = None, object_name: str | None = None, operator: Operator | None = None
) -> Iterator[RigClient]:
    """A client for the rig. For a rig file the server is started too, inside this process and on no port.

    `keys` is the client's folder from `viewsphere rig keys`. `object_name` goes on a simulated rig's table, and
    `operator` is asked to move what has no motor; both apply to a rig file only.
    """
    with ExitStack() as stack:
        if isinstance(rig, RigClient):
            yield rig
        elif isinstance(rig, str) and is_address(rig):
            yield stack.enter_context(RigClient(rig, keys=client_keys(keys)))
        else:
            if not isinstance(rig, Rig):
                rig = stack.enter_context(open_rig(rig, object_name=object_name, operator=operator))
            server = stack.enter_context(RigServer(rig, f"inproc://rig-{uuid.uuid4()}", lease_s=_LOCAL_LEASE_S))
            yield stack.enter_context(RigClient(server.address, context=server.context, timeout=_LOCAL_LEASE_S))


def acquire(
    rig: RigSource,
    dataset: str | Path | Dataset,
    *,
    object: str,
    step: float | None = None,
    spacing: float | None = None,
    elevations: Sequence[float] | None = None,
    illuminations: Sequence[str] | None = None,
    plan: Plan | None = None,
    symmetry: Symmetry | None = None,
    restart: bool = False,
    another_side: bool = False,
    backdrops: bool = True,
    clear_table: Callable[[], bool] | None = None,
    control: CaptureControl | None = None,
    progress: Progress | None = None,
    on_view: Callable[[View], None] | None = None,
    on_withdrawn: Callable[[list[View]], None] | None = None,
    on_notice: Callable[[str], None] | None = None,
) -> CaptureReport:
    """Take the views of the plan (see `make_plan`) that the dataset lacks. Cancelled or stopped, it still returns.

    With nothing said about the plan, an object that has views keeps the plan of its last capture. A ready `plan` is
    followed this once. A capture that fails before its first view leaves the plan and the symmetry as they were.
    Afterwards come pictures of the empty table: on a simulated rig by themselves, and on a real one if
    `clear_table`, which should ask someone to take the object off, answers True.
    `restart` removes the object's earlier views first; `Dataset.undo` brings them back.
    `another_side` says that the object now lies another way. Those views are kept under a name of their own until
    the capture is complete, and are then registered to the object's and joined to them.
    """
    name, control = object_name(object), control or CaptureControl()
    listeners = Listeners(progress, on_view, on_withdrawn, on_notice)
    with connect(rig) as client, ExitStack() as stack:
        choices: dict[str, Any] = {
            "step": step,
            "spacing": spacing,
            "elevations": elevations,
            "illuminations": illuminations,
        }
        choices = _chosen_or_last(None if restart and not another_side else dataset, name, choices)
        whole, name = name, _name_to_capture(dataset, name, restart, another_side)
        if another_side and not any(each is not None for each in (step, spacing, elevations, illuminations)):
            choices = _chosen_or_last(None if restart else dataset, name, {}) or choices
        plan = plan or make_plan(client.info, **choices)
        stack.enter_context(_claimed(client))
        if not isinstance(dataset, Dataset):
            dataset = stack.enter_context(Dataset.create(dataset))
        ledger = stack.enter_context(Ledger(dataset, name, plan, listeners, restart=restart))
        if client.info.simulated:
            clear_table, known = partial(_empty_simulated_table, client), client.place(whole).symmetry
            symmetry = symmetry or (None if ledger.views() or another_side else known)
        stack.enter_context(_kept_if_refused(dataset, name))
        dataset.set_note(name, _PLAN_NOTE, choices)
        if symmetry:
            dataset.set_symmetry(name, symmetry)
        photographer = Photographer(client, control, listeners)
        photographer.period = PERIODS[dataset.symmetry(name)]
        report = Capture(photographer, ledger, plan, listeners).run(control, clear_table if backdrops else None)
        if another_side and report.complete:
            from recognition.placements import join

            for note in join(dataset, whole, name).notes:
                listeners.notice(note)
        return report


def _name_to_capture(dataset: str | Path | Dataset, name: str, restart: bool, another_side: bool) -> str:
    with _if_there(dataset) as opened:
        views = opened.views(name) if opened else []
        if another_side and opened and views:
            from recognition.placements import next_placement

            return next_placement(opened, name)
    if another_side:
        raise CaptureError(f"There are no views of {name!r} yet. Capture its first side without --another-side.")
    if not restart and any(view.pose and not view.placement for view in views):
        raise CaptureError(
            f"The views of {name!r} have axes of their own, not this table's. Add to them with --another-side, or "
            "replace them with --restart."
        )
    return name


def plan_for(rig: RigClient, dataset: str | Path | Dataset | None, object: str, **choices: Any) -> Plan:
    """The plan that `acquire` would follow, given the same `step`, `spacing`, `elevations` and `illuminations`."""
    return make_plan(rig.info, **_chosen_or_last(dataset, object, choices))


def estimate(rig: RigClient, plan: Plan, dataset: str | Path | Dataset | None = None, *, object: str = "") -> Estimate:
    """The time and disk that the views which the dataset lacks will take. Nothing moves."""
    with _if_there(dataset) as opened:
        stored = {view.key for view in opened.views(object)} if opened else set()
    rings = [[shot for shot in plan.shots(ring) if shot.key not in stored] for ring in plan.rings]
    missing = sum(map(len, rings))
    picture = rig.preview().image  # a camera's first picture is slow, so the second is the one to time
    began = time.monotonic()
    rig.preview()
    info = rig.info.model_copy(update={"exposure_s": max(rig.info.exposure_s, time.monotonic() - began)})
    seconds = capture_seconds(info, [ring for ring in rings if ring])
    return Estimate(plan, missing, seconds, missing * len(encode_png(picture)))


def _chosen_or_last(dataset: str | Path | Dataset | None, object: str, choices: dict[str, Any]) -> dict[str, Any]:
    if given := {choice: np.asarray(value).tolist() for choice, value in choices.items() if value is not None}:
        return given
    with _if_there(dataset) as opened:
        return (opened.note(object, _PLAN_NOTE) if opened and opened.views(object) else None) or {}


def _if_there(dataset: str | Path | Dataset | None) -> AbstractContextManager[Dataset | None]:
    if dataset is None or isinstance(dataset, Dataset):
        return nullcontext(dataset)
    return Dataset.open(dataset) if (Path(dataset) / INDEX_NAME).exists() else nullcontext()


@contextmanager
def _claimed(client: RigClient) -> Iterator[None]:
    with client.driving():
        try:
            yield
        finally:
            client.release()


@contextmanager
def _kept_if_refused(dataset: Dataset, name: str) -> Iterator[None]:
    views, choices, symmetry = dataset.views(name), dataset.note(name, _PLAN_NOTE), dataset.symmetry(name)
    try:
        yield
    except ViewsphereError:
        if set(dataset.views(name)) <= set(views):
            dataset.set_note(name, _PLAN_NOTE, choices)
            dataset.set_symmetry(name, symmetry)
        raise


def _empty_simulated_table(client: RigClient) -> bool:
    client.place(None)
    return True
