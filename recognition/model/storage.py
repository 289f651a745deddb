"""A model on disk: `model.json`, and one file of plain arrays for each object under `objects/`."""

import itertools
import json
import math
import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import xxhash
from numpy.typing import NDArray

from acquisition.store import atomic_write, checksum
from recognition.errors import ModelError
from recognition.kernels.cores import in_parts
from recognition.model.mapping import map_file, release

FORMAT = 2
MANIFEST = "model.json"
MAX_MANIFEST_BYTES = 16 << 20
MOST_COPIED = 300 << 20  # bytes; a larger model is mapped
ALIGNMENT = 64  # a cache line, so that kernels load whole vectors at once


@dataclass(frozen=True)
class StoredObject:
    key: str  # a hash of all that went into it, and the name of its file
    checksum: str
    arrays: Mapping[str, tuple[str, list[int], int]]  # dtype, shape and offset of each
    views: int
    warnings: list[str]
    symmetry: str = "none"
    frames: Mapping[str, Any] = field(default_factory=dict)  # see `ObjectFrames.from_json`

    def path(self, model: Path) -> Path:
        return model / "objects" / f"{int(self.key, 16):032x}.bin"

    def is_whole(self, model: Path) -> bool:
        return self.path(model).is_file() and checksum(self.path(model)) == self.checksum

    def size(self) -> int:
        """Of its file."""
        dtype, shape, offset = max(self.arrays.values(), key=lambda layout: (layout[2], 0 not in layout[1]))
        return offset - np.dtype(dtype).itemsize * math.prod(shape) // -ALIGNMENT * ALIGNMENT

    def read(self, model: Path, *, mapped: bool = False) -> dict[str, NDArray]:
        """The arrays, aligned and writable. `mapped` ones take memory only as they are used."""
        path = self.path(model)
        if not path.is_file() or path.stat().st_size != (size := self.size()):
            raise damaged(model, f"{path.name} is missing or has changed")
        with path.open("rb") as file:
            if mapped:
                data = map_file(file, size)
            else:
                room = np.empty(size + ALIGNMENT, np.uint8)
                data = room[-room.ctypes.data % ALIGNMENT :][:size]
                file.readinto(data.data)
        if xxhash.xxh3_64_hexdigest(data.data) != self.checksum:
            raise damaged(model, f"{path.name} has changed")
        if mapped:
            release(data)
        return {name: np.ndarray(shape, dtype, data, offset) for name, (dtype, shape, offset) in self.arrays.items()}


@dataclass(frozen=True)
class Manifest:
    method: str
    config: str
    objects: Mapping[str, StoredObject]

    @classmethod
    def read(cls, model: Path) -> "Manifest":
        path = model / MANIFEST
        if not path.is_file():
            raise ModelError(f"There is no model at {model}. Check the path, or make one with `viewsphere train`.")
        if path.stat().st_size > MAX_MANIFEST_BYTES:
            raise damaged(model, f"{MANIFEST} is larger than {MAX_MANIFEST_BYTES >> 20} MB")
        try:
            content = json.loads(path.read_bytes())
            if content["format"] > FORMAT:
                raise NewerModel(
                    f"The model at {model} has format {content['format']}, from a newer release; this one reads "
                    f"format {FORMAT}. Upgrade viewsphere, or train into another folder."
                )
            if content.pop("checksum") != _content_checksum(content):
                raise damaged(model, f"{MANIFEST} has changed")
            objects = {name: StoredObject(**entry) for name, entry in content["objects"].items()}
            return cls(content["method"], content["config"], objects)
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
            raise damaged(model, f"{MANIFEST} cannot be read") from error

    def arrays(self, model: Path) -> dict[str, dict[str, NDArray]]:
        """Each object's. A small model is copied, which leaves its files free to be overwritten in any way."""
        stored = list(self.objects.values())
        mapped = os.name == "posix" and sum(each.size() for each in stored) > MOST_COPIED
        parts = in_parts(lambda part: [each.read(model, mapped=mapped) for each in stored[part]], len(stored), 2)
        return dict(zip(self.objects, itertools.chain(*parts), strict=True))

    def write(self, model: Path) -> None:
        content = {"format": FORMAT, **asdict(self)}
        with atomic_write(model / MANIFEST) as file:
            file.write(json.dumps({**content, "checksum": _content_checksum(content)}).encode())


class NewerModel(ModelError):
    """A model from a newer release, which must be neither read nor overwritten."""


def damaged(model: Path, cause: str) -> ModelError:
    return ModelError(f"The model at {model} is damaged: {cause}. Run `viewsphere train` again to mend it.")


def write_object(model: Path, key: str, arrays: Mapping[str, NDArray], views: int, warnings: list[str]) -> StoredObject:
    """Store an object's arrays, and beside them their entry, so that an interrupted training keeps its work."""
    layout, digest, path = {}, xxhash.xxh3_64(), model / "objects" / f"{key}.bin"
    with atomic_write(path) as file:
        for name, array in arrays.items():
            layout[name] = (array.dtype.str, list(array.shape), file.tell())
            file.write(data := array.tobytes() + bytes(-array.nbytes % ALIGNMENT))
            digest.update(data)
        stored = StoredObject(key, digest.hexdigest(), layout, views, warnings)
        with atomic_write(path.with_suffix(".json")) as entry:  # first, so that no arrays are ever without one
            entry.write(json.dumps(asdict(stored)).encode())
    return stored


def find_object(model: Path, key: str) -> StoredObject | None:
    """What an earlier training stored under this key, if it is whole."""
    stored = read_entry(model, key)
    return stored if stored and stored.is_whole(model) else None


def read_entry(model: Path, key: str) -> StoredObject | None:
    try:
        stored = StoredObject(**json.loads((model / "objects" / f"{key}.json").read_bytes()))
        return stored if stored.key == key else None
    except (FileNotFoundError, IsADirectoryError, ValueError, TypeError, RecursionError):
        return None


def _content_checksum(content: Mapping) -> str:
    return xxhash.xxh3_64_hexdigest(json.dumps(content, sort_keys=True).encode())
