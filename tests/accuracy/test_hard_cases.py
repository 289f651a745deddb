"""Things that only resemble a taught object, and taught objects that are hard to tell apart or to see."""

import itertools
from dataclasses import replace

import cv2
import numpy as np
import pytest
import trimesh
from PIL import Image

import viewsphere
from benchmarks.precision import scenes
from simulators.objects import load_object
from simulators.objects.built_in import GREEN, TEAL, YELLOW
from simulators.objects.lookalikes import mirrored
from simulators.objects.shapes import combine, lathe
from simulators.render import expose, training_view
from simulators.scenes import background, make_scenes
from simulators.scenes.stage import Placement, Stage, room_light
from viewsphere_core.geometry import rotation, separation

MUG, CEREAL, CAN = map(load_object, ("mug", "cereal", "can"))


def capped(colour):
    body = lathe([(0, 0), (40, 0), (42, 4), (42, 120), (18, 150), (18, 155)], TEAL, depth=0.7)
    return combine([body, lathe([(21, 152), (21, 185), (21, 185), (0, 185)], colour)]).fitted(210).named("bottle")


@pytest.fixture(scope="module")
def model(teach):
    return teach([MUG, CEREAL, CAN, capped(YELLOW)])


def scene(things, seed, size=(256, 256)):
    rng = np.random.default_rng(seed)
    stage, lights = Stage(background(size, rng), 256), [room_light(rng, 0.15, 0.05)]
    for mesh, place in things:
        stage.add(mesh, place, lights, known=True)
    return expose(stage.picture, rng, 2.5, 0.5), stage.truth()


def reported(model, mesh):
    """In how many of sixteen views."""
    places = [Placement(45 * step, elevation, 128, 128, 0, 0.8) for step in range(8) for elevation in (20, 45)]
    return sum(bool(model.recognize(scene([(mesh, place)], seed)[0])) for seed, place in enumerate(places))


def at(found, truth):
    return found.object == truth.object and np.hypot(found.x - truth.x, found.y - truth.y) < 10


@pytest.mark.parametrize(
    ("taught", "other", "passing"),
    [
        (MUG, replace(MUG, texture=None, colours=np.full_like(MUG.colours, (150, 50, 120))), 0),
        (capped(YELLOW), capped(GREEN), 0),
        (CEREAL, mirrored(CEREAL), 1),  # some sides are nearly their own mirror image
        (CAN, replace(CAN, texture=np.ascontiguousarray(CAN.texture[..., ::-1])), 0),
    ],
    ids=["plain purple", "another cap", "mirror image", "another label"],
)
def test_a_look_alike_is_refused(model, taught, other, passing):
    assert reported(model, taught) == 16 and reported(model, other) <= passing


def test_a_page_of_text_and_nearly_all_grey_strangers_raise_no_alarm(model):
    page = np.full((1100, 850), 250, np.uint8)
    for line in range(36):
        cv2.putText(page, f"The quick brown fox jumps over the lazy dog {line} times", (40, 50 + 28 * line), 3, 0.7, 20)
    assert model.recognize(page) == []
    scenes = make_scenes("absent", [CEREAL], 30)
    assert (
        sum(bool(model.recognize(cv2.cvtColor(each.image, cv2.COLOR_BGR2GRAY))) for each in scenes) <= 2
    )  # boxes and mugs of the very same make


def test_twelve_touching_cans(model):
    grid = itertools.product(range(3), range(4))
    image, truths = scene(
        [
            (CAN, Placement(97 * (4 * row + column), 45, 180 + 80 * column + 20 * row, 150 + 80 * row, 0, 0.6))
            for row, column in grid
        ],
        0,
        (640, 480),
    )
    found = model.recognize(image)
    assert len(found) == 12 and all(any(at(each, truth) for each in found) for truth in truths)


def test_objects_partly_outside_the_picture(model):
    rng, hits = np.random.default_rng(0), []
    for seed, mesh in enumerate([MUG, CEREAL, CAN] * 8):
        x, y = rng.permutation([rng.choice([12, 244]) + rng.uniform(-8, 8), rng.uniform(90, 166)])
        image, (truth,) = scene([(mesh, Placement(rng.uniform(0, 360), 35, x, y, rng.uniform(-30, 30), 0.7))], seed)
        hits.append(any(at(each, truth) for each in model.recognize(image)))
    assert sum(hits) >= 23


