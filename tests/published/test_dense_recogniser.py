import cv2
import numpy as np
import pytest

from recognition.detection import Search
from recognition.errors import ModelError
from recognition.methods import configurations, find_method
from recognition.published.dense import CONFIGS, PublishedRecogniser, train_object

RIG = Search(mode="rig", closed_set=True)
RING = [(azimuth, 30) for azimuth in range(0, 360, 20)]


def recogniser_of(config, *objects):
    learned = {views.name: train_object(views, CONFIGS[config]).arrays for views in objects}
    return PublishedRecogniser(learned, CONFIGS[config])


def test_all_nine_configurations_can_be_chosen():
    assert len(CONFIGS) == 9
    assert set(configurations("dense")) == {"default", *CONFIGS}
    assert find_method("dense", "paper-lab-32").config.levels == (3, 2)


@pytest.mark.parametrize("config", ["paper-grey-3", "paper-rgb-32", "paper-lab-321"])
def test_object_place_and_angles_between_the_trained_ones(config, views_of, picture_of, errors):
    grid = [(azimuth % 360, elevation) for azimuth in range(-40, 80, 10) for elevation in (20, 30, 40)]
    recogniser = recogniser_of(config, views_of("cereal", grid), views_of("mug", grid))
    for name, azimuth, elevation in (("cereal", 45, 25), ("mug", 355, 35)):
        (found,) = recogniser.detect(np.roll(picture_of(name, azimuth, elevation), (13, -21), (0, 1)), RIG)
        degrees, pixels = errors(found, azimuth, elevation, 127.5 - 21, 127.5 + 13)
        assert found.object == name
        assert degrees < 7  # the nearest view is farther
        assert pixels < 4


def test_scattered_poses_and_a_large_query(views_of, picture_of, errors):
    poses = np.random.default_rng(0).uniform((0, 15), (120, 45), (60, 2)).round(1).tolist()
    query = np.full((1100, 1300, 3), 10, np.uint8)
    query[803:1059, 5:261] = picture_of("cereal", 50, 30)
    (found,) = recogniser_of("paper-grey-32", views_of("cereal", poses)).detect(query, RIG)
    degrees, pixels = errors(found, 50, 30, 132.5, 930.5)
    assert degrees < 10
    assert pixels < 4


def test_large_captures_are_answered_in_their_own_pixels(views_of, picture_of, errors):
    def enlarged(view, image):
        return cv2.resize(image, (768, 768))

    recogniser = recogniser_of("paper-grey-32", views_of("cereal", RING, size=(768, 768), retouch=enlarged))
    (found,) = recogniser.detect(np.roll(enlarged(None, picture_of("cereal", 40, 30)), 60, 1), RIG)
    degrees, pixels = errors(found, 40, 30, 443.5, 383.5)
    assert degrees < 5
    assert pixels < 6


def test_on_a_white_backdrop_the_masks_give_the_area(views_of, picture_of, errors):
    views = views_of("cereal", RING, retouch=lambda view, image: 255 - image)
    learned = train_object(views, CONFIGS["paper-grey-3"])
    assert "masks" in learned.warnings[0]
    recogniser = PublishedRecogniser({"cereal": learned.arrays}, CONFIGS["paper-grey-3"])
    (found,) = recogniser.detect(255 - picture_of("cereal", 40, 30), RIG)
    assert max(errors(found, 40, 30, 127.5, 127.5)) < 4


def test_one_view_is_enough_and_a_tiny_empty_picture_is_answered_only_in_a_closed_set(views_of):
    recogniser, empty = recogniser_of("paper-lab-321", views_of("mug", RING[:1])), np.zeros((16, 16, 3), np.uint8)
    assert recogniser.detect(empty, Search()) == []
    assert [found.object for found in recogniser.detect(empty, RIG)] == ["mug"]


def test_views_of_nothing_are_refused(views_of):
    with pytest.raises(ModelError, match="No object stands out"):
        train_object(views_of("mug", RING, retouch=lambda view, image: image * 0), CONFIGS["paper-grey-3"])
