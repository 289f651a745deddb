"""What a command may replace or delete: only a file that viewsphere provably made.

There are two proofs. A file is *recorded* if the folder's record lists its name with the digest that it still has.
It is *sealed* if it carries a proof of its own, as a dataset's pictures and a model's files do.
"""

import hashlib
import json
import os
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from itertools import filterfalse
from pathlib import Path

import xxhash

from acquisition.store.durable import PARTIAL, atomic_write
from acquisition.store.errors import OwnershipError

_SYSTEM_FILES = ("Thumbs.db", "desktop.ini", "lost+found")
_PAGE = 4096  # bytes: a kill leaves so small a file whole or empty, so it needs no temporary name


def contents(folder: Path) -> list[Path]:
    """What a user would call the folder's contents: not hidden files, nor those that a file manager leaves."""
    return sorted(entry for entry in folder.glob("[!.]*") if entry.name not in _SYSTEM_FILES)


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_64).hexdigest()


class OwnedFolder:
    """A folder that a command shares with its user. Threads may write through one `OwnedFolder`."""

    def __init__(
        self, path: Path, *, record: str = ".viewsphere-made", sealed: Callable[[Path], bool] = lambda _: False
    ) -> None:
        self.path, self.record, self._sealed = path, path / record, sealed
        self._recording = threading.Lock()

    def owns(self, file: Path) -> bool:
        if file.is_symlink() or not file.is_file():
            return False
        if PARTIAL.fullmatch(file.name) or self._sealed(file):
            return True
        digests = self._recorded.get(self._name(file))
        return bool(digests and (not file.stat().st_size or checksum(file) in digests))

    def require_replaceable(self, *files: Path) -> None:
        """Call it before long work, so that a refusal comes first. An empty file has nothing to lose."""
        for file in files:
            if os.path.lexists(file) and not self.owns(file) and not (file.is_file() and file.stat().st_size == 0):
                raise OwnershipError(
                    f"{file} is in the way: viewsphere did not make it, or it was changed since. "
                    "Move or delete it, or write somewhere else."
                )

    def write(self, file: Path, data: bytes, *, durable: bool = True) -> None:
        self.write_all({self._name(file): data}, durable=durable)

    def write_all(self, files: Mapping[str, bytes], *, durable: bool = False) -> None:
        """By their names under the folder, with `/`. If one is in the way, none is written."""
        paths = [f"{self.path}{os.sep}{name}" for name in files]
        taken = set(filter(os.path.lexists, paths))
        self.require_replaceable(*map(Path, sorted(taken)))
        for folder in filterfalse(os.path.isdir, map(os.path.dirname, paths)):
            Path(folder).mkdir(parents=True, exist_ok=True)
        self._note([(name, xxhash.xxh3_64_hexdigest(data)) for name, data in files.items()])
        for path, data in zip(paths, files.values(), strict=True):
            in_place = len(data) <= _PAGE and not durable and path not in taken
            with open(path, "xb") if in_place else atomic_write(path, durable=durable) as stream:  # noqa: PTH123
                stream.write(data)

    @contextmanager
    def staged(self, folder: Path) -> Iterator[Path]:
        """A scratch folder for code that writes plain files. They are then written into `folder`, under the rule."""
        with tempfile.TemporaryDirectory(prefix="viewsphere-") as scratch:
            yield Path(scratch)
            made = sorted(path for path in Path(scratch).rglob("*") if path.is_file())
            files = {self._name(folder / file.relative_to(scratch)): file.read_bytes() for file in made}
            self.write_all(files)

    def delete(self, files: Iterable[Path]) -> int:
        """Delete those of the files that are ours. Returns the bytes freed."""
        freed = 0
        for file in filter(self.owns, files):
            freed += file.stat().st_size
            file.unlink()
        return freed

    def clear(self) -> None:
        """Delete what the record lists, the folders that this leaves empty, and the record."""
        files = [self.path / name for name in self._recorded]
        folders = {self.path / up for name in self._recorded for up in Path(name).parents}
        self.delete([*files, *(file for folder in folders for file in folder.glob(".*.partial"))])
        for folder in sorted(folders - {self.path}, reverse=True):
            with suppress(OSError):  # someone else's files are in it
                folder.rmdir()
        self.hand_over()

    def hand_over(self) -> None:
        """From now on the recorded files are the user's."""
        self.record.unlink(missing_ok=True)
        self._recorded.clear()

    def _note(self, entries: list[tuple[str, str]]) -> None:
        """The record is written first, so that a killed command leaves nothing that it cannot account for."""
        with self._recording:
            entries = [(name, digest) for name, digest in entries if digest not in self._recorded.get(name, ())]
            with self.record.open("ab") as record:
                record.write("".join(f"\n{json.dumps(entry)}" for entry in entries).encode())
            for name, digest in entries:
                self._recorded.setdefault(name, []).append(digest)

    def _name(self, file: Path) -> str:
        return file.relative_to(self.path).as_posix()

    @cached_property
    def _recorded(self) -> dict[str, list[str]]:
        recorded: dict[str, list[str]] = {}
        for line in self.record.read_bytes().splitlines() if self.record.is_file() else ():
            with suppress(ValueError, TypeError):  # a line that a crash cut short
                name, digest = json.loads(line)
                if not Path(name).anchor and ".." not in Path(name).parts:
                    recorded.setdefault(name, []).append(digest)
        return recorded


@contextmanager
def sole_writer(lock: Path, refusal: Exception) -> Iterator[None]:
    """Hold a folder's lock file, or raise `refusal`. What its holder finds unfinished is from a command that died."""
    from filelock import FileLock, Timeout

    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(lock, timeout=0))
        except Timeout:
            raise refusal from None
        yield