def test_a_mesh_is_found_upside_down(tmp_path):
    drill = load_object("drill")
    trimesh.Trimesh(drill.vertices, drill.faces, vertex_colors=drill.colours[:, ::-1].astype(np.uint8)).export(
        tmp_path / "drill.ply"
    )
    viewsphere.import_views(tmp_path / "drill.ply", tmp_path / "dataset", step=22.5)
    viewsphere.train(tmp_path / "dataset", tmp_path / "model")
    model = viewsphere.Model.load(tmp_path / "model")
    for seed, (azimuth, elevation, roll) in enumerate([(30, -50, 170), (200, -20, 180), (110, -75, 20), (300, 35, 0)]):
        (found,) = model.recognize(scene([(drill, Placement(azimuth, elevation, 128, 128, roll, 0.8))], seed)[0])
        assert separation(rotation(found.azimuth, found.elevation, found.roll), rotation(azimuth, elevation, roll)) < 6


def test_the_sparse_method_does_not_multiply_a_box_with_a_repeated_logo(tmp_path, teach):
    tile = cv2.circle(np.full((128, 128, 3), (200, 170, 120), np.uint8), (64, 64), 22, (150, 30, 30), -1)
    cv2.putText(tile, "A", (51, 77), 0, 1.2, (255, 255, 255), 3)
    box = trimesh.creation.box((160, 100, 70))
    box.unmerge_vertices()
    uv = np.vstack(
        [
            box.vertices[face][:, abs(normal) < 0.5] / 50 + 0.5
            for face, normal in zip(box.faces, box.face_normals, strict=True)
        ]
    )
    box.visual = trimesh.visual.TextureVisuals(uv=uv, image=Image.fromarray(tile))
    box.export(tmp_path / "logo.glb")
    mesh = load_object(tmp_path / "logo.glb")
    model = teach([mesh], "sparse")
    found = [
        model.recognize(scene([(mesh, Placement(10 + 40 * seed, 30, 320, 240, 0, 0.7))], seed, (640, 480))[0])
        for seed in range(8)
    ]
    near = [np.hypot(each.x - 320, each.y - 240) < 40 for each in itertools.chain(*found)]
    assert sum(near) >= 7 and len(near) - sum(near) <= 1


def test_a_mug_that_returns_turned_is_tracked_in_its_new_pose(model):
    shown = [[(MUG, Placement(40, 30, 140, 120, 0, 0.7))], [], [(MUG, Placement(200, 40, 110, 130, 0, 0.6))]]
    first, empty, last = (scene(things, 1)[0] for things in shown)
    results = list(viewsphere.watch(model, [first] * 4 + [empty] * 3 + [last] * 12))
    azimuths = [track.detection.azimuth for result in results[7:] for track in result.tracks]
    assert len(azimuths) >= 6 and azimuths == pytest.approx([200] * len(azimuths), abs=8)


def test_a_symmetric_object_with_a_missing_view_is_not_taken_for_its_mirror_image(tmp_path):
    drill = load_object("drill")
    with viewsphere.Dataset.create(tmp_path / "dataset") as dataset:
        for azimuth in sorted(set(range(0, 360, 30)) - {300, 330}):
            dataset.add_view("drill", training_view(drill, azimuth, 20)[0], azimuth=azimuth, elevation=20)
        viewsphere.train(dataset, tmp_path / "model")
    model = viewsphere.Model.load(tmp_path / "model")
    assert model.recognize(training_view(drill, 315, 20)[0])


def test_a_bare_mesh_is_found_as_a_grey_part_and_in_any_colour(tmp_path):
    trimesh.creation.cylinder(12, 160).export(tmp_path / "rod.stl")
    viewsphere.import_views(tmp_path / "rod.stl", tmp_path / "dataset", step=18)
    viewsphere.train(tmp_path / "dataset", tmp_path / "model", method="dense")
    model, grey = viewsphere.Model.load(tmp_path / "model"), load_object(tmp_path / "rod.stl").fitted(140)
    for mesh, least in ((grey, 5), (replace(grey, colours=grey.colours * (0.4, 1, 1.3)), 1)):
        pictures = [images[0] for _, images in scenes(mesh, 6, np.random.default_rng(0))]
        assert sum(bool(model.recognize(picture)) for picture in pictures) >= least
