"""From files or a webcam to poses in millimetres, in real Chromium."""

import re
import threading

import cv2
import numpy as np
import pytest
import trimesh

from acquisition.charuco import CharucoBoard
from acquisition.formats import ImportReport
from acquisition.store.frames import own_frames
from benchmarks.picking import board_poses
from benchmarks.showing import simulated
from simulators.cell import CellCamera
from simulators.objects import load_object
from simulators.render import Mesh, Viewpoint, expose, filled, lamp, render
from viewsphere.camera_file import read_camera
from viewsphere.importing import import_views
from viewsphere_core.camera import Intrinsics
from viewsphere_core.geometry import rotation
from viewsphere_core.transform import Transform

SIZE = (640, 480)
LENS = Intrinsics(700, 700, 319.5, 239.5, size=SIZE)
PATIENCE_S = 300
BLUE_PIXELS = """() => {
    const canvas = document.getElementById("import-sphere");
    const levels = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data;
    const isBlue = (level, at) => at % 4 === 2 && level > Math.max(150, 1.3 * levels[at - 1]) && levels[at + 1] > 250;
    return levels.filter(isBlue).length;
}"""


def test_a_mesh_gets_a_grasp_point_that_a_calibrated_camera_finds(visit, show, expect, drop, tmp_path, monkeypatch):
    monkeypatch.setattr("viewsphere.importing.MESH_STEP", 30.0)
    duck, page = load_object("duck"), visit()
    colours = duck.colours[:, ::-1].astype("uint8")
    trimesh.Trimesh(duck.vertices, duck.faces, vertex_colors=colours).export(tmp_path / "part.ply")
    tab = show(page, "rig")
    expect(tab.locator("#rig-name")).not_to_be_empty()
    drop(tab, tmp_path / "part.ply")
    tab.select_option("#import-unit", "mm")
    tab.click("#import-start")
    expect(tab.locator("#import-status")).to_have_text("Added 84 views of part.")
    expect(tab.locator("#import-unseen")).to_have_text("Every side has been seen.")
    tab.click("nav >> text=Train")
    tab.click("#train-start")
    expect(tab.locator("#train-status")).to_contain_text("up to date")

    tab.click("nav >> text=Shape")
    tab.fill("#frame-name", "<u>grip")
    tab.click("#shape-view")
    tab.click("#frame-set")
    expect(tab.locator("#frame-grasps")).to_contain_text("<u>grip")
    grasp = own_frames(page.lab.dataset, "part").grasps["<u>grip"]
    nearest = np.linalg.norm(duck.vertices - grasp.translation_mm, axis=1).argmin()
    assert np.linalg.norm(duck.vertices[nearest] - grasp.translation_mm) < 4
    assert duck.normals[nearest] @ np.array(grasp.rotation)[:, 2] < -0.9
    tab.select_option("#frame-kind", "origin")
    for field, value in zip(tab.locator("#frame-numbers input").all(), (10, 0, -20, 0, 0, 90), strict=True):
        field.fill(str(value))
    tab.click("#frame-set")
    expect(tab.locator("#frame-reset")).to_be_visible()
    tab.click("#frame-grasps >> text=grip")
    with tab.expect_response(re.compile("shape/grasp")):
        tab.click("text=Move the grasp point")
    assert own_frames(page.lab.dataset, "part").grasps["<u>grip"].matrix == pytest.approx(grasp.matrix, abs=0.02)
    tab.click("#shape-page >> text=Train again")
    expect(tab.locator("#shape-page .freshness")).to_be_hidden()

    camera, board = CellCamera(LENS, SIZE), CharucoBoard(36)
    sheet = Mesh.from_picture(board.picture(), board.side_mm, board.side_mm)
    for number, pose in enumerate(board_poses(8, camera.rng)):
        cv2.imwrite(tmp_path / f"board{number}.png", camera.picture(sheet, pose))
    tab.click("nav >> text=Recognise")
    tab.click("text=Calibrate a camera")
    tab.set_input_files("#camera-files", list(tmp_path.glob("board*.png")))
    tab.fill("#camera-name", "Zelle 1")
    tab.click("#camera-start")
    expect(tab.locator("#lens")).to_have_value("Zelle 1")
    truth = Transform.of(rotation(40, 30, 10), (30, -20, 520))
    cv2.imwrite(tmp_path / "scene.png", camera.picture(duck, truth))
    tab.select_option("#lens", "")
    drop(tab, tmp_path / "scene.png")
    expect(tab.locator("#sight-marks text")).to_have_text(["part"])
    tab.select_option("#lens", "Zelle 1")
    expect(tab.locator("#sight-marks text")).to_have_text(["<u>grip", "part"])
    lines = tab.locator("#found .hint li").all_inner_texts()
    for line, point in zip(lines, ((10, 0, -20), grasp.translation_mm), strict=False):
        *place, bound, _ = map(float, re.findall(r"-?[\d.]+", line))
        assert np.linalg.norm(place - truth.points(point)) < 15 and 0 < bound < 30, line

    cv2.imwrite(tmp_path / "table.png", camera.picture(sheet.moved((0, 0, duck.base + 3)), truth))
    tab.click("text=Measure the table")
    tab.fill("#table-square", "36")
    tab.fill("#table-thickness", "3")
    tab.set_input_files("#table-picture", tmp_path / "scene.png")
    expect(tab.locator("#notice")).to_contain_text("The board was not found in that picture. Print the page's board")
    with tab.expect_request(re.compile("api/recognise")):
        tab.set_input_files("#table-picture", tmp_path / "table.png")
    expect(tab.locator("#lens :checked")).to_have_text("Zelle 1, with its table")
    file, plane = tmp_path / "cameras" / "Zelle 1.yaml", truth.plane((0, 0, 1, duck.base))
    assert read_camera(file).table[:3] == pytest.approx(plane[:3], abs=0.01)
    assert read_camera(file).table[3] == pytest.approx(plane[3], abs=2)
    tab.click("#table-forget")
    expect(tab.locator("#lens :checked")).to_have_text("Zelle 1")
    assert read_camera(file).table is None


