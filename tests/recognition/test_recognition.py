"""The default recogniser on simulated scenes. None of these objects is among those its networks were fitted on."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import cv2
import numpy as np
import pytest

from recognition.detection import Search
from recognition.errors import QueryError
from recognition.modelling.grey import without_colour
from simulators.render import Viewpoint, expose, lamp, render
from simulators.scenes import background, make_scenes
from simulators.scenes.stage import Placement
from viewsphere_core.camera import Intrinsics
from viewsphere_core.geometry import facing, rotation, separation

RIG = Search(mode="rig", closed_set=True)


def best_errors(model, scenes, errors, search, change=lambda image: image):
    return np.array([errors(model.recognize(change(scene.image), search)[0], scene.truth[0]) for scene in scenes])


def test_rig_search_finds_poses_between_the_trained_ones(model, meshes, errors):
    off = best_errors(model, make_scenes("strong", meshes, 24), errors, RIG)
    assert (off < (15, 10)).all(axis=1).sum() >= 22
    assert np.median(off[:, 0]) < 2


def test_free_search_finds_rolled_resized_and_partly_hidden_objects(model, meshes, errors):
    off = best_errors(model, make_scenes("wild", meshes, 24), errors, Search(closed_set=True))
    assert (off < (15, 10)).all(axis=1).sum() >= 19


def test_a_grey_picture_gets_the_same_answer(model, meshes, errors):
    off = best_errors(model, make_scenes("weak", meshes, 12), errors, Search(closed_set=True), without_colour)
    assert (off < (15, 10)).all(axis=1).sum() >= 10


def test_strangers_are_not_reported(model, meshes):
    assert sum(bool(model.recognize(scene.image)) for scene in make_scenes("absent", meshes, 20)) <= 1


@pytest.mark.parametrize("shape", [(16, 16, 3), (17, 900, 3), (300, 200), (200, 300, 4)])
@pytest.mark.parametrize("mode", ["free", "rig"])
def test_a_blank_picture_holds_nothing_unless_an_answer_is_demanded(model, shape, mode):
    blank = np.full(shape, 90, np.uint8)
    assert model.recognize(blank, Search(mode=mode)) == []
    (forced,) = model.recognize(blank, Search(mode=mode, closed_set=True))
    assert forced.score < 0.01


def test_every_instance_is_reported_once(model, meshes, scene_of, errors):
    poses = [
        Placement(40, 30, 100, 100, 10, 0.6),
        Placement(200, 50, 370, 110, 130, 0.5),
        Placement(310, 20, 240, 260, -70, 0.7),
    ]
    image, truths = scene_of([meshes[1], meshes[1], meshes[0]], poses)
    found = model.recognize(image)
    assert len(found) == 3
    assert all(any(np.less(errors(each, truth), (8, 4)).all() for each in found) for truth in truths)
    assert len(model.recognize(image, Search(max_objects=2))) == 2
    assert [each.roll for each in model.recognize(image, Search(max_roll=25))] == [pytest.approx(10, abs=5)]
    assert model.recognize(image, Search(sizes=(250, 360))) == []


@pytest.mark.parametrize("zoom", [0.5, 9])
def test_answers_are_in_the_querys_own_pixels(model, meshes, scene_of, zoom):
    image, (truth,) = scene_of(meshes[:1], [Placement(40, 30, 200, 170, 25, 0.8)])
    (found,) = model.recognize(cv2.resize(image, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA))
    assert ((found.x + 0.5) / zoom - 0.5, (found.y + 0.5) / zoom - 0.5) == pytest.approx((200, 170), abs=2)
    assert found.scale / zoom == pytest.approx(0.8, rel=0.04)
    assert np.divide(found.box, zoom) == pytest.approx(truth.box, abs=6)


def test_following_refines_a_near_pose_and_notices_when_the_object_is_gone(model, meshes, scene_of, errors):
    image, (truth,) = scene_of(meshes[2:], [Placement(40, 30, 200, 170, 25, 0.8)])
    (found,) = model.recognize(image)
    near, far = replace(found, x=found.x + 6, azimuth=found.azimuth + 8), replace(found, x=400)
    followed, gone = model.follow(image, [near, far])
    assert np.less(errors(followed, truth), (3, 2)).all()
    assert gone is None


@pytest.mark.parametrize("translation", [(0, 0, 800), (330, -210, 760)])
def test_millimetres_and_rotation_are_right_off_the_axis_too(model, meshes, translation):
    rng, lens = np.random.default_rng(1), Intrinsics(520, 520, 322, 236)
    turn, picture = facing(np.array(translation)).T @ rotation(130, 35, 20), background((640, 480), rng)
    render(meshes[0], Viewpoint(turn, translation, lens, (640, 480)), [lamp(2)]).lay_over(picture)
    (found,) = model.recognize(expose(picture, rng), Search(intrinsics=lens))
    assert separation(np.array(found.rotation), turn) < 2.5
    assert found.translation_mm == pytest.approx(translation, abs=12)


def test_threads_get_the_same_answers(model, meshes):
    images = [scene.image for scene in make_scenes("wild", meshes, 6)]
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(model.recognize, images)) == [model.recognize(image) for image in images]


@pytest.mark.parametrize(
    "image", [None, np.zeros((64, 64, 3)), np.zeros((64, 64, 2), np.uint8), np.zeros((8, 64, 3), np.uint8)]
)
def test_what_is_no_picture_is_refused(model, image):
    with pytest.raises(QueryError, match="The picture is"):
        model.recognize(image)
