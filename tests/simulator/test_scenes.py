import json

import cv2
import numpy as np
import pytest

from simulators.objects import load_object
from simulators.render import training_view
from simulators.scenes import KINDS, Actor, background, make_scenes, video, write_scenes


@pytest.fixture
def objects():
    return [load_object(name) for name in ("cereal", "drill", "brick")]


def share_inside_training_view(instance, size, training_size):
    """How much of what is seen lies in the training view's outline, once that is moved as the truth says."""
    coverage = training_view(load_object(instance.object), instance.azimuth, instance.elevation, size=training_size)[1]
    middle = (training_size - 1) / 2
    move = cv2.getRotationMatrix2D((middle, middle), instance.roll, instance.scale)
    move[:, 2] += (instance.x - middle, instance.y - middle)
    expected, seen = cv2.warpAffine(coverage, move, size), instance.seen.full_coverage(size)
    return np.minimum(expected, seen).sum() / seen.sum(), seen.sum() / coverage.sum() / instance.scale**2


@pytest.mark.parametrize(("kind", "training_size"), [("plain", 256), ("strong", 160), ("wild", 256), ("crowded", 192)])
def test_the_truth_says_how_the_training_view_lies_in_the_scene(objects, kind, training_size):
    scenes = list(make_scenes(kind, objects, 3, size=training_size))
    assert [len(scene.truth) for scene in scenes] == [3 if kind == "crowded" else 1] * 3
    for scene in scenes:
        for instance in (instance for instance in scene.truth if instance.visible > 0.3):
            inside, visible = share_inside_training_view(instance, scene.image.shape[1::-1], training_size)
            assert inside > 0.87
            assert visible == pytest.approx(instance.visible, abs=0.12)


def test_wild_scenes_hide_up_to_a_third(objects):
    visible = [scene.truth[0].visible for scene in make_scenes("wild", objects, 8)]
    assert min(visible) > 0.55
    assert np.median(visible) < 0.92


@pytest.mark.parametrize("kind", KINDS)
def test_a_seed_gives_the_same_scene_again(objects, kind):
    first, again, other = (next(make_scenes(kind, objects, 1, seed=seed, camera=1)) for seed in (1, 1, 2))
    assert np.array_equal(first.image, again.image)
    assert first.truth == again.truth
    assert not np.array_equal(first.image, other.image)


def test_a_written_folder_holds_the_pictures_and_their_truth(tmp_path, objects):
    scenes = [*make_scenes("weak", objects, 3), *make_scenes("absent", objects, 1)]
    paths = write_scenes(tmp_path / "tests", scenes)
    truth = json.loads((tmp_path / "tests/truth.json").read_text())
    assert [[one["object"] for one in truth[path.name]] for path in paths] == [["cereal"], ["drill"], ["brick"], []]
    assert truth[paths[2].name][0]["half_turn_symmetric"]
    assert np.array_equal(cv2.imread(paths[0]), scenes[0].image)


def test_backgrounds_have_the_falling_spectrum_of_photographs():
    rng, frequency = np.random.default_rng(0), np.arange(4, 48)
    greys = np.array([background((128, 128), rng).mean(axis=2) for _ in range(30)])
    power = (np.abs(np.fft.rfft((greys - greys.mean(axis=2, keepdims=True)) * np.hanning(128))) ** 2).mean(axis=(0, 1))
    slope = np.polyfit(np.log(frequency), np.log(power[frequency]), 1)[0]
    assert -2.2 < slope < -0.9  # along a line, 1 / f² in the plane is 1 / f


def test_actors_enter_hide_leave_and_stand_still(objects):
    cast = [Actor(objects[0], enters=0.5, leaves=1.5), Actor(objects[1], hidden=(1, 1.5)), Actor(objects[2], speed=0)]
    frames = [{one.object: one for one in scene.truth} for scene in video(cast, 20, fps=10, size=(320, 240))]
    assert ["cereal" in frames[k] for k in (0, 5, 10, 15, 19)] == [False, False, True, False, False]
    assert [round(frames[k]["drill"].visible, 2) for k in (9, 10, 14, 15)] == [1, 0, 0, 1]
    assert frames[0]["brick"] == frames[19]["brick"]
    steps = np.diff(np.unwrap([frame["drill"].azimuth for frame in frames], period=360))
    assert 2 < np.abs(steps).min() <= np.abs(steps).max() < 5
