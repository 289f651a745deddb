"""Importing any source: the layouts of `acquisition.formats`, photographs, videos, and meshes, which are rendered."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from acquisition import formats
from acquisition.formats import ImportReport
from acquisition.formats.empty_table import add_empty_tables, read_empty_tables
from acquisition.formats.importer import created, labels_its_views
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
VIDEO_SUFFIXES = (".avi", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".webm", ".wmv")
MESH_STEP = 9.0
MESH_UNITS = {"mm": 1.0, "cm": 10.0, "m": 1000.0, "in": 25.4}
_GENERIC_NAMES = ("mesh", "model", "scene", "textured")  # scanners name the folder, not the file
_FINEST_STEP = 1.0
_MESH_SIDE = 256
_OPTIONS = {
    "a mesh": {"object", "step", "length", "unit"},
    "a video": {"object", "step", "elevation", "period", "length", "point", "box", "empty_table"},
    "a folder of photographs": {"object", "length", "point", "box", "picture", "empty_table"},
    "a source that labels its own views": {"empty_table"},
}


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
    point: Sequence[float] | None = None,
    box: Sequence[float] | None = None,
    picture: str | None = None,
    empty_table: Sequence[str | Path] = (),
    progress: Progress | None = None,
) -> ImportReport:
    """Add photographs, a video, a mesh, a folder of views, COIL, ETH-80, BOP scenes or a dataset to a dataset.

    That is made if it is new. Views that it has are not added again, and corrected ones replace them. `object` names
    what photographs, a video or a mesh show; under a name in use, the first two are another placement.
    `length` is the longest side of the object's bounding box in millimetres. `unit` is that of a mesh's coordinates,
    whose origin and axes results then keep. `step` is the degrees between the views of a video or mesh. `elevation`
    and `period` (seconds a turn) replace what is found in a video. `point` (x, y) or `box` (left, top, width, height)
    marks the object in the first picture, or in the one named `picture`. `empty_table` lists pictures without it.
    """
    path = Path(source)
    given = {"object": object, "step": step, "elevation": elevation, "period": period, "length": length, "unit": unit}
    others = {"point": point, "box": box, "picture": picture, "empty_table": empty_table or None}
    kind = _kind_of(path, {option for option, value in (given | others).items() if value is not None})
    if not (length is None or 0 < length < np.inf):
        raise DatasetError(f"The length is {length}. Give millimetres, as a length above 0.")
    if picture is not None and point is None and box is None:
        raise DatasetError(f"Nothing is marked in {picture}. Give a point on the object or a box round it too.")
    if kind == "a mesh":
        return _import_mesh(path, dataset, object, step, length, unit, progress)
    empty_tables = read_empty_tables([empty_table] if isinstance(empty_table, str | Path) else empty_table)
    if kind == "a source that labels its own views":
        report = formats.import_views(path, dataset, progress=progress)
        with created(dataset) as target:
            return replace(report, notes=(*report.notes, *add_empty_tables(target, report.objects, empty_tables)))
    from viewsphere.photographs import Stages, Wishes, import_folder
    from viewsphere.videos import import_video

    wishes = Wishes(object_name(object or path.stem), length, point, box, picture, empty_tables)
    with created(dataset) as target:
        if kind == "a video":
            return import_video(path, target, wishes, Stages(progress), step=step, elevation=elevation, period=period)
        return import_folder(path, target, wishes, Stages(progress))


def _kind_of(path: Path, options: set[str]) -> str:
    """One of `_OPTIONS`, which must have all that were given."""
    suffix = path.suffix.lower() if path.is_file() else ""
    if suffix in MESH_SUFFIXES or suffix in VIDEO_SUFFIXES:
        kind = "a mesh" if suffix in MESH_SUFFIXES else "a video"
    elif "object" in options and path.is_dir() and not labels_its_views(path):
        kind = "a folder of photographs"
    else:
        kind = "a source that labels its own views"
    if (unfit := options - _OPTIONS[kind]) and path.exists():
        if kind == "a source that labels its own views" and not labels_its_views(path):
            raise DatasetError(f"{path} has no labels. For photographs, give their folder and the name with --object.")
        listed = ", ".join(sorted(option.replace("_", "-") for option in unfit))
        raise DatasetError(f"{path} is taken as {kind}. Leave out these options: {listed}.")
    return kind


def _import_mesh(
    path: Path,
    dataset: str | Path | Dataset,
    object: str | None,
    step: float | None,
    length: float | None,
    unit: str | None,
    progress: Progress | None,
) -> ImportReport:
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

    if not _FINEST_STEP <= step <= 180:
        raise DatasetError(f"Give a step of {_FINEST_STEP:g} to 180 degrees.")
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
