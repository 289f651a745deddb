"""Importing any source: the layouts of `acquisition.formats`, and meshes, which the simulator photographs."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from acquisition import formats
from acquisition.formats import ImportReport
from acquisition.formats.importer import created
from acquisition.formats.ingest import ingest
from acquisition.formats.source import Origin, Source, SourceView, identity_of
from acquisition.store import Dataset, DatasetError, Progress, object_name
from acquisition.store.files import digest_of
from acquisition.store.frames import note_mesh_frame
from viewsphere_core.camera import Calibration
from viewsphere_core.frame import Image, Mask
from viewsphere_core.transform import Transform

if TYPE_CHECKING:
    from simulators.render import Mesh

MESH_SUFFIXES = (".3mf", ".dae", ".glb", ".gltf", ".obj", ".off", ".ply", ".stl")
MESH_STEP = 9.0
MESH_UNITS = {"mm": 1.0, "cm": 10.0, "m": 1000.0, "in": 25.4}
_GENERIC_NAMES = ("mesh", "model", "scene", "textured")  # scanners name the folder, not the file
_FINEST_STEP = 1.0
_MESH_SIDE = 256


def import_views(
    source: str | Path,
    dataset: str | Path | Dataset,
    *,
    object: str | None = None,
    step: float | None = None,
    elevation: float | None = None,
    period: float | None = None,
    length: float | None = None,
    unit: str | None = None,
    progress: Progress | None = None,
) -> ImportReport:
    """Add a folder of views, COIL, ETH-80, BOP scenes, a dataset, a video or a mesh to a dataset, made if it is new.

    Views that the dataset has are not added again, and corrected ones replace them. `object` names what a video or
    mesh shows, and `step` is the degrees between its views. `elevation` and `period` (seconds a turn) replace what is
    found in a video. `length` is the longest side of a mesh's bounding box in millimetres, and gives it a calibration.
    `unit` does so too: it is that of the mesh's coordinates, whose origin and axes results then keep.
    """
    path = Path(source)
    if path.suffix.lower() not in MESH_SUFFIXES or not path.is_file():
        if length is not None or unit is not None:
            raise DatasetError(f"{path} is not a mesh. Leave out the length and unit options.")
        return formats.import_views(
            path, dataset, object=object, step=step, elevation=elevation, period=period, progress=progress
        )
    if elevation is not None or period is not None:
        raise DatasetError(f"{path} is not a video. Leave out the elevation and period options.")
    from recognition.shape.given import MESH_NOTE, mesh_note
    from simulators.objects import load_object
    from simulators.render import DISTANCE_MM

    stem = path.absolute().parent.name if path.stem.lower() in _GENERIC_NAMES else path.stem
    name = object_name(object or stem)
    mesh = load_object(path.absolute())
    views, own_frame = _mesh_views(mesh, path, name, MESH_STEP if step is None else step, length, unit)
    with created(dataset) as target:
        report = ingest(views, target, progress)
        target.set_note(name, MESH_NOTE, mesh_note(mesh.vertices / DISTANCE_MM, mesh.faces, target.views(name)))
        if own_frame:
            note_mesh_frame(target, name, own_frame, kept=unit is not None)
        return report


def _mesh_views(
    mesh: "Mesh", path: Path, name: str, step: float, length: float | None, unit: str | None
) -> tuple[Source, Transform | None]:
    """Also the file's own frame in that of the views, if the mesh has a size."""
    from simulators.render import DISTANCE_MM, studio_intrinsics

    if not _FINEST_STEP <= step <= 180 or not (length is None or 0 < length < np.inf):
        raise DatasetError(f"Give a step of {_FINEST_STEP:g} to 180 degrees, and a length above 0.")
    if unit is not None and (unit not in MESH_UNITS or length is not None):
        raise DatasetError(f"Give the mesh's length or its unit, not both. The units are {', '.join(MESH_UNITS)}.")
    assert mesh.from_file is not None
    shown, scale = float(np.ptp(mesh.vertices, axis=0).max()), float(np.linalg.norm(mesh.from_file[0, :3]))
    if unit is not None and not 1 <= (length := shown / scale * MESH_UNITS[unit]) <= 5000:
        raise DatasetError(f"In {unit}, {path} would be {length:.4g} mm long. Check its unit, or give its --length.")
    lowest = -step * int(90 / step + 1e-6)
    views = [
        SourceView(partial(_photograph, mesh, azimuth, elevation), name, azimuth, elevation, "even")
        for elevation in (np.arange(lowest, 90 + 1e-6, step).round(6) + 0.0).tolist()
        for azimuth in np.arange(0, 360 - 1e-6, step).round(6).tolist()
    ]
    origins = {name: Origin(digest_of(mesh.vertices.tobytes()), may_join=False)}
    source = Source("mesh", views, len(views), origins=origins, identity=identity_of(path))
    if length is None:
        note = "A mesh's unit is unknown, so it has no calibration. For poses in millimetres, give its --unit."
        return replace(source, notes=(note,)), None
    # The simulator sizes every mesh to fill its picture; the real object would stand this far away to look the same.
    distance = DISTANCE_MM * length / shown
    calibration = Calibration(studio_intrinsics((_MESH_SIDE, _MESH_SIDE)), (0.0, 0.0, distance))
    own_frame = Transform.of(mesh.from_file[:3, :3] / scale, mesh.from_file[:3, 3] * length / shown)
    notes = (f"The mesh is {length:.4g} mm long, and keeps its own origin and axes.",) if unit else ()
    return replace(source, calibrations={name: calibration}, notes=notes), own_frame


def _photograph(mesh: "Mesh", azimuth: float, elevation: float) -> tuple[Image, Mask]:
    from simulators.render import EVEN_LIGHT, training_view

    image, coverage = training_view(mesh, azimuth, elevation, EVEN_LIGHT, size=_MESH_SIDE, noise=0)
    return image, (coverage >= 0.5) * np.uint8(255)
