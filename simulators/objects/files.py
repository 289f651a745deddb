"""The user's own meshes, coloured as their viewers show them."""

import io
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import PIL.Image

from simulators.objects.errors import MeshError
from simulators.objects.materials import Companions, Finish
from simulators.objects.shapes import combine
from simulators.objects.three_mf import read_3mf
from simulators.render.mesh import Faces, Mesh, face_normals, unit, vertex_normals
from viewsphere_core.frame import Image
from viewsphere_core.geometry import Floats, from_rotation_vectors

MAX_FILE_BYTES = 1 << 30
_DIAMETER_MM = 210.0
_TEXTURE_SIDE = 2048
_CREASE_COSINE = 0.8
_PLAIN = 190.0
_TO_Z_UP = {"X": (0, -90, 0), "Y": (90, 0, 0), "Z": (0, 0, 0)}


def read_mesh(path: Path) -> Mesh:
    """3MF, or any format that trimesh reads. Up is z, but y in glTF, and what a COLLADA file says."""
    if path.stat().st_size > MAX_FILE_BYTES:
        raise MeshError(f"The mesh {path} is larger than {MAX_FILE_BYTES >> 20} MB. Simplify it in a mesh editor.")
    try:
        parts = _read_3mf(path) if path.suffix.lower() == ".3mf" else _read_parts(path)
    except (MeshError, MemoryError):
        raise
    except Exception as error:  # each of trimesh's parsers fails in its own way
        raise MeshError(f"Cannot read the mesh {path}: {error}. Export it again as OBJ, PLY, STL or GLB.") from error
    if not any(face_normals(part.vertices, part.faces).any() for part in parts):
        raise MeshError(f"The mesh {path} has no surface. Export it with its triangles, not as points or lines.")
    mesh = parts[0] if len(parts) == 1 else combine(parts)
    up = _TO_Z_UP[_up_axis(path)]
    upright, from_file = mesh.moved(turn=up), np.eye(4)
    fitted = upright.fitted(_DIAMETER_MM)
    scale = np.ptp(fitted.vertices, axis=0).max() / np.ptp(upright.vertices, axis=0).max()
    from_file[:3, :3] = scale * from_rotation_vectors(np.radians(up))
    from_file[:3, 3] = fitted.vertices[0] - scale * upright.vertices[0]
    return replace(fitted, name=path.stem, from_file=from_file)


def _up_axis(path: Path) -> str:
    if path.suffix.lower() == ".dae":
        stated = re.search(rb"<up_axis>\s*([XYZ])_UP", path.read_bytes())
        return stated[1].decode() if stated else "Y"
    return "Y" if path.suffix.lower() in (".glb", ".gltf") else "Z"


def _read_3mf(path: Path) -> list[Mesh]:
    corners, colours = read_3mf(path, MAX_FILE_BYTES)
    vertices, faces = np.unique(corners, axis=0, return_inverse=True)
    return [_shaded(vertices, faces.reshape(-1, 3).astype(np.int32), colours)] if len(corners) else []


def _read_parts(path: Path) -> list[Mesh]:
    import trimesh

    companions, kind = Companions(path), path.suffix.lower()[1:]
    scene = trimesh.load(io.BytesIO(companions.prepared()), kind, resolver=companions, force="scene")
    if companions.problems:
        raise MeshError(f"The mesh {path} would lose its colours. {companions.problems[0]}")
    placed = [(scene.geometry[name], matrix) for matrix, name in map(scene.graph.get, scene.graph.nodes_geometry)]
    placed = [(piece, matrix) for piece, matrix in placed if len(getattr(piece, "faces", ()))]
    return [_part(path, piece, matrix, companions.finishes, alone=len(placed) == 1) for piece, matrix in placed]


