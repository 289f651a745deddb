"""The last alignment, the table, several cameras, and the bounds of a pose."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from acquisition.store import Dataset
from benchmarks.precision import CAMERA, errors, photograph, scenes
from recognition.detection import POSITION_BOUND, Detection, Search
from recognition.errors import QueryError
from recognition.metric import edges as fields
from recognition.metric.edges import choose_edges, match_edges
from recognition.metric.rendering import COVERAGE, PLANES
from recognition.metric.solid import Estimate, Solid
from recognition.metric.support import Plane, on_shared_plane, on_table
from recognition.model.opened import Model
from recognition.model.training import train
from recognition.shape.surface import Surface
from simulators.objects.shapes import box, combine
from simulators.render import DISTANCE_MM, expose, studio_intrinsics, training_view
from simulators.scenes import background
from viewsphere_core.camera import Calibration
from viewsphere_core.geometry import from_rotation_vectors, rotation, separation
from viewsphere_core.transform import Transform

METRIC = Search(intrinsics=CAMERA)


@pytest.mark.parametrize("shift", [-1.3, 0.0, 0.4])
def test_a_contour_is_found_to_a_tenth_of_a_pixel_before_any_colour(shift):
    def disc(radius):
        distances = np.linalg.norm(np.mgrid[:64, :64] - 31.5, axis=0)
        return cv2.GaussianBlur((radius + 0.5 - distances).clip(0, 1).astype(np.float32), (0, 0), 0.7)[..., None]

    def pixels(colours):
        return cv2.cvtColor(colours.round().astype(np.uint8), cv2.COLOR_BGR2BGRA).view(np.uint32).ravel()

    planes, colour = np.zeros((64, 64, PLANES), np.float32), np.float32([60, 120, 180])
    planes[..., COVERAGE] = disc(20)[..., 0] > 0.3
    found = choose_edges(planes, np.dstack([disc(20) * colour, disc(20)]), 4, True)
    picture = disc(20 + shift) * (colour - (200, 40, 90)) + (200, 40, 90)
    match_edges(found, pixels(disc(20) * colour), pixels(disc(20) * [255] * np.ones(3)), pixels(picture), 1.0)
    outward = (found[:, :2] - 31.5) / np.linalg.norm(found[:, :2] - 31.5, axis=1, keepdims=True)
    assert len(found) > 25 and (found[:, fields.NORMAL_X : fields.NORMAL_Y + 1] * outward).sum(axis=1).min() > 0.99
    assert found[:, fields.OFFSET] == pytest.approx(shift, abs=0.1) and found[:, fields.LIKENESS].min() > 0.8


@pytest.fixture(scope="module")
def measured(model, meshes):
    rng, rows = np.random.default_rng(0), {"alone": [], "table": [], "together": []}
    for mesh in meshes:
        search = replace(METRIC, objects=[mesh.name], quick=True)
        for poses, images in scenes(mesh, 4, rng):
            answers = (
                model.recognize(images[0], search),
                model.recognize(images[0], replace(search, table=poses[0].plane((0, 0, 1, mesh.base)))),
                model.recognize_together(images, [CAMERA] * 2, [pose.inverse for pose in poses], search),
            )
            for values, found in zip(rows.values(), answers, strict=True):
                values.append(errors(found[0], poses[0], "none"))
    return {name: np.array(values) for name, values in rows.items()}


@pytest.mark.parametrize(("kind", "millimetres"), [("alone", 2.5), ("table", 1.5), ("together", 0.5)])
def test_errors_are_small_and_within_their_bounds(measured, kind, millimetres):
    table = measured[kind]
    assert np.median(table[:, 0]) < millimetres and np.median(table[:, 1]) < 0.7
    assert (table[:, :2] <= table[:, 3:]).all(axis=1).sum() >= len(table) - 1
    assert np.median(table[:, 3]) < 8


def test_a_picture_that_does_not_show_the_object_changes_nothing(model, meshes):
    rng, search = np.random.default_rng(3), replace(METRIC, quick=True)
    poses, (image, _) = next(scenes(meshes[2], 1, rng))
    aside = Transform.of(np.eye(3), (900, 0, 0)) @ poses[1]
    (alone,), clutter = model.recognize(image, search), expose(background(CAMERA.size, rng), rng)
    cameras = [pose.inverse for pose in (*poses, aside)]
    (found,) = model.recognize_together([image, clutter, clutter], [CAMERA] * 3, cameras, search)
    assert (found.pose, found.uncertainty) == (alone.pose, alone.uncertainty)


def test_an_expected_object_that_is_not_there_has_no_narrow_bounds(model):
    rng = np.random.default_rng(4)
    (found,) = model.recognize(expose(background(CAMERA.size, rng), rng), replace(METRIC, expect={"drill": 1}))
    assert found.uncertainty.mm > 200 and found.uncertainty.degrees > 90


def test_the_labels_say_the_same_as_the_millimetres(model, meshes):
    (_, _), (image, _) = next(scenes(meshes[2], 1, np.random.default_rng(1)))
    (found,) = model.recognize(image, METRIC)
    again = model.labelling(found.object).located(found, CAMERA)
    assert again.translation_mm == pytest.approx(found.translation_mm, abs=0.01)
    assert separation(np.array(again.rotation), np.array(found.rotation)) < 0.01


def test_a_hidden_object_has_wider_bounds(model, meshes):
    pose = Transform.of(rotation(30, 30), (0, 0, 700))
    image = photograph(meshes[2], pose, np.random.default_rng(2))
    (whole,) = model.recognize(image, METRIC)
    image[:, 340:] = 128
    (part,) = model.recognize(image, replace(METRIC, expect={"drill": 1}))
    assert np.greater(part.uncertainty, 1.5 * np.array(whole.uncertainty)).all()
    assert np.less(errors(part, pose, "none")[:2], part.uncertainty).all()


BRICK = combine(box((150, 90, 60), [(40, 60, 200), (40, 60, 200), (200, 160, 40), (200, 160, 40), (60, 200, 220)]))


@pytest.fixture(scope="module")
def bricks(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bricks")
    with Dataset.create(folder / "dataset") as dataset:
        for name in ("brick", "declared"):
            for azimuth in range(0, 360, 20):
                for elevation in (20, 45):
                    image = training_view(BRICK, azimuth, elevation, len(name) // 8)[0]
                    dataset.add_view(name, image, azimuth=azimuth, elevation=elevation)
            dataset.set_calibration(name, Calibration(studio_intrinsics((256, 256)), (0, 0, DISTANCE_MM)))
        dataset.set_symmetry("declared", "half-turn")
        train(dataset, folder / "model", method="dense")
    return Model.load(folder / "model")


def test_a_rival_pose_widens_the_bounds_unless_it_is_declared_and_a_twin_is_listed(bricks):
    image = photograph(BRICK, Transform.of(rotation(33, 35), (0, 0, 700)), np.random.default_rng(0))
    (plain,), (declared,) = (bricks.recognize(image, replace(METRIC, objects=[name])) for name in bricks.objects)
    assert plain.uncertainty.degrees == 180 and plain.as_json()["alternatives"][0]["object"] == "brick"
    assert declared.uncertainty.degrees < 5 and "alternatives" not in declared.as_json()
    assert bricks.follow(image, [plain], METRIC)[0].uncertainty.degrees == 180
    (found,) = bricks.recognize(image, METRIC)
    assert {each.object for each in (found, *found.alternatives)} == {"brick", "declared"}


def test_a_far_rival_stands_for_all_the_poses_of_its_symmetry():
    def turned(degrees):
        turn = from_rotation_vectors(np.radians([0, 0, degrees]))
        pose, covariance = Transform.of(turn, turn @ (50, 0, 700)), ((0.0,) * 6,) * 6
        return Detection("nut", 1, 0, 0, 0, 0, 0, 1, (0, 0, 1, 1), covariance=covariance, **vars(pose))

    assert replace(turned(0), alternatives=(turned(20),)).uncertainty == pytest.approx((17.4, 20), abs=0.1)
    assert replace(turned(0), alternatives=(turned(60),)).uncertainty == pytest.approx((100, 180))


def test_a_rival_of_a_symmetric_object_is_listed_once_in_its_nearest_form(bricks):
    found = Detection("declared", 1, 300, 200, 10, 30, 0, 1, (0, 0, 1, 1))
    rivals = tuple(replace(found, azimuth=azimuth) for azimuth in (191, 210, 30))
    assert [each.azimuth for each in bricks._rivals(replace(found, alternatives=rivals))] == pytest.approx([30])


SOLID = Solid(Surface(BRICK.vertices, BRICK.faces, BRICK.colours.astype(np.uint8), True))
TURN, FOOT = rotation(20, 40), np.array([0, 0, 700.0])
TABLE = Plane(TURN[:, 2], float(TURN[:, 2] @ FOOT))


def guess(across=0.0, height=0.0, too_far=0.0, tilt=0.0):
    """The true place of a brick on the table, and an estimate that errs along the line of sight."""
    place = FOOT + TURN @ (across, across**2 / 300, 30 + height)
    ray, covariance = place / np.linalg.norm(place), np.diag([0.3**2] * 3 + [0.05**2] * 3)
    covariance[:3, :3] += np.outer(ray, ray) * 8**2
    return place, Estimate(from_rotation_vectors(np.array([tilt, 0, 0])) @ TURN, place + too_far * ray, covariance)


def test_a_table_pins_depth_and_tilt_but_not_of_an_object_held_above_it():
    place, start = guess(too_far=10, tilt=0.05)
    rested = on_table(SOLID, start, TABLE)
    assert np.linalg.norm(rested.place - place) < 0.2 and separation(rested.turn, TURN) < 0.8
    assert np.trace(on_table(SOLID, guess(too_far=1)[1], TABLE).covariance[:3, :3]) < 1
    _, held = guess(height=40)
    assert on_table(SOLID, held, TABLE) is held


@pytest.mark.parametrize("spacer", [5, 10, 15])
def test_an_object_on_a_spacer_is_within_its_bound(spacer):
    place, start = guess(height=spacer)
    rested = on_table(SOLID, start, TABLE)
    assert np.linalg.norm(rested.place - place) < POSITION_BOUND * np.trace(rested.covariance[:3, :3]) ** 0.5


def test_a_finely_divided_corner_does_not_move_the_centre_of_mass():
    specks = BRICK.vertices.max(axis=0) - np.random.default_rng(0).uniform(0, 0.1, (900, 3))
    faces = np.vstack([BRICK.faces, len(BRICK.vertices) + np.arange(900, dtype=np.int32).reshape(-1, 3)])
    detailed = Solid(SOLID.surface._replace(vertices=np.vstack([BRICK.vertices, specks]), faces=faces))
    assert detailed.centroid == pytest.approx(0, abs=0.01)


def test_objects_on_one_plane_pin_each_other_but_two_do_not():
    places, starts = zip(
        *(guess(x, 0, far) for x, far in ((-200, 9), (-90, -9), (0, 8), (90, -9), (200, 6))), strict=True
    )
    stacked = guess(-150, 60)[1]
    *rested, unmoved = on_shared_plane([SOLID] * 6, [*starts, stacked])
    assert np.linalg.norm([each.place for each in rested] - np.array(places), axis=1).mean() < 2.5
    assert np.array_equal(unmoved.place, stacked.place)
    assert np.linalg.eigvalsh([a.covariance - b.covariance for a, b in zip(rested, starts, strict=True)]).min() > -1e-9
    assert on_shared_plane([SOLID] * 2, starts[:2])[0] is starts[0]


@pytest.mark.parametrize("table", [(0, 0, 0, 700), (0, 0, 1), (0, 0, 1, float("nan"))])
def test_a_table_that_is_no_plane_is_refused(table):
    with pytest.raises(QueryError, match="normal"):
        Search(intrinsics=CAMERA, table=table)
