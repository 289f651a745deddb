"""The kernels of projection, alignment and scanning, each against the plain formula."""

import cv2
import numpy as np
import pytest

from recognition.kernels import sampling
from recognition.kernels.projection import Pinhole, complete, project
from recognition.kernels.pyramid import build_pyramid
from recognition.kernels.records import COVERAGE, FIELDS, HYPOTHESIS, PATCH_RADIUS, STAGES
from recognition.kernels.simd import PROBE, WIDTH, kernel, load, splat, store, vector_rows
from recognition.modelling.library import Library
from recognition.proposal.templates import scan
from recognition.proposal.templates.rings import EMBEDDING, WEIGHT_POINT
from recognition.proposal.templates.windows import WINDOW
from recognition.refinement import contours, gauss_newton
from recognition.refinement.alternatives import every_pose
from recognition.refinement.flow import cell_places, follow_flow, warp_onto_views
from recognition.scoring import cues
from viewsphere_core.camera import Intrinsics
from viewsphere_core.geometry import from_rotation_vectors, rotation, separation
from viewsphere_core.pose import Pose

CAMERA, FREE = Intrinsics(500, 520, 310, 245), gauss_newton.Constraints(False, Pinhole())


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="module")
def library(model):
    return Library(model._arrays)


def posed(library, turn, x=160, y=120, zoom=PATCH_RADIUS, camera=FREE.camera):
    found = np.zeros(1, HYPOTHESIS)
    found["rotation"], found["x"], found["y"], found["zoom"] = turn, x, y, zoom
    found["inverse_depth"] = library.objects["inverse_depth"][0]
    complete(found, library.objects, library.views, camera)
    return found


@kernel
def contrast_of(first, second, out):
    found = sampling.contrast(
        (load(first[0], 0), load(first[1], 0), load(first[2], 0)),
        (load(second[0], 0), load(second[1], 0), load(second[2], 0)),
    )
    for channel in range(3):
        store(out[channel], 0, found[channel])


@kernel
def jacobian_of(points, centre, along, radius, row):
    point = load(points[0], 0), load(points[1], 0), load(points[2], 0)
    gauss_newton.set_jacobian(row, point, centre, splat(along[0]), splat(along[1]), radius, 0.0)


@kernel
def solve_step(hypotheses, objects, blocks, radius, reach, constraints, scratch):
    gauss_newton.solve_step(hypotheses[0], objects[0], blocks, radius, reach, constraints, scratch)


@kernel
def row_mean(rows, first, end, field):
    return sampling.row_mean(rows, first, end, field)


@kernel
def edge_offsets(pixels, side, x, out):
    inside, flat = splat(200), splat(0)
    placed, look = (
        ((flat, flat, flat), load(x, 0), splat(16), splat(1), flat),
        ((inside, inside, inside), (flat, flat, flat)),
    )
    probes = vector_rows(13, PROBE)
    contours.read_profile(probes, pixels, (0, side, side, 1.0, 1.0, 1.0), placed, 4)
    store(out, 0, contours.nearest_edge(probes, look, np.zeros(3), True, 4)[0])


@kernel
def appearance_of(views, view, block, out):
    colour, gradient = sampling.appearance(views[view], block)
    for channel in range(3):
        store(out[0, channel], 0, colour[channel])
        store(out[1, channel], 0, gradient[channel])


def test_projection_is_the_pinhole_cameras_far_off_its_axis(library, rng):
    turn, place, points = rotation(70, 20, 40), np.array([5.0, -3.0, 9.0]), rng.uniform(-1, 1, (20, 3))
    pose = Pose.from_camera(turn, place, CAMERA, 1.0)
    found = posed(library, pose.rotation, *pose.origin, pose.scale, Pinhole(500.0, 520.0, 310.0, 245.0))
    assert project(found[0], points) == pytest.approx(CAMERA.project(points @ turn.T + place), abs=1e-4)
    assert found["view"] == (library.views["rotation"][: library.objects["end_view"][0], 2] @ pose.rotation[2]).argmax()


def test_a_pose_comes_back_from_a_distorted_cameras_axes():
    camera, place = Intrinsics(400, 400, 320, 240, [-0.3, 0.1, 0.001, 0, 0]), np.array([330.0, -240.0, 500.0])
    turn, back = Pose.from_camera(rotation(70, 20, 40), place, camera, 0.7).in_camera(camera, 0.7)
    assert turn == pytest.approx(rotation(70, 20, 40), abs=1e-5) and back == pytest.approx(place, abs=0.02)


