import cv2
import numpy as np
import pytest
import yaml
from pycocotools.coco import COCO

import viewsphere

NAMES = ["=ring: 1", "two parts"]


@pytest.fixture
def masks(tmp_path):
    """A ring with its hole, and two discs of which one is cut by the picture's edge; under two lamps."""
    made = {}
    with viewsphere.Dataset.create(tmp_path / "dataset") as dataset:
        for number in range(32):
            name, mask = NAMES[number % 2], np.zeros((120, 160), np.uint8)
            if number % 2:
                cv2.circle(cv2.circle(mask, (5, 60), 30, 255, -1), (90 + number, 70), 25, 255, -1)
            else:
                cv2.circle(mask, (60 + number, 55), 40, 255, 22)
            image = np.dstack([mask, mask, np.full_like(mask, number)])
            label = {"azimuth": 45 * (number // 4), "elevation": 10, "illumination": str(number // 2 % 2)}
            dataset.add_view(name, image, **label, mask=mask)
            made[number] = name, mask > 0
    return made


def test_pycocotools_reads_the_masks_back(tmp_path, masks, run):
    assert run("export", tmp_path / "dataset", tmp_path / "out", "--format", "coco")[::2] == (0, "")
    seen = {}
    for split in ("train", "val"):
        coco = COCO(tmp_path / f"out/annotations/instances_{split}.json")
        for label in coco.anns.values():
            number = cv2.imread(str(tmp_path / "out/images" / split / coco.imgs[label["image_id"]]["file_name"]))[
                0, 0, 2
            ]
            (name, mask), read, seen[number] = masks[number], coco.annToMask(label) > 0, split
            assert coco.cats[label["category_id"]]["name"] == name
            assert (read & mask).sum() / (read | mask).sum() > 0.97
            assert (label["bbox"], label["area"]) == (list(cv2.boundingRect(mask.astype(np.uint8))), mask.sum())
    assert len(seen) == 32 and [number for number in sorted(seen) if seen[number] == "val"] == [12, 13, 14, 15]


def test_yolo_polygons_span_the_masks_boxes(tmp_path, masks):
    assert viewsphere.export_views(tmp_path / "dataset", tmp_path / "out", "yolo").views == 32
    described = yaml.safe_load((tmp_path / "out/data.yaml").read_text())
    pictures = [file for split in ("train", "val") for file in (tmp_path / "out" / described[split]).iterdir()]
    assert len(pictures) == 32
    for picture in pictures:
        name, mask = masks[cv2.imread(str(picture))[0, 0, 2]]
        kind, *values = (tmp_path / "out/labels" / picture.parent.name / f"{picture.stem}.txt").read_text().split()
        points = np.array(values, float).reshape(-1, 2) * (160, 120)
        assert described["names"][int(kind)] == name
        assert [*points.min(axis=0), *np.ptp(points, axis=0)] == pytest.approx(
            cv2.boundingRect(mask.astype(np.uint8)), abs=0.01
        )


def test_views_without_masks_get_no_guessed_labels(tmp_path, run):
    with viewsphere.Dataset.create(tmp_path / "dataset") as dataset:
        dataset.add_view("bare", np.zeros((20, 20, 3), np.uint8), azimuth=0, elevation=0)
    status, _, message = run("export", tmp_path / "dataset", tmp_path / "out", "--format", "yolo")
    assert status == 1 and "'bare' have no mask" in message and not list((tmp_path / "out").iterdir())
