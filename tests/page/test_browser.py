"""The whole job, as a person does it, in real Chromium."""

import re

import cv2
import pytest

from simulators.objects import load_object
from simulators.scenes import make_scenes
from viewsphere.ui.wire import LIMITS

expect = pytest.importorskip("playwright.sync_api", reason="needs the playwright package").expect
MARKUP = "<b>Größe & co</b>"


def test_the_whole_job(visit, show, drop, capture_may_begin, tmp_path, monkeypatch):
    server, requested = visit(), []
    tab = show(server, "rig", previews=True)
    tab.context.on("request", lambda request: requested.append(request.url))
    drive_the_rig(tab)

    start_capture(tab, "cereal", 30)
    tab.click("#capture-pause")
    expect(tab.locator("#capture-status")).to_contain_text("Paused")
    capture_may_begin.set()
    tab.close()
    tab = show(server, "capture", previews=True)
    expect(tab.locator("#capture-object")).to_have_value("cereal")
    tab.click("#capture-resume")
    expect(tab.locator("#capture-status")).to_have_text(re.compile(r"Done: (\d+) of \1 views"))
    start_capture(tab, MARKUP, 45)
    expect(tab.locator("#capture-status")).to_contain_text("Done")

    mend_the_dataset(tab, server.lab.dataset)
    train_and_evaluate(tab)
    monkeypatch.setitem(LIMITS, "photograph", 1 << 20)
    recognise(tab, tmp_path, drop)
    fit_a_phone(tab)
    follow_the_dataset(tab, server.lab.dataset, tmp_path)
    assert all(url.removeprefix("blob:").startswith((server.origin, "data:")) for url in requested)


def test_the_method_and_the_evaluation_are_the_models_after_a_restart(visit, show, tmp_path):
    first = visit()
    first.post("capture/start", object="cereal", spacing=45)
    for path, body in (("train", {"method": "sparse"}), ("evaluate", {})):
        first.idle()
        first.post(path, **body)
    assert first.idle()["jobs"]["evaluate"]["error"] is None
    first.lab.close()
    tab = show(second := visit(), "train")
    expect(tab.locator("#evaluation-objects")).to_contain_text("cereal")
    expect(tab.locator("#train-method")).to_have_value("sparse")
    tab.select_option("#train-method", "sparse")
    with tab.expect_response(re.compile("api/train")):
        tab.click("#train-start")
    second.idle()
    second.post("train", method="dense")
    expect(tab.locator("#train-method")).to_have_value("dense")


def drive_the_rig(tab):
    expect(tab.locator("#rig-preview")).to_have_js_property("naturalWidth", 128)
    tab.click("#jog-azimuth >> text=+45")
    expect(tab.locator("#rig-azimuth")).to_have_text("45.0°")
    tab.click("#rig-lamps >> text=right")
    expect(tab.locator("#rig-lamps [aria-pressed=true]")).to_have_text("right")
    tab.keyboard.press("Escape")
    expect(tab.locator("#rig-lamps [aria-pressed=true]")).to_have_text("Off")
    tab.click("#rig-check")
    expect(tab.locator("#findings")).to_contain_text("turns the right way")
    expect(tab.locator("#check-verdict")).to_contain_text("Fit to capture")


def start_capture(tab, name, spacing):
    tab.click("nav >> text=Capture")
    tab.fill("#capture-object", name)
    tab.fill("#capture-spacing", str(spacing))
    expect(tab.locator("#capture-plan")).to_contain_text("Disk")
    with tab.expect_response(re.compile("capture/start")):
        tab.click("#capture-start")


