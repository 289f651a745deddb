import numpy as np
import pytest
import trimesh

from simulators.objects import MeshError, load_object

BALL = trimesh.creation.icosphere(1)
BALL.visual.vertex_colors = (200, 30, 30, 255)
FILES = {
    "binary.stl": BALL.export(file_type="stl"),
    "text.stl": BALL.export(file_type="stl_ascii").encode(),
    "binary.ply": BALL.export(file_type="ply"),
    "text.ply": BALL.export(file_type="ply", encoding="ascii"),
    "text.off": BALL.export(file_type="off").encode(),
    "text.obj": BALL.export(file_type="obj").encode(),
}


@pytest.fixture
def load(tmp_path):
    def write_and_load(name, data):
        (tmp_path / name).write_bytes(data)
        return load_object(tmp_path / name)

    return write_and_load


@pytest.mark.parametrize("name", [name for name in FILES if name != "text.obj"])
def test_a_mesh_that_is_cut_short_is_refused(load, name):
    assert len(load(name, FILES[name]).faces) == 80
    with pytest.raises(MeshError, match=r"cut short|unexpected length"):
        load(name, FILES[name][: len(FILES[name]) * 9 // 10])


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("text.stl", b"solid", b"solid Geh\xe4use"),
        ("text.obj", b"#", b"# Geh\xe4use"),
        ("text.off", b"OFF\n", b"OFF\n# Geh\xe4use\n"),
        ("binary.ply", b"comment", b"comment Geh\xe4use"),
    ],
)
def test_remarks_in_a_windows_code_page_change_nothing(load, name, old, new):
    assert old in FILES[name]
    assert np.array_equal(load(name, FILES[name].replace(old, new, 1)).vertices, load(name, FILES[name]).vertices)


def test_colours_are_read_or_named(load):
    renamed = FILES["text.ply"]
    for colour in (b"red", b"green", b"blue"):
        renamed = renamed.replace(b"uchar " + colour, b"uchar diffuse_" + colour)
    assert load("a.ply", renamed).colours.mean(axis=0) == pytest.approx((30, 30, 200))
    with pytest.raises(MeshError, match="lose its colours"):
        load("a.off", b"OFF\n3 1 0\n0 0 0\n1 0 0\n0 1 1\n3 0 1 2 255 0 0\n")
