"""Training views and test folders from the simulator, for experiments and benchmarks without data of one's own."""

import itertools
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from acquisition.store import Dataset, Progress
from acquisition.store.parallel import parallel_map
from acquisition.store.records import NewView
from recognition.evaluation.cases import TRUTH_FILE
from simulators.objects import BUILT_IN, Mesh, generated_object, load_object
from simulators.render import training_view
from simulators.scenes import Kind, make_scenes, write_scenes

LAMPS = 2
PUBLISHED_KINDS: tuple[Kind, ...] = ("plain", "weak", "strong")


def simulated_objects(count: int) -> list[Mesh]:
    """The built-in objects, then generated ones."""
    return [*map(load_object, BUILT_IN[:count]), *map(generated_object, range(count - len(BUILT_IN)))]


def render_views(dataset: Dataset, objects: Sequence[Mesh], step: float, progress: Progress | None = None) -> None:
    """Add the classic grid of views, under each lamp and on a plain dark backdrop, of the objects not yet there."""
    present = set(dataset.objects())
    missing = [mesh for mesh in objects if mesh.name not in present]
    rendered = parallel_map(partial(_render, dataset, step), missing, chunk=1)
    for done, (mesh, views) in enumerate(zip(missing, rendered, strict=True), len(objects) - len(missing) + 1):
        dataset.set_symmetry(mesh.name, mesh.symmetry)
        dataset.add_views(views)
        if progress:
            progress(done, len(objects))


def render_tests(
    folder: Path, objects: Sequence[Mesh], count: int, kinds: Sequence[Kind] = PUBLISHED_KINDS
) -> list[Path]:
    """A test folder of each kind, unless it is there."""
    for kind in kinds:
        if not (folder / kind / TRUTH_FILE).is_file():
            write_scenes(folder / kind, make_scenes(kind, objects, count))
    return [folder / kind for kind in kinds]


def _render(dataset: Dataset, step: float, mesh: Mesh) -> list[NewView]:
    views, rng = [], np.random.default_rng(0)
    grid = itertools.product(np.arange(0, 90.01, step).tolist(), np.arange(0, 359.99, step).tolist(), range(LAMPS))
    for elevation, azimuth, lamp in grid:
        image, _ = training_view(mesh, azimuth, elevation, lamp, rng=rng)
        encoded = cv2.imencode(".jpg", image)[1]  # as PNG, the papers' 33,600 views would take gigabytes
        file = dataset.files.put(encoded.tobytes(), ".jpg")
        views.append(NewView(mesh.name, azimuth, elevation, f"lamp{lamp}", image.shape[1], image.shape[0], file))
    return views