def _part(path: Path, piece: Any, matrix: Floats, finishes: dict[str, Finish], *, alone: bool) -> Mesh:
    vertices, faces = piece.vertices @ matrix[:3, :3].T + matrix[:3, 3], np.asarray(piece.faces, np.int32)
    if np.linalg.det(matrix) < 0:
        faces = faces[:, ::-1]
    visual, corners, linear = piece.visual, faces.ravel(), path.suffix.lower() in (".glb", ".gltf")
    material = getattr(visual, "material", None)
    finish = finishes.get(getattr(material, "name", ""), Finish())
    picture = getattr(material, "baseColorTexture", None) or getattr(material, "image", None)
    if picture is not None and picture.format is None:  # no file's, but the grey one that trimesh makes up
        material = picture = None
    if finish.textured and picture is None:
        raise MeshError(
            f"The mesh {path} would lose its colours. The texture of its material {getattr(material, 'name', '')!r} is "
            "missing or cannot be read. Put it beside the mesh, as PNG or JPEG."
        )
    picture = None if getattr(visual, "uv", None) is None else picture
    given = _given_colours(piece, corners)
    if finish.tint is not None or (linear and given is not None):
        colours = _encoded((1.0 if given is None else given) * (1.0 if finish.tint is None else finish.tint))
    elif picture is not None:
        colours = np.full(3, 255.0)
    elif given is not None:
        colours = 255 * given
    else:
        colours = np.full(3, _PLAIN) if material is None else material.main_color[:3]
    mesh = _shaded(vertices, faces, np.broadcast_to(colours, (len(corners), 3)))
    if picture is None:
        return mesh
    uv = np.nan_to_num(visual.uv, posinf=0, neginf=0)[corners, :2] @ finish.uv[:2, :2].T + finish.uv[:2, 2]
    mesh = replace(mesh, uv=uv * (1, -1) + (0, 1), texture=_texture(picture))
    repeats_by_itself = alone and finish.wrap == cv2.BORDER_WRAP  # the renderer repeats a whole texture only
    return mesh if repeats_by_itself or np.abs(mesh.uv - 0.5).max() <= 0.501 else _unwrapped(mesh, finish.wrap)


def _given_colours(piece: Any, corners: Faces) -> Floats | None:
    """Red, green and blue of each corner, 0 to 1."""
    visual = piece.visual
    if visual.kind == "face":
        return np.repeat(visual.face_colors[:, :3], 3, axis=0) / 255
    beside_a_material = getattr(visual, "vertex_attributes", {}).get("color", piece.vertex_attributes.get("color"))
    colours = visual.vertex_colors if visual.kind == "vertex" else beside_a_material
    if colours is None:
        return None
    return colours[corners, :3] / (1 if colours.dtype.kind == "f" else np.iinfo(colours.dtype).max)


def _encoded(linear: Any) -> Floats:
    """sRGB, 0 to 255."""
    linear = np.clip(linear, 0, 1)
    return 255 * np.where(linear < 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)


def _texture(picture: PIL.Image.Image) -> Image:
    if picture.mode.startswith("I"):  # Pillow's own conversion clips 16-bit grey to white
        picture = PIL.Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8))
    picture = picture.convert("RGB")
    picture.thumbnail((_TEXTURE_SIDE, _TEXTURE_SIDE))
    return np.ascontiguousarray(np.asarray(picture)[..., ::-1])


def _unwrapped(mesh: Mesh, wrap: int) -> Mesh:
    """With a texture that holds all that its coordinates reach, so that they lie within 0 to 1."""
    assert mesh.texture is not None
    by_face = mesh.uv.reshape(-1, 3, 2)
    uv = (by_face - np.floor(by_face.min(axis=1, keepdims=True)) * (wrap == cv2.BORDER_WRAP)).reshape(-1, 2)
    low, high, size = np.minimum(uv.min(axis=0), 0), np.maximum(uv.max(axis=0), 1), np.array(mesh.texture.shape[1::-1])
    tile = np.maximum(np.minimum(size, _TEXTURE_SIDE / (high - low)), 1).astype(int)
    small = cv2.resize(mesh.texture, tile.tolist(), interpolation=cv2.INTER_AREA)
    sides = np.minimum(np.ceil((high - low) * tile), _TEXTURE_SIDE).astype(int)
    step = (high - low) * tile / sides
    to_source = np.column_stack([np.diag(step), low * tile + (step - 1) / 2])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    texture = cv2.warpAffine(small, to_source, sides.tolist(), flags=flags, borderMode=wrap)
    return replace(mesh, uv=(uv - low) / (high - low), texture=np.asarray(texture, np.uint8))


def _shaded(vertices: Floats, faces: Faces, colours: Floats) -> Mesh:
    """Every face gets corners of its own, so that a machined edge stays sharp and a scanned surface smooth."""
    corners = faces.ravel()
    flat, smooth = np.repeat(unit(face_normals(vertices, faces)), 3, axis=0), vertex_normals(vertices, faces)[corners]
    normals = np.where((flat * smooth).sum(axis=1, keepdims=True) > _CREASE_COSINE, smooth, flat)
    own_faces = np.arange(len(corners), dtype=np.int32).reshape(-1, 3)
    blue_first = np.ascontiguousarray(colours[:, ::-1], np.float64)
    return Mesh(np.asarray(vertices[corners]), own_faces, normals, blue_first, np.zeros((len(corners), 2)))
