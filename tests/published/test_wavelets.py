import numpy as np
import pytest
import pywt

from recognition.published.wavelets import FLOOR, haar_features, in_colour_space

PICTURE = np.random.default_rng(0).integers(0, 256, (43, 61, 3), np.uint8)


def by_pywavelets(channel, level):
    side = 2**level
    whole = channel[: channel.shape[0] // side * side, : channel.shape[1] // side * side].astype(float)
    low, details = pywt.wavedec2(whole, "haar", level=level)[:2]
    averaged = np.stack([np.abs(low), np.abs(details).sum(axis=0)], -1) / side  # its steps are orthonormal
    return np.log(np.maximum(averaged, FLOOR) / side)


@pytest.mark.parametrize("level", [1, 2, 3])
@pytest.mark.parametrize("space", ["grey", "rgb", "lab"])
def test_features_are_those_of_pywavelets(space, level):
    channels = in_colour_space(PICTURE, space)
    expected = np.dstack([by_pywavelets(channel, level) for channel in channels.transpose(2, 0, 1)])
    np.testing.assert_allclose(haar_features(channels, level), expected, atol=1e-4)


def test_a_stride_of_one_gives_the_cells_of_every_shift():
    np.testing.assert_array_equal(haar_features(PICTURE, 3, 1)[2::8, 5::8], haar_features(PICTURE[2:, 5:], 3))


def test_black_cells_stand_on_the_floor():
    np.testing.assert_allclose(haar_features(np.zeros((8, 8, 1), np.uint8), 3), np.log(FLOOR / 8), rtol=1e-6)


def test_a_picture_whose_sum_passes_32_bits_keeps_its_brightness():
    features = haar_features(np.full((3000, 4000, 1), 250, np.uint8), 3)
    np.testing.assert_allclose(features[..., 0], np.log(250 / 8), rtol=1e-6)


def test_other_than_bytes_is_refused():
    with pytest.raises(ValueError, match="uint8"):
        haar_features(PICTURE.astype(float), 3)
