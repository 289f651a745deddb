"""Changing how an object's views lie to each other, as one step that can be undone."""

from collections.abc import Collection, Sequence

from acquisition.store.admission import imported_from
from acquisition.store.editor import DatasetEditor
from acquisition.store.records import NewView, Successor, View


def earlier_import(dataset: DatasetEditor, arriving: Sequence[NewView], source: str) -> list[View]:
    """The views that these take the place of: what their source gave, and placements that share a picture with them."""
    with dataset.index.transaction():
        held, ids = dataset.views(arriving[0].object), imported_from(dataset, source)
    files = {view.file for view in arriving}
    placements = {view.placement for view in held if view.file in files and view.pose}
    return [view for view in held if view.id in ids or view.file in files or view.placement in placements]


def rearrange(
    dataset: DatasetEditor,
    out: Collection[View],
    moved: Sequence[NewView],
    arriving: Sequence[NewView],
    source: str = "",
) -> None:
    """Take views out, and put in their `moved` copies and the arriving ones. `source` is as in `Arrival`."""
    name = arriving[0].object
    dataset.files.sync(file for view in arriving for file in (view.file, view.mask_file) if file)
    with dataset.index.transaction() as connection:
        facts = dataset.stored_facts(name) if dataset.view_count(name) else {}
        removal = dataset.begin_removal("a placement was added or replaced") if facts else None
        connection.executemany("UPDATE views SET removal = ? WHERE id = ?", [(removal, view.id) for view in out])
        if not dataset.view_count(name):
            dataset.set_calibration(name, None)
        first, new = dataset.insert_views(moved), dataset.insert_views(arriving)
        if removal:
            dataset.note_successor(removal, Successor(views=((first + new)[0], new[-1]), facts=facts))
        if source:
            connection.execute("INSERT INTO imports VALUES (?, ?, ?)", (source, new[0], new[-1]))
