"""3MF, with its colours, which trimesh's reader drops."""

import zipfile
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from simulators.objects.errors import MeshError
from viewsphere_core.geometry import Floats

_PRODUCTION_PATH = "{http://schemas.microsoft.com/3dmanufacturing/production/2015/06}path"
_MOST_OBJECTS = 100_000  # components can nest, so a small file can name billions
_PLAIN = "#BEBEBE"


def read_3mf(path: Path, max_bytes: int) -> tuple[Floats, Floats]:
    """Each triangle's three corners, shape (3 M, 3), and their red, green and blue."""
    with zipfile.ZipFile(path) as archive:
        names = {f"/{name.lower()}": name for name in archive.namelist()}
        if sum(entry.file_size for entry in archive.infolist()) > max_bytes:
            raise MeshError(f"The mesh {path} unpacks to more than {max_bytes >> 20} MB. Simplify it in a mesh editor.")

        @cache
        def document(name: str) -> Element:
            return ElementTree.fromstring(archive.read(names[f"/{name.lower().lstrip('/')}"]))

        relations = document("_rels/.rels") if "/_rels/.rels" in names else ()
        targets = [each.attrib["Target"] for each in relations if each.attrib["Type"].endswith("/3dmodel")]
        root = targets[0] if targets else "3D/3dmodel.model"
        waiting = [(item, root, np.eye(4)) for item in document(root).iterfind("{*}build/{*}item")]
        corners, colours = [np.empty((0, 3))], [np.empty((0, 3))]
        for _ in range(_MOST_OBJECTS):
            if not waiting:
                return np.vstack(corners), np.vstack(colours)
            reference, part, outer = waiting.pop()
            part, placed = reference.get(_PRODUCTION_PATH, part), _transform(reference) @ outer
            resources = {each.get("id", ""): each for each in document(part).iterfind("{*}resources/*")}
            thing = resources[reference.attrib["objectid"]]
            waiting += [(component, part, placed) for component in thing.iterfind("{*}components/{*}component")]
            if triangles := thing.findall("{*}mesh/{*}triangles/{*}triangle"):
                points = np.array([[vertex.get(n) for n in "xyz"] for vertex in thing.iterfind(".//{*}vertex")], float)
                indices = [int(triangle.attrib[n]) for triangle in triangles for n in ("v1", "v2", "v3")]
                corners.append(points[indices] @ placed[:3, :3] + placed[3, :3])
                texts = _corner_colours(path, thing, triangles, resources)
                colours.append(np.array([list(bytes.fromhex(text[1:7])) for text in texts], float))
    raise MeshError(f"The mesh {path} has more than {_MOST_OBJECTS:,} parts. Join them in a mesh editor.")


def _transform(reference: Element) -> Floats:
    """3MF multiplies row vectors from the right."""
    matrix = np.eye(4)
    if text := reference.get("transform"):
        matrix[:, :3] = np.array(text.split(), float).reshape(4, 3)
    return matrix


def _corner_colours(
    path: Path, thing: Element, triangles: list[Element], resources: dict[str, Element]
) -> Iterator[str]:
    for triangle in triangles:
        group, first = triangle.get("pid", thing.get("pid")), triangle.get("p1", thing.get("pindex", "0"))
        for index in (first, triangle.get("p2", first), triangle.get("p3", first)):
            entry = {"color": _PLAIN} if group is None else resources[group][int(index)].attrib
            if (colour := entry.get("displaycolor", entry.get("color"))) is None:
                raise MeshError(f"The mesh {path} has textures or mixed materials. Export it as GLB or OBJ.")
            yield colour
