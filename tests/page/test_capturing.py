"""The Rig and Capture steps in real Chromium."""

import re
import shutil
import threading
from dataclasses import replace

import pytest

from acquisition.capture import run
from acquisition.protocol.server import RigServer
from drivers.assembly import RealHardware
from simulators.objects import load_object
from viewsphere.capture import acquire
from viewsphere.rig_setup import SIMULATED_SQUARE_MM, lay_board
from viewsphere.rigs import SimulatedRig, shipped_config
from viewsphere.ui.questions import Questions

FEW_VIEWS = {"spacing": 36, "illuminations": ["left"]}
DONE = re.compile(r"^Done: (\d+) of \1 views")


def start(tab, name, spacing="", symmetry=None):
    tab.fill("#capture-object", name)
    tab.fill("#capture-spacing", str(spacing))
    if symmetry:
        tab.select_option("#capture-symmetry", label=symmetry)
    with tab.expect_response(re.compile("capture/start")):
        tab.click("#capture-start")


def test_a_hand_rig_with_a_real_camera_teaches_two_objects_in_a_row(visit, show, expect, monkeypatch):
    with SimulatedRig("webcam", size=128) as desk:
        monkeypatch.setattr(RealHardware, "camera", lambda _, settings: desk.hardware.camera(settings))
        monkeypatch.setattr("drivers.assembly.WallClock", lambda: desk.hardware.clock)
        page = visit(rig=shipped_config("webcam"))
        tab = show(page, "capture")
        for name in ("cereal", "drill"):
            with desk.hardware.bench.lock:
                desk.world.place(load_object(name))
                desk.world.azimuth, asked = 40.0, []
            start(tab, name, 120)
            while question := page.until(lambda state: state["question"] or not state["rig"]["busy"])["question"]:
                expect(tab.locator("#question")).to_have_attribute("data-id", str(question["id"]))
                asked.append(tab.inner_text("#question-text"))
                if angle := re.search(r"to (\d+)°", asked[-1]):
                    desk.hardware.operator.set_angle("table", float(angle[1]))
                else:
                    desk.hardware.place(None)
                with tab.expect_response(re.compile("rig/answer")):
                    tab.click("#question-done")
            assert "to 0°" in asked[0] and f"Take {name} off" in " ".join(asked)
            expect(tab.locator("#capture-status")).to_have_text(DONE)
            assert [view.azimuth for view in page.lab.dataset.views(name)] == [0, 120, 240]
        assert page.lab.dataset.removals() == []


def test_the_simulated_hand_rig_asks_too(visit, show, expect, capture_may_begin):
    tab = show(visit("webcam"), "capture")
    start(tab, "mug")
    tab.hover("#capture-cancel")
    for half in (tab.mouse.down, tab.mouse.up):  # the second click of a double one, where Start has just been
        half(click_count=2)
    capture_may_begin.set()  # not before: a click that came after the question would take the focus from it
    for angle in ("0°", "20°"):
        expect(tab.locator("#question-text")).to_contain_text(f"table to {angle}")
        expect(tab.locator("#question-done")).to_be_focused()
        tab.keyboard.press("Enter")
    expect(tab.locator("#question-text")).to_contain_text("40°")
    tab.keyboard.press("Escape")
    expect(tab.locator("#capture-status")).to_contain_text("2 of 18 views are stored")
    expect(tab.locator("#capture-start")).to_have_text("Take the rest")


def test_plan_symmetry_and_status_follow_the_name(visit, show, expect, tmp_path):
    page = visit()
    dataset, tab = page.lab.dataset, show(page, "capture")
    status, button = tab.locator("#capture-status"), tab.locator("#capture-start")
    acquire(tmp_path / "rig.yaml", dataset, object="Größe", step=40, elevations=[20], illuminations=["left"])
    dataset.remove_views(view.id for view in dataset.views("Größe")[5:])
    start(tab, "bottle", 90, "Round")
    expect(status).to_have_text(DONE)
    start(tab, "cereal", 90)
    expect(status).to_have_text(DONE)
    expect(button).to_be_disabled()
    assert tab.evaluate("document.activeElement.id") == "capture-form"

    tab.fill("#capture-object", "Gro\u0308ße")
    expect(status).to_have_text("5 of 9 views are stored.")
    button.click()
    expect(status).to_contain_text("Done: 9 of 9")
    assert [dataset.symmetry(name) for name in dataset.objects()] == ["none", "round", "none"]

    expect(tab.locator("#capture-in-use")).to_contain_text("has 9 views. Type another name")
    tab.select_option("#capture-mode", label="Replace its views")
    expect(button).to_have_text("Replace its views")
    tab.fill("#capture-spacing", "90")
    button.click()
    expect(status).to_contain_text(f"Done: {dataset.view_count('cereal')} of")
    dataset.remove_object("Größe")
    expect(button).to_have_text("Start capture")
    expect(status).to_be_hidden()


