import json
import re
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest

from acquisition.formats import import_views
from acquisition.store import Dataset
from recognition.detection import Detection
from recognition.evaluation.cases import Instance
from recognition.evaluation.page import as_html
from recognition.evaluation.scoring import judge, rotation_error
from recognition.evaluation.summary import Rate
from recognition.model.opened import Model
from recognition.model.training import train
from viewsphere import evaluation, labelled
from viewsphere.evaluation import evaluate

REFEREE = Path(__file__).parents[3] / "shared/referee"


def found(name="mug", x=0, azimuth=0, elevation=30, score=0.9):
    return Detection(name, score, x, 0, azimuth, elevation, 0, 1, (0, 0, 9, 9))


def truth(name="mug", x=0, azimuth=0, **more):
    return Instance(object=name, x=x, y=0, azimuth=azimuth, elevation=30, **more)


def write_answers(path, answers):
    path.write_text(
        "\n".join(json.dumps({"image": f"/a/{name}", "ms": 1, "detections": each}) for name, each in answers.items())
    )
    return path


def test_rates_confusions_and_failures(run, model, tests):
    status, out, _ = run("evaluate", model, tests, "--json")
    report = json.loads(out)
    assert status == 0
    assert [report[name] for name in ("images", "classified", "localized", "precision", "false_alarm")] == [
        6,
        80,
        80,
        80,
        0,
    ]
    assert report["confusion"] == {"labels": ["green", "red", None], "matrix": [[2, 1, 0], [0, 2, 0], [0, 0, 1]]}
    assert report["failures"] == ["4.png"] and report["objects"]["red"]["classified"]["count"] == 2
    assert re.search(r"classified +80.0% +37.6 to +96.4 +4/5", run("evaluate", model, tests)[1])


def test_wilson_intervals_match_the_published_examples():
    assert Rate(81, 263).interval == pytest.approx((25.53, 36.62), abs=0.01)  # Newcombe 1998
    assert Rate(0, 20).interval == pytest.approx((0, 16.11), abs=0.01)


def test_the_truth_as_the_answer_scores_100_with_repeats_and_across_360(model, tests, tmp_path):
    one = {"object": "red", "x": 20, "y": 5, "azimuth": 0, "elevation": 90, "roll": -180}
    labels = {"0.png": [one, one | {"x": 26, "azimuth": 120}], "1.png": [one], "2.png": []}
    (tests / "truth.json").write_text(json.dumps(labels))
    turned = {name: [each | {"azimuth": each["azimuth"] + 360} for each in reversed(labels[name])] for name in labels}
    figures = evaluate(model, tests, answers=write_answers(tmp_path / "answers.jsonl", turned)).figures()
    assert [figures[name] for name in ("classified", "localized", "precision", "false_alarm")] == [100, 100, 100, 0]


def test_symmetry_excuses_only_turns_of_the_table():
    assert rotation_error(truth(), found(azimuth=175)) == pytest.approx(175)
    assert rotation_error(truth(), found(azimuth=175), "half-turn") == pytest.approx(5)
    assert rotation_error(truth(), found(azimuth=90), "half-turn") == pytest.approx(90)
    assert rotation_error(truth(symmetry="round"), found(azimuth=77, elevation=50)) == pytest.approx(20)


def test_symmetry_is_declared_by_option_or_in_the_dataset(run, model, dataset, tests):
    (tests / "truth.json").write_text(json.dumps({"0.png": [{"object": "red", "x": 40, "y": 50, "azimuth": 180}]}))
    assert evaluate(model, tests).figures()["localized"] == 0
    assert json.loads(run("evaluate", model, tests, "--json", "--symmetry", "red=half-turn")[1])["localized"] == 100
    assert "knows no 'rde'" in run("evaluate", model, tests, "--symmetry", "rde=round")[2]
    with Dataset.open(dataset) as opened:
        opened.set_symmetry("red", "round")
    train(dataset, model)
    assert evaluate(model, tests).figures()["localized"] == 100


