import json
import shutil

import numpy as np
import pytest
import trimesh

import viewsphere
from acquisition.store import NewView, frames_of
from benchmarks.picking import pose
from recognition.labelling import Labelling
from viewsphere_core.framing import CameraPose
from viewsphere_core.geometry import separation
from viewsphere_core.pose import Pose
from viewsphere_core.transform import ObjectFrames, Transform

NAME = "obj_000009"


def apart(first, second):
    """In millimetres and degrees. Either may be a pose's JSON."""
    a, b = (Transform.of(x["rotation"], x["translation_mm"]) if isinstance(x, dict) else x for x in (first, second))
    return float(np.linalg.norm(a.matrix[:3, 3] - b.matrix[:3, 3])), float(
        separation(a.matrix[:3, :3], b.matrix[:3, :3])
    )


def same(first, second):
    return max(apart(first, second)) < 0.1


@pytest.fixture
def moved(part, tmp_path, run):
    """The part's model, after its user has set another frame."""
    dataset, model = (shutil.copytree(each, tmp_path / each.name) for each in (part.dataset, part.model))
    assert run("dataset", "frame", dataset, NAME, "--origin=-20,5,300,0,0,90", "--grasp", "tip=0,0,0.01,m,rpy")[0] == 0
    assert viewsphere.train(dataset, model).trained == []
    return model


def test_a_mesh_keeps_its_origin_axes_and_unit(part):
    (found,) = viewsphere.Model.load(part.model).recognize(
        viewsphere.read_picture(part.picture), viewsphere.Search(intrinsics=part.lens)
    )
    assert np.less(apart(found.pose, part.truth), (15, 3)).all()
    assert np.less(apart(found.grasps["head"], part.in_camera @ pose(mm=(0, 30, 50))), (15, 3)).all()
    assert found.base is None


def test_a_users_frame_moves_results_but_neither_grasp_points_nor_bop_files(part, moved, run, tmp_path):
    answers, rows = [], []
    for model in (part.model, moved):
        line = run(
            "recognize", model, part.picture, "--intrinsics", part.typed_lens, "--json", "--bop", tmp_path / "a.csv"
        )[1]
        answers += json.loads(line)["detections"]
        rows.append(
            [np.array(cell.split(), float) for cell in (tmp_path / "a.csv").read_text().splitlines()[1].split(",")[4:6]]
        )
    before, after = (Transform.of(each["rotation"], each["translation_mm"]) for each in answers)
    assert same(after, before @ pose((0, 0, 90), (-20, 5, 300)))
    assert same(answers[0]["grasps"]["head"], answers[1]["grasps"]["head"])
    assert same(answers[1]["grasps"]["tip"], after @ pose(mm=(0, 0, 10)))
    bounds = [each["uncertainty"]["mm"] for each in (answers[1], answers[1]["grasps"]["tip"])]
    assert bounds[0] == pytest.approx(bounds[1], rel=0.1)
    assert answers[0]["grasps"]["head"]["uncertainty"] == answers[1]["grasps"]["head"]["uncertainty"]
    assert answers[0]["grasps"]["head"]["uncertainty"]["mm"] < min(answers[0]["uncertainty"]["mm"], bounds[0])
    assert all(same(Transform.of(*row), before) for row in rows)
    assert same(viewsphere.read_pose([*after.translation_mm, *answers[1]["quaternion_xyzw"]], "mm,xyzw"), after)


def test_the_outline_comes_on_request_and_text_shows_the_grasp(part, run):
    (found,) = json.loads(run("recognize", part.model, part.picture, "--json", "--outline")[1])["detections"]
    outline = np.array(found["outline"])
    assert [*outline.min(axis=0), *np.ptp(outline, axis=0)] == pytest.approx(found["box"], abs=1.5)
    assert (
        "grasp head, in the camera: (" in run("recognize", part.model, part.picture, "--intrinsics", part.typed_lens)[1]
    )


def test_live_results_come_in_the_same_frames(part, moved):
    image, camera = viewsphere.read_picture(part.picture), pose((10, 170, 0), (500, 0, 800))
    search = viewsphere.Search(intrinsics=part.lens, camera_pose=camera)
    (still,) = viewsphere.Model.load(moved).recognize(image, search)
    *_, last = viewsphere.watch(moved, [image] * 3, search)
    found = last.tracks[0].detection
    assert np.less(apart(found.pose, still.pose), (8, 1.5)).all()
    assert found.uncertainty.mm == pytest.approx(still.uncertainty.mm, rel=0.3)
    assert same(found.base, camera @ found.pose) and same(found.base.grasps["tip"], camera @ found.grasps["tip"])
    assert len(last.as_json(outline=True)["detections"][0]["outline"]) > 20


