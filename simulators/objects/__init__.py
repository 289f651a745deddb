"""Things to put on the table: built-in ones, an endless generated family, and the user's own meshes."""

import zlib
from pathlib import Path

from simulators.objects.built_in import BUILT_IN, built_in_object
from simulators.objects.errors import MeshError
from simulators.objects.files import read_mesh
from simulators.objects.generated import generated_object
from simulators.render import Mesh

__all__ = ["BUILT_IN", "Mesh", "MeshError", "generated_object", "load_object", "object_named"]


def load_object(name_or_path: str | Path) -> Mesh:
    """A built-in object, or a mesh file, centred and sized to fit the simulated rig's picture."""
    if name_or_path in BUILT_IN:
        return built_in_object(str(name_or_path))
    if not Path(name_or_path).is_file():
        raise MeshError(
            f"{str(name_or_path)!r} is neither a mesh file nor a built-in object. "
            f"Give the path of a mesh, or one of: {', '.join(BUILT_IN)}."
        )
    return read_mesh(Path(name_or_path))


def object_named(name: str) -> Mesh:
    """What a simulated rig shows for any name: the built-in object, or else one generated from the name."""
    if name in BUILT_IN:
        return built_in_object(name)
    mesh = generated_object(zlib.crc32(name.encode(errors="replace")))
    return mesh.named(name, mesh.symmetry)
