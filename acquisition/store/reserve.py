"""Disk space kept in hand, because removing and purging must write to the index before they free anything."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from acquisition.store.errors import DiskFull

RESERVE_NAME = ".viewsphere-reserve"
_STEP, _LARGEST = 256 << 10, 16 << 20

Result = TypeVar("Result")


def keep_reserve(folder: Path, index_bytes: int) -> None:
    """Room for SQLite's copy of each page that a removal changes, and for the journal's copy of each row."""
    path, wanted = folder / RESERVE_NAME, min((3 * index_bytes // _STEP + 1) * _STEP, _LARGEST)
    with suppress(OSError), path.open("ab") as file:  # the change itself is made, even if this does not fit
        file.write(os.urandom(max(wanted - file.tell(), 0)))  # zeros would take no room on a disk that compresses


def spending_reserve(folder: Path, work: Callable[[], Result]) -> Result:
    """Do the work and, if the disk is full, do it again in the reserve's room."""
    try:
        return work()
    except DiskFull:
        (folder / RESERVE_NAME).unlink(missing_ok=True)
        return work()