def mend_the_dataset(tab, dataset):
    views = dataset.views("cereal")
    (dataset.files.path(views[-1].file)).write_bytes(b"damaged")
    tab.click("nav >> text=Dataset")
    expect(tab.locator("#dataset-name")).to_have_text(MARKUP)
    tab.click("#dataset-objects >> text=cereal")
    expect(tab.locator("#dataset-suspects")).to_contain_text("damaged")
    with tab.expect_response(lambda response: "outline=plain" in response.url and response.ok):
        tab.check("#spin-outline")
    pose = tab.inner_text("#spin-pose")
    tab.drag_and_drop("#spin", "#spin", source_position={"x": 50, "y": 150}, target_position={"x": 250, "y": 150})
    expect(tab.locator("#spin-pose")).not_to_have_text(pose)

    review = tab.locator("#dataset-review")
    tab.click("#view-remove")
    expect(review).to_contain_text(f"{len(views) - 1} views, 1 gap,")
    tab.click("#dataset-undo")
    expect(review).to_have_text(f"{len(views)} views, 0 gaps, 1 suspect view.")
    tab.click("#dataset-mend")
    expect(review).to_have_text(f"{len(views)} views, 0 gaps, 0 suspect views.")
    assert dataset.verify() == []


def train_and_evaluate(tab):
    tab.click("nav >> text=Train")
    tab.click("#train-start")
    expect(tab.locator("#train-status")).to_contain_text("up to date, with 2 objects")
    tab.click("#train-evaluate")
    expect(tab.locator("#evaluation-objects td:first-child")).to_have_text([MARKUP, "cereal"])
    with tab.expect_popup() as report:
        tab.click("#evaluation-report")
    expect(report.value.locator("h2").first).to_be_visible()
    report.value.close()


def recognise(tab, folder, drop):
    tab.click("nav >> text=Recognise")
    tab.click("#live-toggle")
    expect(tab.locator("#found")).to_contain_text("cereal")
    tab.click("#live-toggle")
    expect(tab.locator("#sight-ended")).to_be_visible()
    (folder / "large.jpg").write_bytes(bytes(3 << 20))
    drop(tab, folder / "large.jpg")
    expect(tab.locator("#notice")).to_contain_text("large.jpg is 3 MB, and the most is 1 MB")
    drop(tab, folder / "model")
    expect(tab.locator("#notice")).to_contain_text("one photograph at a time")
    tab.set_input_files("#photograph", {"name": "notes.jpg", "mimeType": "image/jpeg", "buffer": b"no picture"})
    expect(tab.locator("#notice")).to_contain_text("notes.jpg")
    scene = next(make_scenes("plain", [load_object("cereal")], 1, size=128, elevations=(25, 35)))
    cv2.imwrite(folder / "photograph.png", scene.image)
    tab.set_input_files("#photograph", folder / "photograph.png")
    expect(tab.locator("#sight-time")).to_contain_text("128 × 128")
    expect(tab.locator("#sight-marks text")).to_have_text(["cereal"])
    expect(tab.locator("#sight-marks line:not(.rim)")).to_have_count(3)
    expect(tab.locator("#found img")).to_have_js_property("naturalWidth", 128)


def fit_a_phone(tab):
    tab.set_viewport_size({"width": 320, "height": 600})
    tab.click("#live-toggle")
    expect(tab.locator("#activity")).to_be_in_viewport()
    tab.click("#live-toggle")
    for step in tab.locator("nav a").all():
        step.click()
        expect(tab.locator(f"{step.get_attribute('href')}-page h2:visible").first).to_be_visible()
        assert tab.evaluate("document.documentElement.scrollWidth") == 320, step.inner_text()
    tab.mouse.wheel(0, 2000)
    expect(tab.locator("#stop")).to_be_in_viewport(ratio=1)
    tab.set_viewport_size({"width": 1100, "height": 700})


def follow_the_dataset(tab, dataset, folder):
    tab.set_input_files("#photograph", folder / "photograph.png")
    expect(tab.locator("#sight-time")).to_contain_text("128 × 128")
    expect(tab.locator("#found")).to_contain_text("cereal")
    dataset.remove_object("cereal")
    expect(tab.locator("#recognise-page .freshness")).to_contain_text("cereal is not in the dataset")
    expect(tab.locator("#found-none")).to_have_text("No known object.")
    tab.click("nav >> text=Train")
    expect(tab.locator("#evaluation")).to_be_hidden()
    expect(tab.locator("#train-evaluate")).to_be_disabled()
    tab.click("#train-page >> text=Train again")
    expect(tab.locator("#train-status")).to_contain_text("up to date, with 1 object")
    expect(tab.locator("#evaluation")).to_be_hidden()
