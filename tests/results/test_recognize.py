import json
import shutil
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest

from recognition import bop_results
from recognition.batch import Result, recognize_all
from recognition.detection import Detection, Search
from recognition.drawing import draw
from viewsphere_core.camera import Intrinsics
from viewsphere_core.errors import ViewsphereError


def test_train_reports_warnings_and_what_it_reused(run, dataset, teach, tmp_path):
    status, out, err = run("train", dataset, tmp_path / "model")
    assert (status, "Trained (2): green, red" in out, "'green' is hard to see" in err) == (0, True, True)
    teach(dataset, "blue")
    _, out, _ = run("train", dataset, tmp_path / "model")
    assert "Trained (1): blue" in out and "reused (2): green, red" in out
    assert "of 18 views" in run("train", dataset, tmp_path / "thin", "--view-step", 60)[1]


@pytest.mark.parametrize("threads", [1, 3])
def test_a_batch_is_answered_in_order_past_an_unreadable_picture(run, model, tests, threads):
    (tests / "2.png").write_bytes((tests / "2.png").read_bytes()[:60])
    (tests / "._0.png").write_text("a hidden file")
    status, out, err = run("recognize", model, tests, "--json", "--threads", threads)
    rows = [json.loads(line) for line in out.splitlines()]
    assert [Path(row["image"]).name for row in rows] == ["0.png", "1.png", "3.png", "4.png", "5.png"]
    assert [[found["object"] for found in row["detections"]] for row in rows] == [
        ["red"],
        ["green"],
        ["green"],
        ["red"],
        [],
    ]
    assert set(rows[0]["detections"][0]) == {
        "object",
        "score",
        "x",
        "y",
        "azimuth",
        "elevation",
        "roll",
        "scale",
        "box",
    }
    assert status == 1 and err.count("\n") == 1 and "2.png" in err


def test_text_output_and_an_empty_folder(run, model, tests, tmp_path):
    (tmp_path / "empty").mkdir()
    status, out, err = run("recognize", model, tests / "0.png", tests / "5.png", tmp_path / "empty")
    assert "red  score 0.99" in out and "no known object" in out
    assert status == 1 and "holds no pictures" in err


@pytest.mark.parametrize(
    "options", [("--threads", 0), ("--max-objects", -1), ("--max-roll", "nan"), ("--sizes", 0, 5), ("--bop", "x.csv")]
)
def test_wrong_usage(run, options):
    assert run("recognize", "model", "a.png", *options)[0] == 2


def test_options_reach_the_search_and_no_query_is_used_to_warm_up(run, model, tests, monkeypatch):
    calls = []
    monkeypatch.setattr(
        "recognition.model.opened.Model.recognize", lambda _, image, search: calls.append((image, search)) or []
    )
    options = ("--closed-set", "--max-objects", 2, "--max-roll", 20, "--sizes", 30, 60, "--intrinsics", "5,6,7,8")
    run("recognize", model, tests / "0.png", *options)
    (warming, _), (query, search) = calls
    assert warming.shape != query.shape
    assert search == Search(
        closed_set=True, max_objects=2, max_roll=20, sizes=(30, 60), intrinsics=Intrinsics(5, 6, 7, 8)
    )


def test_a_long_batch_is_not_decoded_ahead():
    class Blind:
        def recognize(self, image, search):
            return []

    decoded = []
    results = recognize_all(Blind(), [(str(n), lambda: decoded.append(1)) for n in range(1000)], Search(), threads=2)
    next(results)
    results.close()
    assert len(decoded) < 20


def test_drawings_replace_neither_an_original_nor_each_other(run, model, tests, tmp_path):
    shutil.copytree(tests, tmp_path / "more")
    original = (tests / "0.png").read_bytes()
    assert run("recognize", model, tests / "0.png", tmp_path / "more/0.png", "--draw", tests)[0] == 0
    assert len(list(tests.glob("*.drawn.jpg"))) == 2 and (tests / "0.png").read_bytes() == original
    assert cv2.absdiff(cv2.imread(str(tests / "0.drawn.jpg")), cv2.imread(str(tests / "0.png"))).mean() > 5


def test_axes_follow_the_pose():
    blank = np.zeros((200, 200, 3), np.uint8)
    upright, rolled = (
        draw(blank, [Detection("é", 1, 100, 100, 0, 0, roll, 1, (50, 50, 100, 100))]) for roll in (0, 90)
    )
    red, blue = 2, 0
    assert (upright[100, 125].argmax(), upright[75, 100].argmax()) == (red, blue)
    assert (rolled[75, 100].argmax(), rolled[100, 75].argmax()) == (red, blue)
    assert not blank.any()


def test_bop_file(run, model, tests, tmp_path):
    scene = tmp_path / "000002/rgb"
    scene.mkdir(parents=True)
    shutil.copy(tests / "0.png", scene / "000036.png")
    options = ("--intrinsics", "500,500,48,48", "--bop", tmp_path / "out.csv")
    assert "--bop-ids green=1 red=2" in run("recognize", model, scene, *options)[2]
    assert not run("recognize", model, scene, *options, "--bop-ids", "red=5", "green=8")[2]
    header, row = (line.split(",") for line in (tmp_path / "out.csv").read_text().splitlines())
    assert header == ["scene_id", "im_id", "obj_id", "score", "R", "t", "time"]
    assert (row[:3], len(row[4].split())) == (["2", "36", "5"], 9)
    assert [float(value) for value in row[5].split()] == pytest.approx([-11.2, 2.8, 700], abs=1)
    assert "green, red" in run("recognize", model, scene, *options, "--bop-ids", "red=5")[2]


def test_outputs_replace_only_what_was_made_here(run, model, tests, tmp_path):
    drawing, table, page = tmp_path / "out/0.drawn.jpg", tmp_path / "out/a.csv", tmp_path / "out/a.html"
    recognize = ("recognize", model, tests / "0.png", "--intrinsics", "500,500,48,48", "--bop", table)
    assert [run(*recognize, "--draw", drawing.parent)[0] for _ in range(2)] == [0, 0]
    for path, command in [
        (drawing, (*recognize, "--draw", drawing.parent)),
        (table, recognize),
        (page, ("evaluate", model, tests, "--html", page)),
    ]:
        path.write_text("mine")
        status, _, message = run(*command)
        assert (status, path.read_text()) == (1, "mine") and f"{path} is in the way" in message


def test_one_odd_name_renumbers_no_other_picture():
    pictures = [Path("000002/rgb/preview.png"), Path("000002/rgb/000036.png"), Path("0.png")]
    assert list(bop_results.image_ids(pictures).values()) == [(0, 1), (2, 36), (0, 0)]
    with pytest.raises(ViewsphereError, match="same BOP scene and image"):
        bop_results.image_ids([*pictures, Path("000002/gray/000036.png")])
    with pytest.raises(ViewsphereError, match="of its own"):
        bop_results.object_ids(["a", "b"], {"a": "1", "b": "01"})


def test_bop_numbers_never_collide_and_poses_need_millimetres():
    assert set(bop_results.image_ids([Path("a/1.png"), Path("b/1.png")]).values()) == {(0, 0), (0, 1)}
    with pytest.raises(ViewsphereError, match="calibration"):
        bop_results.rows(
            Result("a", 1, [Detection("mug", 1, 0, 0, 0, 0, 0, 1, (0, 0, 1, 1))]), (0, 0), {"mug": 1}, None
        )


def test_parsing_commands_loads_no_numpy():
    code = "import sys, viewsphere.cli; viewsphere.cli.parser(); sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parents[2]).returncode == 0
