"""Camera files as their tools write them."""

import json
from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from drivers.calibration_file import CalibrationFile
from viewsphere import read_intrinsics
from viewsphere_core.camera import Calibration, Intrinsics
from viewsphere_core.errors import CameraError

K, D, FOUR = [572.5, 0, 325, 0, 573, 242, 0, 0, 1], [-0.3, 0.1, 1e-05, 0.002, 0.04], [-0.01, 0.04, -0.03, 0.007]
BARE = Intrinsics(572.5, 573, 325, 242)
SIZED, BENT = replace(BARE, size=(640, 480)), replace(BARE, distortion=D)
FULL, FISHEYE = replace(SIZED, distortion=D), replace(SIZED, distortion=FOUR, model="fisheye")
ROWS = "572.5 0 325\n0 573 242\n0 0 1\n"
SAME, P = [1, 0, 0, 0, 1, 0, 0, 0, 1], [520, 0, 330, 0, 0, 540, 240, 0, 0, 0, 1, 0]
seeded = settings(
    derandomize=True, max_examples=100, deadline=None, suppress_health_check=list(HealthCheck), database=None
)


def ros_file(model="plumb_bob", d=D, r=SAME):
    def matrix(name, rows, data):
        return f"{name}:\n  rows: {rows}\n  cols: {len(data) // rows}\n  data: {data}\n"

    return (
        f"image_width: 640\nimage_height: 480\ncamera_name: 00b09d01\n{matrix('camera_matrix', 3, K)}"
        f"distortion_model: {model}\n{matrix('distortion_coefficients', 1, d)}"
        f"{matrix('rectification_matrix', 3, r)}{matrix('projection_matrix', 3, P)}"
    )


def ros_message(version=2, binning=0, roi=(0, 0, 0, 0), second=1):
    arrays = {"d": D, "k": K, "r": SAME, "p": P}
    lines = [
        f"{key.upper()}: {values}" if version == 1 else "\n- ".join([f"{key}:", *map(str, values)])
        for key, values in arrays.items()
    ]
    window = "".join(f"  {k}: {v}\n" for k, v in zip(("x_offset", "y_offset", "width", "height"), roi, strict=True))
    return (
        f"header:\n  stamp:\n    sec: {second}\n  frame_id: optical\nheight: 480\nwidth: 640\n"
        'distortion_model: "plumb_bob"\n' + "\n".join(lines) + f"\nbinning_x: {binning}\nbinning_y: {binning}\n"
        f"roi:\n{window}  do_rectify: false\n---\n"
    )


def kalibr(name="cam0", model="pinhole", lens="equidistant", values=(572.5, 573, 325, 242)):
    return (
        f"{name}:\n  T_cam_imu:\n  - [1, 0, 0, 0.1]\n  cam_overlaps: [1]\n  camera_model: {model}\n"
        f"  distortion_coeffs: {FOUR}\n  distortion_model: {lens}\n  intrinsics: {list(values)}\n"
        "  resolution: [640, 480]\n  rostopic: /fisheye/image_raw\n  timeshift_cam_imu: 0.01\n"
    )


@pytest.fixture
def read(tmp_path):
    def write_and_read(content, part="", encoding="utf-8"):
        text = content if isinstance(content, str) else json.dumps(content)
        (tmp_path / "camera").write_bytes(text.encode(encoding))
        return read_intrinsics(f"{tmp_path / 'camera'}{part}")

    return write_and_read