def test_guessing_again_earns_nothing():
    verdicts = judge([truth(), truth("cup", 50)], [found(x=99), found(score=0.5), found("jug", 50)], {}, crowded=True)
    assert [(verdict.classified, verdict.named) for verdict in verdicts] == [(False, None), (False, "jug")]


@pytest.mark.skipif(not REFEREE.is_dir(), reason="the referee is not beside the repository")
@pytest.mark.parametrize("most", [1, 3])
def test_agrees_with_the_referee(model, tests, tmp_path, most):
    rng, labels, answers = np.random.default_rng(most), {}, {}
    for number in range(150):
        name = f"n{number}.png"
        (tests / name).write_bytes((tests / "0.png").read_bytes())
        labels[name], answers[name] = [], []
        for object in rng.permutation(["a", "b", "c"])[: rng.integers(most + 1)]:
            pose = dict(zip(("x", "y", "azimuth", "elevation", "roll"), rng.uniform(0, 90, 5), strict=True))
            flags = {"optional": bool(rng.random() < 0.2), "half_turn_symmetric": bool(rng.random() < 0.3)}
            labels[name].append({"object": object, "tolerance": 10, **pose, **flags})
            for _ in range(rng.integers(3)):
                guess = {key: value + rng.normal(0, 6) for key, value in pose.items()}
                guess["azimuth"] += 180 * (rng.random() < 0.3)
                answers[name].append({"object": object, "score": rng.random(), **guess})
        if rng.random() < 0.3:
            answers[name].append(
                {"object": "a", "score": rng.random(), "x": 9, "y": 9, "azimuth": 0, "elevation": 0, "roll": 0}
            )
    (tests / "truth.json").write_text(json.dumps(labels))
    lines = write_answers(tmp_path / "answers.jsonl", answers)
    theirs = json.loads(subprocess.check_output([sys.executable, "-B", REFEREE / "score.py", tests, lines]))
    ours = evaluate(model, tests, answers=lines).figures()
    assert 10 < theirs["localized"] < 90 and theirs == {name: ours[name] for name in theirs}


def test_a_folder_of_views_is_tested_without_the_trained_ones(model, tmp_path, paint):
    rows = [("red", 0), ("red", 15), ("green", 45), ("blue", 0)]
    for name, azimuth in rows:
        cv2.imwrite(str(tmp_path / f"{name}{azimuth}.png"), paint((name, 47.5, 47.5, azimuth)))
    (tmp_path / "poses.csv").write_text("file,object,azimuth\n" + "".join(f"{n}{a}.png,{n},{a}\n" for n, a in rows))
    result = evaluate(model, tmp_path)
    assert [outcome.case.name for outcome in result.outcomes] == ["red15.png", "green45.png", "blue0.png"]
    assert (result.rates["localized"], result.rates["false_alarm"]) == (Rate(2, 2), Rate(0, 1))
    assert "1 pictures are left out" in result.notes[0]


def test_a_training_picture_is_known_again_after_resizing_and_compression(model, tmp_path, paint):
    taught = paint(("red", 47.5, 47.5, 0))
    pictures = {
        "compressed": (taught, 0),
        "halved": (cv2.resize(taught, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA), 360),
        "moved": (paint(("red", 49.5, 47.5, 0)), 0),
        "relit": (paint(("red", 47.5, 47.5, 0), backdrop=20), 0),
        "turned": (paint(("red", 47.5, 47.5, 1)), 1),
    }
    for name, (picture, _) in pictures.items():
        cv2.imwrite(str(tmp_path / f"{name}.jpg"), picture, [cv2.IMWRITE_JPEG_QUALITY, 60])
    rows = "".join(f"{name}.jpg,red,{azimuth}\n" for name, (_, azimuth) in pictures.items())
    (tmp_path / "poses.csv").write_text(f"file,object,azimuth\n{rows}")
    assert [each.case.name for each in evaluate(model, tmp_path).outcomes] == ["moved.jpg", "relit.jpg", "turned.jpg"]


