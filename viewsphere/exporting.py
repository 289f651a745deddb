"""Exporting a dataset, with the masks that training would find against the empty table."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from acquisition import formats
from acquisition.formats.paths import folder_names
from acquisition.store import Dataset, OwnedFolder, Progress
from viewsphere_core.frame import Image, Mask

if TYPE_CHECKING:
    from recognition.model.opened import Model


def export_meshes(model: "Model | str | Path", out: str | Path, *, objects: Sequence[str] = ()) -> dict[str, Path]:
    """Write each object's shape into `out` as a coloured PLY file, in the frame that results are given in."""
    import trimesh

    from recognition.model.opened import Model

    model, folder = model if isinstance(model, Model) else Model.load(model), OwnedFolder(Path(out))
    shapes = {name: model.shape(name) for name in objects or model.objects}
    files = {name: folder.path / f"{stem}.ply" for name, stem in folder_names(model.objects).items() if name in shapes}
    folder.require_replaceable(*files.values())
    for name, (vertices, faces, colours) in shapes.items():
        mesh = trimesh.Trimesh(vertices, faces, vertex_colors=colours[:, ::-1], process=False)
        folder.write(files[name], mesh.export(file_type="ply"))
    return files


def export_views(
    dataset: str | Path | Dataset,
    out: str | Path,
    format: str = "folder",
    *,
    objects: Sequence[str] = (),
    progress: Progress | None = None,
) -> formats.ExportReport:
    """Write all objects, or those named, into a new or empty folder.

    The format is "folder", "bop", "colmap" or "nerfstudio" for views and poses, or "coco" or "yolo" for labels.
    """
    return formats.export_views(dataset, out, format, objects=objects, find_area=_plain_area, progress=progress)


def _plain_area(image: Image, empty_table: Image | None) -> Mask:
    from recognition.outlines.plain import plain_area  # which loads numba, and most exports need no outline

    return plain_area(image, empty_table)
