"""Exporting a dataset, with the masks that training would find against the empty table."""

from collections.abc import Sequence
from pathlib import Path

from acquisition import formats
from acquisition.store import Dataset, Progress
from recognition.outlines.plain import plain_area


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
    return formats.export_views(dataset, out, format, objects=objects, find_area=plain_area, progress=progress)