def test_a_capture_that_is_stopped_before_the_empty_table_is_not_done(visit, show, expect, monkeypatch):
    page, begun, take_backdrops = visit(), threading.Event(), run.take_backdrops

    def held(*given):
        if not begun.is_set():
            begun.set()
            page.lab.bench.client.stop()
        take_backdrops(*given)

    monkeypatch.setattr(run, "take_backdrops", held)
    tab = show(page, "capture")
    start(tab, "cereal", 90)
    expect(tab.locator("#capture-status")).to_contain_text("but not all pictures of the empty table")
    tab.click("#capture-start")
    expect(tab.locator("#capture-status")).to_have_text(DONE)


def test_an_object_is_turned_over_and_its_sides_are_joined(visit, show, expect):
    with SimulatedRig(size=160) as desk, RigServer(replace(desk.open(), place=None), "tcp://127.0.0.1:0") as served:
        desk.world.place(duck := load_object("duck"))
        acquire(served.address, (page := visit(rig=served.address)).lab.dataset, object="duck", **FEW_VIEWS)
        tab = show(page, "capture")
        tab.fill("#capture-object", "duck")
        expect(tab.locator("#capture-unseen")).to_contain_text("Not yet seen: the underside")
        tab.select_option("#capture-mode", label="Turn it over, and add that side")
        page.lab.dataset.add_view("duck (placement 2)", desk.world.picture(), azimuth=0, elevation=0)
        expect(tab.locator("#capture-status")).to_contain_text("another side are not yet joined")
        page.lab.dataset.remove_object("duck (placement 2)")
        tab.click("text=Capture the other side")
        for question, mesh in (("Lay duck", duck.moved(turn=(180, 0, 0))), ("Take duck off", None)):
            expect(tab.locator("#question-text")).to_contain_text(question)
            with desk.hardware.bench.lock:
                desk.world.place(mesh)
            tab.click("#question-done")
        expect(tab.locator("#capture-unseen")).to_have_text("Every side has been seen.")
        assert {name: facts["placements"] for name, facts in page.get("dataset")["objects"].items()} == {"duck": 2}
        page.lab.close()


def test_the_rig_is_calibrated_and_keeps_the_result(visit, show, expect, monkeypatch, tmp_path):
    with SimulatedRig("webcam", size=(640, 480)) as desk:
        lay_board(desk.hardware)
        monkeypatch.setattr(RealHardware, "camera", lambda _, settings: desk.hardware.camera(settings))
        monkeypatch.setattr("drivers.assembly.WallClock", lambda: desk.hardware.clock)
        monkeypatch.setattr(Questions, "set_angle", lambda _, *asked: desk.hardware.operator.set_angle(*asked))
        tab = show(visit(rig=shutil.copy(shipped_config("webcam"), tmp_path / "desk.yaml")), "rig")
        expect(tab.locator("#rig-calibrated")).to_contain_text("Not calibrated")
        with tab.expect_download() as board:
            tab.click("#rig-calibration >> text=the board")
        assert board.value.path().read_bytes().startswith(b"%PDF")
        tab.fill("#rig-square", str(SIMULATED_SQUARE_MM))
        tab.click("#rig-calibrate")
        expect(tab.locator("#rig-calibrated")).to_contain_text("Calibrated: focal length")
        distance = float(re.search(r"(\d+) mm", tab.inner_text("#rig-calibrated"))[1])
        assert distance == pytest.approx(desk.world.calibration.distance_mm, rel=0.02)


def test_a_check_that_is_stopped_is_not_complete(visit, show, expect):
    tab = show(visit(table={"speed": 0.01}, simulation={"realtime": True}, arm={"speed": 300}), "rig")
    tab.click("#rig-check")
    expect(tab.locator("#findings")).to_contain_text("lamps")
    tab.click("#stop")
    expect(tab.locator("#check-verdict")).to_contain_text("Not complete")


def test_a_faulty_rig_is_called_unfit(visit, show, expect):
    tab = show(visit(simulation={"faults": {"gear_ratio": -1}}), "rig")
    tab.click("#rig-check")
    expect(tab.locator("#check-verdict")).to_contain_text("Not fit to capture")


def test_capture_says_why_there_is_no_rig(visit, show, expect):
    page = visit(table={"sped": 3})
    tab = show(page, "capture")
    expect(tab.locator("#capture-page .rig-trouble")).to_contain_text("sped")
    tab.goto(page.origin)
    assert tab.inner_text("body").startswith("The token is missing")
