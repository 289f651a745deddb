"""A toy method behind the real `train` and `Model`: objects are coloured discs, and a white dot shows the azimuth."""

import json
import math

import cv2
import numpy as np
import pytest

from acquisition.store import Dataset
from recognition import methods
from recognition.detection import Detection
from recognition.model.training import train
from viewsphere import experiment
from viewsphere_core.camera import Calibration, Intrinsics

COLOURS = {"red": (30, 30, 220), "green": (30, 200, 30), "blue": (220, 60, 30)}
RADIUS = 20


def paint(*discs, size=(96, 96), backdrop=10):
    """Each disc is a name, x, y and azimuth."""
    image = np.full((size[1], size[0], 3), backdrop, np.uint8)
    for name, x, y, azimuth in discs:
        dot = (x + 12 * math.cos(math.radians(azimuth)), y + 12 * math.sin(math.radians(azimuth)))
        for centre, radius, colour in (((x, y), RADIUS, COLOURS[name]), (dot, 4, (255, 255, 255))):
            cv2.circle(image, (round(16 * centre[0]), round(16 * centre[1])), 16 * radius, colour, -1, cv2.LINE_AA, 4)
    return image


def learn(views, config):
    warnings = ["'green' is hard to see."] if views.name == "green" else []
    return methods.Learned({"colour": views.image(views.views[0])[48, 48].astype(int)}, warnings)


class Discs:
    def __init__(self, objects, config):
        self.colours = {name: arrays["colour"] for name, arrays in objects.items()}

    def detect(self, image, search):
        found = []
        for name, colour in self.colours.items():
            _, _, boxes, _ = cv2.connectedComponentsWithStats(cv2.inRange(image, colour - 50, colour + 50))
            for left, top, width, height, area in boxes[1:].tolist():
                rows, columns = np.nonzero(image[top : top + height, left : left + width].min(axis=2) > 180)
                if area > 800 and len(rows):
                    x, y = (width - 1) / 2, (height - 1) / 2
                    azimuth = math.degrees(math.atan2(rows.mean() - y, columns.mean() - x)) % 360
                    found.append(Detection(name, 0.99, left + x, top + y, azimuth, 0, 0, 1, (left, top, width, height)))
        return found


@pytest.fixture(autouse=True)
def toy_method(monkeypatch):
    def configurations(method):
        return {name: methods.Method((method, name), learn, Discs) for name in ("default", "paper", "surf")}

    for user in ("recognition.model.opened", "recognition.model.training", "viewsphere.experiment"):
        monkeypatch.setattr(f"{user}.find_method", lambda method, config: configurations(method)[config])
    monkeypatch.setattr(experiment, "configurations", configurations)
    monkeypatch.delenv("DISPLAY", raising=False)
    threads = cv2.getNumThreads()
    yield
    cv2.setNumThreads(threads)


@pytest.fixture(name="paint")
def paint_fixture():
    return paint


@pytest.fixture
def teach():
    def add(path, name):
        with Dataset.create(path) as dataset:
            dataset.set_calibration(name, Calibration(Intrinsics(500, 500, 47.5, 47.5), (0, 0, 700)))
            for azimuth in range(0, 360, 30):
                dataset.add_view(name, paint((name, 47.5, 47.5, azimuth)), azimuth=azimuth, elevation=0)

    return add


@pytest.fixture
def dataset(tmp_path, teach):
    for name in ("red", "green"):
        teach(tmp_path / "dataset", name)
    return tmp_path / "dataset"


@pytest.fixture
def model(tmp_path, dataset):
    train(dataset, tmp_path / "model")
    return tmp_path / "model"


@pytest.fixture
def tests(tmp_path):
    """Four pictures that the toy gets right, one whose truth is another object, and a stranger."""
    folder, truth = tmp_path / "tests", {}
    folder.mkdir()
    for number, (shown, labelled) in enumerate(
        [("red", "red"), ("green", "green")] * 2 + [("red", "green"), ("blue", None)]
    ):
        cv2.imwrite(str(folder / f"{number}.png"), paint((shown, 40, 50, 70 * number)))
        truth[f"{number}.png"] = [{"object": labelled, "x": 40, "y": 50, "azimuth": 70 * number}] if labelled else []
    (folder / "truth.json").write_text(json.dumps(truth))
    return folder
