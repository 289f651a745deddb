"""Writing files so that a crash or a power cut leaves them whole."""
# Making a `Path` takes longer than writing a small file.
# ruff: noqa: PTH105, PTH108, PTH120, PTH123

import ctypes
import os
import re
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

PARTIAL = re.compile(r"\.[0-9a-f]{16}\.partial")
_SYNC_THREADS = 32  # they only wait, and a file system serves waiting threads with one flush
_MANY_FILES = 1000  # from here it is quicker to flush the whole file system, with other programs' files


@contextmanager
def atomic_write(path: str | Path, *, durable: bool = True) -> Iterator[BinaryIO]:
    """Give a binary file that replaces `path` only if the block ends without an error."""
    folder = os.path.dirname(path) or os.curdir
    partial = f"{folder}{os.sep}.{os.urandom(8).hex()}.partial"
    try:
        with open(partial, "xb") as file:
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())
        os.replace(partial, path)
    except BaseException:
        with suppress(FileNotFoundError):
            os.unlink(partial)
        raise
    if durable:
        sync_folder(folder)


def sync_files(files: Sequence[str], root: Path) -> None:
    """Make files durable that lie in the folders directly under `root`, with those folders."""

    def sync_share(first: int) -> None:
        for file in files[first::_SYNC_THREADS]:
            with _opened(file, os.O_RDWR) as descriptor:
                os.fsync(descriptor)

    if sys.platform == "linux" and len(files) >= _MANY_FILES:
        with _opened(root, os.O_RDONLY) as descriptor:
            if ctypes.CDLL(None, use_errno=True).syncfs(descriptor):
                raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), str(root))
        return
    with ThreadPoolExecutor(_SYNC_THREADS) as pool:
        list(pool.map(sync_share, range(min(len(files), _SYNC_THREADS))))
        list(pool.map(sync_folder, {*map(os.path.dirname, files), root}))


def sync_folder(path: str | Path) -> None:
    if os.name != "nt":  # Windows cannot open a folder, and journals its entries anyway
        with _opened(path, os.O_RDONLY) as descriptor:
            os.fsync(descriptor)


@contextmanager
def _opened(path: str | Path, flags: int) -> Iterator[int]:
    descriptor = os.open(path, flags)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