def test_a_length_keeps_the_middle_as_origin_and_undo_brings_a_frame_back(part, tmp_path):
    part.save(tmp_path / "duck.glb", 1.0)
    with viewsphere.Dataset.create(tmp_path / "dataset") as dataset:
        viewsphere.import_views(tmp_path / "duck.glb", dataset, step=180, unit="mm")
        kept = frames_of(dataset, "duck")
        assert same(kept.origin, part.in_file.inverse) and kept.mesh == kept.origin
        length = float(np.ptp(part.mesh.vertices, axis=0).max())
        viewsphere.import_views(tmp_path / "duck.glb", dataset, step=180, length=2 * length)
        doubled = Transform.of(kept.mesh.rotation, np.multiply(kept.mesh.translation_mm, 2))
        assert frames_of(dataset, "duck").origin == Transform() and same(frames_of(dataset, "duck").mesh, doubled)
        dataset.undo()
        assert frames_of(dataset, "duck") == kept
        with pytest.raises(viewsphere.ViewsphereError, match="Check its unit"):
            viewsphere.import_views(tmp_path / "duck.glb", dataset, unit="m")


def test_frames_go_with_a_folder_export_and_a_merge(part, tmp_path):
    viewsphere.export_views(part.dataset, tmp_path / "views")
    viewsphere.import_views(tmp_path / "views", tmp_path / "again")
    with viewsphere.Dataset.open(part.dataset) as own, viewsphere.Dataset.create(tmp_path / "merged") as merged:
        merged.merge(own)
        with viewsphere.Dataset.open(tmp_path / "again") as again:
            assert frames_of(again, NAME) == frames_of(merged, NAME) == frames_of(own, NAME) != ObjectFrames()


def test_the_shape_is_exported_in_the_frame_of_the_results(part, run, tmp_path):
    assert "in millimetres" in run("export", part.model, tmp_path, "--format", "mesh")[1]
    mesh, true = trimesh.load_mesh(tmp_path / f"{NAME}.ply"), part.in_file.points(part.mesh.vertices)
    assert abs(mesh.bounds - [true.min(axis=0), true.max(axis=0)]).max() < 5
    red, _, blue, _ = np.median(mesh.visual.vertex_colors, axis=0)
    assert red > blue + 60  # a yellow duck


def test_labelled_tests_are_judged_in_millimetres_through_a_camera(part, moved, tmp_path):
    labelling = viewsphere.Model.load(moved).labelling(NAME)
    seen = Pose.from_camera(
        np.array(part.in_camera.rotation), np.array(part.in_camera.translation_mm), part.lens, labelling.rig[0]
    )
    shutil.copy(part.picture, tmp_path)
    (tmp_path / "truth.json").write_text(
        json.dumps({part.picture.name: [{"object": NAME, **Labelling().labels(seen)}]})
    )
    by_labels = viewsphere.evaluate(moved, tmp_path, viewsphere.Search(intrinsics=part.lens)).figures()
    by_poses = viewsphere.evaluate(moved, bop_scenes(part, tmp_path / "bop", part.truth, {})).figures()
    assert by_labels["median_mm"] == pytest.approx(by_poses["median_mm"], abs=0.3)
    assert "median_mm" not in viewsphere.evaluate(moved, tmp_path).figures()


def test_a_view_with_its_own_pose_is_judged_where_it_lies(part, tmp_path):
    own = CameraPose.of(part.lens, part.in_camera.rotation, part.in_camera.translation_mm)
    with viewsphere.Dataset.create(tmp_path / "dataset") as dataset:
        file, _ = dataset.put_picture(viewsphere.read_picture(part.picture))
        dataset.add_views([NewView(NAME, 0, 0, "", 640, 480, file, pose=own)])
        figures = viewsphere.evaluate(part.model, dataset).figures()
    assert figures["median_pixels"] < 2 and figures["median_degrees"] < 4


def test_a_model_from_before_keeps_its_frame(request):
    model = viewsphere.Model.load(request.config.rootpath / "tests/fixtures/format-1/model")
    assert [model.frames(name) for name in model.objects] == [ObjectFrames()] * 2