def test_contrast_is_the_opponent_form_of_relative_differences(rng):
    (first, second), out = rng.uniform(9, 255, (2, 3, WIDTH)).astype(np.float32), np.empty((3, WIDTH), np.float32)
    contrast_of(first, second, out)
    opponents = np.array([[1 / 3, 1 / 3, 1 / 3], [-1, 0, 1], [-0.6, 1.2, -0.6]])
    assert out == pytest.approx(opponents @ ((first - second) / (first + second)), abs=1e-4)


def test_the_jacobian_is_the_derivative_of_turning_shifting_and_growing(rng):
    points, centre, along = rng.normal(size=(3, WIDTH)).astype(np.float32), (0.1, -0.2, 0.3), (0.6, 0.8)
    row = np.zeros((gauss_newton.WEIGHT + 1, WIDTH), np.float32)
    jacobian_of(points, centre, along, 2.0, row)
    own = (points - np.c_[list(centre)]) / 2

    def offsets(step):
        return along @ (np.exp(step[5]) * (from_rotation_vectors(step[:3]) @ own)[:2] + step[3:5, None])

    numerical = [(offsets(step) - offsets(-step)) / 2e-4 for step in 1e-4 * np.eye(6)]
    assert row[:6] == pytest.approx(np.array(numerical), abs=1e-4)


def test_a_step_is_damped_least_squares_reweighted_by_cauchy(library, rng):
    scratch, blocks, radius, reach = gauss_newton.solver_scratch(), 3, 14, 3.0
    scratch[1][:blocks] = rng.normal(0, 9, scratch[1][:blocks].shape)
    scratch[1][:blocks, gauss_newton.OFFSET] /= 9
    scratch[1][:blocks, gauss_newton.QUALITY] = rng.random((blocks, WIDTH))
    *jacobian, offsets, quality, _ = scratch[1][:blocks].transpose(1, 0, 2).reshape(-1, blocks * WIDTH).astype(float)
    jacobian, step = np.array(jacobian[:6]), np.zeros(6)
    for tolerance in (2.5 * reach, 0.25 * reach + 0.3):
        weighted = jacobian * quality / (1 + ((offsets - step @ jacobian) / tolerance) ** 2)
        step = np.linalg.solve(weighted @ jacobian.T + radius * np.diag(gauss_newton.DAMPING), weighted @ offsets)
    solve_step(posed(library, np.eye(3)), library.objects, blocks, radius, reach, FREE, scratch)
    assert scratch[3] == pytest.approx([*step, 0], abs=1e-5)


def test_the_nearest_edge_is_found_between_pixels():
    picture, out = np.full((32, 32, 4), 30, np.uint8), np.empty(WIDTH, np.float32)
    picture[:, :16] = 150
    x = np.linspace(12.6, 18.4, WIDTH, dtype=np.float32)
    edge_offsets(picture.view(np.uint32).ravel(), 32, x, out)
    assert x + out == pytest.approx(15.5, abs=0.45)


def own_picture(library, view):
    """A view's patch on a backdrop, and the pose that it shows there."""
    patch, record = library.arrays[0]["patches"][view], library.views[view]
    picture = (patch[:3] * (patch[COVERAGE] / 255)).transpose(1, 2, 0).astype(np.uint8)
    found = posed(library, record["rotation"], 0, 0, PATCH_RADIUS / record["radius"])
    return picture, posed(library, record["rotation"], *(31.5 - found["centre"][0]), found["zoom"][0])


def test_the_warp_under_a_views_own_pose_is_a_plain_roll(library):
    picture, found = own_picture(library, 20)
    rolled = posed(
        library, rotation(0, -90, 90) @ found["rotation"][0], found["y"][0], 63 - found["x"][0], found["zoom"][0]
    )
    (planes,) = warp_onto_views(
        rolled, build_pyramid(np.ascontiguousarray(np.rot90(picture))), library.objects, library.views
    )
    assert planes[:3].transpose(1, 2, 0) == pytest.approx(picture, abs=1.5) and (planes[3] == 255).all()


def test_following_the_true_flow_reaches_the_true_pose(library):
    tables, turn = (library.objects, library.views), library.views["rotation"][20]
    found, true = (
        posed(library, turn),
        posed(library, from_rotation_vectors(np.array([0.1, -0.15, 0.1])) @ turn, 163, 118, 28),
    )
    for _ in range(4):
        true["view"] = found["view"]
        flow = (cell_places(true, *tables) - cell_places(found, *tables)) * PATCH_RADIUS / found["radius"]
        between = found["rotation"][0] @ library.views["rotation"][found["view"][0]].T
        roll = np.arctan2(between[1, 0] - between[0, 1], between[0, 0] + between[1, 1])
        flow = np.einsum("ij,njhw->nihw", [[np.cos(roll), np.sin(roll)], [-np.sin(roll), np.cos(roll)]], flow)
        follow_flow(found, np.concatenate([flow, np.ones_like(flow)], 1, dtype=np.float32), *tables, FREE)
    assert separation(found["rotation"], true["rotation"]) < 0.3
    assert [found[name][0] for name in ("x", "y", "zoom")] == pytest.approx([163, 118, 28], abs=0.1)


