"""Everything that takes away from a dataset, or renames in it. Only `purge` deletes what was stored."""

import json
import time
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from acquisition.store.errors import DatasetError
from acquisition.store.reader import OBJECT_ID
from acquisition.store.records import Removal, Successor, object_name
from acquisition.store.reserve import spending_reserve
from acquisition.store.writer import DatasetWriter

_DISPLACED = 0  # in place of a removal's id; those start at 1
_STRAY_AFTER_S = 3600  # a younger file that no row names may be on its way into the index


class DatasetEditor(DatasetWriter):
    """The editing part of `Dataset`. Each call is made whole or not at all."""

    def remove_views(self, ids: Iterable[int], *, reason: str = "removed") -> int:
        """Take views out, so that their poses can be captured again; `undo` puts them back. Returns how many."""
        return spending_reserve(self.path, partial(self._remove_views, list(ids), reason))

    def _remove_views(self, ids: list[int], reason: str) -> int:
        with self.index.transaction() as connection:
            known = {self.view(id).id for id in ids}
            if known:
                removal = self.begin_removal(reason)
                connection.executemany("UPDATE views SET removal = ? WHERE id = ?", [(removal, id) for id in known])
        return len(known)

    def remove_object(self, object: str) -> int:
        """Take an object out with all it has, and free its name; `undo` puts it back. Returns its number of views."""
        return spending_reserve(self.path, partial(self._remove_object, object, "removed"))

    def _remove_object(self, object: str, reason: str) -> int:
        with self.index.transaction() as connection:
            # A capture that stopped before its first view leaves an object with none, which must be removable too.
            id = self._property(object, "id") or self._property(self.require_object(object), "id")
            row = (self.begin_removal(reason), id)
            connection.execute("UPDATE objects SET removal = ? WHERE id = ?", row)
            return connection.execute("UPDATE views SET removal = ? WHERE object = ? AND removal IS NULL", row).rowcount

    def rename_object(self, object: str, new_name: str) -> None:
        with self.index.transaction() as connection:
            name, new_name = self.require_object(object), object_name(new_name)
            if new_name != name:
                self._free_name(new_name, "Choose another name, or remove that object first.")
                connection.execute(f"UPDATE objects SET name = ? WHERE id = {OBJECT_ID}", (new_name, name))
                connection.execute("INSERT INTO objects (name, removal) VALUES (?, ?)", (name, _DISPLACED))

    def removals(self) -> list[Removal]:
        """What `undo` can put back, oldest first."""
        rows = self.index.rows(
            "SELECT removals.id, removals.time, reason, count(views.id), json_group_array(DISTINCT name) FROM removals "
            "LEFT JOIN views ON views.removal = removals.id LEFT JOIN objects ON objects.id = object GROUP BY 1"
        )
        return [Removal(*row[:4], tuple(filter(None, json.loads(row[4])))) for row in rows]  # type: ignore[call-arg]

    def undo(self) -> int:
        """Put back the last removal, but for views that were since taken again. Returns how many views came back.

        Views that an import put in its place go out. So does a later object of the same name, as a new removal.
        """
        with self.index.transaction() as connection:
            removal = self.index.value("SELECT max(id) FROM removals")
            if removal is None:
                raise DatasetError(f"{self.path} has no removal to undo.")
            rows = self.index.rows("DELETE FROM successions WHERE removal = ? RETURNING successor", [removal])
            successors = [Successor(**self.index.parsed(text)) for (text,) in rows]
            self._revive_objects(removal, {successor.object for successor in successors})
            for successor in successors:
                self._revert(successor)
            connection.execute("DELETE FROM removals WHERE id = ?", [removal])
            return self._revive_views(removal)

    def _revive_objects(self, removal: int, successors: set[int | None]) -> None:
        for id, name in self.index.rows(
            "SELECT id, name FROM objects WHERE removal = ?1 "
            "OR (removal IS NOT NULL AND id IN (SELECT object FROM views WHERE removal = ?1))",
            [removal],
        ):
            if self.view_count(name) and self._property(name, "id") in successors:
                self._remove_object(name, "made way for an undo")
                self.note_successor(self.index.value("SELECT max(id) FROM removals"), Successor(object=id))
            self._free_name(name, "Rename that object with `viewsphere dataset rename`, then undo again.")
            self.index.rows("UPDATE objects SET removal = NULL WHERE id = ?", [id])

    def stored_facts(self, object: str) -> dict[str, object]:
        """The object's entry in `Successor.facts`."""
        id, *facts = (self._property(object, column) for column in ("id", "calibration", "symmetry"))
        return {str(id): [*facts, self.backdrops(object)]}

    def _revert(self, successor: Successor) -> None:
        execute = self.index.rows
        if successor.views:
            query = "UPDATE views SET removal = ? WHERE removal IS NULL AND id BETWEEN ? AND ?"
            execute(query, (_DISPLACED, *successor.views))
        for id, (calibration, symmetry, backdrops) in successor.facts.items():
            execute("UPDATE objects SET calibration = ?, symmetry = ? WHERE id = ?", (calibration, symmetry, int(id)))
            execute("DELETE FROM backdrops WHERE object = ?", [int(id)])
            for backdrop in backdrops:
                execute("INSERT INTO backdrops VALUES (?, ?, ?, ?)", (int(id), *backdrop))

    def _revive_views(self, removal: int) -> int:
        live = "SELECT 1 FROM views AS live WHERE live.object = views.object AND live.removal IS NULL"
        same = " AND ".join(f"live.{name} = views.{name}" for name in ("elevation", "azimuth", "illumination", "file"))
        rows = self.index.rows(
            f"SELECT id, file FROM views WHERE removal = ? "
            f"AND NOT EXISTS ({live} AND live.key = views.key) AND NOT EXISTS ({live} AND {same})",
            [removal],
        )
        # A purge that was cut short has deleted some of the files.
        ids = [[id] for id, file in rows if self.files.has(file)]
        with self.index.transaction() as connection:
            connection.executemany("UPDATE views SET removal = NULL WHERE id = ?", ids)
        return len(ids)

    @property
    def unlabelled(self) -> Path:
        return self.path / "unlabelled"

    def purge(self) -> int:
        """Delete for good what was removed, and half-written files. Returns the bytes freed.

        Pictures that nobody removed and no row names move to `unlabelled`: their labels may have been overwritten.
        """
        self.index.require_whole()  # a damaged index may not name every picture that is needed
        return spending_reserve(self.path, self._purge)

    def _purge(self) -> int:
        with self.index.transaction() as connection:
            unneeded = list(self.files.on_disk(except_for=self.named_files(removed=False)))
            named, long_ago = self.named_files(), time.time() - _STRAY_AFTER_S
            unneeded += self.path.glob(".*.partial")
            strays = {path for path in unneeded if path.name not in named and path.stat().st_mtime < long_ago}
            kept = set(filter(self.files.may_be_a_view, strays))
            # The files go first: on a full disk, that makes the room in which the index is written.
            freed = self.files.delete([*(path for path in unneeded if path.name in named), *(strays - kept)])
            for path in kept:
                self.unlabelled.mkdir(exist_ok=True)
                path.replace(self.unlabelled / path.name)
            for table in ("backdrops", "notes"):
                connection.execute(f"DELETE FROM {table} WHERE object IN (SELECT id FROM objects WHERE removal >= 0)")
            connection.execute("DELETE FROM views WHERE removal IS NOT NULL")
            # The names stay, so that training can tell an object that was removed from another dataset's.
            connection.execute("UPDATE objects SET removal = ? WHERE removal > 0", [_DISPLACED])
            for table in ("removals", "successions"):
                connection.execute(f"DELETE FROM {table}")
        return freed

    def begin_removal(self, reason: str) -> int:
        return self.index.value("INSERT INTO removals VALUES (NULL, ?, ?) RETURNING id", (time.time(), reason))

    def _free_name(self, name: str, remedy: str) -> None:
        """An object without views gives up its name; undoing the removal of its views revives it."""
        if self.view_count(name):
            raise DatasetError(f"{self.path} already has an object {name!r}. {remedy}")
        self.index.rows(f"UPDATE objects SET removal = ? WHERE id = {OBJECT_ID}", (_DISPLACED, name))
