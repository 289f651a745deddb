"""A mesh looks as its viewers show it, or is refused by name."""

import json
import zipfile

import numpy as np
import pytest
import trimesh
from PIL import Image

from simulators.objects import MeshError, load_object
from simulators.render import Light, training_view

RED, GREEN, BLUE = (255, 0, 0), (0, 255, 0), (0, 0, 255)


def front(path):
    """Red, green and blue at the left and the right of what stands in the plane y = 0, unshaded."""
    light = Light((0, 0, -1), diffuse=0, ambient=1)
    image = training_view(load_object(path), 0, 0, light, size=96, noise=0)[0][..., ::-1]
    return [pytest.approx(image[48, x].tolist(), abs=12) for x in (32, 63)]


def stripes(path, *colours):
    path.parent.mkdir(exist_ok=True)
    Image.fromarray(np.repeat(np.uint8([colours] * 32), 32, axis=1)).save(path)


def signs(folder, *maps, u=(0, 1), library="signs.mtl"):
    """Squares in a row, each with a material whose map_Kd is given."""
    lines = ["# no mtllib here", f"mtllib {library}", *(f"vt {a} {b}" for b in (0, 1) for a in u)]
    for k in range(len(maps)):
        lines += [f"v {k + x} 0 {z}" for z in (0, 1) for x in (0, 1)]
        lines += [f"usemtl m{k}", "f " + " ".join(f"{4 * k + n}/{n}" for n in (1, 2, 4, 3))]
    (folder / "signs.mtl").write_text("\ufeff" + "".join(f"newmtl m{k}\nmap_Kd {m}\n" for k, m in enumerate(maps)))
    (folder / "signs.obj").write_text("\n".join(lines) + "\n")
    return folder / "signs.obj"


@pytest.mark.parametrize(
    ("line", "colours"),
    [
        ("maps/a b.png", [RED, BLUE]),
        ("MAPS\\A B.PNG", [RED, BLUE]),
        ("C:\\Users\\me\\maps\\a b.png", [RED, BLUE]),
        ("-bm 1 -o 0.5 0 0 maps/a b.png", [BLUE, RED]),
        ("-s 0.5 1 maps/a b.png", [RED, RED]),
        ("-clamp on -o 1 maps/a b.png", [BLUE, BLUE]),
    ],
)
def test_a_texture_is_found_and_laid_as_its_line_says(tmp_path, line, colours):
    stripes(tmp_path / "maps/a b.png", RED, BLUE)
    assert front(signs(tmp_path, line)) == colours


def test_each_of_several_textures_repeats_by_itself(tmp_path):
    stripes(tmp_path / "a.png", RED)
    stripes(tmp_path / "b.png", GREEN)
    assert front(signs(tmp_path, "a.png", "b.png", u=(-2.5, 4))) == [RED, GREEN]


def test_colours_that_cannot_be_read_are_named(tmp_path):
    (tmp_path / "a.exr").write_bytes(b"v/1\x01" + bytes(99))
    with pytest.raises(MeshError, match=r"'gone\.png' is missing"):
        load_object(signs(tmp_path, "gone.png"))
    with pytest.raises(MeshError, match=r"'a\.exr' cannot be read"):
        load_object(signs(tmp_path, "a.exr"))
    with pytest.raises(MeshError, match=r"'lost\.mtl', which is missing"):
        load_object(signs(tmp_path, "a.png", library="lost.mtl"))
    (tmp_path / "signs.mtl").write_text("newmtl other\n")
    (tmp_path / "signs.mtl").rename(tmp_path / "lost.mtl")
    with pytest.raises(MeshError, match="material 'm0'"):
        load_object(tmp_path / "signs.obj")
    header = "ply\nformat ascii 1.0\ncomment TextureFile gone.png\nelement vertex 3\n"
    fields = "".join(f"property float {name}\n" for name in ("x", "y", "z", "texture_u", "texture_v"))
    body = (
        "element face 1\nproperty list uchar int vertex_indices\nend_header\n0 0 0 0 0\n1 0 0 1 0\n0 0 1 0 1\n3 0 1 2\n"
    )
    (tmp_path / "a.ply").write_text(header + fields + body)
    with pytest.raises(MeshError, match=r"'gone\.png' is missing"):
        load_object(tmp_path / "a.ply")


