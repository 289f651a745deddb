"""Outlines by the segmenter, whose weights are fetched from the hub the first time."""

import os

import cv2
import numpy as np
import pytest

import viewsphere
from recognition.errors import NoOutline
from recognition.outlines import Prompt, find_outlines, outline
from simulators.objects import load_object
from simulators.scenes import make_scenes
from viewsphere import cli


def overlap(mask, truth):
    return ((mask > 0) & truth).sum() / ((mask > 0) | truth).sum()


def test_a_bottle_is_learnt_whole_without_the_room_the_turntable_or_the_hand(dataset, turn, tmp_path):
    room = {"backdrop": "room", "table": "wood", "hand": True, "seed": 3}
    taken, told = turn(12, object="bottle", **room), []
    for azimuth, picture, _ in taken:
        taken_away = azimuth == 120
        dataset.add_view("bottle", turn(1, **room)[0][1] if taken_away else picture, azimuth=azimuth, elevation=25)
    report = viewsphere.train(dataset, tmp_path / "model", outlining=lambda *step: told.append(step))
    views = dataset.views("bottle")
    assert (report.views, told[-1]) == (11, (12, 12)) and f"view {views[4].id} (azimuth 120" in report.warnings[0]
    del views[4], taken[4]
    assert min(overlap(dataset.read_mask(view), each[2]) for view, each in zip(views, taken, strict=True)) > 0.95
    model = viewsphere.Model.load(tmp_path / "model")
    for scene in make_scenes("weak", [load_object("bottle")], 3, elevations=(20, 30)):
        found, truth = model.recognize(scene.image)[0], scene.truth[0]
        assert (found.x, found.y) == pytest.approx((truth.x, truth.y), abs=4)
    assert not model.recognize(turn(1, **room)[0][1])

    told.clear()
    again = viewsphere.train(dataset, tmp_path / "model", outlining=lambda *step: told.append(step))
    assert (again.reused, again.warnings) == (["bottle"], report.warnings)
    assert (viewsphere.train(dataset, tmp_path / "other", outlining=told.append).views, told) == (11, [])
    viewsphere.export_views(dataset, tmp_path / "exported")
    assert len(list(tmp_path.glob("exported/bottle/masks/*.png"))) == 11


@pytest.mark.parametrize("table", [False, "wood"])
def test_an_empty_room_is_refused_and_still_drawn(dataset, turn, tmp_path, table):
    for azimuth, picture, _ in turn(4, elevation=12, backdrop="room", table=table, seed=5):
        dataset.add_view("nothing", picture, azimuth=azimuth, elevation=12)
    with pytest.raises(NoOutline, match=r"'nothing'.*--box"):
        outline(dataset, draw=tmp_path / "drawn")
    assert len(list(tmp_path.glob("drawn/*.jpg"))) == 4
    assert not any(view.mask_file for view in dataset.views("nothing"))


def test_a_click_or_a_box_settles_which_of_two_things_is_meant_also_in_later_views(dataset, turn):
    pairs = zip(*(turn(4, object=name, backdrop="cloth", table=False) for name in ("duck", "mug")), strict=True)
    taken = [(duck[0], np.hstack([duck[1], mug[1]]), np.hstack([duck[2], mug[2]])) for duck, mug in pairs]
    left = np.arange(512) < 256
    first, *_ = [dataset.add_view("it", picture, azimuth=azimuth, elevation=25) for azimuth, picture, _ in taken[:3]]
    box = cv2.boundingRect((taken[0][2] & left).view(np.uint8))
    assert outline(dataset, prompt=Prompt(first.id, box=box))[0].found == 3
    assert overlap(dataset.read_mask(dataset.views("it")[2]), taken[2][2] & left) > 0.95
    assert cli.main(["outline", str(dataset.path), "--view", str(first.id), "--point", "384", "150"]) == 0
    dataset.add_view("it", taken[3][1], azimuth=taken[3][0], elevation=25)
    assert outline(dataset)[0].found == 1
    for view, (_, _, truth) in zip(dataset.views("it"), taken, strict=True):
        assert overlap(dataset.read_mask(view), truth & ~left) > 0.95


def test_a_click_on_a_handle_means_the_whole_hammer_and_not_its_turntable(turn):
    _, pictures, truths = zip(*turn(4, object="hammer", backdrop="room"), strict=True)
    row, column = np.argwhere(truths[0] & (pictures[0][..., 2] > 2.5 * pictures[0][..., 1])).mean(axis=0)
    masks = find_outlines(pictures, marks={0: Prompt(0, (column, row)).shares(256, 256)})
    assert np.median(list(map(overlap, masks, truths))) > 0.85


def test_a_read_only_dataset_trains_and_stays_as_it_is(dataset, turn, tmp_path, monkeypatch):
    for azimuth, picture, _ in turn(3, object="duck", backdrop="desk"):
        dataset.add_view("duck", picture, azimuth=azimuth, elevation=25)
    before, access = dataset.index.path.read_bytes(), os.access
    monkeypatch.setattr(os, "access", lambda path, mode: path != dataset.path and access(path, mode))  # even for root
    assert viewsphere.train(dataset, tmp_path / "model").views == 3
    found = viewsphere.Model.load(tmp_path / "model").recognize(turn(1, object="duck", table=False)[0][1])
    assert found[0].scale == pytest.approx(1, abs=0.03)
    assert dataset.index.path.read_bytes() == before
