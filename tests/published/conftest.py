"""Small simulated datasets and queries for the sparse and the published dense method."""

import functools
import itertools

import numpy as np
import pytest

from acquisition.store import View
from recognition.modelling.views import ObjectViews
from simulators.objects import load_object
from simulators.render import training_view
from viewsphere_core.geometry import rotation, separation


class Rendered:
    """Stands in for a dataset. `retouch(view, image)` may change each picture."""

    def __init__(self, name, retouch):
        self.name, self.retouch = name, retouch

    def read(self, view, *, min_side=None):
        return self.retouch(view, rendered(self.name, view.azimuth, view.elevation, int(view.illumination)))

    def read_mask(self, view):
        return None

    read_backdrop = calibration = read_mask


@functools.cache
def rendered(name, azimuth, elevation, lamp=0):
    return training_view(load_object(name), azimuth, elevation, lamp)[0]


@pytest.fixture(scope="session")
def picture_of():
    return rendered


@pytest.fixture(scope="session")
def views_of():
    def make(name, poses=None, *, lamps="0", size=(256, 256), retouch=lambda view, image: image):
        poses = poses or itertools.product(range(0, 360, 20), (10, 30, 50))
        width, height = size
        views = [
            View(number, name, azimuth, elevation, lamp, None, {}, width, height, None, "", None)
            for number, ((azimuth, elevation), lamp) in enumerate(itertools.product(poses, lamps))
        ]
        return ObjectViews(Rendered(name, retouch), name, views)

    return make


@pytest.fixture(scope="session")
def errors():
    def measure(found, azimuth, elevation, x, y, roll=0.0):
        """In degrees and in pixels."""
        angle = separation(rotation(found.azimuth, found.elevation, found.roll), rotation(azimuth, elevation, roll))
        return float(angle), float(np.hypot(found.x - x, found.y - y))

    return measure
