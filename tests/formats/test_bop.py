import json
from dataclasses import replace

import cv2
import numpy as np
import pytest
import trimesh

from acquisition.formats import import_views
from acquisition.store import DatasetError
from simulators.objects import load_object
from simulators.render import Light, Viewpoint, expose, filled, render
from viewsphere_core.camera import Intrinsics
from viewsphere_core.geometry import rotation

LENS = Intrinsics(620, 600, 330, 235)
# Azimuth, elevation and roll along the line of sight, and the position.
PLACES = [(30, 20, 40, (-250, 120, 900)), (200, 55, -130, (260, -180, 1200)), (310, 5, 0, (20, 10, 600))]


def draw(mesh, turn, position, lens, size):
    unshaded = replace(mesh, normals=0 * mesh.normals)  # shading depends on how the camera is turned
    layer = render(unshaded, Viewpoint(turn, tuple(position), lens, size), [Light((0, 0, -1), diffuse=0, ambient=1)])
    scene = filled(size, 40)
    layer.lay_over(scene)
    return expose(scene, np.random.default_rng(0), 0), layer.full_coverage(size) >= 0.5


def write_scene(scene, places, *, masks=True):
    truth = {}
    for folder in ("rgb", "mask_visib") if masks else ("rgb",):
        (scene / folder).mkdir(parents=True)
    for number, (*angles, position) in enumerate(places, 3):
        ray = np.array(position) / np.linalg.norm(position)
        axis = np.cross((0, 0, 1), ray)
        turn = cv2.Rodrigues(axis / np.linalg.norm(axis) * np.arccos(ray[2]))[0] @ rotation(*angles)
        image, mask = draw(load_object("duck"), turn, position, LENS, (640, 480))
        cv2.imwrite(str(scene / f"rgb/{number:06}.png"), image)
        if masks:
            cv2.imwrite(str(scene / f"mask_visib/{number:06}_000000.png"), mask * np.uint8(255))
        truth[number] = [{"obj_id": 9, "cam_R_m2c": turn.ravel().tolist(), "cam_t_m2c": position}]
    (scene / "scene_gt.json").write_text(json.dumps(truth))
    (scene / "scene_camera.json").write_text(json.dumps({key: {"cam_K": [*LENS.matrix.flat]} for key in truth}))


def assert_views_are_what_the_rig_would_take(dataset):
    camera, views = dataset.calibration("obj_000009"), dataset.views("obj_000009")
    assert np.allclose([(view.azimuth, view.elevation) for view in views], [place[:2] for place in PLACES])
    for view in views:
        size, turn = (view.width, view.height), rotation(view.azimuth, view.elevation)
        assert (camera.intrinsics.cx, camera.intrinsics.cy) == ((view.width - 1) / 2, (view.height - 1) / 2)
        image, mask = draw(load_object("duck"), turn, camera.pivot_mm, camera.intrinsics, size)
        found = dataset.read_mask(view) > 0
        assert (mask & found).sum() / (mask | found).sum() > 0.9
        assert np.median(np.abs(dataset.read(view).astype(int) - image)[mask]) < 4
        assert not found[[0, -1]].any() and not found[:, [0, -1]].any()


def test_scenes_give_upright_centred_views_at_one_scale(tmp_path, dataset):
    write_scene(tmp_path / "bop/train/000001", PLACES[:2])
    write_scene(tmp_path / "bop/test/000001", PLACES[2:])
    assert [import_views(tmp_path / "bop", dataset).added for _ in range(2)] == [2, 0]
    assert import_views(tmp_path / "bop/test", dataset).added == 1
    assert_views_are_what_the_rig_would_take(dataset)


@pytest.mark.parametrize("name", ["models", "models_cad"])
def test_without_mask_files_the_model_gives_the_masks(tmp_path, dataset, name):
    write_scene(tmp_path / "bop/train/000001", PLACES, masks=False)
    models, duck = tmp_path / "bop" / name, load_object("duck")
    models.mkdir()
    trimesh.Trimesh(duck.vertices, duck.faces).export(models / "obj_000009.ply")
    info = {f"{key}_{axis}": value for axis in "xyz" for key, value in (("min", -80), ("size", 160))}
    (models / "models_info.json").write_text(json.dumps({9: info | {"symmetries_continuous": [{"axis": [0, 0, 1]}]}}))
    import_views(tmp_path / "bop/train/000001", dataset)
    assert_views_are_what_the_rig_would_take(dataset)
    assert dataset.symmetry("obj_000009") == "round"


