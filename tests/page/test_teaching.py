"""From files or a webcam to poses in millimetres, in real Chromium."""

import re

import cv2
import numpy as np
import pytest
import trimesh

from acquisition.charuco import CharucoBoard
from acquisition.formats import ImportReport
from acquisition.store.frames import own_frames
from benchmarks.picking import board_poses
from simulators.cell import CellCamera
from simulators.objects import load_object
from simulators.render import Mesh, Viewpoint, expose, filled, lamp, render
from viewsphere.importing import import_views
from viewsphere_core.camera import Intrinsics
from viewsphere_core.geometry import rotation
from viewsphere_core.transform import Transform

SIZE = (640, 480)
LENS = Intrinsics(700, 700, 319.5, 239.5, size=SIZE)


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


def round_of(mesh, count):
    for azimuth in np.arange(count) * 360 / count:
        scene, viewpoint = filled(SIZE, 10), Viewpoint(rotation(azimuth, 25), (0, 0, 420), LENS, SIZE)
        render(mesh, viewpoint, [lamp(0)]).lay_over(scene)
        yield expose(scene, np.random.default_rng(0), 1.0)


def test_a_round_before_the_webcam_fills_the_sphere_and_asks_for_the_rest(
    visit, show, expect, webcam_film, monkeypatch
):
    """Each side stays for a second. Poses are given here; tests/photographs finds them."""
    sides, seen = list(round_of(load_object("cereal"), count=4)), []
    frames = b"".join(b"FRAME\n" + cv2.cvtColor(side, cv2.COLOR_BGR2YUV_I420).tobytes() for side in sides)
    webcam_film.write_bytes(b"YUV4MPEG2 W640 H480 F1:1 Ip A1:1 C420jpeg\n" + frames)

    def placed(source, dataset, object, **_):
        for picture in map(cv2.imread, sorted(source.iterdir())):
            seen.append(int(np.argmin([cv2.norm(picture, side) for side in sides])))
            dataset.add_view(object, picture, azimuth=90 * seen[-1], elevation=25)
        return ImportReport("photographs", (object,), len(seen), 0)

    monkeypatch.setattr("viewsphere.ui.routes.importing.import_views", placed)
    tab = show(visit(), "import")
    tab.fill("#import-object", "cereal")
    tab.click("text=Use a webcam")
    tab.click("text=Record a round")
    tab.click("#import-cancel")
    expect(tab.locator("#import-webcam")).to_be_enabled()
    tab.click("text=Use a webcam")
    tab.click("text=Record a round")
    expect(tab.locator("#import-status")).to_have_text(re.compile(r"^[6-9] pictures"))
    tab.click("text=Finish the round")
    expect(tab.locator("#import-unseen")).to_contain_text("Not yet seen: the top, underside.")
    assert np.diff(seen).all()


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
