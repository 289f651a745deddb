"""From a dataset to a model, object by object, redoing only what changed."""

import contextlib
import dataclasses
import math
import os
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from functools import cache
from pathlib import Path

import numpy as np
import xxhash
from threadpoolctl import threadpool_limits

from acquisition.store import Dataset, Progress, Thumbnails, View, frames_of
from recognition import networks
from recognition.errors import ModelError
from recognition.kernels.cores import taking_a_core
from recognition.labelling import rig_geometry
from recognition.methods import Method, find_method
from recognition.model.folder import claimed, delete_unused
from recognition.model.opened import view_mark
from recognition.model.storage import FORMAT, Manifest, StoredObject, find_object, write_object
from recognition.modelling.views import thin
from recognition.outlines.agreement import WatchedViews, disagreeing
from recognition.outlines.stored import NOTE, Outlines, named
from recognition.shape.given import MESH_NOTE
from viewsphere_core.transform import ObjectFrames

MAX_WORKERS = 4  # each holds one object's key views in memory


@dataclasses.dataclass(frozen=True)
class TrainingReport:
    trained: list[str]
    reused: list[str]
    views: int
    seconds: float
    warnings: list[str]
    dropped: list[str]  # objects that the model knew before, and no longer does


def train(
    dataset: Dataset | str | os.PathLike[str],
    model_path: str | os.PathLike[str],
    *,
    method: str = "fused",
    config: str = "default",
    view_step: float | None = None,
    replace: bool = False,
    views: Callable[[View], bool] | None = None,
    progress: Callable[[int, int], None] | None = None,
    outlining: Callable[[int, int], None] | None = None,
) -> TrainingReport:
    """Write a model of the dataset's objects, from the views that pass `views`, thinned to `view_step` degrees.

    The model that was there stays whole until the new one is. An exception from `progress` cancels.
    Views before a real backdrop are outlined first, which `outlining` follows, and their masks stored in the dataset.
    A model that knows objects which this dataset never had is another's, and is replaced only with `replace`.
    """
    started, model, chosen = time.perf_counter(), Path(model_path), find_method(method, config)
    if view_step is not None and not 0 < view_step < math.inf:
        raise ModelError(f"The view step is {view_step}. Give a number of degrees above 0.")
    with contextlib.ExitStack() as stack:
        source = dataset if isinstance(dataset, Dataset) else stack.enter_context(Dataset.open(Path(dataset)))
        names = source.objects()
        if not names:
            raise ModelError(f"The dataset at {source.path} has no views. Add some with `acquire` or `import`.")
        before = stack.enter_context(claimed(model))
        known = list(before.objects) if before else []
        if not replace and (foreign := [name for name in known if not source.has_had(name)]):
            raise ModelError(
                f"The model at {model} knows {', '.join(map(repr, foreign[:5]))}, which {source.path} does not have. "
                "Train into another folder, join the datasets with `viewsphere dataset merge`, or give --replace to "
                "drop those objects."
            )
        trainer = _Trainer(
            source, model, chosen, lambda name: _select(source.proven_views(name), views, view_step), outlining
        )
        objects = trainer.run(names, progress or (lambda done, total: None))
        doubts = [f"{doubt} Until then they are left out." for doubt in source.warnings(names)]
        if not objects:
            raise ModelError(" ".join(["No view is left to train on.", *(doubts or ["Hold fewer views out."])]))
        Manifest(method, config, objects).write(model)
        delete_unused(model, {stored.key for stored in objects.values()})
    return TrainingReport(
        trained=[name for name in objects if name not in trainer.reused],
        reused=[name for name in objects if name in trainer.reused],
        views=sum(stored.views for stored in objects.values()),
        seconds=time.perf_counter() - started,
        warnings=doubts + [warning for stored in objects.values() for warning in stored.warnings],
        dropped=[name for name in known if name not in objects],
    )


def outdated(dataset: Dataset, model_path: Path, names: Sequence[str] | None = None) -> dict[str, str]:
    """What training on all views would change: objects that are "new", "removed", or differ in "views" or "frames"."""
    manifest = Manifest.read(model_path)
    trainer = _Trainer(dataset, model_path, find_method(manifest.method, manifest.config), dataset.proven_views, None)
    changes = dict.fromkeys(sorted(manifest.objects.keys() - dataset.objects()), "removed")
    for name in dataset.objects() if names is None else names:
        stored, views = manifest.objects.get(name), dataset.proven_views(name)
        if stored is None:
            changes |= {name: "new"} if views else {}
        elif stored.key != trainer._key(name, views):
            changes[name] = "views"
        elif (stored.symmetry, ObjectFrames.from_json(stored.frames)) != (
            dataset.symmetry(name),
            frames_of(dataset, name),
        ):
            changes[name] = "frames"
    return changes


