"""STL, PLY and OFF, of which trimesh reads a file that is cut short as a smaller mesh, and drops some colours."""

import re
from pathlib import Path

from simulators.objects.errors import MeshError

_STL_HEADER, _STL_FACE = 84, 50  # bytes


def as_utf8(data: bytes) -> bytes:
    """CAD programs write names and remarks in the system's code page, and trimesh stops at them."""
    return data.decode(errors="replace").encode().replace(b"\r\n", b"\n").replace(b"\r", b"\n")


def stl(path: Path, data: bytes) -> bytes:
    if len(data) == _STL_HEADER + _STL_FACE * int.from_bytes(data[_STL_HEADER - 4 : _STL_HEADER], "little"):
        return data
    if b"endsolid" not in data.lower():
        raise _cut_short(path)
    return as_utf8(data)


def ply(path: Path, data: bytes) -> bytes:
    header, end, body = data.partition(b"end_header")
    if header.lower().count(b"texturefile") > 1:
        raise MeshError(f"The mesh {path} has several textures, which is not PLY's way. Export it as OBJ.")
    rows = sum(map(int, re.findall(rb"(?m)^element \S+ (\d+)", header)))
    if b"format ascii" in header and len(body.strip().splitlines()) < rows:
        raise _cut_short(path)
    if not re.search(rb"\sred\s", header):
        header = re.sub(rb"\bdiffuse_(red|green|blue)\b", rb"\1", header)
    return as_utf8(header) + end + body


def off(path: Path, data: bytes) -> bytes:
    data = as_utf8(data)
    kind, _, body = re.sub(rb"#.*", b"", data).partition(b"OFF")
    rows = [row for row in body.splitlines() if row.strip()]
    if not rows or len(rows) <= sum(map(int, rows[0].split()[:2])):
        raise _cut_short(path)
    corners, *last_face = rows[-1].split()
    if b"C" in kind or (corners.isdigit() and len(last_face) > int(corners)):
        raise MeshError(f"The mesh {path} would lose its colours, which are not read from OFF. Export it as PLY.")
    return data


def _cut_short(path: Path) -> MeshError:
    return MeshError(f"The mesh {path} is cut short or damaged. Copy or export it again.")
