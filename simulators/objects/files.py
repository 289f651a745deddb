"""The user's own meshes."""

from pathlib import Path
from typing import Any

import numpy as np

from simulators.objects.shapes import combine
from simulators.render.mesh import Mesh, face_normals, unit, vertex_normals
from viewsphere_core.errors import ViewsphereError

MAX_FILE_BYTES = 1 << 30
_DIAMETER_MM = 210.0
_TEXTURE_SIDE = 2048
_CREASE_COSINE = 0.8


class MeshError(ViewsphereError):
    """An object for the simulator cannot be loaded."""


def read_mesh(path: Path) -> Mesh:
    """Any format that trimesh reads. Up is z, but y in glTF, whose standard says so."""
    import trimesh

    if path.stat().st_size > MAX_FILE_BYTES:
        raise MeshError(f"The mesh {path} is larger than {MAX_FILE_BYTES >> 20} MB. Simplify it in a mesh editor.")
    try:
        pieces = trimesh.load(path, force="scene").dump()
        parts = [_part(piece) for piece in pieces if len(getattr(piece, "faces", ()))]
    except Exception as error:  # each of trimesh's parsers fails in its own way
        raise MeshError(f"Cannot read the mesh {path}: {error}. Export it again as OBJ, PLY, STL or GLB.") from error
    if not any(face_normals(part.vertices, part.faces).any() for part in parts):
        raise MeshError(f"The mesh {path} has no surface. Export it with its triangles, not as points or lines.")
    mesh = parts[0] if len(parts) == 1 else combine(parts)
    turn = (90, 0, 0) if path.suffix.lower() in (".glb", ".gltf") else (0, 0, 0)
    return mesh.moved(turn=turn).fitted(_DIAMETER_MM).named(path.stem)


def _part(piece: Any) -> Mesh:
    vertices, faces = np.asarray(piece.vertices, np.float64), np.asarray(piece.faces, np.int32)
    colours, uv, texture = np.full(vertices.shape, 190.0), np.zeros((len(vertices), 2)), None
    corners = faces.ravel()
    if piece.visual.kind == "texture":
        material = piece.visual.material
        picture = getattr(material, "baseColorTexture", None) or getattr(material, "image", None)
        if picture is None or piece.visual.uv is None:
            colours[:] = material.main_color[2::-1]
        else:
            picture = picture.convert("RGB")
            picture.thumbnail((_TEXTURE_SIDE, _TEXTURE_SIDE))
            colours[:], texture = 255, np.ascontiguousarray(np.asarray(picture)[..., ::-1])
            uv = np.nan_to_num(piece.visual.uv, posinf=0, neginf=0) * (1, -1) + (0, 1)
    elif piece.visual.kind == "vertex":
        colours[:] = piece.visual.vertex_colors[:, 2::-1]
    colours = colours[corners]
    if piece.visual.kind == "face":
        colours[:] = np.repeat(piece.visual.face_colors[:, 2::-1], 3, axis=0)

    # Every face gets corners of its own, so that a machined edge stays sharp and a scanned surface smooth.
    flat, smooth = np.repeat(unit(face_normals(vertices, faces)), 3, axis=0), vertex_normals(vertices, faces)[corners]
    normals = np.where((flat * smooth).sum(axis=1, keepdims=True) > _CREASE_COSINE, smooth, flat)
    own_faces = np.arange(len(corners), dtype=np.int32).reshape(-1, 3)
    return Mesh(vertices[corners], own_faces, normals, colours, uv[corners], texture)
