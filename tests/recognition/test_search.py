"""What a search can ask for."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from benchmarks.precision import CAMERA, scenes
from recognition.detection import Search
from recognition.errors import QueryError
from simulators.render import Viewpoint, expose, lamp, render
from simulators.scenes import background
from simulators.scenes.stage import Placement
from viewsphere_core.camera import Intrinsics
from viewsphere_core.geometry import facing, rotation, separation


@pytest.fixture(scope="module")
def image(meshes, scene_of):
    cereal, duck, _ = meshes
    places = [
        Placement(40, 30, 100, 100, 10, 0.6),
        Placement(200, 50, 370, 110, 130, 0.5),
        Placement(310, 20, 240, 260, -70, 0.7),
    ]
    return scene_of([duck, duck, cereal], places)[0]


def names(found):
    return sorted(each.object for each in found)


@pytest.mark.parametrize("expect", [{"duck": 1}, {"duck": 3, "cereal": 1}, {"drill": 2}])
def test_expected_objects_are_reported_whatever_they_score(model, image, expect):
    found = model.recognize(image, Search(expect=expect))
    assert names(found) == sorted(name for name, count in expect.items() for _ in range(count))
    assert sum(each.score > 0.5 for each in found) == min(expect.get("duck", 0), 2) + expect.get("cereal", 0)


def test_an_expected_object_is_owed_even_in_a_blank_picture(model):
    found = model.recognize(np.zeros((120, 160), np.uint8), Search(expect={"duck": 1, "drill": 2}))
    assert names(found) == ["drill", "drill", "duck"] and found[0].score < 0.02


def test_only_the_named_objects_are_sought(model, image):
    assert names(model.recognize(image, Search(objects=["cereal", "drill"]))) == ["cereal"]


def test_the_least_score_moves_the_threshold_both_ways(model, image):
    assert model.recognize(image, Search(min_score=1)) == []
    assert len(model.recognize(image, Search(min_score=0))) > 3


def test_a_region_is_answered_and_followed_in_the_whole_pictures_pixels(model, image):
    search = Search(region=(270, 20, 400, 180))
    (found,) = model.recognize(image, search)
    (followed,) = model.follow(image, [replace(found, x=found.x + 3)], search)
    for each in (found, followed):
        assert (each.object, each.x, each.y) == ("duck", pytest.approx(370, abs=2), pytest.approx(110, abs=2))
        assert np.min(each.outline, axis=0) == pytest.approx(each.box[:2], abs=1.5)


def test_a_region_may_be_drawn_tightly(model, image):
    for whole in model.recognize(image):
        assert names(model.recognize(image, Search(region=whole.box))) == [whole.object]


def test_millimetres_are_right_through_a_distorting_lens(model, meshes):
    rng, place = np.random.default_rng(1), np.array([300, -190, 760])
    camera, straight = Intrinsics(520, 520, 322, 236, (-0.25, 0.08, 0, 0, 0)), Intrinsics(520, 520, 400, 300)
    turn, picture = facing(place).T @ rotation(130, 35, 20), background((800, 600), rng)
    render(meshes[0], Viewpoint(turn, place, straight, (800, 600)), [lamp(2)]).lay_over(picture)
    seen = straight.project(camera.rays(np.mgrid[:480, :640][::-1].reshape(2, -1).T.astype(float)))
    image = cv2.remap(expose(picture, rng), seen.reshape(480, 640, 2).astype(np.float32), None, cv2.INTER_LINEAR)
    (found,) = model.recognize(image, Search(intrinsics=camera))
    assert separation(np.array(found.rotation), turn) < 2.5
    assert found.translation_mm == pytest.approx(place, abs=12)
    assert (found.x, found.y) == pytest.approx(camera.project(place[None].astype(float))[0], abs=2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"objects": ["goose"]}, "no object 'goose'. Choose from: "),
        ({"expect": {"goose": 1}}, "no object 'goose'"),
        ({"expect": {"duck": 0}}, "count of 1"),
        ({"expect": {"duck": 2.0}}, "whole count"),
        ({"expect": ["duck"]}, "count of 1"),
        ({"expect": {"duck": 1}, "min_score": 0.9}, "whatever they score"),
        ({"min_score": 50}, "Give 0 to 1"),
        ({"region": (0, 0, -5, 5)}, "left, top, width and height"),
        ({"region": (475, 0, 50, 50)}, "of this 480x360 picture"),
    ],
)
def test_a_search_that_cannot_be_meant_is_refused(model, image, options, message):
    with pytest.raises(QueryError, match=message):
        model.recognize(image, Search(**options))


def test_the_answer_is_the_same_on_any_number_of_cores(model, meshes):
    _, (image, _) = next(scenes(meshes[1], 1, np.random.default_rng(0)))
    before, answers = cv2.getNumThreads(), []
    try:
        for cores in (1, 3):
            cv2.setNumThreads(cores)
            answers.append(model.recognize(image, Search(intrinsics=CAMERA)))
    finally:
        cv2.setNumThreads(before)
    assert answers[0] == answers[1] and answers[0][0].object == "duck"
