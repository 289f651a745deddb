import cv2
import numpy as np
import pytest

from acquisition.store import Dataset
from recognition.detection import Search
from recognition.model.opened import Model
from recognition.model.training import train
from recognition.proposal.keypoints.config import CONFIGS
from recognition.proposal.keypoints.learning import train_object
from recognition.published.sparse import SparseRecogniser
from simulators.scenes import background

RING = [(azimuth, 30) for azimuth in range(0, 360, 20)]


def recogniser_of(config, *objects):
    learned = {views.name: train_object(views, CONFIGS[config]).arrays for views in objects}
    return SparseRecogniser(learned, CONFIGS[config])


def scene(*placed, size=(320, 280)):
    """Pictures laid over clutter, each with its x, y, roll and scale."""
    canvas = background(size, np.random.default_rng(4)).clip(0, 255).astype(np.uint8)
    for image, x, y, roll, scale in placed:
        move = cv2.getRotationMatrix2D((127.5, 127.5), roll, scale)
        move[:, 2] += (x - 127.5, y - 127.5)
        moved = cv2.warpAffine(image, move, size)
        canvas = np.where(moved.max(axis=2, keepdims=True) > 24, moved, canvas)
    return canvas


@pytest.fixture(scope="module")
def recogniser(views_of):
    return recogniser_of("default", views_of("cereal"), views_of("can"))


@pytest.mark.parametrize(
    ("name", "azimuth", "elevation", "roll", "scale", "search"),
    [
        ("cereal", 50, 20, 0, 1.0, Search(mode="rig")),
        ("cereal", 30, 40, 130, 0.8, Search()),
        ("can", 350, 20, -25, 1.1, Search(max_roll=40, sizes=(150, 280))),
    ],
)
def test_the_full_pose_midway_between_views(
    recogniser, picture_of, errors, name, azimuth, elevation, roll, scale, search
):
    (found,) = recogniser.detect(scene((picture_of(name, azimuth, elevation), 170, 135, roll, scale)), search)
    degrees, pixels = errors(found, azimuth, elevation, 170, 135, roll)
    assert (found.object, found.scale) == (name, pytest.approx(scale, rel=0.04))
    assert degrees < 4  # the nearest view is 14 degrees away
    assert pixels < 4
    assert 0.9 < found.score <= 1


def test_every_instance_is_reported_once_with_its_box(recogniser, picture_of):
    placed = [("cereal", 40, 110), ("cereal", 20, 320), ("can", 0, 530)]
    image = scene(*((picture_of(name, azimuth, 30), x, 150, 0, 0.9) for name, azimuth, x in placed), size=(640, 300))
    found = sorted(recogniser.detect(image, Search()), key=lambda each: each.x)
    assert [(each.object, round(each.x, -1)) for each in found] == [(name, x) for name, _, x in placed]
    area = (picture_of("can", 0, 30).max(axis=2) > 24).astype(np.uint8)
    left, top, width, height = np.multiply(cv2.boundingRect(area), 0.9)
    assert found[2].box == pytest.approx((left + 530 - 115, top + 150 - 115, width, height), abs=8)


def test_strangers_and_empty_pictures_are_answered_only_in_a_closed_set(recogniser, picture_of):
    for image in (scene((picture_of("camera", 40, 30), 160, 140, 0, 1)), np.zeros((16, 400, 3), np.uint8)):
        assert recogniser.detect(image, Search()) == []
        (guess,) = recogniser.detect(image, Search(closed_set=True))
        assert 0 <= guess.score < 0.5


def test_a_narrowed_search_leaves_other_rolls_and_sizes_out(recogniser, picture_of):
    image = scene((picture_of("cereal", 40, 10), 160, 140, 120, 1))
    for search in (Search(mode="rig"), Search(max_roll=30), Search(sizes=(40, 80))):
        assert recogniser.detect(image, search) == []


def test_an_object_trained_under_two_names_is_still_found_once(views_of, picture_of):
    arrays = train_object(views_of("can"), CONFIGS["default"]).arrays
    twice = SparseRecogniser({"can": arrays, "tin": arrays}, CONFIGS["default"])
    assert len(twice.detect(scene((picture_of("can", 10, 30), 160, 140, 0, 1)), Search())) == 1


