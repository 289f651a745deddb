"""The geometry is proven by reprojection: each view shows a dot at one known point of the object."""

import csv
import json
import shutil

import cv2
import numpy as np
import pytest

from acquisition.capture.control import CaptureControl
from acquisition.formats import calibrate, export_views, import_views
from acquisition.store import Dataset, DatasetError, read_picture
from simulators.objects import load_object
from simulators.render import training_view
from viewsphere import exporting
from viewsphere.capture import acquire
from viewsphere_core.camera import Calibration, Intrinsics
from viewsphere_core.geometry import rotation

POINT = np.array([60.0, -35.0, 45.0])
POSES = [(0, 0), (50, 20), (180, 0), (180, 90), (275.5, 61.25), (20, -15)]
LENSES = [(), (-0.6, 0.2, 0.004, -0.003), (-0.6, 0.2, 0.004, -0.003, 9.0)]


def add_dots(dataset, distortion=(), name="the dot"):
    lens, pivot = Intrinsics(300.0, 310.0, 82.0, 57.0, distortion), (6.0, -4.0, 500.0)
    dataset.set_calibration(name, Calibration(lens, pivot))
    y, x = np.mgrid[:120, :160]
    for azimuth, elevation in POSES:
        in_camera = rotation(azimuth, elevation) @ POINT + pivot
        u, v = cv2.projectPoints(in_camera, np.zeros(3), np.zeros(3), lens.matrix, np.array(distortion))[0].ravel()
        dot = (255 * np.exp(-((x - u) ** 2 + (y - v) ** 2) / 8)).astype(np.uint8)
        dataset.add_view(
            name, np.dstack([dot] * 3), azimuth=azimuth, elevation=elevation, illumination="a", mask=dot > 60
        )


def dot_in(path):
    """With the first pixel's centre at (0, 0)."""
    moments = cv2.moments(read_picture(path)[..., 0])
    return pytest.approx((moments["m10"] / moments["m00"], moments["m01"] / moments["m00"]), abs=0.1)


@pytest.mark.parametrize("distortion", LENSES)
def test_colmap_reads_the_export_and_reprojects(dataset, tmp_path, distortion):
    pycolmap = pytest.importorskip("pycolmap")
    add_dots(dataset, distortion)
    export_views(dataset, tmp_path / "out", "colmap")
    scene = tmp_path / "out/the_dot"
    model = pycolmap.Reconstruction(scene / "sparse/0")
    assert model.num_reg_images() == len(POSES)
    for image in model.images.values():
        assert tuple(image.project_point(POINT) - 0.5) == dot_in(scene / "images" / image.name)
        assert (scene / "masks" / f"{image.name}.png").is_file()


@pytest.mark.parametrize("distortion", LENSES)
def test_nerfstudio_reprojects(dataset, tmp_path, distortion):
    add_dots(dataset, distortion)
    export_views(dataset, tmp_path / "out", "nerfstudio")
    scene = tmp_path / "out/the_dot"
    file = json.loads((scene / "transforms.json").read_text())
    camera = Intrinsics(file["fl_x"], file["fl_y"], file["cx"], file["cy"]).matrix
    lens = np.array([file[name] for name in ("k1", "k2", "p1", "p2", "k3")], float)
    assert (len(file["frames"]), file["w"], file["h"]) == (len(POSES), 160, 120)
    for frame in file["frames"]:
        right, up, back, _ = np.linalg.solve(frame["transform_matrix"], [*POINT, 1])
        pixel = cv2.projectPoints(np.array([right, -up, -back]), np.zeros(3), np.zeros(3), camera, lens)[0].ravel()
        assert tuple(pixel - 0.5) == dot_in(scene / frame["file_path"])
        assert (scene / frame["mask_path"]).is_file()


@pytest.mark.parametrize("distortion", LENSES[:2])
def test_bop_reprojects_without_distortion(dataset, tmp_path, distortion):
    add_dots(dataset, distortion, "obj_000007")
    export_views(dataset, tmp_path / "out", "bop")
    scene = tmp_path / "out/train/000007"
    truth, cameras, infos = (
        json.loads((scene / f"scene_{part}.json").read_text()) for part in ("gt", "camera", "gt_info")
    )
    assert len(truth) == len(POSES)
    for key, (pose,) in truth.items():
        ray = np.reshape(cameras[key]["cam_K"], (3, 3)) @ (
            np.reshape(pose["cam_R_m2c"], (3, 3)) @ POINT + pose["cam_t_m2c"]
        )
        assert tuple(ray[:2] / ray[2]) == dot_in(scene / f"rgb/{int(key):06}.png")
        left, top, width, height = infos[key][0]["bbox_visib"]
        assert pose["obj_id"] == 7 and left < ray[0] / ray[2] < left + width and top < ray[1] / ray[2] < top + height