def round_of(mesh, count):
    for azimuth in np.arange(count) * 360 / count:
        scene, viewpoint = filled(SIZE, 10), Viewpoint(rotation(azimuth, 25), (0, 0, 420), LENS, SIZE)
        render(mesh, viewpoint, [lamp(0)]).lay_over(scene)
        yield expose(scene, np.random.default_rng(0), 1.0)


def test_the_sphere_fills_while_an_object_is_shown_and_only_imported_poses_stay(
    visit, show, expect, webcam_film, monkeypatch
):
    """The film turns a third of the way and back, and has a hand over the lens in between."""
    turning = [picture for picture, _ in simulated(load_object("cereal"), "turned", np.arange(0, 125, 5))]
    film = [*turning, *[np.zeros_like(turning[0])] * 8, *turning[::-1]]
    frames = b"".join(b"FRAME\n" + cv2.cvtColor(frame, cv2.COLOR_BGR2YUV_I420).tobytes() for frame in film)
    webcam_film.write_bytes(b"YUV4MPEG2 W480 H360 F6:1 Ip A1:1 C420jpeg\n" + frames)
    sent, may_end = [], threading.Event()

    def placed(source, dataset, object, **_):
        """Poses are given here; tests/photographs finds them."""
        sent.extend(source.iterdir())
        may_end.wait(PATIENCE_S)
        dataset.add_view(object, turning[0], azimuth=0, elevation=80)
        return ImportReport("photographs", (object,), 1, 0)

    def rings():
        return tab.evaluate(BLUE_PIXELS)

    monkeypatch.setattr("viewsphere.ui.routes.importing.import_views", placed)
    tab = show(page := visit(), "import")
    tab.fill("#import-object", "cereal")
    tab.click("text=Use a webcam")
    tab.click("text=Record a round")
    tab.click("#import-cancel")
    tab.click("text=Use a webcam")
    tab.click("text=Record a round")
    asking = re.compile(r"About ([6-9]|1[0-4])0° of the way round\. Still to show: the .*top, underside")
    for words in (asking, re.compile("The turn is lost. Bring it back"), asking):
        tab.locator("#import-unseen", has_text=words).wait_for()
    tab.click("text=Finish the round")
    expect(tab.locator("#import-status")).to_contain_text("Importing")
    expect(tab.locator("#import-unseen")).to_contain_text("Rings are estimates")
    assert rings() > 20 and not page.lab.dataset.view_count()
    may_end.set()
    expect(tab.locator("#import-unseen")).to_contain_text("Not yet seen: the front, left, back, right, underside.")
    assert not rings() and len(sent) > 5


def test_a_dropped_folder_and_its_mark_reach_the_import(visit, show, expect, drop, tmp_path, monkeypatch):
    (folder := tmp_path / "Größe 2").mkdir()
    for number, picture in enumerate(round_of(load_object("cereal"), count=3), 9):
        cv2.imwrite(folder / f"{number}.jpg", picture)
    told = []

    def heard(source, dataset, progress, **options):
        told.append((sorted(file.name for file in source.iterdir()), options))
        return import_views(source, dataset, **options)

    monkeypatch.setattr("viewsphere.ui.routes.importing.import_views", heard)
    tab = show(visit(), "import")
    expect(tab.locator("#import-start")).to_have_text("Import")
    drop(tab, folder)
    tab.fill("#import-length", "190")
    tab.click("#import-marks")
    tab.click("#import-start")
    expect(tab.locator("#import-status")).to_contain_text("3 different pictures are too few")
    marked = {"picture": "9.jpg", "point": pytest.approx((320, 240), abs=2), "box": None}
    assert told == [(["10.jpg", "11.jpg", "9.jpg"], {"object": "Größe 2", "length": 190, **marked})]
    assert "--" not in tab.inner_text("#import-status")

    drop(tab, folder := folder.rename(tmp_path / "next"))
    expect(tab.locator("#import-object")).to_have_value("next")
    held = []
    tab.route("**/api/upload?*", lambda route: held.append(route), times=1)
    tab.click("#import-start")
    while not held:
        expect(tab.locator("#import-status")).to_contain_text("Sending file 1 of 3")
    tab.click("#import-cancel")
    held[0].continue_()
    expect(tab.locator("#notice")).to_contain_text("cancelled")
    assert len(told) == 1

    (folder / "poses.csv").write_text("file,object,azimuth,elevation\n9.jpg,cereal,0,25\n")
    tab.fill("#import-length", "")
    tab.set_input_files("#import-choose", list(folder.iterdir()))
    tab.click("#import-start")
    expect(tab.locator("#import-notes")).to_contain_text("'next' is not used")
