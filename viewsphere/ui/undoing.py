"""Undoing a dataset's last removal, and telling beforehand what that will do."""

from contextlib import suppress
from dataclasses import dataclass

from acquisition.store import Dataset, Removal
from acquisition.store.index import FORMAT_VERSION


@dataclass(frozen=True)
class Undoing:
    removal: Removal
    back: int  # views that return
    out: int  # later ones that make way for them


class _Rehearsed(Exception):
    """Leaves a transaction, so that nothing of it stays."""


def undo(dataset: Dataset) -> Undoing | None:
    """The last removal that still makes a difference: a capture withdraws views, and then takes them again."""
    for removal in reversed(dataset.removals()):
        before, back = dataset.view_count(), dataset.undo()
        out = before + back - dataset.view_count()
        if back or out or not removal.views:
            return Undoing(removal, back, out)
    return None


def rehearse_undo(dataset: Dataset) -> Undoing | None:
    if not (removals := dataset.removals()):
        return None
    if dataset.index.format < FORMAT_VERSION:  # a transaction would upgrade it, and looking must not
        return Undoing(removals[-1], removals[-1].views, 0)
    with suppress(_Rehearsed), dataset.index.transaction():
        undoing = undo(dataset)
        raise _Rehearsed
    return undoing
