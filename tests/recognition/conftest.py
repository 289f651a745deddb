"""One small simulated dataset and its default model, for all of the recogniser's tests."""

import itertools

import numpy as np
import pytest

from acquisition.store import Dataset
from recognition.model.opened import Model
from recognition.model.training import train
from simulators.objects import load_object
from simulators.render import DISTANCE_MM, expose, lamp, studio_intrinsics, training_view
from simulators.scenes import background
from simulators.scenes.stage import Stage
from viewsphere_core.camera import Calibration
from viewsphere_core.geometry import rotation, separation

NAMES = ("cereal", "duck", "drill")
GRID = list(itertools.product(range(0, 360, 24), (5, 30, 55, 80)))


@pytest.fixture(scope="session")
def meshes():
    return [load_object(name) for name in NAMES]


@pytest.fixture(scope="session")
def capture():
    def add(dataset, name, poses=GRID, label=lambda azimuth, elevation: (azimuth, elevation), **look):
        for pose in poses:
            azimuth, elevation = label(*pose)
            dataset.add_view(
                name, training_view(load_object(name), *pose, **look)[0], azimuth=azimuth, elevation=elevation
            )

    return add


@pytest.fixture(scope="session")
def model(tmp_path_factory, capture):
    folder = tmp_path_factory.mktemp("dense")
    with Dataset.create(folder / "dataset") as dataset:
        for name in NAMES:
            capture(dataset, name)
            dataset.set_calibration(name, Calibration(studio_intrinsics((256, 256)), (0, 0, DISTANCE_MM)))
        train(dataset, folder / "model")
    return Model.load(folder / "model")


@pytest.fixture(scope="session")
def errors():
    def measure(found, truth):
        """In degrees and in pixels; infinite for another object."""
        poses = [rotation(each.azimuth, each.elevation, each.roll) for each in (found, truth)]
        pair = float(separation(*poses)), float(np.hypot(found.x - truth.x, found.y - truth.y))
        return pair if found.object == truth.object else (np.inf, np.inf)

    return measure


@pytest.fixture(scope="session")
def scene_of():
    def make(meshes, places, size=(480, 360)):
        rng = np.random.default_rng(3)
        stage = Stage(background(size, rng), 256)
        for mesh, place in zip(meshes, places, strict=True):
            stage.add(mesh, place, [lamp(2)], known=True)
        return expose(stage.picture, rng), stage.truth()

    return make
