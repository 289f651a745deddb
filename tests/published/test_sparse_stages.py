import sys
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from recognition.errors import ModelError
from recognition.proposal.keypoints import homography, index, sift, surf
from recognition.proposal.keypoints.config import CONFIGS
from recognition.proposal.keypoints.features import LENGTH, Keypoints, find_keypoints
from recognition.proposal.keypoints.index import DescriptorIndex, Neighbours
from recognition.proposal.keypoints.matching import Matches, hough_bins, ratio_test


def squared_distances(first, second):
    return ((first[:, None].astype(int) - second) ** 2).sum(axis=2)


@pytest.mark.parametrize(("config", "scale"), [("default", 1.3), ("surf", 1.0)])
def test_keypoints_turn_and_grow_with_the_picture(config, scale, picture_of):
    image, move = picture_of("cereal", 40, 30), cv2.getRotationMatrix2D((127.5, 127.5), 50, scale)
    before = find_keypoints(image, CONFIGS[config], 1.3)
    after = find_keypoints(cv2.warpAffine(image, move, (256, 256), borderValue=(10, 10, 10)), CONFIGS[config], 1.3)
    partners = after.frames[squared_distances(before.descriptors, after.descriptors).argmin(axis=1)]
    right = np.linalg.norm(before.frames[:, :2] @ move[:, :2].T + move[:, 2] - partners[:, :2], axis=1) < 2
    assert right.sum() > 30
    assert np.median(partners[right, 2] / before.frames[right, 2]) == pytest.approx(scale, rel=0.1)
    assert np.median(np.degrees(before.frames[right, 3] - partners[right, 3]) % 360) == pytest.approx(50, abs=5)


def test_extrema_are_those_of_the_difference_of_gaussians():
    octave = sift._scale_space(np.random.default_rng(0).random((250, 300), np.float32))[0]
    cubes = np.lib.stride_tricks.sliding_window_view(np.diff(octave, axis=0), (3, 3, 3))[:, 2:-2, 2:-2]
    middles = cubes[..., 1, 1, 1]
    highest = (middles == cubes.max(axis=(3, 4, 5))) & (middles > 0.002)
    lowest = (middles == cubes.min(axis=(3, 4, 5))) & (middles < -0.002)
    expected, found = np.argwhere(highest | lowest)[:, ::-1] + (3, 3, 1), sift._extrema(octave, 0.002, 1e6)
    assert len(found) >= 0.9 * len(expected) > 20  # the rest are saddles by their curvature
    assert np.abs(found[:, None, :3] - expected).max(axis=2).min(axis=1).max() <= 1


def test_a_ramp_fills_the_one_direction_that_it_has_in_the_frame():
    octave = np.tile(np.arange(60, dtype=np.float32), (1, 60, 1))
    frame = np.array([[30, 30, 2, np.pi / 2]], np.float32)
    histogram = sift._gradient_histograms(octave, np.zeros(1, np.int64), frame, 12, 0.75, 4, 8).reshape(16, 8)
    cells, shares = sift._cell_weights(12, 4)
    expected = np.outer(np.bincount(cells.ravel(), shares.ravel()) * 2 * 0.75 * 2, np.arange(8) == 6)
    np.testing.assert_allclose(histogram, expected, atol=0.02)


def test_keypoints_stay_on_the_mask(picture_of):
    mask = np.zeros((256, 256), np.uint8)
    mask[:, :120] = 255
    frames = find_keypoints(picture_of("cereal", 40, 30), CONFIGS["default"], 1.0, mask).frames
    assert 100 < frames[:, 0].max() < 120


def test_opencvs_surf_is_preferred_where_the_build_has_it(monkeypatch):
    points = [cv2.KeyPoint(5, 6, 18, 90, 1), cv2.KeyPoint(7, 8, 9, 0, 2)]
    detector = SimpleNamespace(detect=lambda grey: points, compute=lambda grey, kept: (kept, np.ones((len(kept), 64))))
    monkeypatch.setattr(cv2, "xfeatures2d", SimpleNamespace(SURF=SimpleNamespace(create=lambda threshold: detector)))
    frames, _ = surf.surf(np.zeros((20, 20), np.uint8), 5)
    np.testing.assert_allclose(frames, [(7, 8, 1.2, 0), (5, 6, 2.4, np.pi / 2)], rtol=1e-6)


