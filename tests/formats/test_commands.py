import json
from pathlib import Path

import pytest

from viewsphere.cli import main


@pytest.fixture
def run(folder, capsys, monkeypatch):
    """Runs a command beside the dataset `data`, checks its exit status, and returns what it printed."""

    def run(command, status=0):
        assert main(command.split()) == status
        return capsys.readouterr()

    monkeypatch.chdir(folder.parent)
    run("import views data")
    return run


def counts(run, dataset="data"):
    objects = json.loads(run(f"dataset info {dataset} --json").out)["objects"]
    return {name: entry["views"] for name, entry in objects.items()}


def test_editing_from_the_command_line(run):
    run("dataset rename data théière pot")
    run("dataset symmetry data pot round")
    run("dataset calibrate data --intrinsics 40,40,8,6 --distance 300 --object pot")
    assert run("dataset info data").out.splitlines()[2].split()[-2:] == ["yes", "round"]
    run("dataset remove data --views 1")
    run("dataset remove data --object pot")
    assert counts(run) == {"mug": 1} and "pot" in run("dataset removed data").out
    run("dataset undo data")
    run("dataset purge data")
    assert "no removal" in run("dataset undo data", 1).err
    run("dataset merge all data")
    assert counts(run, "all") == {"mug": 1, "pot": 1}


def test_damage_fails_verify_until_it_is_set_aside(run):
    assert json.loads(run("dataset verify data --json").out) == {"ok": True, "damage": []}
    file = Path(json.loads(run("dataset views data mug --json").out)[1]["file"])
    file.write_bytes(b"")
    printed = run("dataset verify data --json", 1)
    assert json.loads(printed.out)["damage"][0]["view"]["azimuth"] == 22.5 and file.name in printed.err
    assert json.loads(run("dataset review data --json").out)["objects"]["mug"]["suspects"][0]["id"] == 2
    run("dataset set-aside data")
    assert "Added 1 views" in run("import views data").out
    assert "All 3 views are whole" in run("dataset verify data").out


def test_an_export_without_calibration_says_what_it_assumed(run):
    assert "camera is assumed" in run("export data out --format nerfstudio --object mug").err
    assert [path.parent.name for path in Path("out").glob("*/transforms.json")] == ["mug"]
