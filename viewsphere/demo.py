"""The whole path on the simulated rig: capture, train, recognise, measure."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import cv2
import numpy as np

from acquisition.store import Dataset, OwnedFolder, Progress
from recognition.drawing import draw
from recognition.evaluation.summary import Evaluation
from recognition.model.opened import Model
from recognition.model.training import train
from simulators.objects import load_object
from simulators.scenes import Kind, make_scenes, write_scenes
from viewsphere.capture import acquire, connect
from viewsphere.evaluation import evaluate
from viewsphere.rigs import shipped_config
from viewsphere_core.errors import ViewsphereError
from viewsphere_core.frame import Image

OBJECTS = ("mug", "cereal", "duck", "drill", "teapot")
QUERIES: dict[Kind, int] = {"plain": 10, "weak": 10, "strong": 25, "wild": 25, "absent": 10}
_OUTPUTS = ("dataset", "model", "queries", "detections.png")
_GUTTER = 4  # pixels around each part of the picture
_MARK = ".viewsphere-demo"

Stage = Callable[[str, str], AbstractContextManager[Progress | None]]
"""Given what is about to be done and its unit, a context that gives the progress callable for it."""


class DemoError(ViewsphereError):
    """The demo cannot use its folder."""


@dataclass(frozen=True)
class DemoReport:
    views: int
    evaluation: Evaluation
    picture: Path
    seconds: dict[str, float]  # of each stage


def demo(folder: str | Path, stage: Stage = lambda *_: nullcontext()) -> DemoReport:
    """Leave `dataset`, `model`, `queries` and `detections.png` in the folder. Run again, it reuses what is done."""
    folder, seconds = Path(folder), {}
    owned = _claim(folder)
    meshes = [load_object(name) for name in OBJECTS]

    @contextmanager
    def timed(title: str, unit: str) -> Iterator[Progress | None]:
        started = time.perf_counter()
        with stage(title, unit) as progress:
            yield progress
        seconds[title] = time.perf_counter() - started

    with Dataset.create(folder / "dataset") as dataset:
        with timed("Capturing", "views") as progress, connect(shipped_config("simulated")) as rig:
            for number, name in enumerate(OBJECTS):
                acquire(rig, dataset, object=name, progress=_part(progress, number, len(OBJECTS)))
        with timed("Training", "objects") as progress:
            views = train(dataset, folder / "model", progress=progress).views
    with timed("Recognising", "pictures") as progress:
        scenes = chain.from_iterable(make_scenes(kind, meshes, count) for kind, count in QUERIES.items())
        with owned.staged(folder / "queries") as scratch:
            write_scenes(scratch, scenes)
        model = Model.load(folder / "model")
        evaluation = evaluate(model, folder / "queries", progress=progress)
        desk = next(make_scenes("crowded", meshes, 1)).image
        sheet = _sheet(draw(desk, model.recognize(desk)), evaluation)
    owned.write(folder / "detections.png", cv2.imencode(".png", sheet)[1].tobytes())
    return DemoReport(views, evaluation, folder / "detections.png", seconds)


def _claim(folder: Path) -> OwnedFolder:
    """Simulated views must never end up in someone's own dataset, nor replace their model."""
    if not (folder / _MARK).exists():
        if taken := [name for name in _OUTPUTS if (folder / name).exists()]:
            raise DemoError(f"{folder} already holds {taken[0]!r}, which the demo did not make. Name a new folder.")
        folder.mkdir(parents=True, exist_ok=True)
        (folder / _MARK).write_text("\n")
    unrecorded = not (folder / _MARK).stat().st_size  # release 0.1.0 left an empty mark for all that it made
    return OwnedFolder(folder, record=_MARK, sealed=lambda _: unrecorded)


def _part(progress: Progress | None, number: int, parts: int) -> Progress | None:
    """One of several equal parts of the work."""
    return progress and (lambda done, total: progress(number * total + done, parts * total))


def _sheet(desk: Image, evaluation: Evaluation) -> Image:
    """The desk beside six of the hardest queries, taken as they come and not for their results."""
    first = sum(QUERIES.values()) - QUERIES["absent"] - QUERIES["wild"] - 3
    side = len(desk) // 2 - _GUTTER
    tiles = [
        cv2.resize(draw(outcome.case.read(), outcome.detections), (side, side), interpolation=cv2.INTER_AREA)
        for outcome in evaluation.outcomes[first : first + 6]
    ]
    rows = [np.hstack([_framed(tile) for tile in row]) for row in (tiles[:3], tiles[3:])]
    return np.hstack([_framed(desk), np.vstack(rows)])


def _framed(picture: np.ndarray) -> Image:
    return np.pad(picture, ((_GUTTER, _GUTTER), (_GUTTER, _GUTTER), (0, 0)), constant_values=24)
