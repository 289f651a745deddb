"""Files that the page sends, a few at a time, kept in a scratch folder until a job has read them."""

import tempfile
import threading
from pathlib import Path, PureWindowsPath
from typing import IO

from pydantic import NonNegativeInt, TypeAdapter, ValidationError

from viewsphere.ui.errors import PageError
from viewsphere.ui.wire import LARGEST_REQUEST, LIMITS, Form

_DEEPEST, _LONGEST_NAME = 8, 255
_CHUNK = 1 << 20
_LISTING = TypeAdapter(list[tuple[str, NonNegativeInt]])


class Batch(Form):
    batch: str  # the tab's own name for a set of files
    files: int


class Uploads:
    """One batch at a time: the next deletes one that was left unfinished."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._scratch: tempfile.TemporaryDirectory[str] | None = None
        self._batch, self._files, self._bytes = "", 0, 0

    def add(self, batch: str, parcel: IO[bytes], length: int) -> None:
        """A parcel is a line of JSON that lists paths and sizes, and then those files' bytes."""
        try:
            listing = _LISTING.validate_json(line := parcel.readline(LARGEST_REQUEST))
        except ValidationError:
            listing = []
        if not listing or sum(size for _, size in listing) != length - len(line):
            raise PageError("The files did not arrive whole. Choose them again.")
        for path, size in listing:
            self._add(batch, path, parcel, size)

    def _add(self, batch: str, path: str, content: IO[bytes], size: int) -> None:
        parts = path.split("/")
        if len(parts) > _DEEPEST or not all(map(_is_file_name, parts)):
            raise PageError(
                f"{path[:200]!r} cannot be taken: its name is odd, or it lies over {_DEEPEST} folders deep."
            )
        with self._lock:
            if batch != self._batch or self._scratch is None:
                self.close()
                self._scratch = tempfile.TemporaryDirectory(prefix="viewsphere-")
                self._batch, self._files, self._bytes = batch, 0, 0
            if self._files >= LIMITS["files"] or self._bytes + size > LIMITS["batch"]:
                raise PageError(f"The most is {LIMITS['files']:,} files, of {LIMITS['batch'] >> 20:,} MB in all.")
            file = Path(self._scratch.name, *parts)
            if file.exists():
                raise PageError(f"Two of the files are named {path!r}. Rename one, or put them in folders.")
            file.parent.mkdir(parents=True, exist_ok=True)
            with file.open("xb") as stream:
                for done in range(0, size, _CHUNK):
                    stream.write(content.read(min(_CHUNK, size - done)))
            self._files, self._bytes = self._files + 1, self._bytes + size

    def take(self, sent: Batch) -> "tempfile.TemporaryDirectory[str]":
        """The batch's folder, which the caller deletes."""
        with self._lock:
            if self._scratch is None or (sent.batch, sent.files) != (self._batch, self._files):
                raise PageError("Not all of the files have arrived, as another tab sent some meanwhile. Try again.")
            scratch, self._scratch = self._scratch, None
            return scratch

    def close(self) -> None:
        if self._scratch:
            self._scratch.cleanup()


def _is_file_name(name: str) -> bool:
    """Of nothing outside its folder, on any system. A time of day, with its colons, is welcome."""
    odd = PureWindowsPath(name).name != name or any(letter < " " for letter in name)
    return bool(name.strip(". ")) and not odd and len(name.encode()) <= _LONGEST_NAME
