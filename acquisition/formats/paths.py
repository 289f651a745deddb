"""Users' text as a path: names that are read stay inside their folder, and names that are written are harmless."""

import os
import re
import sys
import unicodedata
from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from acquisition.store import DatasetError

_WINDOWS_DEVICES = re.compile(r"con|prn|aux|nul|com\d|lpt\d", re.IGNORECASE)


class _Listing:
    def __init__(self, folder: Path) -> None:
        entries = os.scandir(folder) if os.path.isdir(folder) else ()  # noqa: PTH112 - Path's raises on a long name
        self.is_link = {sys.intern(entry.name): entry.is_symlink() for entry in entries}

    @cached_property
    def by_folded_name(self) -> dict[str, str]:
        """Names that differ only in case are left out: either could be meant."""
        counts = Counter(map(_folded, self.is_link))
        return {folded: name for name in self.is_link if counts[folded := _folded(name)] == 1}


class Confined:
    """Finds the files that a user's list names under one folder, as Windows or macOS would have found them."""

    def __init__(self, root: Path) -> None:
        self.root = root.resolve()
        self._folders: dict[str, Path] = {}
        self._listings: dict[Path, _Listing] = {}

    def find(self, text: str) -> Path:
        """The file's path, whether or not it exists; an error if it lies outside the folder."""
        text = text.replace("\\", "/")
        if "\0" in text or len(text) > 1000 or text.count("/") > 50:
            raise DatasetError(f"{text[:60]!r} is not a file name. Give a path relative to {self.root}.")
        if text.startswith("/") or re.match(r"[A-Za-z]:", text):
            return self._inside(Path(text), text)
        parent, _, name = text.rpartition("/")
        if parent not in self._folders:
            folder = self.root
            for part in parent.split("/"):
                folder = self._child(folder, part, text)
            self._folders[parent] = folder
        return self._child(self._folders[parent], name, text)

    def first(self, texts: Iterable[str]) -> Path | None:
        """The first of these files that exists."""
        return next((path for path in map(self.find, texts) if path.is_file()), None)

    def _child(self, folder: Path, name: str, text: str) -> Path:
        if folder not in self._listings:
            self._listings[folder] = _Listing(folder)
        listing = self._listings[folder]
        if name not in listing.is_link:
            name = listing.by_folded_name.get(_folded(name), name)
        may_leave = listing.is_link.get(name, name == ".." or ":" in name)
        return self._inside(folder / name, text) if may_leave else folder / name

    def _inside(self, path: Path, text: str) -> Path:
        real = Path(os.path.realpath(path))
        if not real.is_relative_to(self.root):
            raise DatasetError(
                f"{text!r} leads outside {self.root}. Copy the file into that folder, and name it relative to it."
            )
        return real


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def folder_names(objects: Iterable[str]) -> dict[str, str]:
    """A distinct folder name for each object that is safe on any system, and has no spaces."""
    names: dict[str, str] = {}
    taken = set()
    for object in objects:
        stem = re.sub(r"[^\w-]+", "_", object)[:50].strip("_-") or "object"
        name, number = f"{stem}_" if _WINDOWS_DEVICES.fullmatch(stem) else stem, 1
        while _folded(name) in taken:
            number += 1
            name = f"{stem}_{number}"
        taken.add(_folded(name))
        names[object] = name
    return names
