"""The camera model against OpenCV's own formulas."""

import cv2
import numpy as np
import pytest

from viewsphere_core.camera import Intrinsics
from viewsphere_core.errors import CameraError

RATIONAL = Intrinsics(420, 415, 322, 236, (0.6, -0.02, 0.001, -0.0005, 0.001, 0.95, 0.1, 0.002), size=(640, 480))
FISHEYE = Intrinsics(286, 290, 322, 236, (-0.01, 0.02, -0.004, 0.0007), "fisheye", (640, 480))
PRISM = Intrinsics(500, 500, 322, 236, (-0.2, 0.05, 0, 0, 0, 0, 0, 0, 0.002, 0, -0.001, 0, 0.01, 0), size=(640, 480))
PIXELS = np.mgrid[0:639:9j, 0:479:9j].reshape(2, -1).T


def by_opencv(camera, points):
    project = cv2.fisheye.projectPoints if camera.model == "fisheye" else cv2.projectPoints
    return project(points[:, None], np.zeros(3), np.zeros(3), camera.matrix, np.array(camera.distortion))[0][:, 0]


@pytest.mark.parametrize("camera", [RATIONAL, FISHEYE, PRISM])
def test_rays_projection_and_maps_agree_with_opencv_into_the_corners(camera):
    rays = camera.rays(PIXELS)
    assert by_opencv(camera, rays) == pytest.approx(PIXELS, abs=0.01)
    assert camera.project(3 * rays) == pytest.approx(PIXELS, abs=0.01)
    straight = Intrinsics(400, 400, 319, 240)
    grid = cv2.convertMaps(*camera.maps_to(straight, (640, 480)), cv2.CV_32FC2)[0]
    columns, rows = PIXELS.astype(int).T
    assert grid[rows, columns] == pytest.approx(by_opencv(camera, straight.rays(PIXELS.astype(int))), abs=0.1)


def test_a_fisheye_without_coefficients_is_equidistant_even_behind_itself():
    camera, angle = Intrinsics(200, 200, 0, 0, model="fisheye"), np.radians(100)
    ray = np.array([np.sin(angle), 0, np.cos(angle)])
    assert camera.rays(np.array([[200 * angle, 0]]))[0] == pytest.approx(ray)
    assert camera.magnification(ray) == pytest.approx(200 * np.sqrt(angle / np.sin(angle)), rel=1e-4)


def test_a_polynomial_that_turns_back_shows_nothing_twice():
    maps = Intrinsics(100, 100, 0, 0, (-0.3, 0, 0, 0)).maps_to(Intrinsics(100, 100, 0, 0), (200, 1))
    assert np.diff(maps[0][0, :, 0]).min() == 0


@pytest.mark.parametrize("size", [(320, 240), (1280, 960), (213, 160), (427, 320)])
def test_a_resized_picture_shows_a_point_where_resizing_put_it(size):
    point, (y, x) = np.array([[0.5, -0.3, 1]]), np.mgrid[:480, :640]
    u, v = FISHEYE.project(point)[0]
    spot = cv2.moments(cv2.resize(np.exp(-((x - u) ** 2 + (y - v) ** 2) / 50), size))
    seen = FISHEYE.for_picture(size).project(point)[0]
    assert seen == pytest.approx((spot["m10"] / spot["m00"], spot["m01"] / spot["m00"]), abs=0.02)


@pytest.mark.parametrize(
    ("camera", "size", "message"),
    [
        (FISHEYE, (640, 360), "640x360, but the camera was calibrated at 640x480"),
        (FISHEYE, (480, 640), "another shape"),
        (Intrinsics(600, 600, 318, 238), (320, 240), "another size"),
        (Intrinsics(600, 600, 320, 240), (1280, 720), "another size"),
        (Intrinsics(600, 600, 320, 240), (480, 640), "another size"),
        *((Intrinsics(600, 600, 322, 237), size, "another size") for size in ((720, 540), (800, 600), (848, 480))),
        *((Intrinsics(900, 900, 644, 356), size, "another size") for size in ((1280, 800), (1280, 960), (1152, 648))),
        (Intrinsics(4.2, 4.2, 320, 240), (640, 480), "in pixels"),
        (Intrinsics(0.9, 1.2, 0.5, 0.5, size=(640, 480)), (640, 480), "in pixels"),
    ],
)
def test_a_picture_that_the_camera_does_not_fit_is_refused(camera, size, message):
    with pytest.raises(CameraError, match=message):
        camera.for_picture(size)


@pytest.mark.parametrize(
    ("principal", "size"),
    [
        ((318.6, 255.3), (640, 480)),
        ((323.8, 279.7), (640, 480)),
        ((609.6, 172.9), (1242, 375)),
        ((367, 248), (752, 480)),
    ],
)
def test_real_cameras_that_are_off_centre_need_no_size(principal, size):
    """Those of TUM RGB-D, YCB-Video, KITTI and EuRoC."""
    assert Intrinsics(600, 600, *principal).for_picture(size).cy == pytest.approx(principal[1])


def test_a_stated_size_allows_any_principal_point():
    assert Intrinsics(600, 600, 20, -30, size=(640, 480)).for_picture((320, 240)).cx == 9.75


def test_lists_and_arrays_give_one_hashable_camera():
    values = [-0.3, 0.1, 0, 0, 0]
    forms = (values, tuple(values), np.array([values]), np.array(values)[:, None])
    assert len({Intrinsics(5, 5, 2, 2, each, size=np.array([4, 4])) for each in forms}) == 1


@pytest.mark.parametrize(
    "wrong",
    [
        {"fx": 0},
        {"cx": float("nan")},
        {"distortion": [float("inf")]},
        {"distortion": "fisheye"},
        {"distortion": [0.1] * 5, "model": "fisheye"},
        {"model": "omni"},
        {"size": (640, 480, 3)},
        {"size": (640.5, 480)},
    ],
)
def test_what_is_no_camera_is_refused(wrong):
    with pytest.raises(CameraError):
        Intrinsics(**{"fx": 5, "fy": 5, "cx": 2, "cy": 2} | wrong)
