"""Everything that takes away from a dataset, or renames in it. Only `purge` deletes anything."""

import json
import time
from collections.abc import Iterable

from acquisition.store.errors import DatasetError
from acquisition.store.reader import OBJECT_ID
from acquisition.store.records import Removal, object_name
from acquisition.store.writer import DatasetWriter

_DISPLACED = 0  # in place of a removal's id; those start at 1
_STRAY_AFTER_S = 3600  # a younger file that no row names may be on its way into the index


class DatasetEditor(DatasetWriter):
    """The editing part of `Dataset`. Each call is made whole or not at all."""

    def remove_views(self, ids: Iterable[int], *, reason: str = "removed") -> int:
        """Take views out, so that their poses can be captured again; `undo` puts them back. Returns how many."""
        with self.index.transaction() as connection:
            known = {self.view(id).id for id in ids}
            if known:
                removal = self._begin_removal(reason)
                connection.executemany("UPDATE views SET removal = ? WHERE id = ?", [(removal, id) for id in known])
        return len(known)

    def remove_object(self, object: str) -> int:
        """Take an object out with all it has, and free its name; `undo` puts it back. Returns its number of views."""
        with self.index.transaction() as connection:
            # A capture that stopped before its first view leaves an object with none, which must be removable too.
            id = self._property(object, "id") or self._property(self.require_object(object), "id")
            row = (self._begin_removal("removed"), id)
            connection.execute("UPDATE objects SET removal = ? WHERE id = ?", row)
            return connection.execute("UPDATE views SET removal = ? WHERE object = ? AND removal IS NULL", row).rowcount

    def rename_object(self, object: str, new_name: str) -> None:
        with self.index.transaction() as connection:
            name, new_name = self.require_object(object), object_name(new_name)
            if new_name != name:
                self._free_name(new_name, "Choose another name, or remove that object first.")
                connection.execute(f"UPDATE objects SET name = ? WHERE id = {OBJECT_ID}", (new_name, name))

    def removals(self) -> list[Removal]:
        """What `undo` can put back, oldest first."""
        rows = self.index.rows(
            "SELECT removals.id, removals.time, reason, count(views.id), json_group_array(DISTINCT name) FROM removals "
            "LEFT JOIN views ON views.removal = removals.id LEFT JOIN objects ON objects.id = object GROUP BY 1"
        )
        return [Removal(*row[:4], tuple(filter(None, json.loads(row[4])))) for row in rows]  # type: ignore[call-arg]

    def undo(self) -> int:
        """Put back the last removal, but for views that were since taken again. Returns how many views came back."""
        with self.index.transaction() as connection:
            removal = self.index.value("SELECT max(id) FROM removals")
            if removal is None:
                raise DatasetError(f"{self.path} has no removal to undo.")
            for id, name in self.index.rows(
                "SELECT id, name FROM objects WHERE removal = ?1 "
                "OR (removal IS NOT NULL AND id IN (SELECT object FROM views WHERE removal = ?1))",
                [removal],
            ):
                self._free_name(name, "Rename that object, then undo again.")
                connection.execute("UPDATE objects SET removal = NULL WHERE id = ?", [id])
            connection.execute("DELETE FROM removals WHERE id = ?", [removal])
            live = "SELECT 1 FROM views AS live WHERE live.object = views.object AND live.removal IS NULL"
            same = " AND ".join(
                f"live.{name} = views.{name}" for name in ("elevation", "azimuth", "illumination", "file")
            )
            return connection.execute(
                f"UPDATE views SET removal = NULL WHERE id IN (SELECT id FROM views WHERE removal = ? "
                f"AND NOT EXISTS ({live} AND live.key = views.key) AND NOT EXISTS ({live} AND {same}))",
                [removal],
            ).rowcount

    def purge(self) -> int:
        """Delete for good what was removed, and files that a crash left behind. Returns the bytes freed."""
        with self.index.transaction() as connection:
            named_before = self._named_files()
            for table in ("backdrops", "notes"):
                connection.execute(f"DELETE FROM {table} WHERE object IN (SELECT id FROM objects WHERE removal >= 0)")
            for table in ("views", "objects"):
                connection.execute(f"DELETE FROM {table} WHERE removal IS NOT NULL")
            connection.execute("DELETE FROM removals")
        freed = 0
        with self.index.transaction():  # the rows are gone for good before any file is
            named = self._named_files()
            for path in self.files.on_disk(except_for=named):
                status = path.stat()
                if path.name in named_before or status.st_mtime < time.time() - _STRAY_AFTER_S:
                    path.unlink()
                    freed += status.st_size
        return freed

    def _named_files(self) -> set[str]:
        query = "SELECT file FROM views UNION ALL SELECT mask_file FROM views WHERE mask_file IS NOT NULL"
        return {file for (file,) in self.index.rows(f"{query} UNION ALL SELECT file FROM backdrops")}

    def _begin_removal(self, reason: str) -> int:
        return self.index.value("INSERT INTO removals VALUES (NULL, ?, ?) RETURNING id", (time.time(), reason))

    def _free_name(self, name: str, remedy: str) -> None:
        """An object without views gives up its name; undoing the removal of its views revives it."""
        if name in self.objects():
            raise DatasetError(f"{self.path} already has an object {name!r}. {remedy}")
        self.index.rows(f"UPDATE objects SET removal = ? WHERE id = {OBJECT_ID}", (_DISPLACED, name))
