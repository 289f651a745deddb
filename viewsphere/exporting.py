"""Exporting a dataset, with the masks that training would find against the empty table."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from acquisition import formats
from acquisition.store import Dataset, Progress
from recognition.kernels.pyramid import resized
from recognition.modelling.masks import object_area
from recognition.modelling.views import WORKING_SIDE
from viewsphere_core.frame import Image, Mask


def area_at_any_size(image: Image, empty_table: Image | None) -> Mask:
    """`object_area`, which is made for small pictures, as a mask of this picture's size."""
    height, width = image.shape[:2]
    scale = min(1.0, 2 * WORKING_SIDE / min(width, height))
    size = (round(width * scale), round(height * scale))
    area = object_area(resized(image, size), None if empty_table is None else resized(empty_table, size))
    return (resized(area, (width, height)) > 127) * np.uint8(255)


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
    return formats.export_views(dataset, out, format, objects=objects, find_area=area_at_any_size, progress=progress)