def test_without_any_surf_the_error_names_the_extra(monkeypatch):
    monkeypatch.delattr(cv2, "xfeatures2d")
    monkeypatch.setitem(sys.modules, "mahotas.features", None)
    with pytest.raises(ModelError, match="pip install mahotas"):
        surf.surf(np.zeros((20, 20), np.uint8), 5)


def test_a_small_index_is_exact():
    rng = np.random.default_rng(0)
    known, queries = (rng.integers(-127, 128, (count, LENGTH), np.int8) for count in (250, 40))
    objects = np.repeat([0, 1, 2], [100, 50, 100])
    found, distances = DescriptorIndex(np.split(known, [100, 150])).nearest(queries), squared_distances(queries, known)
    np.testing.assert_array_equal(found.rows, np.argsort(distances)[:, : index.NEIGHBOURS])
    np.testing.assert_array_equal(found.distances, np.sort(distances)[:, : index.NEIGHBOURS])
    others = np.where(objects == objects[found.rows[:, :1]], index.FAR, distances)
    np.testing.assert_array_equal(found.other_object, others.min(axis=1))


def test_a_large_index_finds_near_copies():
    rng = np.random.default_rng(0)
    known = rng.normal(0, 20, (100_000, LENGTH)).clip(-100, 100).astype(np.int8)
    queries = (known[:200] + rng.normal(0, 4, (200, LENGTH))).astype(np.int8)
    found = DescriptorIndex([known]).nearest(queries)
    assert (found.rows[:, 0] == np.arange(200)).mean() > 0.9


LIBRARY = SimpleNamespace(
    view_of_keypoint=np.array([0, 0, 1, 2]),
    object_of_view=np.array([0, 0, 1]),
    middles=np.zeros(3, complex),
    all=SimpleNamespace(frames=np.ones((4, 4)), outlines=np.tile([[-0.5, -0.5, 0], [0.5, 0.5, 0]], (3, 1, 1))),
)


@pytest.mark.parametrize(
    ("second", "other_object", "views"),
    [
        pytest.param(2, 9000, [0, 1], id="a near copy in a neighbouring view is no rival"),
        pytest.param(1, 9000, [], id="one in the same view is"),
        pytest.param(3, 1100, [], id="one on another object is"),
    ],
)
def test_ratio(second, other_object, views):
    neighbours = Neighbours(np.array([[0, second]]), np.array([[1000, 1100]]), np.array([other_object]))
    assert ratio_test(LIBRARY, Keypoints(np.ones((1, 4)), None), neighbours, 0.8).views.tolist() == views


def matches_of(view, count, similarity, shift):
    known = np.random.default_rng(count).uniform(-0.4, 0.4, (count, 2)) @ (1, 1j)
    similarities = similarity * np.exp(1j * np.linspace(-0.1, 0.1, count))
    return Matches(np.full(count, view), known, shift + similarity * known, similarities, np.ones(count))


def test_hough_bins_come_fullest_first_and_join_across_a_full_turn():
    groups = [matches_of(0, 6, 100j, 60 + 60j), matches_of(0, 9, 100, 200 + 128j), matches_of(1, 4, 100, 200 + 128j)]
    matches = Matches(*map(np.concatenate, zip(*groups, strict=True)))
    assert [len(each.views) for each in hough_bins(LIBRARY, matches, (256, 256), 5, weighted=False)] == [9, 6]


def test_ransac_skips_bins_that_cannot_beat_the_best_at_their_place():
    bins = [matches_of(0, 20, 100j, 60 + 60j), matches_of(1, 15, 100j, 62 + 60j), matches_of(2, 12, 80, 200 + 200j)]
    first, second = homography.place_views(LIBRARY, bins, strict=True)
    assert (first.view, first.inliers, second.view) == (0, 20, 2)
    assert (first.similarity, first.shift) == pytest.approx((100j, 60 + 60j), abs=0.5)


@pytest.mark.parametrize(
    ("matrix", "degenerate"),
    [
        ([[0, -90, 5], [100, 0, 5], [0.1, 0, 1]], False),
        ([[-100, 0, 5], [0, 100, 5], [0, 0, 1]], True),
        ([[100, 0, 5], [0, 10, 5], [0, 0, 1]], True),
        ([[100, 0, 5], [0, 100, 5], [3, 0, 1]], True),
    ],
    ids=["sound", "mirrored", "squashed", "folded"],
)
def test_degenerate_homographies(matrix, degenerate):
    assert homography.is_degenerate(np.array(matrix, float), LIBRARY.all.outlines[0, :, :2]) == degenerate
