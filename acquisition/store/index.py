"""A dataset's SQLite index: its schema, its version and its transactions."""

import errno
import json
import shlex
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from acquisition.store.errors import DatasetError, DiskFull, IndexDamaged
from acquisition.store.files import PICTURES_NAME, PictureFiles
from acquisition.store.journal import JOURNAL_NAME, Journal
from acquisition.store.reserve import keep_reserve

FORMAT_VERSION = 2
INDEX_NAME = "index.sqlite"
_APPLICATION_ID = int.from_bytes(b"VSPH")
_BUSY_TIMEOUT_S = 120

# A removed row stays, marked with its removal, until it is purged. A removed object's views are all removed too.
_SCHEMA = """
CREATE TABLE removals (id INTEGER PRIMARY KEY AUTOINCREMENT, time REAL NOT NULL, reason TEXT NOT NULL);
CREATE TABLE objects (
    id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL,
    symmetry TEXT NOT NULL DEFAULT 'none', calibration TEXT, removal INTEGER);
CREATE UNIQUE INDEX object_names ON objects (name) WHERE removal IS NULL;
CREATE TABLE views (
    id INTEGER PRIMARY KEY AUTOINCREMENT, object INTEGER NOT NULL,
    azimuth REAL NOT NULL, elevation REAL NOT NULL, illumination TEXT NOT NULL, time REAL, settings TEXT NOT NULL,
    width INTEGER NOT NULL, height INTEGER NOT NULL, key TEXT, file TEXT NOT NULL, mask_file TEXT, removal INTEGER);
CREATE INDEX view_poses ON views (object, removal, elevation, azimuth, illumination);
CREATE UNIQUE INDEX view_keys ON views (object, key) WHERE key IS NOT NULL AND removal IS NULL;
CREATE INDEX removed_views ON views (removal) WHERE removal IS NOT NULL;
CREATE TABLE backdrops (
    object INTEGER NOT NULL, illumination TEXT NOT NULL, elevation REAL NOT NULL, file TEXT NOT NULL,
    PRIMARY KEY (object, illumination, elevation));
CREATE TABLE notes (object INTEGER NOT NULL, name TEXT NOT NULL, value TEXT NOT NULL, PRIMARY KEY (object, name))
"""
# What format 2 adds to a view, and what a view of format 1 has in its place. The first writer adds the columns.
_ADDED_COLUMNS = {"mask_origin": ("TEXT", "NULL"), "pose": ("TEXT", "NULL"), "placement": ("INTEGER NOT NULL", "0")}
# Only writers use these, and the first of them makes them, so a dataset that lacks them is of the same format.
_WRITERS_SCHEMA = """
CREATE INDEX IF NOT EXISTS former_names ON objects (name) WHERE removal > 0;
CREATE TABLE IF NOT EXISTS imports (source TEXT NOT NULL, first_view INTEGER NOT NULL, last_view INTEGER NOT NULL);
CREATE TABLE IF NOT EXISTS successions (removal INTEGER NOT NULL, successor TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS journal (name TEXT NOT NULL, length INTEGER NOT NULL)
"""


def has_stored_data(folder: Path) -> bool:
    """Whether the folder is a dataset that has been added to, whatever has become of its index."""
    return (folder / JOURNAL_NAME).is_file() or any(PictureFiles(folder / PICTURES_NAME).on_disk())


