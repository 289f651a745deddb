import json

import cv2
import pytest

from acquisition.store import Dataset
from viewsphere import experiment
from viewsphere.simulated_suite import render_tests, render_views, simulated_objects
from viewsphere_core.errors import ViewsphereError


def test_the_sweep_resumes_and_notices_changed_views(run, dataset, tests, teach, tmp_path, monkeypatch):
    trained, train = [], experiment.train
    monkeypatch.setattr(experiment, "train", lambda *args, **named: trained.append(named) or train(*args, **named))
    command = ("experiment", tmp_path / "out", "--dataset", dataset, "--tests", tests, "--configs", "dense")
    status, out, _ = run(*command, "--steps", 30, "--json")
    assert status == 0 and json.loads(out) == json.loads((tmp_path / "out/results.json").read_text())
    assert [(row["config"], row["views"], row["classified"]) for row in json.loads(out)["measurements"]] == [
        ("default", 24, 80),
        ("paper", 24, 80),
    ]
    _, out, err = run(*command, "--steps", 30, 45)
    assert len(trained) == 4 and "60°" in out and "45°" not in out and "do not thin to 45°" in err
    assert cv2.imread(str(tmp_path / "out/curves.png")).std() > 0
    teach(dataset, "blue")
    monkeypatch.setattr("recognition.evaluation.plots.as_png", lambda figure: b"")
    run(*command, "--steps", 30)
    assert len(trained) == 6 and not any((tmp_path / "out/models").iterdir())


def test_surf_runs_only_when_named():
    assert len(experiment.choose_configs()) == 6
    assert experiment.choose_configs(["sparse:*surf", "dense:p*"]) == [("sparse", "surf"), ("dense", "paper")]
    with pytest.raises(ViewsphereError, match="dense:paper"):
        experiment.choose_configs(["dense:papre"])


def test_the_simulator_gives_views_and_the_three_backgrounds(tmp_path):
    objects = simulated_objects(1)
    with Dataset.create(tmp_path / "views") as dataset:
        for _ in range(2):
            render_views(dataset, objects, 90)
        assert len(dataset.views(objects[0].name)) == 4 * 2 * 2
    folders = render_tests(tmp_path, objects, 1)
    assert [folder.name for folder in folders] == ["plain", "weak", "strong"]
    assert json.loads((folders[2] / "truth.json").read_text())["0000.png"][0]["object"] == objects[0].name
