"""Each kernel against the plain formula."""

import cv2
import numpy as np
import pytest
import pywt

from recognition.kernels.pyramid import build_pyramid
from recognition.kernels.records import HYPOTHESIS
from recognition.kernels.simd import WIDTH, bilinear, kernel, load, store, vector_rows
from recognition.networks import planes
from recognition.networks.perceptron import Network
from recognition.proposal.templates import cells, rings
from recognition.proposal.templates.weights import stored_templates
from recognition.proposal.templates.windows import open_windows
from recognition.scoring.suppression import Quota, best_poses, distinct, unlike


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@kernel
def sample(pixels, width, height, x, y, out):
    colour = bilinear(pixels, 0, width, height, load(x, 0), load(y, 0))
    for channel in range(3):
        store(out, channel * WIDTH, colour[channel])


@kernel
def best_rolls(terms, embedding, templates, priors, out):
    packed, reduced = vector_rows(rings.TERMS, 2).view(np.int16), vector_rows(rings.REDUCED, 2).view(np.int16)
    rings.reduce_terms(terms, embedding, templates, packed, reduced)
    weights = templates + rings.TERMS * rings.TERM_BYTES
    best, roll = rings.best_rolls(reduced, weights, priors, vector_rows(rings.HARMONICS, 2))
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
    terms = describe(rng.normal(0, 0.5, (17, 17, WIDTH)).astype(np.float32))
    weights = rng.normal(0, 0.03, (WIDTH, rings.TERMS, 2, WIDTH)).astype(np.float32)  # sixteen views lose nothing
    embedding, *embeddings = rng.normal(0, 0.5, (1 + WIDTH, rings.EMBEDDING)).astype(np.float32)
    priors, out = rng.normal(size=(rings.SPOKES, WIDTH)).astype(np.float32), np.empty((2, WIDTH), np.float32)
    templates = stored_templates(weights, np.array(embeddings))
    best_rolls(terms, embedding, templates.ctypes.data, priors, out)
    phases = np.exp(-2j * np.pi * np.outer(range(rings.SPOKES), rings.HARMONIC_OF_TERM) / rings.SPOKES)
    products = np.einsum("tc,vtc->tv", terms[:, 0] + 1j * terms[:, 1], weights[:, :, 0] - 1j * weights[:, :, 1])
    scores = (phases @ products).real + priors + embeddings @ embedding
    assert out[0] == pytest.approx(scores.max(axis=0), abs=0.03)
    assert (out[1] == scores.argmax(axis=0)).all()


def test_the_comparators_planes_are_log_colours_less_most_of_their_mean(rng):
    views = rng.integers(256, size=(1, 5, 64, 64), dtype=np.uint8)
    queries = rng.uniform(0, 255, (1, 4, 64, 64)).astype(np.float32)
    shown, coverage = planes.planes_of(views, queries), views[0, 3] / 255
    taught, seen = (np.log(each[0, :3] + 12.0) - 4.5 for each in (views, queries))
    for picture, logs, weight in ((shown.views, taught, coverage), (shown.queries, seen, queries[0, 3] / 255)):
        mean = (logs * coverage).sum(axis=(1, 2), keepdims=True) / coverage.sum()
        expected = np.dstack([*(logs - 0.8 * mean) * weight * 2, weight]) * planes.POINT + planes.ZERO
        assert picture[0] == pytest.approx(expected.clip(0, 255), abs=0.7)
    change = np.einsum("ij,jyx->iyx", [[0.5, 0.5, 0.5], [-2, 0, 2], [-1.5, 3, -1.5]], seen - taught)
    cells = np.array([*change, coverage]).reshape(4, 16, 4, 16, 4).mean(axis=(2, 4))
    assert shown.cells[0, [3, 4, 5, planes.COVERED]] == pytest.approx(cells, abs=0.01)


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
    assert unlike(found, found[:1])["score"].tolist() == [7, 6, 5, 1]
    found["merit"], found["presence"] = [1, 3, 2, 0, 0, 9], found["score"]
    assert best_poses(found, 2.0)[["score", "presence"]].tolist() == [(8, 9), (6, 6), (5, 5)]