def test_an_obj_without_materials_keeps_its_vertex_colours(tmp_path):
    corners = "".join(f"v {x} 0 {z} 0 1 0\nvt {x} {z}\n" for z in (0, 1) for x in (0, 1))
    (tmp_path / "a.obj").write_text(corners + "f 1/1 2/2 4/4 3/3\n")
    assert front(tmp_path / "a.obj") == [GREEN, GREEN]


def gltf(folder, base, **top):
    corners = np.array([(0, 0, 0), (1, 0, 0), (1, 1, 0), (0, 1, 0)], float)
    stripes(folder / "a b.png", RED, (255, 255, 255))
    visual = trimesh.visual.TextureVisuals(uv=corners[:, :2], image=Image.open(folder / "a b.png"))
    files = trimesh.exchange.gltf.export_gltf(trimesh.Trimesh(corners, [[0, 1, 2], [0, 2, 3]], visual=visual).scene())
    header = json.loads(files.pop("model.gltf"))
    header |= {"materials": [{"pbrMetallicRoughness": base}], "images": [{"uri": "a%20b.png"}]} | top
    for name, data in (files | {"model.gltf": json.dumps(header).encode()}).items():
        (folder / name).write_bytes(data)
    return folder / "model.gltf"


def test_gltf_colours_are_linear_and_multiply_the_texture(tmp_path):
    texture, tint = {"baseColorTexture": {"index": 0}}, {"baseColorFactor": [1, 0.216, 0, 1]}
    assert front(gltf(tmp_path, tint)) == [(255, 128, 0)] * 2
    assert front(gltf(tmp_path, texture | tint)) == [RED, (255, 128, 0)]
    moved = {"index": 0, "extensions": {"KHR_texture_transform": {"offset": [0.5, 0]}}}
    assert front(gltf(tmp_path, {"baseColorTexture": moved})) == [(255, 255, 255), RED]
    with pytest.raises(MeshError, match="missing or cannot be read"):
        load_object(gltf(tmp_path, texture, images=[{"uri": "gone.png"}]))
    with pytest.raises(MeshError, match="draco"):
        load_object(gltf(tmp_path, tint, extensionsRequired=["KHR_draco_mesh_compression"]))


def test_3mf_parts_are_placed_and_coloured(tmp_path):
    def write(colours):
        points = "".join(f'<vertex x="{x}" y="0" z="{z}"/>' for z in (0, 1) for x in (0, 1))
        faces = '<triangle v1="0" v2="1" v3="3"/><triangle v1="0" v2="3" v3="2"/>'
        mesh = f"<mesh><vertices>{points}</vertices><triangles>{faces}</triangles></mesh>"
        squares = "".join(f'<object id="{2 + n}" pid="1" pindex="{n}">{mesh}</object>' for n in (0, 1))
        moved = '<component objectid="3" transform="1 0 0 0 1 0 0 0 1 -1 0 0"/>'
        moved = f'<object id="4"><components>{moved}</components></object>'
        with zipfile.ZipFile(tmp_path / "a.3mf", "w") as file:
            file.writestr(
                "3D/3dmodel.model",
                f'<model xmlns="urn:3mf"><resources>{colours}{squares}{moved}</resources>'
                '<build><item objectid="2"/><item objectid="4"/></build></model>',
            )
        return tmp_path / "a.3mf"

    bases = '<basematerials id="1"><base displaycolor="#FF0000"/><base displaycolor="#0000FFFF"/></basematerials>'
    assert front(write(bases)) == [BLUE, RED]
    with pytest.raises(MeshError, match="textures"):
        load_object(write('<texture2dgroup id="1"><tex2coord/><tex2coord/></texture2dgroup>'))


@pytest.mark.parametrize(("up", "tallest"), [("Y_UP", 2), ("Z_UP", 1)])
def test_collada_stands_as_it_says_in_its_colour(tmp_path, up, tallest):
    box = trimesh.creation.box((2, 3, 1))
    box.visual = trimesh.visual.TextureVisuals(
        material=trimesh.visual.material.PBRMaterial(baseColorFactor=(*BLUE, 255))
    )
    (tmp_path / "a.dae").write_bytes(box.export(file_type="dae").replace(b"Y_UP", up.encode()))
    mesh = load_object(tmp_path / "a.dae")
    assert np.ptp(mesh.vertices, axis=0).argmax() == tallest and tuple(mesh.colours[0]) == BLUE[::-1]
