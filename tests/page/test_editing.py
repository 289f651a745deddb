"""The Dataset step in real Chromium."""

import re

import cv2
import numpy as np

from simulators.settings import WorldSettings
from simulators.world import World
from viewsphere.capture import acquire


def test_gaps_are_those_of_the_plan_and_a_retake_takes_one_view(visit, show, expect, tmp_path):
    page = visit()
    dataset = page.lab.dataset
    acquire(tmp_path / "rig.yaml", dataset, object="cereal", spacing=30, elevations=[25, 90])
    whole = dataset.views("cereal")
    tab = show(page, "dataset")
    review, undoing = tab.locator("#dataset-review"), tab.locator("#dataset-undo-text")
    dataset.remove_views(view.id for view in whole if view.elevation > 80 or 100 < view.azimuth < 170)
    left = dataset.views("cereal")
    counts = f"{len(left)} views, {len(whole) - len(left)} gaps"
    expect(review).to_contain_text(counts)

    tab.focus("#spin")
    for _ in range(3):
        pose = tab.inner_text("#spin-pose")
        tab.keyboard.press("ArrowLeft")
        assert tab.inner_text("#spin-pose") != pose
        assert tab.inner_text("#spin-lamps [aria-pressed=true]") == "left"
    tab.press("#spin-lamps >> text=right", "Enter")
    expect(tab.locator("#spin-lamps [aria-pressed=true]")).to_be_focused()
    tab.press("#view-retake", "Enter")
    expect(undoing).to_have_text("Undo puts back 1 view of cereal, and takes out 1 later view (taken again).")
    (old,), (new,) = set(left) - set(dataset.views("cereal")), set(dataset.views("cereal")) - set(left)
    assert (new.key, new.illumination) == (old.key, "right")
    expect(tab.locator("#view-retake")).to_be_focused()
    tab.click("#dataset-undo")
    expect(undoing).to_contain_text(f"puts back {len(whole) - len(left)} views")
    assert dataset.views("cereal") == left

    tab.click("#dataset-fill")
    expect(review).to_have_text(f"{len(whole)} views, 0 gaps, 0 suspect views.")


def test_a_removed_view_is_a_gap_without_the_rig_too(visit, tmp_path):
    page = visit()
    dataset = page.lab.dataset
    acquire(tmp_path / "rig.yaml", dataset, object="mug", spacing=45, elevations=[25, 90], illuminations=["left"])
    page.lab.bench.close()
    top = dataset.views("mug")[-1]
    dataset.remove_views([top.id])
    listed = page.get("dataset/views", object="mug")
    assert not listed["planned"] and [round(gap["elevation"]) for gap in listed["gaps"]] == [90]
    acquire(tmp_path / "rig.yaml", dataset, object="mug")
    assert page.get("dataset/views", object="mug")["gaps"] == []


def test_objects_are_renamed_replaced_and_restored_in_every_tab(visit, show, expect, tmp_path):
    page = visit()
    dataset, picture = page.lab.dataset, page.lab.bench.client.preview().image
    imported = dataset.add_view("mug", picture, azimuth=0, elevation=0)
    tab, other = show(page, "dataset"), show(page, "dataset")
    expect(tab.locator("#dataset-name")).to_have_text("mug")
    expect(tab.locator("#view-retake")).to_be_hidden()
    assert "cannot take them again" in page.post("capture/mend", object="mug", views=[imported.id])["error"]
    tab.click("#object-remove")
    expect(other.locator("#dataset-empty")).to_be_visible()
    acquire(tmp_path / "rig.yaml", dataset, object="mug", step=120, elevations=[20], illuminations=["left"])
    expect(tab.locator("#dataset-undo-text")).to_contain_text("puts back 1 view of mug, and takes out 3 later views")
    tab.click("#dataset-undo")
    expect(tab.locator("#dataset-review")).to_have_text(re.compile("^1 view,"))
    tab.fill("#rename-name", "<i>cup</i>")
    tab.keyboard.press("Enter")
    expect(other.locator("#dataset-name")).to_have_text("<i>cup</i>")
    assert [view.id for view in dataset.views("<i>cup</i>")] == [imported.id]


def test_an_outline_of_the_wrong_thing_is_mended_with_a_box(visit, show, expect):
    page, world = visit(), World(WorldSettings(object="duck", backdrop="room", table="wood"))
    dataset, truths, world.elevation = page.lab.dataset, [], 25
    for world.azimuth in (20, 50, 80):
        dataset.add_view("duck", world.picture(), azimuth=world.azimuth, elevation=25)
        truths.append(world.coverage() > 0.5)
    tab = show(page, "dataset")
    tab.check("#spin-outline")
    expect(tab.locator("#outlines-status")).to_contain_text("Not yet outlined: 3 views")
    wrong = np.pad(np.full((40, 40), 255, np.uint8), ((0, 216), (0, 216)))
    dataset.set_masks({view.id: wrong for view in dataset.views("duck")}, origin="found")
    expect(tab.locator("#outlines-status")).to_have_text("Every view is outlined.")
    before = tab.locator("#outlines-sheet img").nth(2).get_attribute("src")
    tab.click("#outlines-mend")
    left, top, width, height = cv2.boundingRect(truths[0].view(np.uint8))
    on_screen = "(svg, [x, y]) => new DOMPoint(x, y).matrixTransform(svg.getScreenCTM()).toJSON()"
    for corner, press in (([left, top], tab.mouse.down), ([left + width, top + height], tab.mouse.up)):
        place = tab.locator("#spin-marks:visible").evaluate(on_screen, corner)
        tab.mouse.move(place["x"], place["y"])
        press()
    expect(tab.locator("#outlines-sheet img").nth(2)).not_to_have_attribute("src", before)
    for view, truth in zip(dataset.views("duck"), truths, strict=True):
        mask = dataset.read_mask(view) > 0
        assert (mask & truth).sum() / (mask | truth).sum() > 0.9
