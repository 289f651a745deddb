import numpy as np
import pytest

from recognition.published.dense import CONFIGS, train_object
from recognition.published.dense.densities import Densities, Gaussians, Template, pose_weights
from recognition.published.dense.likelihood import Scan, score_at
from recognition.published.wavelets import haar_features, in_colour_space

BACKGROUND = -2.0


def random_template(rng, count):
    places = np.argwhere(rng.random((5, 6)) < 0.6) + 2
    means, sigmas = rng.normal(size=(len(places), count)), rng.uniform(0.5, 1, (len(places), count))
    peaks = -np.log(np.sqrt(2 * np.pi) * sigmas).sum(axis=1)
    return Template(places.copy("C"), *(part.astype(np.float32) for part in (means, np.sqrt(0.5) / sigmas, peaks)))


def papers_score(template, seen, background):
    """ln of the M-th root of the product of max(p, p_b), less ln p_b."""
    sigmas = np.sqrt(0.5) / template.sharpness.astype(float)
    density = (np.exp(-0.5 * ((seen - template.means) / sigmas) ** 2) / (np.sqrt(2 * np.pi) * sigmas)).prod(axis=1)
    return np.log(np.maximum(density, np.exp(background)).prod() ** (1 / len(density))) - background


@pytest.mark.parametrize("count", [2, 6])
def test_the_scan_finds_the_best_place_by_the_papers_score(count):
    rng, background = np.random.default_rng(1), BACKGROUND * count
    templates = [random_template(rng, count) for _ in range(4)]
    features = rng.normal(size=(12, 19, count)).astype(np.float32)
    for template, score, place in zip(templates, *Scan(templates).best_places(features, background), strict=True):
        expected = {
            (row, column): papers_score(template, features[tuple(cells.T)], background)
            for row in range(-4, 12)
            for column in range(-4, 19)
            if ((cells := np.add(template.places, (row, column))) >= 0).all() and (cells < (12, 19)).all()
        }
        assert tuple(place) == max(expected, key=expected.get)
        assert score == pytest.approx(max(expected.values()), abs=1e-4)


def test_cells_outside_the_picture_score_as_background():
    rng = np.random.default_rng(2)
    template, features = random_template(rng, 2), rng.normal(size=(20, 20, 2)).astype(np.float32)
    padded = np.pad(features, ((0, 30), (0, 30), (0, 0)), constant_values=1e3)
    expected = papers_score(template, padded[tuple((4 * template.places + (1, 3)).T)], -5.0)
    assert expected > 0
    assert score_at(template, features, 4, 1, 3, -5.0) == pytest.approx(expected, abs=1e-4)


def test_interpolation_over_scattered_poses_is_exact_at_them_and_continuous_round_the_table():
    poses = np.random.default_rng(3).uniform((0, 0), (360, 90), (60, 2))

    def shares(azimuth, elevation):
        nearest, weights = pose_weights(poses, azimuth, elevation, -1)
        return np.bincount(nearest, weights, len(poses))

    assert shares(*poses[7])[7] == pytest.approx(1, abs=1e-4)
    path = np.array([shares(azimuth % 360, 40.0) for azimuth in np.arange(-30, 30, 0.02)])
    np.testing.assert_allclose(path.sum(axis=1), 1)
    assert np.abs(np.diff(path, axis=0)).max() < 0.02


@pytest.fixture(scope="module")
def densities(views_of):
    views = views_of("cereal", [(azimuth, 30) for azimuth in range(0, 360, 20)], lamps="01")
    return Densities.stored_in(train_object(views, CONFIGS["paper-rgb-3"]).arrays, 3)


def test_at_a_trained_pose_the_means_are_those_over_its_lamps(densities, picture_of):
    template = Gaussians(densities).at(40.0, 30.0)
    lamps = [haar_features(in_colour_space(picture_of("cereal", 40, 30, lamp), "rgb"), 3) for lamp in (0, 1)]
    assert len(template.places) > 100
    np.testing.assert_allclose(template.means, np.mean(lamps, axis=0)[tuple(template.places.T)], atol=0.012)


def test_between_poses_area_and_means_are_weighted_sums(densities):
    expected = np.zeros((32 * 32, 7))
    for pose, weight in zip(*pose_weights(densities.poses, 47.0, 30.0, -1), strict=True):
        own = slice(*densities.starts[pose : pose + 2])
        records = densities.records[own].astype(float)
        expected[densities.cells[own]] += weight * records[:, :1] / 255 * np.insert(records[:, 1:], 0, 1, axis=1)
    area = expected[:, 0] >= densities.area_threshold[0]
    template = Gaussians(densities).at(47.0, 30.0)
    np.testing.assert_array_equal(template.places, np.argwhere(area.reshape(32, 32)))
    means = densities.coding[0] + densities.coding[1] * expected[area, 1:] / expected[area, :1]
    np.testing.assert_allclose(template.means, means, atol=1e-4)
