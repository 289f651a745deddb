"""From rendered pictures of the board to a grasp point in the robot's base, by the commands of docs/picking.md."""

import json
import shutil

import numpy as np
import pytest

import viewsphere
from benchmarks.picking import LENS, ON_FLANGE, OVERHEAD, SIZE, SQUARE_MM, TABLE, Cell, pose, teach
from simulators.cell import CellCamera
from simulators.objects import load_object
from viewsphere.service.routes import create_app


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return teach(tmp_path_factory.mktemp("duck"), "duck", spacing=15)


@pytest.fixture(scope="module", params=["fixed", "wrist"])
def cell(request, tmp_path_factory):
    cell = Cell(tmp_path_factory.mktemp(request.param), request.param, CellCamera(LENS, SIZE))
    cell.photograph_board(10)
    assert len(list(cell.calibrate())) == 3
    return cell


def test_a_grasp_point_is_within_two_millimetres(cell, model):
    for number in range(2):
        mm, degrees = cell.miss(model, "table.yaml", *cell.lay(load_object("duck"), f"{number}.jpg"))
        assert mm < 2 and degrees < 1


def test_the_cameras_file_holds_the_lens_and_the_table(cell):
    camera = viewsphere.read_camera(cell.folder / "table.yaml")
    assert camera.intrinsics == viewsphere.read_intrinsics(cell.folder / "camera.yaml")
    assert camera.intrinsics.fx == pytest.approx(LENS.fx, rel=0.002)
    assert abs(np.dot(camera.table[:3], TABLE.translation_mm) - camera.table[3]) < 0.7 and camera.table[2] > 0.99999
    flange = OVERHEAD @ ON_FLANGE.inverse if cell.mount == "wrist" else None
    thick = viewsphere.calibrate_table(
        cell.folder / "table.jpg", camera, square_mm=SQUARE_MM, thickness_mm=6, robot_pose=flange
    )
    assert np.dot(thick.camera.table[:3], TABLE.translation_mm) - thick.camera.table[3] == pytest.approx(6, abs=0.7)
    assert camera.search(flange).table == pytest.approx(OVERHEAD.inverse.plane(TABLE.plane((0, 0, 1, 0))), abs=0.7)


def test_two_pictures_give_one_result(cell, model, run):
    mesh, camera = load_object("duck"), ("--intrinsics", cell.folder / "camera.yaml")
    part, places = (
        TABLE @ pose((0, 0, 40), (0, 0, -mesh.base)),
        [OVERHEAD, TABLE @ pose((0, 0, 70)) @ TABLE.inverse @ OVERHEAD],
    )
    pictures = [cell.photograph(f"view-{n}.jpg", mesh, place.inverse @ part) for n, place in enumerate(places)]
    if cell.mount == "fixed":
        assert "from one place" in run("recognize", model, *pictures, *camera, "--together")[2]
        assert "not known to ride" in run("recognize", model, pictures[0], *camera, "--robot-pose", "0,0,0,0,0,0")[2]
        return
    poses = [f"--robot-pose={cell.stated(place @ ON_FLANGE.inverse)}" for place in places]
    (found,) = json.loads(run("recognize", model, *pictures, *camera, *poses, "--together", "--json")[1])["detections"]
    (alone,) = json.loads(run("recognize", model, pictures[0], *camera, poses[0], "--json")[1])["detections"]
    assert np.linalg.norm(np.subtract(found["base"]["translation_mm"], part.translation_mm)) < 2
    assert found["uncertainty"]["mm"] < alone["uncertainty"]["mm"]
    query = "&".join(each.replace("--robot-pose", "robot_pose") for each in poses)
    app = create_app(
        lambda: viewsphere.Model.load(model), viewsphere.Search(), viewsphere.read_camera(camera[1]), None, None
    )
    answer = app.test_client().post(f"/recognize?{query}", data={"picture": [each.open("rb") for each in pictures]})
    assert answer.json["detections"] == [found]
    assert "one for each" in run("recognize", model, *pictures, *camera, poses[0], "--together")[2]


def test_a_calibration_is_never_lost_or_misread(cell, run, tmp_path):
    own, copy = cell.folder / "table.yaml", shutil.copy(cell.folder / "table.yaml", tmp_path)
    before = own.read_text()
    assert "Name a new file" in run("calibrate", "camera", cell.folder / "board", own)[2]
    assert "--intrinsics" in run("calibrate", "table", cell.folder / "table.jpg", copy, "--square", 36)[2]
    assert own.read_text() == (tmp_path / "table.yaml").read_text() == before
    for damage in [
        ("mount: ", "mount: x"),
        ("quaternion_xyzw: [", "quaternion_xyzw: [1, "),
        ("table", "tabel"),
        ("rotvec", ""),
    ]:
        (tmp_path / "table.yaml").write_text(before.replace(*damage))
        with pytest.raises(viewsphere.ViewsphereError, match="extrinsics_viewsphere"):
            viewsphere.read_camera(copy)
