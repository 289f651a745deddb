"""Which files in a model's folder are the model's own, and so may be replaced or deleted."""

import json
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from acquisition.store import OwnedFolder, contents, sole_writer
from recognition.errors import ModelError
from recognition.model.storage import MANIFEST, MAX_MANIFEST_BYTES, Manifest, NewerModel, read_entry

LOCK = "training.lock"


@contextmanager
def claimed(model: Path) -> Iterator[Manifest | None]:
    """Take the folder for one training, unless it holds something other than a model. Gives the model that is there."""
    _require_a_model_or_nothing(model)
    (model / "objects").mkdir(parents=True, exist_ok=True)
    busy = ModelError(f"Another training is writing {model}. Wait for it, or name another folder.")
    with sole_writer(model / LOCK, busy):
        _owned(model).delete([*model.glob(".*.partial"), *model.glob("objects/.*.partial")])
        yield _whole_manifest(model)


def delete_unused(model: Path, keys: Collection[str]) -> None:
    # An entry is the proof that its arrays are ours, so it goes last.
    files = [*model.glob("objects/*.bin"), *model.glob("objects/*.json")]
    _owned(model).delete(file for file in files if file.stem not in keys)


def delete_model(model: Path) -> None:
    _owned(model).delete([model / MANIFEST, model / LOCK])
    delete_unused(model, ())
    for folder in (model / "objects", model):
        with suppress(OSError):  # someone else's files are in it
            folder.rmdir()


def _require_a_model_or_nothing(model: Path) -> None:
    if (model / MANIFEST).exists():
        usable = _owned(model).owns(model / MANIFEST)
    else:
        others = {entry.name for entry in contents(model)} - {LOCK, "objects"}
        usable = _has_entries(model) or not (others or contents(model / "objects"))
    if model.is_file() or not usable:
        raise ModelError(f"{model} holds something other than a model. Name a new or empty folder.")


def _owned(model: Path) -> OwnedFolder:
    return OwnedFolder(model, sealed=partial(_is_sealed, model))


def _is_sealed(model: Path, file: Path) -> bool:
    if file == model / MANIFEST:
        return _whole_manifest(model) is not None or (_has_entries(model) and not _is_other_json(file))
    return file == model / LOCK or read_entry(model, file.stem) is not None


def _whole_manifest(model: Path) -> Manifest | None:
    try:
        return Manifest.read(model)
    except NewerModel:
        raise
    except ModelError:
        return None  # absent or damaged: training mends both


def _has_entries(model: Path) -> bool:
    return any(read_entry(model, file.stem) for file in model.glob("objects/*.json"))


def _is_other_json(file: Path) -> bool:
    """Damage leaves a manifest unreadable, or with its keys; it does not make another document of it."""
    try:
        return file.stat().st_size > MAX_MANIFEST_BYTES or not {"checksum", "method"} & set(
            json.loads(file.read_bytes())
        )
    except (ValueError, TypeError, RecursionError):
        return False