FILES = {
    "ROS": (ros_file(), FULL),
    "ROS, rational": (ros_file("rational_polynomial", [*D, 1, 2, 3]), replace(SIZED, distortion=[*D, 1, 2, 3])),
    "ROS, fisheye": (ros_file("equidistant", [*FOUR, 0]), FISHEYE),
    "ROS, ideal fisheye": (ros_file("equidistant", [0] * 4), replace(SIZED, model="fisheye")),
    "ROS 1 message": (ros_message(1), FULL),
    "ROS 2 messages": (ros_message() + ros_message(second=2), FULL),
    "ROS window": (
        ros_message(binning=2, roi=(100, 40, 400, 300)),
        Intrinsics(286.25, 286.5, 112.25, 100.75, D, size=(200, 150)),
    ),
    "ROS text": (
        "# oST version 5.0 parameters\n\n[image]\n\nwidth\n640\n\nheight\n480\n\n[narrow_stereo]\n\n"
        f"camera matrix\n{ROWS}"
        f"\ndistortion\n{' '.join(map(str, D))}\n\nrectification\n1 0 0\n0 1 0\n0 0 1\n",
        FULL,
    ),
    "OpenCV 4": (
        f"%YAML:1.0\n---\ncameraMatrix: !!opencv-matrix\n   rows: 3\n   cols: 3\n   dt: d\n   data: {K}\n",
        BARE,
    ),
    "Kalibr, fisheye": (kalibr(), FISHEYE),
    "Kalibr, radtan": (kalibr(lens="radtan"), replace(SIZED, distortion=FOUR)),
    "BOP": ({"fx": 572.5, "fy": 573, "cx": 325, "cy": 242, "width": 640, "height": 480, "depth_scale": 0.1}, SIZED),
    "BOP scene": ({image: {"cam_K": K, "cam_t_w2c": [image, 0, 1], "view_level": 2} for image in (3, 36)}, BARE),
    "rig": (CalibrationFile.of(Calibration(FISHEYE, (0, 0, 9)), (640, 480)).text(), FISHEYE),
    "rig, format 1": (
        f"version: 1\nsize: [640, 480]\nfx: 572.5\nfy: 573\ncx: 325\ncy: 242\ndistortion: {FOUR}\npivot_mm: [0, 0, 9]",
        replace(SIZED, distortion=FOUR),
    ),
    "RealSense": (
        {"width": 640, "height": 480, "ppx": 325, "ppy": 242, "fx": 572.5, "fy": 573, "coeffs": [0] * 5}
        | {"model": "distortion.inverse_brown_conrady"},
        SIZED,
    ),
    "bare": (ROWS, BARE),
    "bare, with commas": ("# K\n" + ROWS.replace(" ", ","), BARE),
    "bare, with distortion": (ROWS + " ".join(map(str, D)), BENT),
    "bare, with a model": (f"{ROWS}-0.01 0.04 -0.03 0.007\ndistortion_model: equidistant\nsize: 640x480", FISHEYE),
    "printed": (f"Camera matrix:\n{np.reshape(K, (3, 3))}\ndist = {D}\n", BENT),
    "list": (np.reshape(K, (3, 3)).tolist(), BARE),
    "K and D": ({"K": K, "D": D, "dist_coeffs_std_dev": [1] * 5, "note": "by the window"}, BENT),
    "dist_coeff": ({"camera_matrix": K, "dist_coeff": [D]}, BENT),
    "named": (
        {"fx": 572.5, "fy": 573, "cx": 325, "cy": 242, "k1": -0.3, "k2": 0.1, "k3": 0.04, "p1": 1e-5, "p2": 0.002},
        BENT,
    ),
    "nested": ({"camera": {"intrinsics": {"K": K}, "distortion": {"coeffs": D}}, "resolution": "640x480"}, FULL),
}


@pytest.mark.parametrize("name", FILES)
def test_files(read, name):
    content, camera = FILES[name]
    assert read(content) == camera


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_as_windows_saves_them(read, encoding):
    for name in ("ROS 2 messages", "bare", "OpenCV 4"):
        assert read(FILES[name][0].replace("\n", "\r\n"), encoding=encoding) == FILES[name][1]


@pytest.mark.parametrize("suffix", ["yml", "xml", "json"])
@pytest.mark.parametrize("camera", [FULL, FISHEYE])
def test_what_opencv_writes(tmp_path, suffix, camera):
    file = cv2.FileStorage(str(tmp_path / f"out.{suffix}"), cv2.FILE_STORAGE_WRITE)
    file.writeComment("flags: +fix_skew")
    for key, value in {
        "calibration_time": "Mon 4 Jan 12:00:00",
        "nr_of_frames": 25,
        "image_width": 640,
        "image_height": 480,
        "board_width": 9,
        "square_size": 2.5,
        "flags": 14,
        "fisheye_model": int(camera.model == "fisheye"),
        "camera_matrix": camera.matrix,
        "distortion_coefficients": np.array([camera.distortion]).T,
        "avg_reprojection_error": 0.3,
        "image_points": np.random.default_rng(0).random((50, 54, 2), np.float32),
    }.items():
        file.write(key, value)
    file.release()
    assert read_intrinsics(tmp_path / f"out.{suffix}") == camera


