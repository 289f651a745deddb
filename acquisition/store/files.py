"""A dataset's picture files. Each is named by its digest, so it never changes and no user's text is in its path."""
# Making a `Path` takes longer than reading a small file.
# ruff: noqa: PTH110, PTH112, PTH120, PTH123, PTH208

import hashlib
import os
import re
from collections.abc import Container, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from acquisition.store.durable import PARTIAL, atomic_write, sync_files
from acquisition.store.errors import DatasetError
from acquisition.store.ownership import OwnedFolder
from acquisition.store.pictures import decode_with_alpha, picture_bytes, plain_picture
from viewsphere_core.frame import Mask

PICTURES_NAME = "pictures"
_NAME = re.compile(r"[0-9a-f]{64}\.(png|jpg)")
_PNG_COLOUR_AT = 25  # the byte that is 0 for grey
_JPEG_REDUCTIONS = {8: cv2.IMREAD_REDUCED_COLOR_8, 4: cv2.IMREAD_REDUCED_COLOR_4, 2: cv2.IMREAD_REDUCED_COLOR_2}


def is_picture_name(name: str) -> bool:
    return bool(_NAME.fullmatch(name))


def digest_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def encode_png(pixels: NDArray[np.uint8]) -> bytes:
    return cv2.imencode(".png", pixels)[1].tobytes()  # OpenCV's defaults are its fastest settings


def enlarged(mask: Mask, width: int, height: int) -> Mask:
    """The mask of a shrunk picture, at the picture's own size. One of another shape is left as it is."""
    rows, columns = mask.shape[:2]
    if (columns, rows) == (width, height) or abs(columns * height - rows * width) >= width + height:
        return mask
    return (cv2.resize((mask > 0) * np.uint8(255), (width, height)) > 127) * np.uint8(255)


class StoredForm(NamedTuple):
    data: bytes
    suffix: str
    width: int
    height: int
    opaque: Mask | None
    bits: int | None = None  # that a 16-bit picture was taken to use


def stored_form(data: bytes, name: str, least_bits: int = 8) -> StoredForm:
    """A user's picture as a dataset keeps it: byte for byte if every decoder reads it alike, otherwise as PNG."""
    if plain := plain_picture(data, name):
        return StoredForm(data, *plain, None)
    image, opaque, bits = decode_with_alpha(data, name, least_bits)
    return StoredForm(encode_png(image), ".png", image.shape[1], image.shape[0], opaque, bits)


def picture_digest(path: str | Path) -> str:
    """The `View.digest` that importing this file would give."""
    return digest_of(stored_form(picture_bytes(Path(path)), str(path)).data)


class PictureFiles:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._noted: list[set[str]] = []

    @contextmanager
    def noting(self) -> Iterator[set[str]]:
        """Gives the names of the files that are made during the block."""
        self._noted.append(made := set[str]())
        try:
            yield made
        finally:
            self._noted = [each for each in self._noted if each is not made]

    def path(self, name: str) -> Path:
        return Path(self._place(name))

    def has(self, name: str) -> bool:
        return os.path.exists(self._place(name))

    def put(self, data: bytes, suffix: str = ".png") -> str:
        """Write a file, or mend a damaged copy of it, and return its name. It is durable only after `sync`."""
        name = digest_of(data) + suffix
        path = self._place(name)
        if not os.path.isdir(folder := os.path.dirname(path)):
            Path(folder).mkdir(parents=True, exist_ok=True)
        try:
            with open(path, "xb") as file:
                for made in self._noted:
                    made.add(name)
                file.write(data)
        except FileExistsError:
            if self._read(name)[0] != data:
                with atomic_write(path) as replacement:
                    replacement.write(data)
        return name

    def sync(self, names: Iterable[str]) -> None:
        sync_files([self._place(name) for name in set(names)], self.folder)

    def get(self, name: str) -> bytes:
        """A file's bytes, checked against its name."""
        data, problem = self._read(name)
        if problem:
            raise DatasetError(
                f"{problem} Run `viewsphere dataset set-aside {self.folder.parent}`, then capture or import it again."
            )
        return data

    def problem(self, name: str) -> str | None:
        """What is wrong with a file, if anything."""
        return self._read(name)[1]

    def decode(self, name: str, flags: int) -> NDArray[np.uint8]:
        pixels = cv2.imdecode(np.frombuffer(self.get(name), np.uint8), flags | cv2.IMREAD_IGNORE_ORIENTATION)
        if pixels is None:
            raise DatasetError(f"{self.path(name)} cannot be decoded. Remove its view, and capture or import it again.")
        return np.asarray(pixels, np.uint8)

    def decode_reduced(self, name: str, size: tuple[int, int], min_side: float) -> NDArray[np.uint8]:
        """In colour. A JPEG of this size may come at 1/2, 1/4 or 1/8 of it, with no side shorter than `min_side`."""
        for factor, flags in _JPEG_REDUCTIONS.items() if name.endswith(".jpg") else ():
            # A size that does not divide is rounded up, which would move the picture's centre.
            if min(size) >= factor * min_side and size[0] % factor == size[1] % factor == 0:
                return self.decode(name, flags)
        return self.decode(name, cv2.IMREAD_COLOR)

    def on_disk(self, *, except_for: Container[str] = ()) -> Iterator[Path]:
        """The files that have the store's names and places, whether the index names them or not."""
        for folder in self.folder.glob("??/"):
            paths = (folder / name for name in os.listdir(folder) if name not in except_for)
            yield from (path for path in paths if PARTIAL.fullmatch(path.name) or self._is_sealed(path))

    def may_be_a_view(self, path: Path) -> bool:
        """For a file that no row names: it is whole, and is no mask."""
        data, problem = self._read(path.name) if self._is_sealed(path) else (b"", "unfinished")
        if problem or data[_PNG_COLOUR_AT : _PNG_COLOUR_AT + 1] != b"\0" or not path.name.endswith(".png"):
            return not problem
        return not np.isin(self.decode(path.name, cv2.IMREAD_GRAYSCALE), (0, 255)).all()

    def delete(self, paths: Iterable[Path]) -> int:
        """Returns the bytes freed."""
        return OwnedFolder(self.folder, sealed=self._is_sealed).delete(paths)

    def _is_sealed(self, path: Path) -> bool:
        return is_picture_name(path.name) and path == self.path(path.name)

    def _place(self, name: str) -> str:
        if not is_picture_name(name):
            raise DatasetError(f"The index of {self.folder.parent} names a file that is not its own: {name[:80]!r}.")
        return f"{self.folder}{os.sep}{name[:2]}{os.sep}{name}"

    def _read(self, name: str) -> tuple[bytes, str | None]:
        path = self._place(name)
        try:
            with open(path, "rb", buffering=0) as file:
                data = file.read()
        except FileNotFoundError:
            return b"", f"{path} is missing."
        except OSError as error:
            return b"", f"{path} cannot be read ({error.strerror})."
        return data, None if name.startswith(digest_of(data)) else f"{path} is damaged: its contents have changed."