def test_what_a_scene_lacks_or_cannot_keep_is_named(tmp_path, dataset):
    write_scene(scene := tmp_path / "bop/train/000001", PLACES[:1], masks=False)
    symmetry, masks = import_views(scene, dataset).notes
    assert "no symmetry is known" in symmetry and "no masks" in masks
    (tmp_path / "bop/models").mkdir()
    (tmp_path / "bop/models/models_info.json").write_text('{"9": {"symmetries_continuous": [{"axis": [1, 0, 0]}]}}')
    assert "about z" in import_views(scene, dataset).notes[0]
    (scene / "scene_camera.json").write_text(json.dumps({3: {"cam_K": [*LENS.matrix.flat], "cam_dist": [0.2, 0]}}))
    with pytest.raises(DatasetError, match="cam_dist gives a distortion"):
        import_views(scene, dataset)


def test_hidden_instances_are_left_out(tmp_path, dataset):
    write_scene(tmp_path / "scene", PLACES[:2])
    (tmp_path / "scene/scene_gt_info.json").write_text('{"3": [{"visib_fract": 0.4}], "4": [{"visib_fract": 1}]}')
    assert "1 instances were left out" in import_views(tmp_path / "scene", dataset).notes[0]
    assert [view.azimuth for view in dataset.views("obj_000009")] == [200]


@pytest.mark.parametrize(
    ("truth", "message"),
    [
        ('{"3": [{"obj_id": 9, "cam_R_m2c": [1,0,0,0,1,0,0,0,1], "cam_t_m2c": [0, NaN, 1]}]}', "3/0/cam_t_m2c"),
        ('{"3": [{"obj_id": 9, "cam_R_m2c": [1,0,0,0,1,0,0,0,-1], "cam_t_m2c": [0, 0, 1]}]}', "no rotation"),
        ('{"3": [{"obj_id": 9, "cam_R_m2c": [1,0,0,0,1,0,0,0,1], "cam_t_m2c": [0, 0, 0.7]}]}', "metres"),
        ('{"8": []}', "image 8"),
        ('{"3": [{"obj', "Invalid JSON"),
        pytest.param("[" * 100_000, "Invalid JSON", id="deep"),
    ],
)
def test_bad_truth_gets_a_message(tmp_path, dataset, truth, message):
    write_scene(tmp_path / "scene", PLACES[:1])
    (tmp_path / "scene/scene_gt.json").write_text(truth)
    with pytest.raises(DatasetError, match=message):
        import_views(tmp_path / "scene", dataset)


def test_corrected_poses_and_ids_replace_the_views_of_their_frames(tmp_path, dataset):
    write_scene(scene := tmp_path / "bop/train/000001", PLACES)
    right, wrong = (scene / "scene_gt.json").read_text(), json.loads((scene / "scene_gt.json").read_text())
    wrong["3"][0]["cam_R_m2c"], wrong["4"][0]["obj_id"] = wrong["5"][0]["cam_R_m2c"], 8
    (scene / "scene_gt.json").write_text(json.dumps(wrong))
    import_views(tmp_path / "bop", dataset)
    (scene / "scene_gt.json").write_text(right)
    assert import_views(tmp_path / "bop", dataset).replaced == 2 and dataset.objects() == ["obj_000009"]
    assert sorted(view.azimuth for view in dataset.views("obj_000009")) == pytest.approx([30, 200, 310])


def test_a_frame_that_no_longer_fits_its_camera_is_refused(tmp_path, dataset):
    write_scene(scene := tmp_path / "000001", PLACES[2:], masks=False)
    cv2.imwrite(str(scene / "rgb/000003.png"), cv2.imread(str(scene / "rgb/000003.png"))[::2, ::2])
    with pytest.raises(DatasetError, match="resized"):
        import_views(scene, dataset)
    (scene / "scene_camera.json").write_text(json.dumps({3: {"cam_K": [310, 9, 165, 0, 300, 117, 0, 0, 1]}}))
    with pytest.raises(DatasetError, match="skew"):
        import_views(scene, dataset)
