"""A second copy of a dataset's index, as lines of text, from which a lost index is rebuilt.

Each line is a checksum and a JSON list of rows, `[table, rowid, values]`, with null for the values of a deleted row.
The first line names the journal by two times: of the dataset's first journal, and of this one. The next lines copy the
whole index, and each later one is a transaction. The index notes the journal's name and length, so it is known whether
the two belong together, and which is behind.
"""

import json
import os
import sqlite3
import time
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import xxhash

from acquisition.store.durable import atomic_write

JOURNAL_NAME = "labels.journal"
TABLES = ("removals", "objects", "views", "backdrops", "notes", "imports", "successions")
_TIME_DIGITS = 20
_ROWS_PER_LINE = 100  # of the copy, so that damage to a line loses little

Row = tuple[str, int, list[Any] | None]


class Journal:
    """Its methods that write are called inside a transaction, which keeps other writers out."""

    def __init__(self, folder: Path, connection: sqlite3.Connection) -> None:
        self.path, self._connection = folder / JOURNAL_NAME, connection

    def is_ahead(self) -> bool:
        """Whether it has changes that the index lacks."""
        return self._name_and_size() > self._noted()

    def is_foreign(self) -> bool:
        """Whether it and the index were begun for different datasets."""
        return len({name[:_TIME_DIGITS] for name, _ in (self._noted(), self._name_and_size()) if name}) > 1

    def begin(self) -> None:
        """Start noting which rows change, and bring the index and the journal level."""
        execute = self._connection.execute
        execute("CREATE TEMP TABLE IF NOT EXISTS changed (name, id, PRIMARY KEY (name, id)) WITHOUT ROWID")
        for table in TABLES:
            for event, row in (("INSERT", "NEW"), ("UPDATE", "NEW"), ("DELETE", "OLD")):
                execute(
                    f"CREATE TEMP TRIGGER IF NOT EXISTS {table}_{event} AFTER {event} ON {table} "
                    f"BEGIN INSERT OR IGNORE INTO changed VALUES ('{table}', {row}.rowid); END"
                )
        (name, length), (found, size) = self._noted(), self._name_and_size()
        if (found, size) == (name, length) and name:
            return
        if (found, size) > (name, length):  # the index is an older copy, or a crash came just before a commit
            apply(self._connection, read_journal(self.path, length if found == name else 0))
        self.rewrite()
        self._connection.commit()
        execute("BEGIN IMMEDIATE")

    def commit(self) -> None:
        execute, length = self._connection.execute, self.path.stat().st_size
        try:
            if execute("SELECT 1 FROM changed LIMIT 1").fetchone():
                with self.path.open("ab") as file:  # not synced: after a power cut it is written anew
                    file.writelines(_line(self._changed_rows()))
                execute("UPDATE journal SET length = ?", [self.path.stat().st_size])
                execute("DELETE FROM changed")
            self._connection.commit()
        except BaseException:
            os.truncate(self.path, length)
            raise

    def rewrite(self) -> None:
        now = f"{time.time_ns():0{_TIME_DIGITS}}"  # so that a later journal has a greater name
        name = (self._noted()[0] or self._name_and_size()[0] or now)[:_TIME_DIGITS] + now
        with atomic_write(self.path) as file:
            file.write(f"{name}\n".encode())
            for table in TABLES:
                rows = self._connection.execute(f"SELECT rowid, * FROM {table}")
                while some := rows.fetchmany(_ROWS_PER_LINE):
                    file.writelines(_line((table, id, values) for id, *values in some))
            length = file.tell()
        self._connection.execute("DELETE FROM journal")
        self._connection.execute("INSERT INTO journal VALUES (?, ?)", (name, length))
        self._connection.execute("DELETE FROM changed")

    def _noted(self) -> tuple[str, int]:
        execute = self._connection.execute
        has_table = execute("SELECT 1 FROM sqlite_master WHERE name = 'journal'").fetchone()
        return (has_table and execute("SELECT name, length FROM journal").fetchone()) or ("", 0)

    def _name_and_size(self) -> tuple[str, int]:
        if not self.path.is_file():
            return "", 0
        with self.path.open("rb") as file:
            name = file.readline(64).strip()
        return (name.decode(), self.path.stat().st_size) if name.isdigit() else ("", 0)

    def _changed_rows(self) -> Iterator[Row]:
        for table in TABLES:
            query = (
                f"SELECT changed.id, row.rowid, row.* FROM changed LEFT JOIN {table} AS row ON row.rowid = changed.id"
            )
            for id, exists, *values in self._connection.execute(f"{query} WHERE changed.name = ?", [table]):
                yield table, id, None if exists is None else values


def read_journal(path: Path, start: int = 0) -> Iterator[Row]:
    """The rows of the lines that are whole."""
    with path.open("rb") as file:
        file.seek(start)
        for line in file:
            mark, _, text = line.strip().partition(b" ")
            if mark == xxhash.xxh3_64_hexdigest(text).encode():
                yield from (row for row in json.loads(text) if row[0] in TABLES)


def apply(connection: sqlite3.Connection, rows: Iterable[Row]) -> None:
    columns = {table: [row[1] for row in connection.execute(f"PRAGMA table_info({table})")] for table in TABLES}
    for table, id, values in rows:
        if values is None:
            connection.execute(f"DELETE FROM {table} WHERE rowid = ?", [id])
        else:
            # A view of format 1 lacks the last columns.
            names, marks = ", ".join(columns[table][: len(values)]), ", ?" * len(values)
            connection.execute(f"INSERT OR REPLACE INTO {table} (rowid, {names}) VALUES (?{marks})", [id, *values])


def _line(rows: Iterator[Row]) -> tuple[bytes, bytearray, bytes]:
    """In parts. Rows take several times the memory of their text, so few are held at a time."""
    text = bytearray()
    while some := list(islice(rows, _ROWS_PER_LINE)):
        text += b"%s%s" % (b"," if text else b"[", json.dumps(some, separators=(",", ":"))[1:-1].encode())
    text += b"]"
    return f"{xxhash.xxh3_64_hexdigest(text)} ".encode(), text, b"\n"
