"""Training on, and exporting, views that carry their own poses."""

import json
from dataclasses import replace

import numpy as np
import pycolmap
import pytest

from acquisition.formats import export_views, import_views
from acquisition.store import Dataset, DatasetError, NewView
from recognition.detection import Search
from recognition.errors import QueryError
from recognition.model.opened import Model
from recognition.model.training import train
from simulators.objects import load_object
from viewsphere_core.geometry import separation

ANGLES = [(azimuth + elevation, elevation) for elevation in (15, 45) for azimuth in range(0, 360, 20)]
CEREAL = load_object("cereal")


def store(path, poses, photograph):
    with Dataset.create(path) as dataset:
        for number, pose in enumerate(poses):
            image, mask = photograph(pose, CEREAL)
            files = dataset.put_picture(image, mask)
            facts = {"mask_origin": "found", "pose": pose, "placement": number % 2}
            dataset.add_views([NewView("cereal", 0, 0, "", *pose.camera.size, *files, **facts)])
    return path


@pytest.fixture(scope="module")
def poses(by_hand):
    return by_hand(ANGLES[::2], (330, 700)) + by_hand(ANGLES[1::2], (330, 700), size=(400, 480), focal=500)


@pytest.fixture(scope="module")
def dataset(tmp_path_factory, poses, photograph):
    return store(tmp_path_factory.mktemp("posed"), poses, photograph)


def errors(model, queries, photograph):
    """Degrees, and the distance's share."""
    found = [model.recognize(photograph(pose, CEREAL)[0], Search(intrinsics=pose.camera))[0] for pose in queries]
    degrees = [separation(np.array(each.rotation), pose.turn) for each, pose in zip(found, queries, strict=True)]
    shares = [
        np.linalg.norm(each.translation_mm) / pose.distance - 1 for each, pose in zip(found, queries, strict=True)
    ]
    return np.array(degrees), np.abs(shares)


def test_hand_held_views_give_millimetres(dataset, tmp_path, by_hand, photograph):
    train(dataset, tmp_path / "model")
    queries = by_hand([(azimuth, 30) for azimuth in range(10, 360, 60)], seed=1)
    degrees, shares = errors(Model.load(tmp_path / "model"), queries, photograph)
    assert degrees.max() < 3 and shares.max() < 0.02


def test_without_a_length_no_millimetres_are_reported(tmp_path, poses, photograph):
    train(store(tmp_path / "dataset", [replace(pose, metric=False) for pose in poses[:6]], photograph), tmp_path / "m")
    with pytest.raises(QueryError, match="millimetres"):
        errors(Model.load(tmp_path / "m"), poses[:1], photograph)
    assert "not millimetres" in export_views(tmp_path / "dataset", tmp_path / "out", "colmap").notes[0]


def test_a_folder_export_imports_as_the_same_views(dataset, tmp_path):
    export_views(dataset, tmp_path / "out")
    assert [import_views(tmp_path / "out", tmp_path / "again").added for _ in range(2)] == [len(ANGLES), 0]
    with Dataset.open(dataset) as first, Dataset.open(tmp_path / "again") as second:
        assert (first.views("cereal"), first.fingerprint("cereal")) == (
            second.views("cereal"),
            second.fingerprint("cereal"),
        )
    table = tmp_path / "out/poses.csv"
    table.write_text(table.read_text().replace("cereal,15.0,15.0", "cereal,75.0,15.0"))
    with pytest.raises(DatasetError, match="not those of its pose"):
        import_views(tmp_path / "out", tmp_path / "again")


def test_other_formats_get_each_views_camera(dataset, tmp_path, poses):
    point = np.array([30.0, -20, 50])
    wanted = np.array([pose.project(point[None])[0] for pose in poses])
    for format in ("colmap", "nerfstudio", "bop"):
        assert export_views(dataset, tmp_path / format, format).notes == ()
    images = pycolmap.Reconstruction(tmp_path / "colmap/cereal/sparse/0").images
    assert [images[number + 1].project_point(point) - 0.5 for number in range(len(poses))] == pytest.approx(wanted)
    frames = json.loads((tmp_path / "nerfstudio/cereal/transforms.json").read_text())["frames"]
    for frame, pixel in zip(frames, wanted, strict=True):
        right, up, back, _ = np.linalg.solve(frame["transform_matrix"], [*point, 1])
        seen = frame["cx"] - frame["fl_x"] * right / back, frame["cy"] + frame["fl_y"] * up / back
        assert seen == pytest.approx(pixel + 0.5)
    truth, cameras = (
        json.loads((tmp_path / f"bop/train/000001/scene_{part}.json").read_text()) for part in ("gt", "camera")
    )
    for (key, (pose,)), pixel in zip(truth.items(), wanted, strict=True):
        ray = np.reshape(cameras[key]["cam_K"], (3, 3)) @ (
            np.reshape(pose["cam_R_m2c"], (3, 3)) @ point + pose["cam_t_m2c"]
        )
        assert ray[:2] / ray[2] == pytest.approx(pixel)


def test_teaching_from_very_close_keeps_distances_true(tmp_path, by_hand, photograph):
    train(store(tmp_path / "dataset", by_hand(ANGLES, (170, 190), focal=190), photograph), tmp_path / "model")
    queries = by_hand([(azimuth, 30) for azimuth in range(10, 360, 60)], seed=1)
    assert errors(Model.load(tmp_path / "model"), queries, photograph)[1].max() < 0.02
