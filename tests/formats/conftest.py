import cv2
import numpy as np
import pytest

from acquisition.store import Dataset
from viewsphere.pytest_plugin import simulated_rig  # noqa: F401


@pytest.fixture
def save_picture():
    """Writes a small picture, a different one each time, and returns it."""
    rng = np.random.default_rng(0)

    def save(path):
        image = rng.integers(0, 256, (12, 16, 3), np.uint8)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(cv2.imencode(".png", image)[1].tobytes())
        return image

    return save


@pytest.fixture
def dataset(tmp_path):
    with Dataset.create(tmp_path / "dataset") as made:
        yield made


@pytest.fixture
def folder(tmp_path, save_picture):
    """Three views of two objects."""
    path = tmp_path / "views"
    for name in ("a.png", "b.png", "thé/c.png"):
        save_picture(path / name)
    rows = "a.png,mug,0,10.5,left\nb.png,mug,22.5,-4.25,left\nthé/c.png,théière,112.125,90,right\n"
    (path / "poses.csv").write_text(f"file,object,azimuth,elevation,illumination\n{rows}", encoding="utf-8")
    return path
