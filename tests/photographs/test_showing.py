"""The running estimate of an object's turn."""

import cv2
import numpy as np
import pytest

from acquisition.store import Dataset
from benchmarks.showing import errors, simulated
from recognition.reconstruction.showing import Showing
from simulators.objects import load_object
from simulators.render import training_view
from viewsphere_core.geometry import from_rotation_vectors, rotation


def apart(direction, truth):
    return np.degrees(np.arccos(rotation(direction.azimuth, direction.elevation)[2] @ truth[2]))


def test_a_round_is_told_in_the_axes_of_an_import_and_asks_for_the_rest():
    showing = Showing()
    for picture, truth in simulated(load_object("cereal"), "turned", np.arange(0, -360, -8)):
        shown = showing.see(picture)
        if shown.round > 90:
            assert shown.state == "following" and apart(shown.here, truth) < 15
        if 100 < shown.round < 120:
            assert shown.unseen == ("left", "back", "top", "underside")
    assert shown.round > 325 and not shown.rough and shown.unseen == ("top", "underside")


def test_a_camera_that_is_carried_round_is_followed():
    found, count = errors(simulated(load_object("cereal"), "walked round", np.arange(0, 120, 5)))
    assert len(found) > 0.7 * count and max(found) < 15


def test_a_lost_turn_is_said_to_be_lost_and_found_at_a_side_that_was_shown():
    frames, showing = list(simulated(load_object("cereal"), "turned", [*range(0, 100, 6), 220, 226, 50])), Showing()
    *_, last, far, further, back = [showing.see(picture) for picture, _ in frames]
    assert [each.state for each in (last, far, further, back)] == ["following", "lost", "lost", "following"]
    assert further.directions == last.directions and apart(back.here, frames[-1][1]) < 15


def test_the_turn_of_a_plain_object_is_called_rough():
    showing = Showing()
    *_, shown = (showing.see(picture) for picture, _ in simulated(load_object("duck"), "turned", range(0, 200, 5), 6))
    assert shown.directions and shown.rough


@pytest.mark.parametrize("kind", ["still", "slid", "noise", "sizes"])
def test_what_does_not_turn_shows_no_side(kind):
    rng, showing = np.random.default_rng(0), Showing()
    picture = training_view(load_object("cereal"), 20, 25)[0]
    for number in range(12):
        frame = {
            "still": cv2.add(picture, rng.integers(0, 9, picture.shape, np.uint8)),
            "slid": np.roll(picture, 3 * number, axis=1),
            "noise": rng.integers(0, 256, picture.shape, np.uint8),
            "sizes": cv2.resize(picture, rng.integers(1, 300, 2).tolist()),
        }[kind]
        assert showing.see(frame).directions == ()


def test_another_placement_is_tied_to_the_stored_views(tmp_path):
    cereal, lay = load_object("cereal"), (0, 90, 0)
    with Dataset.create(tmp_path) as dataset:
        for azimuth in range(0, 360, 15):
            dataset.add_view("cereal", training_view(cereal, azimuth, 30)[0], azimuth=azimuth, elevation=30)
        showing = Showing(dataset, "cereal")
    for picture, truth in simulated(cereal.moved(turn=lay), "turned", np.arange(-72, 40, 6)):
        if (shown := showing.see(picture)).tied:
            assert apart(shown.here, truth @ from_rotation_vectors(np.radians(lay))) < 25
    assert shown.tied and not {"front", "left", "back", "right"} & set(shown.unseen) and len(shown.unseen) < 2
