"""Millimetres through real lenses, and on pictures of another size than the camera's."""

from dataclasses import replace
from functools import cache

import cv2
import numpy as np
import pytest

from acquisition.store import Dataset
from recognition.batch import recognize_all
from recognition.detection import Search
from recognition.errors import ModelError
from recognition.model.opened import Model
from recognition.model.training import train
from recognition.modelling.views import ObjectViews
from recognition.tracking.watcher import Watcher
from simulators.render import Viewpoint, filled, lamp, render
from viewsphere_core.camera import Calibration, Intrinsics
from viewsphere_core.geometry import facing, rotation, separation

PLAIN = Intrinsics(641.5, 641.5, 320, 240, size=(640, 480))
FISHEYE = Intrinsics(230, 232, 322, 236, (-0.01, 0.02, -0.004, 0.0007), "fisheye", (640, 480))
RATIONAL = Intrinsics(420, 420, 322, 236, (0.6, -0.02, 0.001, -0.0005, 0.001, 0.95, 0.1, 0.002), size=(640, 480))
RIG = Intrinsics(150, 150, 112, 108, (-0.08, 0, 0, 0), "fisheye", (224, 224))
ALONG_THE_RAY = rotation(50, 30, 10)


@cache
def rays_of(camera):
    return camera.rays(np.mgrid[: camera.size[1], : camera.size[0]][::-1].reshape(2, -1).T)


def photograph(mesh, camera, place, turn=ALONG_THE_RAY):
    """Rendered by a pinhole that faces the object, and then drawn through the lens."""
    close, picture = Intrinsics(1.3 * camera.fx, 1.3 * camera.fx, 159.5, 159.5), filled((320, 320), 60)
    render(mesh, Viewpoint(turn, (0, 0, np.linalg.norm(place)), close, (320, 320)), [lamp(0)]).lay_over(picture)
    rays = rays_of(camera) @ facing(np.array(place)).T
    rays[:, 2] = rays[:, 2].clip(0.05)
    seen = close.project(rays).reshape(*camera.size[::-1], 2).astype(np.float32)
    return cv2.remap(picture.astype(np.uint8), seen, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def assert_placed(found, place):
    assert np.linalg.norm(np.subtract(found.translation_mm, place)) < 0.015 * np.linalg.norm(place)
    assert separation(np.array(found.rotation), facing(np.array(place)).T @ ALONG_THE_RAY) < 3


@pytest.mark.parametrize(
    ("camera", "place", "region"),
    [
        (FISHEYE, (0, 0, 400), None),
        (FISHEYE, (-250, 100, 300), None),
        (FISHEYE, (320, -190, 150), None),  # 68° off the axis
        (FISHEYE, (320, -190, 150), (440, 0, 200, 200)),
        (RATIONAL, (-280, -170, 480), None),
    ],
)
def test_millimetres_through_a_wide_lens(model, meshes, camera, place, region):
    image, search = photograph(meshes[0], camera, place), Search(intrinsics=camera, region=region)
    (found,) = model.recognize(image, search)
    (followed,) = model.follow(image, [replace(found, x=found.x + 2)], search)
    shown = cv2.boundingRect((cv2.absdiff(image, (60, 60, 60, 0)).max(axis=2) > 20).astype(np.uint8))
    for each in (found, followed):
        assert_placed(each, place)
        assert (each.x, each.y) == pytest.approx(camera.project(np.array([place]))[0], abs=2)
        assert each.box == pytest.approx(shown, abs=5)


@pytest.mark.parametrize(("camera", "place"), [(PLAIN, (120, 60, 700)), (FISHEYE, (170, 60, 240))])
def test_millimetres_on_a_resized_picture_in_a_batch_and_live(model, meshes, camera, place):
    whole, search = photograph(meshes[0], camera, place), Search(intrinsics=camera)
    half = cv2.resize(whole, (320, 240), interpolation=cv2.INTER_AREA)
    result, refusal = recognize_all(model, [("half", lambda: half), ("cut", lambda: whole[:360])], search)
    assert_placed(result.detections[0], place)
    assert "cut: The picture is 640x360, but the camera was calibrated at 640x480" in str(refusal)
    assert_placed(Watcher(model, search, aside=False).answer(half, 0)[0].detection, place)


def test_an_object_taught_through_a_fisheye_has_its_true_size(meshes, tmp_path):
    lens, pivot = replace(RIG, fx=200, fy=200), (0.0, 0.0, 300.0)
    with Dataset.create(tmp_path / "data") as dataset:
        for azimuth in range(0, 360, 20):
            image = photograph(meshes[0], lens, pivot, rotation(azimuth, 30))
            dataset.add_view("cereal", image, azimuth=azimuth, elevation=30)
        dataset.set_calibration("cereal", Calibration(lens.for_picture((448, 448)), pivot))
        train(dataset, tmp_path / "model", method="dense")
        dataset.set_calibration("cereal", Calibration(replace(RIG, size=(224, 168)), pivot))
        with pytest.raises(ModelError, match="'cereal' does not fit its views"):
            ObjectViews(dataset, "cereal", dataset.views("cereal"))
    place = (40, 20, 500)
    (found,) = Model.load(tmp_path / "model").recognize(photograph(meshes[0], PLAIN, place), Search(intrinsics=PLAIN))
    assert_placed(found, place)


@pytest.mark.parametrize("side", [224, 672])
def test_training_sees_a_masked_square_straight_and_whole(tmp_path, side):
    lens, pivot = RIG.for_picture((side, side)), np.array([10.0, -5.0, 200.0])
    rays = rays_of(lens)
    square = (abs(rays[:, :2] / rays[:, 2:] * 200 - pivot[:2]).max(axis=1) < 150).reshape(side, side)
    with Dataset.create(tmp_path / "data") as dataset:
        dataset.add_view("square", np.dstack([square * np.uint8(200)] * 3), azimuth=0, elevation=0, mask=square)
        dataset.set_calibration("square", Calibration(lens, tuple(pivot)))
        views = ObjectViews(dataset, "square", dataset.views("square"))
        (picture,) = views
    (middle, focal), box = views.framing.measured, cv2.boundingRect(picture.mask)
    assert box == pytest.approx((*(middle + 0.5 - 0.75 * focal), 1.5 * focal, 1.5 * focal), abs=3)
    assert cv2.countNonZero(picture.mask) == pytest.approx((1.5 * focal) ** 2, rel=0.01)
    assert ((picture.image[..., 0] > 100) == (picture.mask > 0)).mean() > 0.99
