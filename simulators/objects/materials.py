"""What trimesh passes over in silence: a mesh's missing companion files, and how its textures are to be laid."""

import io
import json
import re
import struct
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import Any
from urllib.parse import unquote

import cv2
import numpy as np
import PIL.Image

from simulators.objects.errors import MeshError
from simulators.objects.plain_formats import as_utf8, off, ply, stl
from viewsphere_core.geometry import Floats

_LIBRARY = "materials.mtl"
_MAP_OPTION = re.compile(r"-([a-z]+)((?:\s+(?:[-+]?[\d.]+(?:e[-+]?\d+)?|on|off|[rgbmlz])(?=\s))*)\s+", re.IGNORECASE)
_GLTF_WRAPS = {33071: cv2.BORDER_REPLICATE, 33648: cv2.BORDER_REFLECT}
_GLTF_UNREAD = (
    "KHR_draco_mesh_compression",
    "EXT_meshopt_compression",
    "KHR_meshopt_compression",
    "KHR_texture_basisu",
)


@dataclass(frozen=True)
class Finish:
    """A material's settings that trimesh drops."""

    uv: Floats = field(default_factory=lambda: np.eye(3))  # transforms (u, v, 1), with v upwards
    wrap: int = cv2.BORDER_WRAP
    tint: Floats | None = None  # red, green and blue, 0 to 1 and linear; it multiplies the texture
    textured: bool = False


