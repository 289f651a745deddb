"""The accuracy gate: the real recogniser, with default options, on seeded scenes from another make of camera.

The scenes are the same on every run, and each floor lies less than five points under the rate measured on them.
"""

import numpy as np
import pytest

import viewsphere
from simulators.objects import load_object
from simulators.scenes import Actor, make_scenes, video
from viewsphere_core.geometry import rotation, separation

PRINTED, PLAIN = ("cereal", "can", "bottle"), ("duck", "drill", "teapot")


@pytest.fixture(scope="module")
def meshes():
    return {name: load_object(name) for name in PRINTED + PLAIN}


@pytest.fixture(scope="module")
def models(teach, meshes):
    return {method: teach(meshes.values(), method) for method in ("fused", "dense")}


def is_at(found, truth):
    return found.object == truth.object and np.hypot(found.x - truth.x, found.y - truth.y) <= truth.tolerance


def is_posed(found, truth):
    turn = separation(*(rotation(each.azimuth, each.elevation, each.roll) for each in (found, truth)))
    return is_at(found, truth) and turn <= 15


def rates(scenes, answers):
    """Percent of the objects at least half visible that are posed rightly, and of the answers that are in place."""
    pairs = list(zip(scenes, answers, strict=True))
    posed = [
        any(is_posed(each, truth) for each in found)
        for scene, found in pairs
        for truth in scene.truth
        if truth.visible >= 0.5
    ]
    right = [any(is_at(each, truth) for truth in scene.truth) for scene, found in pairs for each in found]
    print(f"posed {100 * np.mean(posed):.1f} of {len(posed)}, precision {100 * np.mean(right):.1f}")
    return 100 * np.mean(posed), 100 * np.mean(right)


def recognised(model, scenes):
    return rates(scenes, [model.recognize(scene.image) for scene in scenes])


def test_lone_objects_rolled_resized_and_partly_hidden(models, meshes):
    scenes = list(make_scenes("wild", list(meshes.values()), 120, seed=1, camera=1.0))
    posed, precision = recognised(models["fused"], scenes)
    assert posed >= 69
    assert precision >= 93


def test_keypoints_find_printed_objects_that_the_templates_miss(models, meshes):
    scenes = list(make_scenes("wild", [meshes[name] for name in PRINTED], 60, seed=2, camera=1.0))
    for scene in scenes:  # a grille breaks the outline and the colours, and leaves the print
        scene.image[np.arange(256) % 64 < 14] = (200, 60, 160)
    fused, dense = (recognised(models[method], scenes)[0] for method in ("fused", "dense"))
    assert fused >= 38
    assert fused >= dense + 20


def test_objects_that_share_a_crowded_desk(models, meshes):
    scenes = list(make_scenes("crowded", list(meshes.values()), 20, seed=3, camera=1.0))
    posed, precision = recognised(models["fused"], scenes)
    assert posed >= 83
    assert precision >= 93


def test_strangers_raise_no_alarm(models, meshes):
    scenes = make_scenes("absent", list(meshes.values()), 40, seed=4, camera=1.0)
    assert sum(bool(models["fused"].recognize(scene.image)) for scene in scenes) <= 1


def test_tracking_through_arrival_and_hiding(models, meshes):
    cast = [meshes["cereal"], Actor(meshes["duck"], enters=0.5), Actor(meshes["drill"], hidden=(1.5, 2.0))]
    frames = list(video(cast, 100, seed=5))
    tracks = [result.tracks for result in viewsphere.watch(models["fused"], [frame.image for frame in frames])]
    posed, precision = rates(frames, [[track.detection for track in each] for each in tracks])
    assert posed >= 94
    assert precision >= 96
    assert len({track.id for each in tracks for track in each}) == len(cast)
