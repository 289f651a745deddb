"""Making a lost or damaged index anew, from the journal and from what can still be read of the old one."""

import itertools
import json
import math
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

from acquisition.store.durable import atomic_write
from acquisition.store.errors import DatasetError, IndexDamaged
from acquisition.store.files import PICTURES_NAME, PictureFiles, is_picture_name
from acquisition.store.index import INDEX_NAME, Index, has_stored_data
from acquisition.store.journal import JOURNAL_NAME, TABLES, Row, apply, read_journal
from acquisition.store.reader import DatasetReader

_JSON_COLUMNS = {"calibration", "settings", "pose", "value", "successor"}
_TYPES = {"INTEGER": int, "REAL": float, "TEXT": str}


@dataclass(frozen=True)
class RebuildReport:
    views: int
    unlabelled: int  # pictures whose labels were not found
    kept_in: Path  # holds those, and the old index


def rebuild(path: str | Path) -> RebuildReport:
    """Nothing is deleted: the old index, and pictures that no label names, move to a folder that no purge enters."""
    path = Path(path)
    if not has_stored_data(path):
        raise DatasetError(f"{path} holds no dataset's pictures, so there is nothing to rebuild from. Check the path.")
    with suppress(IndexDamaged), closing(Index(path, create=False)) as index:
        index.require_whole()
        raise DatasetError(f"The index of {path} is whole. `viewsphere dataset verify` checks the pictures.")
    kept_in = next(folder for n in itertools.count(1) if not (folder := path / f"before-rebuild-{n}").exists())
    with tempfile.TemporaryDirectory(prefix="viewsphere-") as scratch:
        with closing(Index(Path(scratch), create=True)) as index:
            _fill(index, path)
            made = DatasetReader(path, index)
            views, named = made.view_count(), made.named_files()
        kept_in.mkdir()
        unlabelled = [
            file for file in PictureFiles(path / PICTURES_NAME).on_disk(except_for=named) if file.name[0] != "."
        ]
        # SQLite would play its own old rollback journal into the new index.
        for file in [*unlabelled, *path.glob(f"{INDEX_NAME}*")]:
            file.rename(kept_in / file.name)
        for name in (JOURNAL_NAME, INDEX_NAME):
            with atomic_write(path / name) as target, Path(scratch, name).open("rb") as source:
                shutil.copyfileobj(source, target)
    return RebuildReport(views, len(unlabelled), kept_in)


def _fill(index: Index, folder: Path) -> None:
    with index.transaction() as connection:
        layouts = {table: connection.execute(f"PRAGMA table_info({table})").fetchall() for table in TABLES}
        apply(connection, (row for row in _salvaged(folder / INDEX_NAME) if _is_sound(row, layouts[row[0]])))
        if (folder / JOURNAL_NAME).is_file():
            apply(connection, read_journal(folder / JOURNAL_NAME))
        connection.execute(
            "INSERT OR IGNORE INTO objects (id, name) SELECT DISTINCT object, 'unnamed ' || object FROM views"
        )
        index.journal.rewrite()


def _salvaged(path: Path) -> Iterator[Row]:
    """Each table from both ends, up to the damage. A dataset from before the journal has nothing else."""
    if not path.is_file():
        return
    with closing(sqlite3.connect(f"{path.absolute().as_uri()}?immutable=1", uri=True)) as connection:
        connection.text_factory = lambda data: data.decode(errors="replace")
        for table, order in itertools.product(TABLES, ("ASC", "DESC")):
            with suppress(sqlite3.DatabaseError):
                connection.execute("PRAGMA writable_schema = ON")  # or a file that is cut short is not read at all
                for id, *values in connection.execute(f"SELECT rowid, * FROM {table} ORDER BY rowid {order}"):
                    yield table, id, values


def _is_sound(row: Row, layout: list[tuple]) -> bool:
    """SQLite reads the missing end of a file as zeros, without complaint."""
    for value, (_, column, kind, required, *_) in zip(row[2] or (), layout, strict=False):  # format 1 has fewer
        if value is None and not required:
            continue
        if not isinstance(value, _TYPES[kind]) or (isinstance(value, float) and not math.isfinite(value)):
            return False
        if isinstance(value, str) and ("\0" in value or (column.endswith("file") and not is_picture_name(value))):
            return False
        if column in _JSON_COLUMNS and not _is_json(str(value)):
            return False
    return True


def _is_json(text: str) -> bool:
    try:
        json.loads(text)
    except ValueError:
        return False
    return True