def test_the_cues_measure_a_change_of_light_as_half_its_log(library):
    picture, found = own_picture(library, 20)
    lights = []
    for gains in ((1, 1, 1), (0.7, 0.7, 0.7), (0.7, 0.85, 1)):
        pyramid = build_pyramid(np.ascontiguousarray(cv2.transform(picture, np.diag(gains).astype(float))))
        cues.examine(aligned := found.copy(), pyramid, library.objects, library.views, STAGES[1], FREE)
        lights.append(aligned["light"][0])
    # Sampling lifts dark channels, which takes up to a third off.
    assert lights[1] - lights[0] == pytest.approx([0.9 * np.log(0.7) / 2, 0, 0], abs=0.025)
    assert (lights[2] - lights[0])[1] == pytest.approx(-0.7 * np.log(0.7) / 2, abs=0.035)


def test_row_means_are_plain_means(rng):
    rows = rng.normal(size=(5, FIELDS, WIDTH)).astype(np.float32)
    assert row_mean(rows, 1, 4, 2) == pytest.approx(rows[1:4, 2].mean(), abs=1e-6)


def test_a_windows_bin_is_that_of_its_best_product_with_an_objects_embeddings(rng):
    embeddings, typical = (
        rng.normal(0, 0.5, shape).astype(np.float32) for shape in ((21, EMBEDDING), (2, WIDTH, EMBEDDING))
    )
    table, priors = np.zeros(21, WINDOW), np.array([[0.5], [-3]], np.float32)
    bins = np.empty((2, 21), np.int16)
    scan._score_embeddings(embeddings, table, (typical * WEIGHT_POINT).round().astype(np.int16), priors > -9, bins)
    scores = np.einsum("we,ote->owt", embeddings, typical).max(axis=2)
    assert bins == pytest.approx((scores - scan.LOWEST) * scan.BINS_PER_NAT - 0.5, abs=0.7)
    chosen = np.isin(np.arange(42), scan._best_pairs(bins, table, priors, 10)).reshape(2, 21)
    assert 10 <= chosen.sum() <= 12 and chosen[0].sum() > chosen[1].sum() > 0
    assert all(own[taken].min() > own[~taken].max() for own, taken in zip(bins, chosen, strict=True))


@pytest.mark.parametrize("spread", [0, 25])
def test_the_last_of_a_thousand_objects_get_their_share_of_windows(rng, spread):
    bins = rng.normal(120, spread, (1000, 4000)).astype(np.int16)
    objects = scan._best_pairs(bins, np.zeros(4000, WINDOW), np.zeros((1000, 1), np.float32), 450) // 4000
    assert 450 <= len(objects) <= 901 and np.mean(objects >= 750) == pytest.approx(0.25, abs=0.07)


def test_a_grey_view_has_the_brightness_of_its_colours_and_no_hue(model, library):
    coloured, grey = np.empty((2, 2, 3, WIDTH), np.float32)
    appearance_of(library.views, 20, STAGES[1].edges, coloured)
    appearance_of(Library(model._arrays, grey=True).views, 20, STAGES[1].edges, grey)
    level = sampling.LUMA @ coloured[0]
    assert grey[0] == pytest.approx(np.tile(level + 0.24 * (level - coloured[0].mean(axis=0)), (3, 1)), rel=1e-4)
    by_channel = sampling.BY_CHANNEL @ coloured[1]
    assert grey[1, 0] == pytest.approx(sampling.LUMA @ (coloured[0] * by_channel) / level, abs=1e-4)
    assert not grey[1, 1:].any()


def test_a_pose_keeps_its_view_only_while_that_is_the_nearest(library, rng):
    found, own = posed(library, np.eye(3)).repeat(300), library.views["rotation"][: library.objects["end_view"][0]]
    found["view"] = rng.integers(len(own), size=300)
    found["rotation"] = from_rotation_vectors(rng.normal(0, 0.15, (300, 3))) @ own[found["view"]]
    complete(found, library.objects, library.views, FREE.camera)
    assert (found["view"] == (found["rotation"][:, 2] @ own[:, 2].T).argmax(axis=1)).all()


def test_every_taught_pose_is_within_reach_of_one_that_is_tried(library, rng):
    tried = every_pose(library, posed(library, np.eye(3)))
    taught = rotation(rng.uniform(0, 360, 200), rng.uniform(5, 80, 200), rng.uniform(0, 360, 200))
    assert separation(taught[:, None], tried["rotation"]).min(axis=1).max() < 22
