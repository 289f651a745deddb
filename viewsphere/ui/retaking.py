"""Capturing in place of stored views, which are not lost if that fails."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from acquisition.capture.ledger import NOTE
from acquisition.capture.run import CaptureReport
from acquisition.plan import Plan, Ring, Shot
from acquisition.store import Dataset, View
from acquisition.store.records import Successor


def retake(dataset: Dataset, plan: Plan, views: Sequence[View], capture: Callable[..., CaptureReport]) -> None:
    """All of one object's `views` or none, and no other. `Dataset.undo` brings the earlier pictures back.

    `capture` is `acquire`, with its rig, dataset and object given.
    """
    name, taken, complete = views[0].object, list[View](), False
    stored, standing = {view.key for view in dataset.views(name)}, dataset.note(name, NOTE)
    dataset.remove_views((view.id for view in views), reason="taken again")
    removal = dataset.removals()[-1].id
    try:
        lamps = dict.fromkeys(view.illumination for view in views)
        complete = all(capture(plan=_within(plan, stored, lamp), on_view=taken.append).complete for lamp in lamps)
    finally:
        with dataset.index.transaction():
            for view in taken:
                dataset.note_successor(removal, Successor(views=(view.id, view.id)))
            if not complete:
                while removal in (each.id for each in dataset.removals()):
                    dataset.undo()
                dataset.set_note(name, NOTE, standing)


@contextmanager
def kept_unless_replaced(dataset: Dataset, name: str) -> Iterator[None]:
    """Put the object back if the block removes it, and stores no view of its own."""
    earlier = len(dataset.removals())
    try:
        yield
    finally:
        if not dataset.view_count(name) and len(dataset.removals()) == earlier + 1:
            dataset.undo()


def _within(plan: Plan, keys: set[str | None], lamp: str) -> Plan:
    """The part of a plan that has these keys, under one lamp."""
    rings = (
        Ring(ring.elevation, tuple(each for each in ring.azimuths if Shot(each, ring.elevation, lamp).key in keys))
        for ring in plan.rings
    )
    return Plan(tuple(ring for ring in rings if ring.azimuths), (lamp,))
