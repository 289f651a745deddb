"""Datasets, exports and the rig protocol keep a camera's lens model and size."""

import json
from dataclasses import replace

import numpy as np
import pytest

from acquisition.formats import calibrate, export_views, import_views
from acquisition.protocol.messages import AxisInfo, Reply, RigInfo, parse_reply
from acquisition.store import Dataset, DatasetError, read_picture
from viewsphere_core.camera import Calibration, Intrinsics

FISHEYE = Intrinsics(90, 92, 82, 57, (-0.01, 0.04, -0.03, 0.007), "fisheye", (160, 120))
RATIONAL = Intrinsics(120, 122, 82, 57, (0.6, -0.02, 0.001, -0.0005, 0.001, 0.95, 0.1, 0.002), size=(160, 120))
PIVOT = (150.0, -90.0, 400.0)


@pytest.fixture
def dataset(tmp_path):
    with Dataset.create(tmp_path / "data") as made:
        yield made


def add_dot(dataset, lens):
    """At the pivot."""
    (u, v), (y, x) = lens.project(np.array([PIVOT]))[0], np.mgrid[:120, :160]
    dot = (255 * np.exp(-((x - u) ** 2 + (y - v) ** 2) / 8)).astype(np.uint8)
    dataset.add_view("dot", np.dstack([dot] * 3), azimuth=0, elevation=0)
    dataset.set_calibration("dot", Calibration(lens, PIVOT))


@pytest.mark.parametrize("lens", [FISHEYE, RATIONAL])
def test_a_folder_export_and_the_protocol_give_the_same_camera_back(dataset, tmp_path, lens):
    add_dot(dataset, lens)
    export_views(dataset, tmp_path / "out", "folder")
    with Dataset.create(tmp_path / "again") as again:
        import_views(tmp_path / "out", again)
        calibration = again.calibration("dot")
    assert calibration == Calibration(lens, PIVOT)
    rig = {
        "arm": None,
        "fixed_elevation": 0,
        "illuminations": (),
        "settle_s": 0,
        "exposure_s": 0,
        "by_hand": False,
        "simulated": False,
    }
    info = RigInfo(table=AxisInfo(limits=None, travel=[(0, 0)]), calibration=calibration, **rig)
    assert parse_reply(Reply(id=1, clock=0, lease_s=1, info=info).model_dump_json().encode()).info == info


@pytest.mark.parametrize("lens", [FISHEYE, RATIONAL])
def test_colmap_and_bop_show_the_pivot_where_it_is(dataset, tmp_path, lens):
    add_dot(dataset, lens)
    export_views(dataset, tmp_path / "bop", "bop")
    (scene,) = (tmp_path / "bop/train").iterdir()
    ray = np.reshape(json.loads((scene / "scene_camera.json").read_text())["0"]["cam_K"], (3, 3)) @ PIVOT
    brightest = np.unravel_index(read_picture(scene / "rgb/000000.png")[..., 0].argmax(), (120, 160))
    assert brightest[::-1] == pytest.approx(ray[:2] / ray[2], abs=0.6)
    export_views(dataset, tmp_path / "colmap", "colmap")
    (image,) = pytest.importorskip("pycolmap").Reconstruction(tmp_path / "colmap/dot/sparse/0").images.values()
    assert image.project_point(np.zeros(3)) - 0.5 == pytest.approx(lens.project(np.array([PIVOT]))[0])


def test_nerfstudio_gets_a_fisheye_and_what_a_format_lacks_is_named(dataset, tmp_path):
    add_dot(dataset, FISHEYE)
    export_views(dataset, tmp_path / "out", "nerfstudio")
    file = json.loads((tmp_path / "out/dot/transforms.json").read_text())
    assert [file[key] for key in ("camera_model", "k1", "k2", "k3", "k4")] == ["OPENCV_FISHEYE", *FISHEYE.distortion]
    dataset.set_calibration("dot", Calibration(replace(RATIONAL, distortion=(*RATIONAL.distortion, 0.1)), PIVOT))
    for format, lost in (("nerfstudio", "k4, k5, k6, s1"), ("colmap", "values s1,")):
        with pytest.raises(DatasetError, match=lost):
            export_views(dataset, tmp_path / format, format)


def test_calibrating_scales_the_camera_to_the_views_or_refuses(dataset):
    add_dot(dataset, RATIONAL)
    calibrate(dataset, FISHEYE.for_picture((640, 480)), 300, ["dot"])
    kept = dataset.calibration("dot")
    assert kept.intrinsics == FISHEYE
    assert FISHEYE.project(np.array([kept.pivot_mm]))[0] == pytest.approx((79.5, 59.5), abs=1e-3)
    with pytest.raises(DatasetError, match=r"'dot'.*calibrated at 160x90"):
        calibrate(dataset, replace(FISHEYE, size=(160, 90)), 300, ["dot"])


def test_a_calibration_stored_without_a_size_agrees_with_its_sized_twin_alone(dataset):
    add_dot(dataset, replace(FISHEYE, size=None))
    dataset.adopt_calibration("dot", Calibration(FISHEYE, PIVOT))
    with pytest.raises(DatasetError, match="another calibration"):
        dataset.adopt_calibration("dot", Calibration(replace(FISHEYE, model="pinhole"), PIVOT))