class _Trainer:
    def __init__(
        self,
        dataset: Dataset,
        model: Path,
        method: Method,
        select: Callable[[str], list[View]],
        outlining: Progress | None,
    ) -> None:
        self.reused: set[str] = set()
        self._dataset, self._model, self._method, self._select = dataset, model, method, select
        self._outlining, self._cancelled = outlining, threading.Event()

    def run(self, names: list[str], progress: Callable[[int, int], None]) -> dict[str, StoredObject]:
        objects = {}
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        with threadpool_limits(1), ThreadPoolExecutor(min(cores, MAX_WORKERS)) as pool:
            try:
                progress(0, len(names))
                for done, (name, stored) in enumerate(zip(names, pool.map(self._object, names), strict=True), 1):
                    if stored is not None:
                        frames = dataclasses.asdict(frames_of(self._dataset, name))
                        objects[name] = dataclasses.replace(
                            stored, symmetry=self._dataset.symmetry(name), frames=frames
                        )
                    progress(done, len(names))
            finally:
                self._cancelled.set()
                pool.shutdown(cancel_futures=True)
        return objects

    @taking_a_core()
    def _object(self, name: str) -> StoredObject | None:
        if not (views := self._select(name)):
            return None
        if (stored := find_object(self._model, self._key(name, views))) is not None:
            self.reused.add(name)
            return stored
        outlines = Outlines(self._dataset, name)
        if (lacking := outlines.lacking(views)) and not outlines.are_plain(lacking):
            outlines.find(lacking, "network", self._outlined)
            views = self._select(name)
        key, left_out = self._key(name, views), outlines.left_out(views)
        if len(left_out) == len(views):
            return None
        streamed = WatchedViews(outlines, name, _without(views, left_out), self._check)
        learned = self._method.train_object(streamed, self._method.config)
        if odd := disagreeing(streamed, streamed.areas):  # seldom, so it is cheaper to learn again than to look first
            left_out += odd
            streamed = WatchedViews(outlines, name, _without(views, left_out), self._check)
            learned = self._method.train_object(streamed, self._method.config)
        marks = np.array([view_mark(digest) for view in streamed.views for digest in view.digests], np.uint64)
        arrays = {**learned.arrays, "trained_on": marks, **vars(Thumbnails.of(streamed.thumbnails))}
        warnings = list(learned.warnings)
        if streamed.calibration is not None:
            arrays["rig"] = rig_geometry(streamed.calibration, streamed.size)
        if left_out:
            warnings.append(
                f"{name!r} has no outline that agrees with the others in {named(left_out)}, which was left out. "
                "Look with `viewsphere outline DATASET --draw FOLDER`."
            )
        return write_object(self._model, key, arrays, len(streamed.views), warnings)

    def _key(self, name: str, views: list[View]) -> str:
        dataset = self._dataset
        inputs = (
            FORMAT,
            code_mark(),
            name,
            self._method.config,
            dataset.fingerprint(name),
            [view.id for view in views],
        )
        return xxhash.xxh3_128_hexdigest(
            repr((*inputs, dataset.note(name, MESH_NOTE), dataset.note(name, NOTE))).encode()
        )

    def _outlined(self, done: int, total: int) -> None:
        self._check()
        if self._outlining:
            self._outlining(done, total)

    def _check(self) -> None:
        if self._cancelled.is_set():
            raise CancelledError


@cache
def code_mark() -> str:
    """Changes with the recognisers' code and networks, so that no object outlives what made it."""
    package = Path(__file__).parents[1]
    files = sorted([*package.rglob("*.py"), *networks.FOLDER.glob("*.npz")])
    return xxhash.xxh3_64_hexdigest(b"".join(file.read_bytes() for file in files))


def _select(views: list[View], wanted: Callable[[View], bool] | None, step: float | None) -> list[View]:
    kept = list(filter(wanted, views))
    return thin(kept, step) if step and kept else kept


def _without(views: list[View], others: list[View]) -> list[View]:
    ids = {view.id for view in others}
    return [view for view in views if view.id not in ids]