def test_grasp_points_are_listed_and_removed_and_need_a_size(part, tmp_path, run):
    dataset = shutil.copytree(part.dataset, tmp_path / "dataset")
    run("dataset", "frame", dataset, NAME, "--origin", "1,2,3", "--grasp", "side=4,5,6", "--remove", "head")
    shown = json.loads(run("dataset", "frame", dataset, NAME, "--json")[1])
    assert {name: each["translation_mm"] for name, each in shown["grasps"].items()} == {"side": [4, 5, 6]}
    assert "It has: side" in run("dataset", "frame", dataset, NAME, "--remove", "head")[2]
    viewsphere.import_views(part.file, dataset, step=180)
    assert "size of 'duck' is unknown" in run("dataset", "frame", dataset, "duck", "--origin", "1,2,3")[2]


def bop_scenes(part, root, truth, info):
    scene = root / "test/000003"
    (scene / "rgb").mkdir(parents=True)
    (root / "models").mkdir()
    shutil.copy(part.picture, scene / "rgb/000007.png")
    poses = [{"obj_id": 9, "cam_R_m2c": np.ravel(truth.rotation).tolist(), "cam_t_m2c": truth.translation_mm}]
    poses.append(poses[0] | {"obj_id": 2})
    (scene / "scene_gt.json").write_text(json.dumps({7: poses, 8: poses}))
    (scene / "scene_camera.json").write_text(
        json.dumps({n: {"cam_K": part.lens.matrix.ravel().tolist()} for n in (7, 8)})
    )
    (root / "models/models_info.json").write_text(json.dumps({9: {"size_x": 150} | info}))
    return root


def test_bop_scenes_are_judged_in_millimetres_in_the_users_frame(part, moved, run, tmp_path):
    root = bop_scenes(part, tmp_path / "bop", part.truth, {})
    line = run("recognize", moved, root / "test/000003/rgb", "--intrinsics", part.typed_lens, "--json")[1]
    mm, degrees = apart(json.loads(line)["detections"][0], part.truth @ pose((0, 0, 90), (-20, 5, 300)))
    (tmp_path / "answers").write_text(line)
    stated = json.loads(line)["detections"][0]["uncertainty"]
    for place, *options in [(root,), (root / "test",), (root / "test/000003", "--answers", tmp_path / "answers")]:
        figures = json.loads(run("evaluate", moved, place, "--json", *options)[1])
        assert (figures["images"], figures["localized"]) == (1, 100) and "1 frames" in figures["notes"][0]
        assert (figures["median_mm"], figures["median_degrees"]) == pytest.approx((mm, degrees), abs=0.15)
        assert figures["covered"] == 100 * (mm < stated["mm"] and degrees < stated["degrees"])
        assert figures["median_stated_mm"] == pytest.approx(stated["mm"], abs=0.06)
    for bound, covered in [(mm + 1, 100), (mm / 2, 0)]:
        changed = json.loads(line)
        changed["detections"][0]["uncertainty"] = {"mm": bound, "degrees": 10}
        (tmp_path / "answers").write_text(json.dumps(changed))
        assert viewsphere.evaluate(moved, root, answers=tmp_path / "answers").figures()["covered"] == covered
    assert "--bop-ids" in run("evaluate", moved, root, "--bop-ids", f"{NAME}=4")[2]
    (root / "test/000003/scene_gt.json").unlink()
    assert "no truth to test against" in run("evaluate", moved, root / "test")[2]


def test_bops_symmetries_are_no_error(part, tmp_path):
    flip = part.in_file @ pose((180, 0, 0)) @ part.in_file.inverse
    spin = part.in_file @ pose((0, 0, 50)) @ part.in_file.inverse
    axis = {"axis": np.array(part.in_file.rotation)[:, 2].tolist(), "offset": part.in_file.translation_mm}
    info = {"symmetries_discrete": [flip.matrix.ravel().tolist()], "symmetries_continuous": [axis]}
    plain, twin, wrong = (
        viewsphere.evaluate(part.model, bop_scenes(part, tmp_path / str(number), *case)).figures()
        for number, case in enumerate([(part.truth, {}), (part.truth @ spin @ flip, info), (part.truth @ spin, {})])
    )
    assert twin["median_degrees"] <= plain["median_degrees"] + 0.2 < 3 and twin["median_mm"] < plain["median_mm"] + 3
    assert wrong["localized"] == 0 and wrong["median_mm"] > 100


@pytest.mark.parametrize("option", ["--expect", "--objects"])
def test_a_list_that_swallows_the_arguments_says_so(run, option):
    status, _, message = run("recognize", option, "mug", "model", "a.png")
    assert status == 2 and f"{option} took all 3 words" in message
