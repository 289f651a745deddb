"""Doing ahead of time what a first run would: compiling the kernels, and fetching the outlines' network.

numba compiles a kernel for the types that it is called with, so the way to compile them all is a small rehearsal of the
real work. `pytest --prepared` shows any call that the rehearsal lacks.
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
from viewsphere_core.camera import Calibration

_CONFIGURATIONS = (("fused", "default"), ("sparse", "default"), ("sparse", "paper"), ("dense", "paper-rgb-32"))


def prepare(*, download: bool = True) -> None:
    """After this, nothing is compiled for this user on this machine, and with `download` nothing is fetched."""
    with ThreadPoolExecutor(1) as pool, tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        # Running the network shows that its file is whole.
        fetching = pool.submit(segmenter.embed, np.zeros((16, 16, 3), np.uint8)) if download else None
        _rehearse(Path(scratch))
        if fetching:
            fetching.result()


def _rehearse(folder: Path) -> None:
    box, camera = load_object("cereal"), studio_intrinsics((256, 256))
    pictures = [scene.image for scene in make_scenes("wild", [box], 3)]
    with Dataset.create(folder / "dataset") as dataset:
        render_views(dataset, [box], 45)
        dataset.set_calibration(box.name, Calibration(camera, (0.0, 0.0, DISTANCE_MM)))
        pictures.append(dataset.read(dataset.views(box.name)[20]))
        for number, (method, config) in enumerate(_CONFIGURATIONS):
            train(dataset, folder / str(number), method=method, config=config)
            model = Model.load(folder / str(number))
            for picture in pictures:
                for search in (Search(intrinsics=camera), Search(mode="rig", closed_set=True)):
                    model.follow(picture, model.recognize(picture, search), search)
