"""An object's surface, against shapes whose formulas are known."""

import cv2
import numpy as np
import pytest
import trimesh

from acquisition.store import Dataset
from recognition.errors import ModelError
from recognition.metric.rendering import COVERAGE, DEPTH, NORMAL, lit, render
from recognition.metric.solid import Solid
from recognition.model.opened import Model
from recognition.model.training import train
from recognition.shape.meshing import MOST_FACES, simplified, subdivided, surface_nets
from recognition.shape.surface import Surface
from simulators.objects.shapes import lathe
from simulators.render import DISTANCE_MM, studio_intrinsics, training_view
from viewsphere import import_views
from viewsphere_core.camera import Calibration


def ball(radius=10.0, side=32):
    field = radius - np.linalg.norm(np.mgrid[:side, :side, :side] - (side - 1) / 2, axis=0)
    vertices, faces = surface_nets(field.astype(np.float32))
    return vertices - (side - 1) / 2, faces


def volume(vertices, faces):
    return np.linalg.det(vertices[faces]).sum() / 6


def solid(vertices, faces):
    return Solid(Surface(vertices, faces, np.full((len(vertices), 3), (50, 100, 150), np.uint8), True))


def test_surface_nets_make_a_closed_ball():
    vertices, faces = ball()
    assert np.linalg.norm(vertices, axis=1) == pytest.approx(10, abs=0.06)
    assert volume(vertices, faces) == pytest.approx(4 / 3 * np.pi * 1000, rel=0.02)
    assert [solid(vertices, each).winding for each in (faces, faces[:, ::-1], faces[1:])] == [1, -1, 0]


def test_slivers_are_divided_and_dense_meshes_thinned_without_a_change_of_shape():
    rod = lathe([(0, 0), (5, 0), (5, 200), (0, 200)], (0, 0, 0), segments=12)
    vertices, faces = subdivided(*simplified(rod.vertices, rod.faces), 4.0)
    assert np.linalg.norm(vertices[faces] - vertices[faces[:, [1, 2, 0]]], axis=2).max() <= 4
    assert volume(vertices, faces) == pytest.approx(volume(rod.vertices, rod.faces), rel=1e-3)
    dense = ball(60, 128)
    vertices, faces = simplified(*dense)
    assert len(faces) <= MOST_FACES < len(dense[1])
    assert np.linalg.norm(vertices, axis=1) == pytest.approx(60, abs=0.1)


@pytest.mark.parametrize("order", [[0, 1, 2], [2, 1, 0]])
def test_a_rendered_ball_and_its_light(order):
    vertices, faces = ball()
    planes = render(solid(vertices, faces[:, order].copy()), np.eye(3), np.array([0, 0, 200.0]), 800.0, 101)
    assert planes[..., COVERAGE].sum() == pytest.approx(np.pi * 40**2, rel=0.02)
    assert planes[50, 50, DEPTH] == pytest.approx(190, abs=0.1)
    assert abs(planes[50, 70, NORMAL : NORMAL + 3]) == pytest.approx((0.5, 0, 0.87), abs=0.08)
    picture = (planes[..., :3] * (0.8 + 0.4 * planes[..., NORMAL, None]) * (1.2, 1, 0.9)).astype(np.uint8)
    hidden, inside = picture.copy(), planes[..., COVERAGE] == 1
    hidden[60:70] = (0, 255, 0)
    assert np.median(abs(lit(planes, hidden)[inside, :3] - picture[inside])) < 2


def shape_of(mesh, folder):
    with Dataset.create(folder / "dataset") as dataset:
        for elevation in range(0, 91, 18):
            for azimuth in range(0, 360, 18):
                dataset.add_view("it", training_view(mesh, azimuth, elevation)[0], azimuth=azimuth, elevation=elevation)
        dataset.set_calibration("it", Calibration(studio_intrinsics((256, 256)), (0, 0, DISTANCE_MM)))
        train(dataset, folder / "model", method="dense")
    return Model.load(folder / "model").shape("it")


def test_a_printed_hollow_is_carved_and_the_base_is_flat(tmp_path):
    blotches = np.random.default_rng(0).integers(70, 250, (48, 64, 3), np.uint8)
    profile = [(0, -30), (80, -30), (80, -30), (80, 30), (80, 30), (70, 30), (55, 8), (30, -3), (0, -5)]
    vertices, _, _ = shape_of(lathe(profile, cv2.resize(blotches, (512, 384))), tmp_path)
    across, height = np.hypot(*vertices[:, :2].T), vertices[:, 2]
    assert np.median(height[(across > 20) & (across < 40) & (height > -20)]) == pytest.approx(-3, abs=4)
    assert height.min() == pytest.approx(-30, abs=1.2) and np.quantile(across, 0.95) == pytest.approx(80, abs=1.2)


def test_a_given_mesh_keeps_its_plain_hollow_until_its_views_are_replaced(tmp_path):
    cup = lathe([(0, -20), (40, -20), (40, 20), (36, 20), (36, -15), (0, -15)], (0, 0, 0))
    trimesh.Trimesh(cup.vertices, cup.faces).export(tmp_path / "cup.stl")
    import_views(tmp_path / "cup.stl", tmp_path / "dataset", step=45, unit="mm")

    def heights_on_the_axis():
        train(tmp_path / "dataset", tmp_path / "model", method="dense")
        vertices = Model.load(tmp_path / "model").shape("cup")[0]
        return set(vertices[np.hypot(*vertices[:, :2].T) < 5, 2].round().tolist())

    assert heights_on_the_axis() == {-20, -15}
    with Dataset.open(tmp_path / "dataset") as dataset:
        dataset.remove_views([view.id for view in dataset.views("cup")])
        for azimuth in range(0, 360, 45):
            dataset.add_view(
                "cup", training_view(cup.fitted(210), azimuth, 0, backdrop=200)[0], azimuth=azimuth, elevation=0
            )
    assert max(heights_on_the_axis()) > 15


def test_a_method_without_a_surface_says_so(tmp_path, capture):
    with Dataset.create(tmp_path / "dataset") as dataset:
        capture(dataset, "cereal", [(0, 30), (30, 30)])
        train(dataset, tmp_path / "model", method="sparse")
    with pytest.raises(ModelError, match="default method"):
        Model.load(tmp_path / "model").shape("cereal")