def test_numpy_files_are_read_without_pickle(tmp_path):
    np.savez(tmp_path / "a.npz", ret=0.3, mtx=BARE.matrix, dist=[D], rvecs=np.ones((4, 3, 1)))
    np.save(tmp_path / "b.npy", BARE.matrix)
    np.savez(tmp_path / "c.npz", mtx=np.array({"fx": 1}))
    assert (read_intrinsics(tmp_path / "a.npz"), read_intrinsics(tmp_path / "b.npy")) == (BENT, BARE)
    with pytest.raises(CameraError, match="numbers alone"):
        read_intrinsics(tmp_path / "c.npz")


def test_a_part_chooses_among_cameras(read):
    pair, stereo = (
        kalibr() + kalibr("cam1", values=(500, 573, 325, 242)),
        ros_file(r=[1, 0.02, 0, -0.02, 1, 0, 0, 0, 1]),
    )
    assert (read(pair, "#cam0"), read(pair, "#cam1").fx) == (FISHEYE, 500)
    assert (read(stereo, "#raw"), read(stereo, "#rectified")) == (FULL, Intrinsics(520, 540, 330, 240, size=(640, 480)))
    for content, part, message in [(pair, "", "#cam0 or #cam1"), (pair, "#cam2", "cam2"), (stereo, "", "#rectified")]:
        with pytest.raises(CameraError, match=message):
            read(content, part)


@pytest.mark.parametrize(
    ("text", "camera"),
    [
        ("572.5, 573, 325, 242", BARE),
        (",".join(map(str, K)), BARE),
        ("572.5,573,325,242,-0.3,0.1,1e-5,0.002,0.04", BENT),
        ("572.5,573,325,242,-0.01,0.04,-0.03,0.007", replace(BARE, distortion=FOUR)),
        ("572.5,573,325,242,-0.01,0.04,-0.03,0.007,fisheye,640x480", FISHEYE),
        ("572.5,573,325,242,-0.01,0.04,-0.03,0.007,distortion_model=equidistant,size=640x480", FISHEYE),
        ("fx=572.5,fy=573,cx=325,cy=242,k1=-0.3", replace(BARE, distortion=(-0.3, 0, 0, 0, 0))),
        ("572.5" + "0" * 300 + ",573,325,242", BARE),
    ],
)
def test_typed_values(text, camera):
    assert read_intrinsics(text) == camera


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("missing.json", "no such file"),
        ("1,2,3", "3 values"),
        ("0,1,2,3", "positive"),
        ("nan,1,2,3", "'nan'"),
        ("600,600,320,240,640,480", "2 values"),
        ("600,5;600,5;320,5;240,5", "decimal commas"),
        ("600,5,600,5,320,5,240,5", "focal lengths"),
        ("600,600,320,240,-0.3,,0,0,0", "missing"),
        ("600,600,320,240,omni", "'omni'"),
        ("1200,1200,645,478,640x480", "meant for another size"),
        ("600,600,322,236,1280x960", "meant for another size"),
        ("600,600,322,236,0.1,0,0,0,0,inverse_brown_conrady", "no supported lens model"),
    ],
)
def test_typed_mistakes_are_named(text, message):
    with pytest.raises(CameraError, match=message):
        read_intrinsics(text)


