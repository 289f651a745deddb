"""Writing files so that a crash or a power cut leaves them whole."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

PARTIAL = re.compile(r"\.[0-9a-f]{16}\.partial")


@contextmanager
def atomic_write(path: str | Path, *, durable: bool = True) -> Iterator[BinaryIO]:
    """Give a binary file that replaces `path` only if the block ends without an error."""
    path = Path(path)
    partial = path.with_name(f".{os.urandom(8).hex()}.partial")
    try:
        with partial.open("xb") as file:
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    if durable:
        sync_folder(path.parent)


def sync_file(path: str | Path) -> None:
    _sync(path, os.O_RDWR)


def sync_folder(path: str | Path) -> None:
    if os.name != "nt":  # Windows cannot open a folder, and journals its entries anyway
        _sync(path, os.O_RDONLY)


def _sync(path: str | Path, flags: int) -> None:
    descriptor = os.open(path, flags)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