@pytest.mark.parametrize(("view_step", "count"), [(None, 4), (60, 12)])
def test_views_are_held_out_of_a_dataset(dataset, tmp_path, monkeypatch, view_step, count):
    train(dataset, tmp_path / "model", view_step=view_step)
    manifest, run_cases, seen = (tmp_path / "model/model.json").read_bytes(), evaluation.run_cases, []

    def spy(model, cases, *others, **named):
        seen.extend(model.trained_on(case.digest) for case in cases)
        return run_cases(model, cases, *others, **named)

    monkeypatch.setattr(evaluation, "run_cases", spy)
    assert evaluate(tmp_path / "model", dataset).rates["localized"] == Rate(count, count)
    assert seen == [False] * count and (tmp_path / "model/model.json").read_bytes() == manifest


def test_another_lamp_does_not_make_a_trained_pose_new(model, dataset, paint):
    with Dataset.open(dataset) as opened:
        for azimuth in (30, 45):
            opened.add_view(
                "red", paint(("red", 47.5, 47.5, azimuth), backdrop=20), azimuth=azimuth, elevation=0, illumination="b"
            )
        assert [view.azimuth for view in labelled.unseen_views(opened, opened.views("red"), Model.load(model))] == [45]


def test_a_damaged_picture_is_reported_and_the_rest_are_tested(run, model, tests):
    (tests / "4.png").write_text("not a picture")
    status, out, err = run("evaluate", model, tests, "--json")
    assert (status, json.loads(out)["images"], "4.png" in err) == (1, 5, True)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"0.png": [{"object": "red", "x": 1, "y": NaN, "azimuth": 0}]}', "['0.png'][0]['y']"),
        ('{"0.png": [{"object": "red"}]}', "required"),
        ('{"../dataset/index.sqlite": []}', "outside"),
        ("[" * 100_000, "Invalid JSON"),
        ("{}", "no test pictures"),
    ],
    ids=["nan", "missing", "outside", "nested", "empty"],
)
def test_bad_truth_gets_one_message(run, model, tests, text, cause):
    (tests / "truth.json").write_text(text)
    status, out, err = run("evaluate", model, tests)
    assert (status, out, err.count("\n")) == (1, "", 1) and cause in err


def test_the_page_stands_alone_and_keeps_names_as_text(run, model, tests, tmp_path):
    hostile = "<b>$x^$ 杯"
    (tests / "truth.json").write_text(json.dumps({"0.png": [{"object": hostile, "x": 1, "y": 1, "azimuth": 0}]}))
    assert run("evaluate", model, tests, "--html", tmp_path / "page.html")[0] == 0
    page = (tmp_path / "page.html").read_text("utf-8")
    assert "<b>" not in page and "&lt;b&gt;$x^$ 杯: taken for red" in page
    assert re.findall(r'(?:src|href)="(.{10})', page) == ["data:image"] * 5


def test_the_page_of_strangers_alone(model, tests):
    (tests / "truth.json").write_text('{"5.png": []}')
    assert "There are none" in as_html(evaluate(model, tests))


def test_a_bop_frame_that_views_were_cut_from_is_left_out_and_a_crop_is_tested(tmp_path, paint):
    for split, frames in (("train", (0,)), ("test", (0, 1))):
        scene = tmp_path / "bop" / split / "000001"
        (scene / "rgb").mkdir(parents=True)
        for frame in frames:
            cv2.imwrite(str(scene / f"rgb/{frame:06}.png"), paint(("red", 68, 51, 90 * frame), size=(160, 120)))
        pose = {"obj_id": 1, "cam_R_m2c": [1, 0, 0, 0, 0, -1, 0, 1, 0], "cam_t_m2c": [0, 0, 700]}
        (scene / "scene_gt.json").write_text(json.dumps(dict.fromkeys(frames, (pose,))))
        camera = {"cam_K": [500, 0, 68, 0, 500, 51, 0, 0, 1]}
        (scene / "scene_camera.json").write_text(json.dumps(dict.fromkeys(frames, camera)))
    import_views(tmp_path / "bop", tmp_path / "cut")
    train(tmp_path / "cut", tmp_path / "model")
    result = evaluate(tmp_path / "model", tmp_path / "bop")
    assert ([each.case.name for each in result.outcomes], result.errors) == (["test/000001/rgb/000001.png"], [])