@pytest.mark.parametrize("calibrated", [True, False])
def test_a_bop_export_imports_as_the_same_dataset(dataset, tmp_path, calibrated):
    add_dots(dataset)
    dataset.set_symmetry("the dot", "round")
    if not calibrated:
        dataset.set_calibration("the dot", None)
    report = export_views(dataset, tmp_path / "out", "bop")
    assert bool(report.notes) == (tmp_path / "out/ASSUMED_CAMERA.txt").exists() == (not calibrated)
    assert import_views(tmp_path / "out", dataset).added == 0
    import_views(tmp_path / "out", tmp_path / "again")
    with Dataset.open(tmp_path / "again") as again:
        assert (again.info(), again.calibration("the dot")) == (dataset.info(), dataset.calibration("the dot"))


def test_a_folder_export_keeps_text_as_text(dataset, tmp_path, save_picture):
    names = ["=1+1", "'=x", "@home", "-5", "../../up", 'a,"b";c', "#1", "thé"]
    for name in names:
        dataset.add_view(name, save_picture(tmp_path / "a.png"), azimuth=1 / 3, elevation=-5, illumination=name)
    export_views(dataset, tmp_path / "deep/out")
    with (tmp_path / "deep/out/poses.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    assert not any(row[column][0] in "=+-@" for row in rows for column in ("file", "object", "illumination"))
    assert len(list((tmp_path / "deep/out").glob("*/*.png"))) == len(names)
    assert import_views(tmp_path / "deep/out", dataset).already_there == len(names)


def add_block_on_a_table(dataset):
    table = np.full((120, 160, 3), 10, np.uint8)
    cv2.ellipse(table, (80, 80), (70, 25), 0, 0, 360, (90, 90, 90), -1)
    dataset.add_backdrop("block", table, elevation=20, illumination="a")
    for azimuth in (0, 90):
        picture = cv2.rectangle(table.copy(), (60, 30), (99, 84), (40, 100 + azimuth, 220), -1)
        dataset.add_view("block", picture, azimuth=azimuth, elevation=20, illumination="a")


def test_a_folder_export_imports_as_all_that_training_reads(dataset, tmp_path):
    add_dots(dataset, LENSES[1])
    add_block_on_a_table(dataset)
    dataset.set_symmetry("block", "half-turn")
    exporting.export_views(dataset, tmp_path / "out")
    import_views(tmp_path / "out", tmp_path / "again")
    with Dataset.open(tmp_path / "again") as again:
        assert again.info() == dataset.info()
        assert all(again.fingerprint(name) == dataset.fingerprint(name) for name in dataset.objects())
    assert import_views(tmp_path / "out", dataset).added == 0


def test_an_objects_file_is_matched_in_any_spelling_and_refused_if_empty(folder, dataset):
    (folder / "objects.json").touch()
    with pytest.raises(DatasetError, match=r"objects\.json is damaged"):
        import_views(folder, dataset)
    facts = {"the\u0301ie\u0300re": {"symmetry": "round"}}
    (folder / "objects.json").write_text(json.dumps({"viewsphere": 1, "objects": facts}))
    import_views(folder, dataset)
    assert dataset.symmetry("théière") == "round"


def test_a_resized_export_loses_its_calibration_and_says_so(dataset, tmp_path):
    add_dots(dataset)
    export_views(dataset, tmp_path / "out")
    for path in (tmp_path / "out").rglob("*.png"):
        cv2.imwrite(path, cv2.imread(path)[::2, ::2])
    assert "resized" in import_views(tmp_path / "out", tmp_path / "again").notes[0]
    with Dataset.open(tmp_path / "again") as again:
        assert again.calibration("the dot") is None


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"viewsphere": 2', '"viewsphere": 3', "newer release"),
        ('"fx": 300.0', '"fx": NaN', "fx"),
        ('"fx": 300.0', '"fx": 0', "positive"),
        ("block/empty-table", "../..", "outside"),
    ],
)
def test_a_bad_objects_file_stops_the_import(dataset, tmp_path, old, new, message):
    add_dots(dataset)
    add_block_on_a_table(dataset)
    export_views(dataset, tmp_path / "out")
    path = tmp_path / "out/objects.json"
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(DatasetError, match=message):
        import_views(tmp_path / "out", tmp_path / "again")
    assert not (tmp_path / "again").exists()