def test_a_table_that_turned_the_other_way_still_gives_the_nearest_label(views_of, picture_of):
    views = views_of("can", RING, retouch=lambda view, image: picture_of("can", -view.azimuth % 360, 30))
    (found,) = recogniser_of("default", views).detect(picture_of("can", 317, 30), Search(mode="rig"))
    assert (found.azimuth, found.elevation) == pytest.approx((43, 30), abs=8)


def test_a_grey_picture_and_a_very_large_one(recogniser, picture_of, errors):
    image = scene((picture_of("cereal", 40, 30), 160, 140, 0, 1))
    grey = cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)
    assert max(errors(recogniser.detect(grey, Search())[0], 40, 30, 160, 140)) < 3
    (found,) = recogniser.detect(cv2.resize(image, None, fx=10, fy=10), Search())
    assert errors(found, 40, 30, 1604.5, 1404.5)[1] < 30
    assert found.scale == pytest.approx(10, rel=0.04)


def test_proposals_hold_what_is_too_weak_to_report(recogniser, picture_of):
    image = np.full((256, 256, 3), 10, np.uint8)
    image[75:125, 100:150] = picture_of("cereal", 40, 30)[75:125, 100:150]
    assert recogniser.detect(image, Search()) == []
    best = recogniser.propose(image, Search())[0]
    assert (best.object, best.x, best.y) == ("cereal", pytest.approx(127.5, abs=25), pytest.approx(127.5, abs=25))


def test_a_rig_that_turns_off_the_centre_of_large_pictures(views_of, picture_of, errors):
    def captured(view, image):
        return cv2.resize(np.pad(image, ((0, 44), (64, 0), (0, 0)), constant_values=10), (960, 900))

    recogniser = recogniser_of("default", views_of("cereal", size=(960, 900), retouch=captured))
    (found,) = recogniser.detect(picture_of("cereal", 50, 20), Search())
    degrees, pixels = errors(found, 50, 20, 127.5 - 32, 127.5 + 22)
    assert degrees < 4
    assert pixels < 4
    assert found.scale == pytest.approx(1 / 3, rel=0.04)


@pytest.mark.parametrize("config", CONFIGS)
def test_a_view_without_keypoints_shifts_no_label(config, views_of, picture_of, errors):
    views = views_of("cereal", RING[:6], retouch=lambda view, image: image * (view.azimuth not in (0, 20)))
    query = np.roll(picture_of("cereal", 60, 30), 12, axis=1)
    (found,) = recogniser_of(config, views).detect(query, Search(mode="rig"))
    assert found.view == 3
    assert max(errors(found, 60, 30, 139.5, 127.5)) < 4


def test_training_names_objects_with_too_few_keypoints(views_of, picture_of):
    objects = [views_of("hammer", RING), views_of("mug", RING, retouch=lambda view, image: image * 0), views_of("can")]
    learned = {views.name: train_object(views, CONFIGS["default"]) for views in objects}
    assert [name for name, each in learned.items() if any(name in text for text in each.warnings)] == ["hammer", "mug"]
    recogniser = SparseRecogniser({name: each.arrays for name, each in learned.items()}, CONFIGS["default"])
    richness = {name: each.arrays["sparse.richness"][0] for name, each in learned.items()}
    assert richness["mug"] <= richness["hammer"] < 0.5 < richness["can"]
    assert [found.object for found in recogniser.detect(picture_of("can", 0, 30), Search())] == ["can"]
    alone = SparseRecogniser({"mug": learned["mug"].arrays}, CONFIGS["default"])
    assert alone.detect(picture_of("can", 0, 30), Search()) == []


@pytest.mark.parametrize(("method", "config"), [("sparse", "default"), ("dense", "paper-lab-32")])
def test_from_a_dataset_through_a_stored_model(method, config, tmp_path, picture_of):
    with Dataset.create(tmp_path / "dataset") as dataset:
        for azimuth, elevation in RING[:5]:
            dataset.add_view("cereal", picture_of("cereal", azimuth, elevation), azimuth=azimuth, elevation=elevation)
        train(dataset, tmp_path / "model", method=method, config=config)
    (found,) = Model.load(tmp_path / "model").recognize(picture_of("cereal", 47, 30), Search(closed_set=True))
    assert found.as_json()["azimuth"] == pytest.approx(47, abs=5)
