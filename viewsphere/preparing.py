"""Doing ahead of time what a first run would: compiling the kernels, and fetching the outlines' network.

numba compiles a kernel for the types that it is called with, so the way to compile them all is a small rehearsal of the
real work. CI fails a test that compiles what the rehearsal lacks.
"""

import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from acquisition.store import Dataset
from recognition.detection import Search
from recognition.model.opened import Model
from recognition.model.training import train
from recognition.outlines import segmenter
from simulators.objects import load_object
from simulators.render import DISTANCE_MM, studio_intrinsics
from simulators.scenes import make_scenes
from viewsphere.simulated_suite import render_views
from viewsphere_core.camera import Calibration, Intrinsics
from viewsphere_core.frame import Image

_OTHER_METHODS = (("sparse", "default"), ("sparse", "paper"), ("dense", "paper-rgb-32"), ("dense", "paper-grey-32"))


def prepare(*, download: bool = True) -> None:
    """After this, nothing is compiled for this user on this machine, and with `download` nothing is fetched."""
    with ThreadPoolExecutor(1) as pool, tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        # Running the network shows that its file is whole.
        fetching = pool.submit(segmenter.embed, np.zeros((16, 16, 3), np.uint8)) if download else None
        _rehearse(Path(scratch))
        if fetching:
            fetching.result()


def _rehearse(folder: Path) -> None:
    objects, camera = [load_object(name) for name in ("cereal", "mug", "duck")], studio_intrinsics((256, 256))
    with Dataset.create(folder / "dataset") as dataset:
        render_views(dataset, objects, 45)
        for name in dataset.objects():
            dataset.set_calibration(name, Calibration(camera, (0.0, 0.0, DISTANCE_MM)))
        plain = dataset.read(dataset.views("cereal")[20])
        train(dataset, folder / "model")
        model = Model.load(folder / "model")
        # Hidden objects bring in the keypoints, and several on a desk the support plane.
        for scene in (*make_scenes("wild", objects, 3), *make_scenes("crowded", objects, 3)):
            model.recognize(scene.image)
        _search(model, plain, camera)
        for method, config in _OTHER_METHODS:
            train(dataset, folder / config, method=method, config=config, views=lambda view: view.object == "cereal")
            _search(Model.load(folder / config), plain, camera)


def _search(model: Model, picture: Image, camera: Intrinsics) -> None:
    for search in (Search(intrinsics=camera), Search(mode="rig", closed_set=True)):
        model.follow(picture, model.recognize(picture, search), search)
