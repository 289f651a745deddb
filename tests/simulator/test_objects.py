import numpy as np
import pytest
import trimesh
from PIL import Image

from simulators.objects import BUILT_IN, MeshError, generated_object, load_object
from simulators.render import training_view


def view(mesh, azimuth, elevation=30):
    return training_view(mesh, azimuth, elevation, size=96, noise=0)


def apparent_symmetry(mesh):
    def same(turn):
        changes = [np.abs(view(mesh, start)[0].astype(int) - view(mesh, start + turn)[0]) for start in (10, 100)]
        return (np.max(changes, axis=-1) > 40).mean() < 0.002

    return "round" if same(77) else "half-turn" if same(180) else "none"


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_built_in_object_fits_the_picture_and_declares_its_true_symmetry(name):
    mesh = load_object(name)
    for azimuth, elevation in ((0, 0), (50, 45), (130, 90)):
        coverage = view(mesh, azimuth, elevation)[1]
        assert coverage.sum() == coverage[1:-1, 1:-1].sum() > 100
    assert (mesh.name, mesh.symmetry) == (name, apparent_symmetry(mesh))


def test_generated_objects_are_varied_sound_and_repeatable():
    meshes = [generated_object(seed) for seed in range(80)]
    assert len({mesh.name.split("-")[0] for mesh in meshes}) == 10
    for mesh in meshes:
        assert np.isfinite([mesh.vertices, mesh.normals, mesh.colours]).all()
        assert view(mesh, 30)[1].sum() > 100
        assert mesh.symmetry == "none" or mesh.symmetry == apparent_symmetry(mesh), mesh.name
    assert np.array_equal(view(generated_object(7), 0)[0], view(meshes[7], 0)[0])


@pytest.mark.parametrize("suffix", [".ply", ".glb", ".obj"])
def test_a_mesh_file_keeps_its_colours_and_is_fitted_whatever_its_units(tmp_path, suffix):
    shape = trimesh.creation.icosphere(radius=0.03).apply_translation((5, 5, 5))
    shape.visual.vertex_colors = (220, 30, 30, 255)
    shape.export(tmp_path / f"ball{suffix}")
    mesh = load_object(tmp_path / f"ball{suffix}")
    blue, green, red = view(mesh, 0)[0][48, 48].astype(int)
    assert (mesh.name, mesh.diameter) == ("ball", pytest.approx(210))
    assert red > 2 * max(blue, green)


@pytest.mark.parametrize(("suffix", "up"), [(".obj", 2), (".glb", 1)])
def test_a_textured_file_stands_upright(tmp_path, suffix, up):
    corners = np.zeros((4, 3))
    corners[:, 0], corners[:, up] = (0, 1, 1, 0), (0, 0, 1, 1)
    red_over_blue = Image.fromarray(np.repeat(np.uint8([[[255, 0, 0]] * 16, [[0, 0, 255]] * 16]), 8, axis=0))
    visual = trimesh.visual.TextureVisuals(uv=corners[:, [0, up]], image=red_over_blue)
    trimesh.Trimesh(corners, [[0, 1, 2], [0, 2, 3]], visual=visual).export(tmp_path / f"sign{suffix}")
    image = view(load_object(tmp_path / f"sign{suffix}"), 0, 0)[0]
    assert (image[35, 48].argmax(), image[61, 48].argmax()) == (2, 0)


@pytest.mark.parametrize(
    ("name", "content"),
    [("a.ply", b"ply\nrubbish"), ("a.obj", b"v 0 0 0\nv 1 1 1\n"), ("a.glb", b""), ("a.txt", b"words")],
)
def test_a_bad_mesh_file_is_named(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(MeshError, match=name):
        load_object(tmp_path / name)


def test_an_unknown_name_lists_the_built_in_objects():
    with pytest.raises(MeshError, match="mug, cereal"):
        load_object("mugg")
