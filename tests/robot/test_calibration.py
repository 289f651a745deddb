"""The solvers, on corners that are projected and not rendered."""

from dataclasses import replace
from itertools import pairwise

import cv2
import numpy as np
import pytest

from acquisition.calibration import CalibrationError
from acquisition.cell.hand_eye import Station, fit_hand_eye
from acquisition.cell.lens import fit_lens
from acquisition.cell.pose_formats import PoseFormat
from benchmarks.picking import LENS, ON_FLANGE, OVERHEAD, SIZE, TABLE, board_poses, pose
from viewsphere_core.camera import Intrinsics

GRID = np.mgrid[-2.5:3, -2.5:3, :1].reshape(3, -1).T * 36


def corners(seen, rng, lens=LENS, printed=1.0):
    pixels = lens.project(seen.points(GRID * printed)) + rng.normal(0, 0.1, (len(GRID), 2))
    inside = ((pixels > 0) & (pixels < SIZE)).all(axis=1)
    return GRID[inside].astype(np.float32), pixels[inside].astype(np.float32)


def stations(mount, boards=None, printed=1.0):
    """With poses in mm,xyzw."""
    rng, made = np.random.default_rng(1), []
    for number, seen in enumerate(boards or board_poses(10, rng)):
        flange = (OVERHEAD @ seen if mount == "fixed" else TABLE @ seen.inverse) @ ON_FLANGE.inverse
        flange = flange @ pose(rng.normal(0, 0.02, 3), rng.normal(0, 0.1, 3))
        values = (*flange.translation_mm, *flange.quaternion_xyzw)
        made.append(Station(f"{number}.png", corners(seen, rng, printed=printed), values))
    return made


def fit(made, mount, format="mm,xyzw"):
    return fit_hand_eye(made, LENS, mount, PoseFormat.named(format))


@pytest.mark.parametrize(
    ("lens", "nearer"),
    [(LENS, 1), (Intrinsics(420, 420, 635, 484, (-0.02, 0.03, -0.02, 0.004), "fisheye", SIZE), 0.25)],
)
def test_the_lens_and_its_model_are_found(lens, nearer):
    rng = np.random.default_rng(0)
    boards = [
        replace(each, translation_mm=np.multiply(each.translation_mm, (1, 1, nearer))) for each in board_poses(12, rng)
    ]
    found = fit_lens([corners(each, rng, lens) for each in boards], SIZE)
    assert found.intrinsics.model == lens.model and found.error_px < 0.2
    assert abs(found.intrinsics.fx / lens.fx - 1) < 4 * found.focal_doubt < 0.01
    pixels = np.mgrid[200:1100:100, 200:800:100].reshape(2, -1).T.astype(float)
    assert abs(found.intrinsics.project(lens.rays(pixels)) - pixels).max() < 3


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        (lambda boards: boards[:4], "fewest"),
        (lambda boards: [replace(each, rotation=boards[0].rotation) for each in boards], "faces the same way"),
        (lambda boards: [replace(each, translation_mm=(0, 0, 600)) for each in boards], "edges"),
    ],
)
def test_pictures_that_leave_the_lens_open_are_refused(change, complaint):
    rng = np.random.default_rng(0)
    with pytest.raises(CalibrationError, match=complaint):
        fit_lens([corners(each, rng) for each in change(list(board_poses(10, rng)))], SIZE)


@pytest.mark.parametrize(("mount", "truth"), [("fixed", OVERHEAD), ("wrist", ON_FLANGE)])
def test_hand_eye_places_what_the_camera_sees(mount, truth):
    found = fit(stations(mount), mount)
    assert np.linalg.norm(found.camera.points((0, 0, 600)) - truth.points((0, 0, 600))) < 0.7
    assert 0.05 < found.mm < 0.6 and 0.01 < found.degrees < 0.2 and len(found.residuals) == 10


@pytest.mark.parametrize("mount", ["fixed", "wrist"])
@pytest.mark.parametrize("claimed", ["mm,wxyz", "m,xyzw", "mm,rpy"])
def test_a_wrong_format_is_refused_and_the_right_one_named(mount, claimed):
    with pytest.raises(CalibrationError, match=f"--mount {mount} --pose-format mm,xyzw"):
        fit(stations(mount), mount, claimed)


def test_the_other_mounting_and_a_rotation_vector_taken_for_angles_are_refused():
    with pytest.raises(CalibrationError, match="--mount wrist"):
        fit(stations("wrist"), "fixed")
    made = stations("fixed")
    turns = [cv2.Rodrigues(np.array(PoseFormat("mm", "xyzw").pose(each.flange).rotation))[0].ravel() for each in made]
    made = [
        replace(each, flange=(*np.divide(each.flange[:3], 1000), *turn)) for each, turn in zip(made, turns, strict=True)
    ]
    for claimed in ("m,rpy-rad", "mm,rotvec"):
        with pytest.raises(CalibrationError, match="--pose-format m,rotvec"):
            fit(made, "fixed", claimed)


@pytest.mark.parametrize("mount", ["fixed", "wrist"])
def test_degenerate_motions_are_refused(mount):
    boards = list(board_poses(10, np.random.default_rng(2)))
    shifts = [replace(each, rotation=boards[0].rotation) for each in boards]
    one_axis = [each @ pose((0, 0, 20 * number)) for number, each in enumerate(shifts)]
    one_point = [replace(each, translation_mm=(0, 0, 600)) for each in boards]
    for motions, complaint in [
        (shifts, "one axis"),
        (one_axis, "one axis"),
        (one_point, "one point"),
        (boards[:3], "fewest"),
    ]:
        with pytest.raises(CalibrationError, match=complaint):
            fit(stations(mount, motions), mount)


@pytest.mark.parametrize("mount", ["fixed", "wrist"])
def test_a_wrong_line_and_a_shrunken_print_are_named(mount):
    made = stations(mount)
    for wrong in (made[4].flange, np.add(made[3].flange, (8, 0, 0, 0, 0, 0, 0))):
        with pytest.raises(CalibrationError, match=r"^3\.png is"):
            fit([*made[:3], replace(made[3], flange=wrong), *made[4:]], mount)
    with pytest.raises(CalibrationError, match=r"board is 9(6\.[89]|7\.[012])% "):
        fit(stations(mount, printed=0.97), mount)
    with pytest.raises(CalibrationError, match=r"board is 1(79|80)\.\d% "):
        fit(stations(mount, printed=1.8), mount)
    with pytest.raises(CalibrationError, match=r"no turn|one point|own picture"):
        fit([replace(each, flange=(*each.flange[:3], 0, 0, 0, 1)) for each in made], mount)
    with pytest.raises(CalibrationError, match="own picture"):
        fit([replace(each, flange=other.flange) for each, other in pairwise(made)], mount)
