"""What release 0.2.0 stored opens whole. `tests/fixtures/make.py` wrote it."""

import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest

import viewsphere
from acquisition.store.frames import own_frames
from acquisition.store.rebuilding import rebuild
from drivers.calibration_file import CalibrationFile
from drivers.yaml_file import read_mapping, validate
from viewsphere.rigs import load_rig

LENS = viewsphere.Intrinsics(600, 601, 319.5, 239.5, (-0.1, 0.02, 0, 0, 0), size=(640, 480))


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(Path(__file__).parents[1] / "fixtures/format-2", tmp_path / "stored")


@pytest.mark.parametrize("index", ["kept", "rebuilt from the journal"])
def test_the_dataset_opens_whole(stored, index):
    if index != "kept":
        (stored / "dataset/index.sqlite").unlink()
        rebuild(stored / "dataset")
    with viewsphere.Dataset.open(stored / "dataset") as dataset:
        assert dataset.verify() == []
        captured = dataset.proven_views("cereal")
        assert [round(view.azimuth) for view in captured] == list(range(0, 360, 30))
        assert (captured[3].elevation, captured[3].illumination) == (30, "left")
        assert dataset.read(captured[3]).mean() > 1.5 * dataset.read_backdrop(captured[3]).mean()
        assert dataset.calibration("cereal").distance_mm == 700
        assert own_frames(dataset, "cereal").origin.translation_mm == pytest.approx((0, 0, 20))

        assert (dataset.symmetry("brick"), dataset.view_count("brick"), dataset.undo()) == ("half-turn", 3, 1)
        posed = dataset.views("brick")
        assert [(view.placement, view.mask_origin) for view in posed] == [(0, "found")] * 2 + [(1, "found")] * 2
        assert np.allclose(posed[2].pose.rotation, viewsphere.rotation(120, -20))
        assert dataset.read(posed[2])[dataset.read_mask(posed[2]) > 0].mean() > 30


def test_the_model_opens_and_gives_its_grasp_point_in_millimetres(stored):
    model = viewsphere.Model.load(stored / "model")
    with viewsphere.Dataset.open(stored / "dataset") as dataset:
        view = dataset.views("cereal")[1]
        search = viewsphere.Search(intrinsics=dataset.calibration("cereal").intrinsics)
        found = model.recognize(cv2.rotate(dataset.read(view), cv2.ROTATE_90_COUNTERCLOCKWISE), search)[0]
    assert (found.object, found.azimuth, found.roll) == ("cereal", pytest.approx(30, abs=5), pytest.approx(90, abs=5))
    assert found.translation_mm == pytest.approx((-17, 0, 690), abs=10)  # 20 mm above the pivot, seen from 30°
    assert (found.pose.inverse @ found.grasps["top"]).translation_mm == pytest.approx((5, 0, 60), abs=0.1)
    assert model.trained_on(view.digest)
    assert len(model.shape("cereal")[1]) > 1000


def test_the_rig_file_and_the_cameras_open(stored):
    rig = load_rig(stored / "rig.yaml").file
    assert (rig.arm.units_per_turn, rig.arm.limits, [*rig.lamps.illuminations]) == (-360, (0, 80), ["left", "right"])
    calibration = validate(read_mapping(stored / "rig.calibration.yaml"), CalibrationFile, "it").calibration
    assert calibration == viewsphere.Calibration(LENS, (1, -2, 650))
    camera = viewsphere.read_camera(stored / "camera.yaml")
    assert (camera.intrinsics, camera.robot.translation_mm, camera.table) == (LENS, (500, 0, 600), (0, 0, 1, 10))
