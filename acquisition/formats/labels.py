"""Views' masks as the labels that detectors train on: COCO's JSON, and Ultralytics YOLO's text files."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

import cv2
import numpy as np
import yaml
from numpy.typing import NDArray

from acquisition.store import View
from viewsphere_core.frame import Mask

SPLITS = ("train", "val")
VALIDATE_EVERY = 7  # poses; it divides no usual ring
_TOLERANCE_PX = 0.75  # just enough to straighten a staircase


@dataclass(frozen=True)
class Label:
    file: str  # images/SPLIT/NAME
    object: str
    size: tuple[int, int]
    box: Sequence[int]
    area: int
    polygon: NDArray[np.int32]  # (N, 2), with the picture's corner at (0, 0); empty if the mask is

    @classmethod
    def of(cls, file: str, object: str, mask: Mask) -> "Label":
        size = mask.shape[1], mask.shape[0]
        return cls(file, object, size, cv2.boundingRect(mask), cv2.countNonZero(mask), _polygon(mask))


def splits(views: Sequence[View]) -> list[str]:
    """Whole poses are held out, so that no other lamp gives one away."""
    poses = [(view.placement, round(view.elevation), round(view.azimuth) % 360) for view in views]
    distinct = sorted(set(poses))
    held = set(distinct[min(VALIDATE_EVERY, len(distinct)) // 2 :: VALIDATE_EVERY]) if distinct[1:] else set()
    return [SPLITS[pose in held] for pose in poses]


def coco_files(labels: Sequence[Label], names: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Paths and contents."""
    ids = {name: number for number, name in enumerate(names, 1)}
    for split in SPLITS:
        own = [(id, label) for id, label in enumerate(labels, 1) if PurePosixPath(label.file).parent.name == split]
        content = {
            "info": {"description": "Exported by viewsphere"},
            "licenses": [],
            "categories": [{"id": id, "name": name, "supercategory": "object"} for name, id in ids.items()],
            "images": [
                {"id": id, "file_name": PurePosixPath(label.file).name, "width": label.size[0], "height": label.size[1]}
                for id, label in own
            ],
            "annotations": [
                {"id": id, "image_id": id, "category_id": ids[label.object], "bbox": label.box, "area": label.area}
                | {"segmentation": [label.polygon.ravel().tolist()], "iscrowd": 0}
                for id, label in own
                if label.area
            ],
        }
        yield f"annotations/instances_{split}.json", json.dumps(content)


def yolo_files(labels: Sequence[Label], names: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Paths and contents. The labels are polygons, from which a detector's loader takes the boxes."""
    classes = {name: number for number, name in enumerate(names)}
    for label in labels:
        points = " ".join(f"{value:.6f}" for value in (label.polygon / label.size).ravel().tolist())
        path = PurePosixPath("labels", *PurePosixPath(label.file).with_suffix(".txt").parts[1:])
        yield str(path), f"{classes[label.object]} {points}\n" if label.area else ""
    content = {split: f"images/{split}" for split in SPLITS} | {"names": dict(enumerate(names))}
    yield "data.yaml", yaml.safe_dump(content, sort_keys=False)


def _polygon(mask: Mask) -> NDArray[np.int32]:
    """One loop along the pixels' edges. Neither format has holes, so those and further parts hang on by threads."""
    left, top, width, height = cv2.boundingRect(mask)
    if not width:
        return np.zeros((0, 2), np.int32)
    # Contours run through pixels' centres; at twice the size, those round to the corners of the true pixels.
    doubled = mask[top : top + height, left : left + width].repeat(2, axis=0).repeat(2, axis=1)
    contours = cv2.findContours(doubled, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
    edges = [((contour + 1) // 2 + (left, top)).astype(np.int32) for contour in contours]
    simple = (cv2.approxPolyDP(edge, _TOLERANCE_PX, True) for edge in edges)
    loops = [np.reshape(few if len(few) > 2 else edge, (-1, 2)) for few, edge in zip(simple, edges, strict=True)]
    main, *others = sorted(loops, key=cv2.contourArea, reverse=True)
    joins = []
    for loop in others:
        at = int(np.square(main - loop[0]).sum(axis=1).argmin())
        loop = np.roll(loop, -np.square(loop - main[at]).sum(axis=1).argmin(), axis=0)
        joins.append((at + 1, np.concatenate([loop, loop[:1], main[at : at + 1]])))
    places = np.array([at for at, thread in joins for _ in thread], int)
    return np.insert(main, places, np.concatenate([main[:0], *(thread for _, thread in joins)]), axis=0).astype(
        np.int32
    )
