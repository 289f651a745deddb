"""Whether views that arrive under a name in use show that object, standing as it stood."""

from collections.abc import Sequence

import cv2
import numpy as np

from acquisition.store.errors import DatasetError
from acquisition.store.looks import Look, altered_parts
from acquisition.store.reader import DatasetReader
from acquisition.store.records import NewView, View
from viewsphere_core.frame import Image
from viewsphere_core.geometry import rotation, separation

_CANDIDATES, _PAIRS = 200, 12
# Two views of one object, under different lamps, are at least this alike at one pose, less so much for each degree.
_EDGES, _LAYOUT, _NEAR_DEG = (0.66, 0.025), (0.72, 0.008), 16
_RECOLOURED, _REPRINTED = (0.01, 0.009), (0.04, 0.015)  # and at most this share of them differs, plus so much
_COLOURS, _COLOURS_IN_SCENES, _COLOURS_WITHIN_DEG = 0.88, 0.7, 50


def require_same_object(
    dataset: DatasetReader, held: Sequence[View], arriving: Sequence[NewView], *, in_scenes: bool
) -> bool:
    """Compares the arriving views that lie nearest to held ones. False if they all lie too far apart to judge."""
    if any(view.pose for views in (held, arriving) for view in views):
        raise DatasetError(
            f"{dataset.path} has other views of {held[0].object!r}, whose axes need not be those of these. Rename the "
            "one in the dataset with `viewsphere dataset rename`. `viewsphere dataset join` then makes the two one."
        )
    pairs = [pair for pair in _nearest_pairs(held, arriving) if pair[0] <= _COLOURS_WITHIN_DEG]
    edges, layouts, colours, parts, prints = [], [], [], [], []
    for degrees, old, new in pairs:
        masked = bool(old.mask_file and new.mask_file)
        pictures = _picture(dataset, old, masked), _picture(dataset, new, masked)
        first, second = map(Look.of, pictures)
        colours.append(first.colours @ second.colours - (_COLOURS_IN_SCENES if in_scenes else _COLOURS))
        if degrees <= _NEAR_DEG and not in_scenes:
            edges.append(first.edges @ second.edges - (_EDGES[0] - _EDGES[1] * degrees))
            layouts.append(first.layout @ second.layout - (_LAYOUT[0] - _LAYOUT[1] * degrees))
            recoloured, reprinted = altered_parts(*pictures)
            parts.append(_RECOLOURED[0] + _RECOLOURED[1] * degrees - recoloured)
            prints.append(_REPRINTED[0] + _REPRINTED[1] * degrees - reprinted)
    if any(margins and np.median(margins) < 0 for margins in (edges, layouts, colours, parts, prints)):
        raise DatasetError(
            f"{dataset.path} has other views of {held[0].object!r}, and these do not look like them: it is another "
            "object, or it was turned, or the camera moved. Rename or remove the one in the dataset with `viewsphere "
            "dataset rename` or `viewsphere dataset remove`. If it was turned, `viewsphere dataset join` then makes "
            "the two one. If the labels of both do agree, list all the pictures in one poses.csv."
        )
    return bool(pairs)


def _nearest_pairs(held: Sequence[View], arriving: Sequence[NewView]) -> list[tuple[float, View, NewView]]:
    poses = rotation([view.azimuth for view in held], [view.elevation for view in held])
    pairs = []
    for view in arriving[:: len(arriving) // _CANDIDATES + 1]:
        degrees = separation(poses, rotation(view.azimuth, view.elevation))
        pairs.append((float(degrees.min()), held[int(degrees.argmin())], view))
    nearest = min((pair[0] for pair in pairs), default=0)
    close = [pair for pair in pairs if pair[0] <= nearest + 5]
    return close[:: len(close) // _PAIRS + 1]


def _picture(dataset: DatasetReader, view: View | NewView, masked: bool) -> Image:
    image = dataset.files.decode(view.file, cv2.IMREAD_COLOR)
    if masked and view.mask_file:
        image[dataset.files.decode(view.mask_file, cv2.IMREAD_GRAYSCALE) == 0] = 0
    return image