@pytest.mark.parametrize("format", ["bop", "colmap", "nerfstudio"])
def test_the_empty_table_gives_masks_without_the_table(dataset, tmp_path, format):
    add_block_on_a_table(dataset)
    exporting.export_views(dataset, tmp_path / "out", format)
    masks = [path for path in (tmp_path / "out").rglob("*.png") if path.parent.name in ("mask", "masks")]
    assert [cv2.boundingRect(read_picture(path)[..., 0]) for path in masks] == [(60, 30, 40, 55)] * 2


def test_the_views_of_an_unfinished_capture_are_left_out(dataset, tmp_path, simulated_rig):
    rig, control = simulated_rig("simulated", size=64).open(), CaptureControl()
    cut_short = acquire(rig, dataset, object="mug", step=90, control=control, on_view=lambda _: control.cancel())
    assert dataset.info()["objects"]["mug"]["unproven"] == cut_short.stored > 0
    with pytest.raises(DatasetError, match=r"No view is left.*cut short"):
        export_views(dataset, tmp_path / "early")
    add_dots(dataset)
    for format in ("folder", "colmap"):
        report = export_views(dataset, tmp_path / format, format)
        assert (report.objects, report.views, "left out" in report.notes[0]) == (("the dot",), len(POSES), True)
    acquire(rig, dataset, object="mug")
    assert export_views(dataset, tmp_path / "late").notes == ()


def test_an_export_overwrites_nothing_and_leaves_no_half(dataset, tmp_path):
    add_dots(dataset)
    with pytest.raises(DatasetError, match="in use"):
        export_views(dataset, tmp_path)
    dataset.files.path(dataset.view(5).file).unlink()
    with pytest.raises(DatasetError, match="missing"):
        export_views(dataset, tmp_path / "out")
    assert list((tmp_path / "out").iterdir()) == []


def test_a_failed_export_takes_back_only_its_own_files_and_shuts_out_a_second(dataset, tmp_path):
    out, mine = tmp_path / "out", ["notes.txt", "the_dot/images/notes.txt", "the_dot/images/000000.png"]

    def interfere(done, total):
        with pytest.raises(DatasetError, match="in use"):
            export_views(dataset, out)
        for name in mine:
            (out / name).write_text("mine")
        raise KeyboardInterrupt

    add_dots(dataset)
    with pytest.raises(KeyboardInterrupt):
        export_views(dataset, out, "colmap", progress=interfere)
    assert {path: path.read_text() for path in out.rglob("*") if path.is_file()} == {out / n: "mine" for n in mine}


def test_a_killed_export_is_done_again_but_a_finished_one_is_the_users(dataset, tmp_path):
    def as_if_killed(done, total):
        if done == total:
            shutil.copytree(tmp_path / "out", tmp_path / "killed")

    add_dots(dataset)
    export_views(dataset, tmp_path / "out", "colmap", progress=as_if_killed)
    export_views(dataset, tmp_path / "killed")
    assert sorted(path.name for path in (tmp_path / "killed").iterdir()) == ["objects.json", "poses.csv", "the_dot"]
    assert not (tmp_path / "killed/the_dot/images").exists()
    with pytest.raises(DatasetError, match="in use"):
        export_views(dataset, tmp_path / "killed")


@pytest.mark.parametrize("sense", [1, -1])
def test_cameras_are_true_whichever_way_the_azimuths_run(dataset, tmp_path, sense):
    for azimuth in range(0, 360, 9):
        image = training_view(load_object("cereal"), sense * azimuth, 25, size=128)[0]
        dataset.add_view("cereal", image, azimuth=azimuth, elevation=25)
    export_views(dataset, tmp_path / "out", "bop")
    (pose,) = json.loads((tmp_path / "out/train/000001/scene_gt.json").read_text())["5"]
    assert np.allclose(np.reshape(pose["cam_R_m2c"], (3, 3)), rotation(sense * 45, 25))


def test_a_typed_calibration_looks_through_the_centre_and_replaces_none(dataset, folder):
    add_dots(dataset)
    import_views(folder, dataset)
    lens = Intrinsics(40, 42, 3, 9, size=(16, 12))
    assert calibrate(dataset, lens, 350) == ["mug", "théière"]
    camera = dataset.calibration("mug")
    ray = lens.matrix @ camera.pivot_mm
    assert (*ray[:2] / ray[2], camera.distance_mm) == pytest.approx((7.5, 5.5, 350))
    with pytest.raises(DatasetError, match="middle of this 16x12"):
        calibrate(dataset, Intrinsics(600, 600, 320, 240), 350, ["mug"])
    with pytest.raises(DatasetError, match="in millimetres"):
        calibrate(dataset, lens, 0.35, ["mug"])