class Companions:
    """A trimesh resolver for the files beside a mesh, found as Windows would find them. It keeps what went wrong."""

    def __init__(self, mesh: Path) -> None:
        self.problems: list[str] = []
        self.finishes: dict[str, Finish] = {}
        self._mesh = mesh
        self._made: dict[str, bytes] = {}
        self._judges_pictures = True

    def prepared(self) -> bytes:
        """The mesh's file, in a form of which trimesh misses nothing."""
        data = self._mesh.read_bytes().removeprefix(b"\xef\xbb\xbf")
        readers: dict[str, Callable[[bytes], bytes]] = {".obj": self._obj, ".gltf": self._gltf, ".glb": self._glb}
        readers |= {f".{plain.__name__}": partial(plain, self._mesh) for plain in (stl, ply, off)}
        return readers.get(self._mesh.suffix.lower(), bytes)(data)

    def get(self, name: str) -> bytes:
        if name in self._made:
            return self._made[name]
        try:
            data = self._find(name).read_bytes()
            if self._judges_pictures:
                PIL.Image.open(io.BytesIO(data)).load()
            return data
        except (OSError, PIL.Image.DecompressionBombError) as error:
            if self._judges_pictures:
                self.problems.append(
                    f"Its texture {name!r} is missing. Put it beside the mesh."
                    if isinstance(error, FileNotFoundError)
                    else f"Its texture {name!r} cannot be read. Save it as PNG or JPEG."
                )
            raise

    __getitem__ = get

    def _find(self, name: str) -> Path:
        """Exporters write the path that the file had on their own machine, so its ever shorter endings are tried."""
        parts = PureWindowsPath(name.strip().strip('"')).parts
        for start in range(len(parts)):
            found = [self._mesh.parent]
            for part in parts[start:]:
                spellings = (part.casefold(), unquote(part).casefold())
                found = [
                    each for up in found if up.is_dir() for each in up.iterdir() if each.name.casefold() in spellings
                ]
            if files := [file for file in found if file.is_file()]:
                return min(files, key=lambda file: file.name != parts[-1])
        raise FileNotFoundError(name)

    def _obj(self, data: bytes) -> bytes:
        data = as_utf8(data)
        libraries = list(dict.fromkeys(_values(data, "mtllib")))
        text = "\n".join(self._library(name) for name in libraries)
        lines, material, defined = [], "", {"None", "(null)", "default"}
        for line in text.splitlines():
            key, _, value = " ".join(line.split()).partition(" ")
            if key.lower() == "newmtl":
                defined.add(material := value)
            elif key.lower() == "map_kd":
                line = f"map_Kd {self._without_options(material, value)}"
            lines.append(line)
        if libraries and (unknown := set(_values(data, "usemtl")) - defined):
            raise MeshError(
                f"The mesh {self._mesh} uses the material {min(unknown)!r}, which {libraries[0]} lacks. Add it."
            )
        self._made[_LIBRARY] = "\n".join(lines).encode()
        return f"mtllib {_LIBRARY}\n".encode() + data  # trimesh reads only the first library

    def _library(self, name: str) -> str:
        try:
            return self._find(name).read_text("utf-8-sig", "replace")
        except FileNotFoundError:
            if " " in name and all(each.lower().endswith(".mtl") for each in name.split()):
                return "\n".join(map(self._library, name.split()))
            raise MeshError(
                f"The mesh {self._mesh} takes its colours from {name!r}, which is missing. Put it beside the mesh, or "
                "delete the line `mtllib` if the object is plain."
            ) from None

    def _without_options(self, material: str, value: str) -> str:
        options = {}
        while option := _MAP_OPTION.match(value):
            options[option[1]], value = option[2].split(), value[option.end() :]
        (su, sv), (ou, ov) = (map(float, [*options.get(key, ()), n, n][:2]) for key, n in (("s", "1"), ("o", "0")))
        wrap = cv2.BORDER_REPLICATE if options.get("clamp") == ["on"] else cv2.BORDER_WRAP
        self.finishes[material] = Finish(np.array([[su, 0, ou], [0, sv, ov], [0, 0, 1]]), wrap, textured=True)
        return value

    def _glb(self, data: bytes) -> bytes:
        (length,) = struct.unpack_from("<I", data, 12)
        header = self._gltf(data[20 : 20 + length])
        chunks = struct.pack("<I", len(header)) + b"JSON" + header + data[20 + length :]
        return data[:8] + struct.pack("<I", 12 + len(chunks)) + chunks

    def _gltf(self, data: bytes) -> bytes:
        """Each material is renamed, so that its finish can be found again."""
        header = json.loads(data)
        self._judges_pictures = False  # most of them are normal maps and the like, which are not drawn
        if unread := [name for name in header.get("extensionsRequired", ()) if name in _GLTF_UNREAD]:
            raise MeshError(f"The mesh {self._mesh} is compressed with {unread[0]}. Export it without compression.")
        for number, material in enumerate(header.get("materials", ())):
            material["name"] = f"{material.get('name', '')} #{number}".strip()
            self.finishes[material["name"]] = self._gltf_finish(header, material)
        text = json.dumps(header).encode()
        return text + b" " * (-len(text) % 4)

    def _gltf_finish(self, header: dict[str, Any], material: dict[str, Any]) -> Finish:
        base = material.setdefault("pbrMetallicRoughness", {})
        if older := material.get("extensions", {}).pop("KHR_materials_pbrSpecularGlossiness", None):
            base |= {
                f"baseColor{key}": older[f"diffuse{key}"] for key in ("Factor", "Texture") if f"diffuse{key}" in older
            }
        tint = np.array(base.get("baseColorFactor", (1, 1, 1))[:3], float)
        if (texture := base.get("baseColorTexture")) is None:
            return Finish(tint=tint)
        moved = texture.get("extensions", {}).get("KHR_texture_transform", {})
        if moved.get("texCoord", texture.get("texCoord", 0)):
            raise MeshError(
                f"The mesh {self._mesh} lays its colours by a second UV map. Export it with that one alone."
            )
        (su, sv), (ou, ov), turn = moved.get("scale", (1, 1)), moved.get("offset", (0, 0)), moved.get("rotation", 0)
        cos, sin, flip = np.cos(turn), np.sin(turn), np.array([[1, 0, 0], [0, -1, 1], [0, 0, 1]])
        uv = flip @ [[su * cos, sv * sin, ou], [-su * sin, sv * cos, ov], [0, 0, 1]] @ flip  # glTF's v runs downwards
        sampler = header["textures"][texture["index"]].get("sampler")
        wrap = 0 if sampler is None else header["samplers"][sampler].get("wrapS", 0)
        return Finish(uv, _GLTF_WRAPS.get(wrap, cv2.BORDER_WRAP), tint, textured=True)


def _values(data: bytes, key: str) -> list[str]:
    found = re.findall(rb"^[ \t]*%s[ \t]+([^\r\n]*\S)" % key.encode(), data, re.MULTILINE)
    return [" ".join(value.decode(errors="replace").split()) for value in found]