REFUSED = [
    ({"K": np.reshape(K, (3, 3)).T.tolist()}, "transposed"),
    ({"K": K, "distortion_grid": [0.1, 0.2]}, "`distortion_grid` is not known"),
    ({"K": [0] * 9}, "no calibrated camera"),
    ({"K": [572.5, 4, *K[2:]]}, "skew of 4"),
    ({"K": K, "fx": 500}, "`K` and `fx` disagree"),
    ({"K": K, "D": D, "dist": [0] * 5}, "`D` and `dist` disagree"),
    ({"K": K, "D": D, "k1": 0.2}, "`D` and `k1` disagree"),
    ({"K": K, "D": FOUR}, "both an ordinary lens and a fisheye"),
    ({"K": K, "k1": 0.1, "k4": 0.1}, "both an ordinary lens and a fisheye"),
    ({"K": K, "model": "fisheye", "p1": 0.1}, "no `p1`"),
    ({"K": K, "D": D, "model": "fisheye"}, "no 5 distortion values"),
    ({"K": K, "D": D, "distortion_model": "none"}, "is none"),
    ({"K": K, "distortion_model": "plumb_bob", "fisheye_model": 1}, "`fisheye_model` disagree"),
    ({"K": K, "width": 640}, "half of a picture size"),
    ({"K": K, "xi": 0.9}, "`xi` is not known"),
    ({"K": K, "radial": {"data": D}}, "`radial`"),
    ({"K": K, "flipped": True}, "`flipped`"),
    ({"K": K, "type": "fisheye"}, "`type`"),
    ({"K": K, "crop": {"width": 320, "height": 240}}, "`crop`"),
    ({"K": K, "roi": [1, 2, 3, 4]}, "`roi`"),
    ({"1": {"cam_K": K}, "2": {"cam_K": [500, *K[1:]]}}, "#1 or #2"),
    ('{"fx": 1, "fx": 2}', "`fx` is given twice"),
    (kalibr(model="omni", values=(1, 2, 3, 4, 5)), "'omni'"),
    (kalibr(lens="fov"), "'fov'"),
    (ros_file(d=[0] * 5), "`projection_matrix`"),
    (ros_message() + ros_message(binning=2), "different cameras"),
    ("fisheye\n" + ROWS, "`fisheye` is"),
    ("572.5 0 325\n0 242\n0 0 1", "3 rows of 3"),
    ("a: [1\nb: 2", "Line 2"),
    ("", "no `camera_matrix`"),
    ('{"K": ' + "[" * 30 + "]" * 30 + "}", "nested"),
    ('{"K": ' + "[" * 10**5, "nested"),
    ("<a>" * 5000 + "</a>" * 5000, "nested"),
    ('<!DOCTYPE a [<!ENTITY b "c">]><a/>', "DOCTYPE"),
    (
        "a: &a [1, 1, 1, 1]\n"
        + "".join(f"{n}: &{n} [{f'*{m}, ' * 9}]\n" for m, n in zip("abcde", "bcdef", strict=True)),
        "100000 values",
    ),
    (" " * (17 << 20), "16 MB"),
]


@pytest.mark.parametrize(("content", "message"), REFUSED, ids=[message for _, message in REFUSED])
def test_what_could_change_the_result_is_refused_by_name(read, content, message):
    with pytest.raises(CameraError, match=message):
        read(content)


KEYS = st.sampled_from(["fx", "K", "D", "k4", "data", "cam0", "model", "size", "roi", "p", "r", "binning_x", "width"])
VALUES = st.recursive(
    st.none() | st.floats() | st.integers() | st.text(max_size=3) | st.sampled_from([K, D, P, "fisheye"]),
    lambda inner: st.lists(inner) | st.dictionaries(KEYS, inner),
    max_leaves=8,
)


def camera_or_message(read, content):
    try:
        assert read(content).fx > 0
    except CameraError as error:
        assert "camera: " in str(error)


@seeded
@given(st.dictionaries(KEYS, VALUES, max_size=3))
def test_any_entries_give_a_camera_or_a_message(read, content):
    camera_or_message(read, {"camera_matrix": K} | content)


@seeded
@given(st.sampled_from([text for text, _ in FILES.values() if isinstance(text, str)]), st.data())
def test_any_damage_gives_a_camera_or_a_message(read, text, data):
    start = data.draw(st.integers(0, len(text)))
    patch = data.draw(st.text("0-.e,:#[]{}<&*!\n\t\0 x", max_size=3))
    camera_or_message(read, text[:start] + patch + text[start + data.draw(st.integers(0, 30)) :])


@seeded
@given(st.lists(st.floats(300, 800), min_size=4, max_size=4), st.lists(st.floats(0.001, 9), min_size=8, max_size=8))
def test_values_come_back_exactly(read, pinhole, distortion):
    camera = Intrinsics(*pinhole, distortion)
    typed = ",".join(map(str, pinhole + distortion))
    assert read_intrinsics(typed) == read(f"K: {camera.matrix.tolist()}\nD: {distortion}") == camera
