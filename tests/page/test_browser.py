"""The whole job, as a person does it, in real Chromium."""

import re
import shutil

import cv2
import pytest

from simulators.objects import load_object
from simulators.scenes import make_scenes

playwright = pytest.importorskip("playwright.sync_api", reason="needs the playwright package")
pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs `chromium` on PATH")
expect = playwright.expect

FLAGS = "--disable-background-networking --disable-component-update --disable-sync --disable-quic --no-first-run"
PATIENCE_MS = 300_000  # the first training compiles the kernels
MARKUP = "<b>Größe & co</b>"


@pytest.fixture
def browser():
    expect.set_options(timeout=PATIENCE_MS)
    with playwright.sync_playwright() as driver:
        chromium = driver.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS.split())
        context = chromium.new_context(viewport={"width": 1100, "height": 700})
        context.set_default_timeout(PATIENCE_MS)
        yield context
        chromium.close()


def test_the_whole_job(visit, browser, capture_may_begin, tmp_path):
    server, errors, requested = visit(), [], []
    browser.on("weberror", lambda error: errors.append(str(error.error)))
    browser.on("request", lambda request: requested.append(request.url))
    tab = browser.new_page()
    tab.goto(server.address)
    drive_the_rig(tab)

    start_capture(tab, "cereal", 30)
    tab.click("#capture-pause")
    expect(tab.locator("#capture-status")).to_contain_text("Paused")
    capture_may_begin.set()
    tab.close()
    tab = browser.new_page()
    tab.goto(server.address + "#capture")
    expect(tab.locator("#capture-object")).to_have_value("cereal")
    tab.click("#capture-resume")
    expect(tab.locator("#capture-status")).to_have_text(re.compile(r"Done: (\d+) of \1 views"))
    start_capture(tab, MARKUP, 45)
    expect(tab.locator("#capture-status")).to_contain_text("Done")

    mend_the_dataset(tab, server.lab.dataset)
    train_and_evaluate(tab)
    recognise(tab, tmp_path)

    tab.set_viewport_size({"width": 380, "height": 600})
    tab.mouse.wheel(0, 2000)
    expect(tab.locator("#stop")).to_be_in_viewport(ratio=1)
    assert errors == []
    assert all(url.removeprefix("blob:").startswith((server.origin, "data:")) for url in requested)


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
    with tab.expect_response(lambda response: "mask=true" in response.url and response.ok):
        tab.check("#spin-mask")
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
    expect(tab.locator("#train-status")).to_contain_text("Trained 2 objects")
    tab.click("#train-evaluate")
    expect(tab.locator("#evaluation-objects td:first-child")).to_have_text([MARKUP, "cereal"])
    with tab.expect_popup() as report:
        tab.click("#evaluation-report")
    expect(report.value.locator("h2").first).to_be_visible()
    report.value.close()


def recognise(tab, folder):
    tab.click("nav >> text=Recognise")
    tab.click("#live-toggle")
    expect(tab.locator("#found")).to_contain_text("cereal")
    tab.set_input_files("#photograph", {"name": "notes.jpg", "mimeType": "image/jpeg", "buffer": b"no picture"})
    expect(tab.locator("#notice")).to_contain_text("notes.jpg")
    scene = next(make_scenes("plain", [load_object("cereal")], 1, size=128, elevations=(25, 35)))
    cv2.imwrite(folder / "photograph.png", scene.image)
    tab.set_input_files("#photograph", folder / "photograph.png")
    expect(tab.locator("#sight-time")).to_contain_text("128 × 128")
    expect(tab.locator("#sight-marks text")).to_have_text(["cereal"])
    expect(tab.locator("#sight-marks line:not(.rim)")).to_have_count(3)
    expect(tab.locator("#found img")).to_have_js_property("naturalWidth", 128)