class Index:
    """One connection, shared by threads. The rollback journal is used, as it also works on read-only disks."""

    def __init__(self, folder: Path, *, create: bool) -> None:
        self.path = folder / INDEX_NAME
        self._lock = threading.RLock()
        if not create and not self.path.is_file():
            raise self.damaged("is missing")
        with self._guarded():
            self._connection = sqlite3.connect(
                self.path, timeout=_BUSY_TIMEOUT_S, isolation_level=None, check_same_thread=False
            )
        self.journal = Journal(folder, self._connection)
        try:
            self.rows("PRAGMA synchronous = EXTRA")
            self.rows("PRAGMA temp_store = MEMORY")
            if create and self._is_blank():
                self._lay_out()
            self._check_format()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    def rows(self, query: str, values: Sequence[object] = ()) -> list[Any]:
        with self._guarded():
            return self._connection.execute(query, values).fetchall()

    def each(self, query: str, values: Sequence[object] = ()) -> Iterator[Any]:
        """`rows`, one at a time. Other threads wait until the last is drawn."""
        with self._guarded():
            yield from self._connection.execute(query, values)

    def value(self, query: str, values: Sequence[object] = ()) -> Any:
        """The first column of the first row, or None."""
        rows = self.rows(query, values)
        return rows[0][0] if rows else None

    @property
    def format(self) -> int:
        return self.value("PRAGMA user_version")

    def column(self, name: str) -> str:
        """What a query selects for one of the views' columns that format 1 lacks."""
        return name if self.format > 1 else _ADDED_COLUMNS[name][1]

    def parsed(self, text: str) -> Any:
        """A column that holds JSON."""
        try:
            return json.loads(text)
        except (ValueError, TypeError) as error:
            raise self.damaged("is damaged (a row cannot be read)") from error

    def require_whole(self) -> None:
        """Read all of the index."""
        if (finding := self.value("PRAGMA integrity_check(1)")) != "ok":
            raise self.damaged(f"is damaged ({' '.join(finding.split())})")
        for (text,) in self.rows(
            f"SELECT settings FROM views UNION SELECT {self.column('pose')} FROM views "
            "UNION SELECT value FROM notes UNION SELECT calibration FROM objects"
        ):
            self.parsed("null" if text is None else text)

    def catch_up(self) -> None:
        """An index that is an older copy gets the later changes from the journal."""
        try:
            with self._guarded():
                if self.journal.is_ahead():
                    with self.transaction():
                        pass
        except (DatasetError, OSError) as error:
            raise DatasetError(f"The index lacks changes that {self.journal.path} has. {error}") from error

    def damaged(self, finding: str) -> IndexDamaged:
        folder = shlex.quote(str(self.path.parent))
        return IndexDamaged(f"The index {self.path} {finding}. Run `viewsphere dataset rebuild {folder}`.")

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """Exclude other writers; the block's changes are durable at its end, or none is made. Blocks may nest."""
        with self._guarded():
            if self._connection.in_transaction:
                yield self._connection
                return
            with self._connection:
                self._connection.execute("BEGIN IMMEDIATE")
                self._upgrade()
                for statement in _WRITERS_SCHEMA.split(";"):
                    self._connection.execute(statement)
                self.journal.begin()
                yield self._connection
                self.journal.commit()
            keep_reserve(self.path.parent, self.path.stat().st_size)

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        with self._lock:
            try:
                yield
            except sqlite3.ProgrammingError:
                raise
            except sqlite3.DatabaseError as error:
                raise self._explained(error, getattr(error, "sqlite_errorcode", 0) & 0xFF) from error
            except OSError as error:
                if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                    raise
                raise self._explained(error, sqlite3.SQLITE_FULL) from error

    def _explained(self, error: Exception, code: int) -> DatasetError:
        cause = f"The index {self.path} cannot be used: {error}."
        if code == sqlite3.SQLITE_BUSY:
            return DatasetError(f"{cause} Another program is holding it; close that one and try again.")
        if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
            return DiskFull(
                f"{cause} Free some disk space, check the disk, and run the command again; what was stored is kept."
            )
        if code in (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN):
            return DatasetError(f"{cause} Check the permissions of the dataset's folder.")
        return self.damaged(f"is damaged ({error})")

    def _is_blank(self) -> bool:
        return not self.value("SELECT count(*) FROM sqlite_master")

    def _lay_out(self) -> None:
        with self._guarded(), self._connection as connection:
            connection.execute("BEGIN IMMEDIATE")
            if not self._is_blank():  # another process was quicker
                return
            if has_stored_data(self.path.parent):
                raise self.damaged("is empty, though the dataset has pictures")
            for statement in _SCHEMA.split(";"):
                connection.execute(statement)
            connection.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
            self._upgrade()

    def _upgrade(self) -> None:
        if self.format < FORMAT_VERSION:
            for name, (kind, default) in _ADDED_COLUMNS.items():
                self._connection.execute(f"ALTER TABLE views ADD COLUMN {name} {kind} DEFAULT {default}")
            self._connection.execute(f"PRAGMA user_version = {FORMAT_VERSION}")

    def _check_format(self) -> None:
        with self._guarded(), self._connection:
            self._connection.execute("BEGIN")  # so that no writer changes the file's size meanwhile
            if self.value("PRAGMA application_id") != _APPLICATION_ID:
                raise self.damaged("is empty, or is not a dataset's index")
            if (version := self.format) > FORMAT_VERSION:
                raise DatasetError(
                    f"The dataset {self.path.parent} has format {version}, from a newer release; "
                    f"this one reads format {FORMAT_VERSION}. Upgrade viewsphere."
                )
            if self.path.stat().st_size < self.value("PRAGMA page_count") * self.value("PRAGMA page_size"):
                raise self.damaged("is damaged (it was cut short)")
            if self.journal.is_foreign():
                raise DatasetError(
                    f"{self.path} and {self.journal.path} belong to different datasets. Move away the one that was "
                    "copied in; if that is the index, then run `viewsphere dataset rebuild`."
                )
