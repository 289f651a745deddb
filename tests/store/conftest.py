import cv2
import numpy as np
import pytest

from acquisition.store import Dataset


@pytest.fixture
def picture():
    """Makes a smooth colour picture, a different one for each seed."""

    def make(seed=0, width=48, height=32):
        return cv2.resize(np.random.default_rng(seed).integers(0, 256, (4, 6, 3), np.uint8), (width, height))

    return make


@pytest.fixture
def dataset(tmp_path, picture):
    """Four views each of a mug and a box."""
    with Dataset.create(tmp_path / "dataset") as made:
        for number in range(8):
            azimuth = 90 * (number % 4)
            made.add_view(
                "box" if number > 3 else "mug", picture(number), azimuth=azimuth, elevation=10, key=f"{azimuth}"
            )
        yield made
