"""A dataset's SQLite index: its schema, its version and its transactions."""

import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from acquisition.store.errors import DatasetError

FORMAT_VERSION = 1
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


class Index:
    """One connection, shared by threads. The rollback journal is used, as it also works on read-only disks."""

    def __init__(self, folder: Path, *, create: bool) -> None:
        self.path = folder / INDEX_NAME
        self._lock = threading.RLock()
        with self._guarded():
            self._connection = sqlite3.connect(
                self.path, timeout=_BUSY_TIMEOUT_S, isolation_level=None, check_same_thread=False
            )
        try:
            self.rows("PRAGMA synchronous = EXTRA")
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

    def value(self, query: str, values: Sequence[object] = ()) -> Any:
        """The first column of the first row, or None."""
        rows = self.rows(query, values)
        return rows[0][0] if rows else None

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """Exclude other writers; the block's changes are durable at its end, or none is made. Blocks may nest."""
        with self._guarded():
            if self._connection.in_transaction:
                yield self._connection
                return
            with self._connection:
                self._connection.execute("BEGIN IMMEDIATE")
                yield self._connection

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        with self._lock:
            try:
                yield
            except sqlite3.ProgrammingError:
                raise
            except sqlite3.DatabaseError as error:
                raise DatasetError(f"The index {self.path} cannot be used: {error}. {_remedy(error)}") from error

    def _is_blank(self) -> bool:
        return not self.value("SELECT count(*) FROM sqlite_master")

    def _lay_out(self) -> None:
        with self.transaction() as connection:
            if self._is_blank():  # another process may have been quicker
                for statement in _SCHEMA.split(";"):
                    connection.execute(statement)
                connection.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
                connection.execute(f"PRAGMA user_version = {FORMAT_VERSION}")

    def _check_format(self) -> None:
        if self.value("PRAGMA application_id") != _APPLICATION_ID:
            raise DatasetError(f"{self.path} is empty, or is not a dataset's index. Restore it from a backup.")
        if (version := self.value("PRAGMA user_version")) > FORMAT_VERSION:
            raise DatasetError(
                f"The dataset {self.path.parent} has format {version}, from a newer release; "
                f"this one reads format {FORMAT_VERSION}. Upgrade viewsphere."
            )


def _remedy(error: sqlite3.DatabaseError) -> str:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    if code == sqlite3.SQLITE_BUSY:
        return "Another program is holding it; close that one and try again."
    if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
        return "Free some disk space, check the disk, and run the command again; what was stored is kept."
    if code in (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN):
        return "Check the permissions of the dataset's folder."
    return "It is damaged; restore it from a backup, or import the views into a new dataset."
