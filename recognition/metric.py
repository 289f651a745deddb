"""From a detection to a rotation and a translation in millimetres, given both cameras' calibrations."""

from collections.abc import Callable
from dataclasses import replace

import cv2
import numpy as np

from recognition.detection import Detection
from viewsphere_core.camera import Calibration, Intrinsics
from viewsphere_core.frame import Image
from viewsphere_core.geometry import Floats, facing, roll_matrix, rotation

MAX_SIDE = 384  # of the picture that a camera turned towards the object takes

Refine = Callable[[Image, Detection, Intrinsics], Detection | None]


def rig_geometry(calibration: Calibration, size: tuple[int, int]) -> Floats:
    """What a model keeps of its rig: millimetres per training pixel, the pivot from the picture's centre, its ray."""
    lens, pivot = calibration.intrinsics, np.array(calibration.pivot_mm)
    seen = (lens.matrix @ pivot / pivot[2])[:2] - (np.array(size) - 1) / 2
    return np.array([2 * pivot[2] / (lens.fx + lens.fy), *seen, *pivot / calibration.distance_mm])


def locate(
    detection: Detection, image: Image, lens: Intrinsics, rig: Floats, mounting: Floats, refine: Refine
) -> Detection:
    """The detection with its pose in this camera's axes. `mounting` is the table's sense and the labels' tilt.

    Off the optical axis an object looks stretched, and no trained view does. So its pose is refined in the picture that
    the camera would take if it were turned to face the object.
    """
    distortion = np.array(lens.distortion + (0.0,) * (5 - len(lens.distortion)))
    pivot = _pivot(detection, rig)
    ray = np.append(cv2.undistortPoints(pivot[None, None], lens.matrix, distortion), 1)
    turn = facing(ray)
    stretch = float(np.linalg.norm(ray)) ** 1.5  # between that across the ray and that along it
    reach = np.hypot(*detection.box[2:]) * 0.8 + np.hypot(
        *(pivot - detection.box[:2] - np.divide(detection.box[2:], 2))
    )
    zoom = min(1.0, MAX_SIDE / (2 * reach))
    focal, middle = (lens.fx + lens.fy) / 2 * stretch * zoom, float(round(reach * zoom) + 8)
    turned = Intrinsics(focal, focal, middle, middle)
    samples = min(round(1 / zoom), 4)  # to a pixel, either way, against aliasing
    fine_middle = (middle + 0.5) * samples - 0.5
    fine = Intrinsics(focal * samples, focal * samples, fine_middle, fine_middle)
    side = int(2 * middle + 1)
    maps = cv2.initUndistortRectifyMap(lens.matrix, distortion, turn, fine.matrix, (side * samples,) * 2, cv2.CV_16SC2)
    picture = cv2.remap(image, maps[0], maps[1], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    picture = cv2.resize(picture, (side, side), interpolation=cv2.INTER_AREA)
    x, y = middle + zoom * ((detection.x, detection.y) - pivot)
    start = replace(detection, x=x, y=y, scale=detection.scale * zoom)
    found = refine(np.asarray(picture, np.uint8), start, turned) or start

    translation = np.append((_pivot(found, rig) - middle) / focal, 1) * focal * rig[0] / found.scale
    along_ray = (
        roll_matrix(found.roll) @ facing(rig[3:]) @ rotation(mounting[0] * found.azimuth, found.elevation + mounting[1])
    )
    matrix = turn.T @ facing(translation).T @ along_ray
    return replace(
        detection, rotation=tuple(map(tuple, matrix.tolist())), translation_mm=tuple((turn.T @ translation).tolist())
    )


def _pivot(detection: Detection, rig: Floats) -> Floats:
    return (detection.x, detection.y) + detection.scale * roll_matrix(detection.roll)[:2, :2] @ rig[1:3]
