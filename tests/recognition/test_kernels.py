"""Each kernel against the plain formula."""

import cv2
import numpy as np
import pytest
import pywt

from recognition.kernels.pyramid import build_pyramid
from recognition.kernels.records import HYPOTHESIS
from recognition.kernels.simd import WIDTH, bilinear, kernel, load, store
from recognition.networks.perceptron import Network
from recognition.proposal.templates import cells, rings
from recognition.proposal.templates.windows import open_windows
from recognition.scoring.suppression import Quota, distinct


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@kernel
def sample(pixels, width, height, x, y, out):
    colour = bilinear(pixels, 0, width, height, load(x, 0), load(y, 0))
    for channel in range(3):
        store(out, channel * WIDTH, colour[channel])


@kernel
def best_rolls(terms, weights, priors, out):
    best, roll = rings.best_rolls(terms, weights, 1.0, priors, np.empty((rings.HARMONICS, 2, WIDTH), np.float32))
    store(out, 0, best)
    store(out, WIDTH, roll)


def test_bilinear_sampling_agrees_with_opencv_and_holds_the_edge(rng):
    picture, out = rng.integers(256, size=(9, 13, 4), dtype=np.uint8), np.empty((3, WIDTH), np.float32)
    x, y = (np.round(rng.uniform(-4, 16, (2, WIDTH)) * 32) / 32).astype(np.float32)
    x[0], y[1] = 1e9, -1e9
    sample(picture.view(np.uint32).ravel(), 13, 9, x, y, out)
    expected = cv2.remap(picture.astype(np.float32), x.clip(0, 12)[None], y.clip(0, 8)[None], cv2.INTER_LINEAR)
    assert pytest.approx(expected[0, :, :3], abs=5.1) == out.T  # the last hundredth of a pixel is left out


def test_cell_edges_are_the_haar_details_of_pywavelets(rng):
    picture = rng.integers(256, size=(12, 16, 4), dtype=np.uint8)
    padded = np.pad(picture[..., :3].astype(float), ((1, 1), (1, 1), (0, 0)), "edge")
    across, down = np.zeros((2, 12, 16, 3))
    for y, x, dy, dx in np.ndindex(12, 16, 2, 2):
        _, (horizontal, vertical, _) = pywt.dwt2(padded[y + dy :, x + dx :][:2, :2], "haar", axes=(0, 1))
        across[y, x] -= vertical[0, 0]
        down[y, x] -= horizontal[0, 0]
    doubled, energy = ((across + 1j * down) ** 2).sum(axis=2), (across**2 + down**2).sum(axis=2)
    damped = energy + (cells.EDGE_FLOOR * (padded[1:-1, 1:-1].sum(axis=2) + 90)) ** 2
    quadrupled = doubled**2 / (energy + 1)
    each = np.dstack([doubled.real, doubled.imag, quadrupled.real, quadrupled.imag, energy]) / damped[..., None]
    found = cells.cell_features(picture)[cells.BORDER : -cells.BORDER, cells.BORDER : -cells.BORDER] + cells.USUAL
    assert found[..., :5] == pytest.approx(each.reshape(6, 2, 8, 2, 5).mean(axis=(1, 3)), abs=1e-4)


@pytest.mark.parametrize(("colour", "channel"), [((20, 20, 220), 8), ((30, 200, 40), 11), ((240, 240, 240), 7)])
def test_a_plain_colour_fills_its_own_channel(colour, channel):
    picture = np.full((4, 4, 4), (*colour, 255), np.uint8)
    features = cells.cell_features(picture)[cells.BORDER, cells.BORDER] + cells.USUAL
    assert features[6:].argmax() + 6 == channel
    assert features[6:].sum() == pytest.approx(1, abs=1e-5)


def describe(features):
    terms, side = np.empty((rings.TERMS, 2, WIDTH), np.float32), len(features)
    rings.describe(
        features.reshape(-1, WIDTH), side * side // 2, side, np.empty((rings.SPOKES, WIDTH), np.float32), terms
    )
    return terms


def test_a_windows_terms_are_the_fourier_series_of_its_rings(rng):
    features = rng.normal(size=(17, 17, WIDTH)).astype(np.float32)
    series = np.fft.fft(rings.on_rings(features, 8), axis=1)
    expected = np.concatenate([series[first:, harmonic] for harmonic, first in enumerate(rings.FIRST_RING)])
    terms = describe(features)
    assert terms[:, 0] + 1j * terms[:, 1] == pytest.approx(expected, abs=1e-3)


def test_the_best_roll_is_that_of_the_plain_sum(rng):
    terms = rng.normal(size=(1 + rings.TERMS, 2, WIDTH)).astype(np.float32)
    weights = rng.integers(-50, 50, (1 + rings.TERMS, WIDTH, 2, WIDTH), np.int16)
    priors, out = rng.normal(0, 100, (rings.SPOKES, WIDTH)).astype(np.float32), np.empty((2, WIDTH), np.float32)
    best_rolls(terms, weights, priors, out)
    phases = np.exp(-2j * np.pi * np.outer(range(rings.SPOKES), [0, *rings.HARMONIC_OF_TERM]) / rings.SPOKES)
    products = np.einsum("tc,tcv->tv", terms[:, 0] + 1j * terms[:, 1], weights[:, :, 0] - 1j * weights[:, :, 1])
    scores = (phases @ products).real + priors
    assert out[0] == pytest.approx(scores.max(axis=0), abs=0.1)
    assert (out[1] == scores.argmax(axis=0)).all()


def test_ring_means_are_the_means_of_the_cells_in_each_ring(rng):
    pyramid = build_pyramid(rng.integers(256, size=(64, 48, 3), dtype=np.uint8))
    windows = open_windows(pyramid, [0, 1])
    features, (rows, columns) = cells.cell_features(pyramid.picture(0)), np.mgrid[:48, :40]
    ring = np.maximum(np.round(np.hypot(rows - 14, columns - 18) - rings.RADII[0]), 0)
    chosen = windows.table[(windows.table["x"] == 20.5) & (windows.table["y"] == 12.5)]
    expected = [3 * features[ring == index].mean(axis=0) for index in range(rings.RINGS)]
    assert windows.ring_means(chosen).reshape(-1, WIDTH)[:-1] == pytest.approx(np.array(expected), abs=1e-5)


@pytest.mark.parametrize("count", [0, 1, 7])
def test_a_network_is_its_matrix_products(rng, count):
    first, bias, second, inputs = (
        rng.normal(size=shape).astype(np.float32) for shape in ((9, 43), 43, (40, 3), (count, 9))
    )
    mixed = inputs @ first + bias
    expected = np.maximum(mixed[:, :40], 0) @ second + mixed[:, 40:]
    assert Network(first, bias, second)(inputs) == pytest.approx(expected, abs=1e-4)


def test_suppression_drops_repeats_and_keeps_other_poses_places_and_objects():
    found = np.zeros(6, HYPOTHESIS)
    found["rotation"], found["radius"], found["score"] = np.eye(3), 50, [9, 8, 7, 6, 5, 1]
    found["rotation"][[2, 5]], found["centre"][3], found["object"][4] = np.diag([-1, -1, 1]), 100, 1
    quota = Quota(9, per_place=3, behind=5.0, apart=0.1, degrees=10.0)
    assert distinct(found, quota)["score"].tolist() == [9, 7, 6, 5]
    assert distinct(found, quota._replace(most=2, fairness=9.0))["score"].tolist() == [9, 5]
