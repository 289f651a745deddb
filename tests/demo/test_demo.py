import json

import cv2
import pytest

from acquisition.store import Dataset
from viewsphere import demo
from viewsphere.cli import main


def test_the_demo_goes_from_the_rig_to_measured_rates_and_a_picture(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(demo, "OBJECTS", ("mug", "duck"))
    monkeypatch.setattr(demo, "QUERIES", {"plain": 2, "strong": 4, "wild": 4, "absent": 2})
    assert main(["demo", str(tmp_path)]) == 0
    printed = capsys.readouterr().out
    classified = next(line for line in printed.splitlines() if line.startswith("classified"))
    assert float(classified.split()[1].rstrip("%")) >= 70
    with Dataset.open(tmp_path / "dataset") as dataset:
        assert dataset.objects() == ["duck", "mug"]
    assert len(json.loads((tmp_path / "queries/truth.json").read_text())) == 12
    assert str(tmp_path / "detections.png") in printed
    assert cv2.imread(tmp_path / "detections.png").shape == (488, 1380, 3)


def test_the_demo_leaves_someones_own_dataset_alone(tmp_path):
    Dataset.create(tmp_path / "dataset").close()
    with pytest.raises(demo.DemoError, match="new folder"):
        demo.demo(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["dataset"]
