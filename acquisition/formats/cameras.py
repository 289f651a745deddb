"""One object's views as camera poses, and the files in which COLMAP and nerfstudio want them."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from acquisition.store import Dataset, DatasetError, View
from viewsphere_core.camera import COEFFICIENTS, Calibration, Intrinsics
from viewsphere_core.errors import CameraError
from viewsphere_core.framing import ASSUMED_DISTANCE, CameraPose
from viewsphere_core.geometry import Floats, rotation

ASSUMED_FIELD_DEG = 20.0
NEAREST_MM = 10  # a shorter distance from the camera is taken for metres


@dataclass(frozen=True)
class Orbit:
    """The cameras round one object, whose own frame is the world."""

    object: str
    views: list[View]
    poses: list[CameraPose]

    @classmethod
    def of(cls, dataset: Dataset, views: list[View]) -> "Orbit":
        """Views without a pose of their own get the rig's camera, or an assumed one."""
        name, labelled = views[0].object, [view for view in views if not view.pose]
        if not labelled:
            return cls(name, views, [view.pose for view in views if view.pose])
        (width, height), calibration = picture_size(labelled), dataset.calibration(name)
        focal = float(max(width, height) / 2 / np.tan(np.radians(ASSUMED_FIELD_DEG / 2)))
        assumed = Calibration(Intrinsics(focal, focal, (width - 1) / 2, (height - 1) / 2), (0, 0, ASSUMED_DISTANCE))
        rig, metric = (calibration or assumed).for_views((width, height)), calibration is not None
        on_rig = partial(CameraPose.of, rig.intrinsics, position=rig.pivot_mm, metric=metric)
        turns = rotation([view.azimuth for view in views], [view.elevation for view in views])
        return cls(name, views, [view.pose or on_rig(turn) for view, turn in zip(views, turns, strict=True)])

    @property
    def cameras(self) -> list[Intrinsics]:
        return list(dict.fromkeys(pose.camera for pose in self.poses))

    def lens(self, lens: Intrinsics, format: str, most: int) -> dict[str, float]:
        """For a format that has `most` distortion values, and the first pixel's centre at (0.5, 0.5)."""
        distortion = list(zip(COEFFICIENTS[lens.model], lens.coefficients.tolist(), strict=True))
        if lost := [name for name, value in distortion[most:] if value]:
            raise DatasetError(
                f"The camera of {self.object!r} has the distortion values {', '.join(lost)}, which {format} has not. "
                "Export with --format bop, which undistorts the pictures."
            )
        return {"fl_x": lens.fx, "fl_y": lens.fy, "cx": lens.cx + 0.5, "cy": lens.cy + 0.5} | dict(distortion[:most])


def calibrate(dataset: Dataset, intrinsics: Intrinsics, distance_mm: float, objects: Sequence[str] = ()) -> list[str]:
    """Give objects a camera that looks at the pivot through the picture's centre, and return their names.

    With none named, it goes to those that have no calibration, so that a measured one is not replaced by accident.
    """
    if not NEAREST_MM <= distance_mm < np.inf:
        raise DatasetError(f"The distance is {distance_mm:g}. Give it in millimetres, {NEAREST_MM} at least.")
    with dataset.index.transaction():
        names = [dataset.require_object(name) for name in objects]
        held = dataset.info()["objects"]
        if posed := [name for name in names if held[name]["own_poses"]]:
            raise DatasetError(
                f"The views of {posed[0]!r} carry their own cameras. For millimetres, import them again with --length."
            )
        names = names or [name for name, facts in held.items() if not (facts["calibrated"] or facts["own_poses"])]
        if not names:
            raise DatasetError(f"No object in {dataset.path} lacks a calibration. To replace one, name its object.")
        for name in names:
            width, height = picture_size(dataset.views(name))
            try:
                lens = intrinsics.for_picture((width, height))
            except CameraError as error:
                raise DatasetError(f"The camera does not fit the views of {name!r}. {error}") from None
            ray = lens.rays(np.array([[(width - 1) / 2, (height - 1) / 2]]))[0]
            x, y, z = (ray * distance_mm / np.linalg.norm(ray)).tolist()
            dataset.set_calibration(name, Calibration(lens, (x, y, z)))
    return names


def picture_size(views: Sequence[View]) -> tuple[int, int]:
    """The width and height that an object's views share."""
    sizes = {(view.width, view.height) for view in views}
    if len(sizes) > 1:
        raise DatasetError(
            f"The views of {views[0].object!r} differ in size, so one camera cannot describe them. "
            "`viewsphere dataset review` lists the odd ones; remove those."
        )
    return sizes.pop()


def write_colmap(orbit: Orbit, folder: Path, names: Sequence[str]) -> None:
    numbers = {camera: number for number, camera in enumerate(orbit.cameras, 1)}
    images = [
        _line(number, *_quaternion(pose.turn), *pose.translation, numbers[pose.camera], name) + "\n"  # and no points
        for number, (pose, name) in enumerate(zip(orbit.poses, names, strict=True), 1)
    ]
    cameras = [_line(number, *_colmap_camera(orbit, camera)) for camera, number in numbers.items()]
    sparse = folder / "sparse" / "0"
    sparse.mkdir(parents=True)
    (sparse / "cameras.txt").write_text("".join(cameras), encoding="utf-8")
    (sparse / "images.txt").write_text("".join(images), encoding="utf-8")
    (sparse / "points3D.txt").touch()


def _colmap_camera(orbit: Orbit, camera: Intrinsics) -> list[object]:
    parameters = list(orbit.lens(camera, "COLMAP", 8).values())
    if camera.model == "fisheye":
        model = "OPENCV_FISHEYE"
    elif any(parameters[8:]):
        model = "FULL_OPENCV"
    else:
        model, parameters = ("OPENCV", parameters[:8]) if any(parameters[4:]) else ("PINHOLE", parameters[:4])
    return [model, *(camera.size or ()), *parameters]


def write_nerfstudio(orbit: Orbit, folder: Path, names: Sequence[str], *, masks: bool) -> None:
    """One camera is described at the top, and several in each frame."""
    lenses = {
        camera: orbit.lens(camera, "nerfstudio", 5) | dict(zip("wh", camera.size or (), strict=True))
        for camera in orbit.cameras
    }
    frames = []
    for name, pose in zip(names, orbit.poses, strict=True):
        to_world = np.eye(4)
        to_world[:3] = np.column_stack([pose.turn.T * (1, -1, -1), pose.centre])  # its camera has y up and z backward
        frames.append(
            {"file_path": f"images/{name}", "transform_matrix": to_world.tolist()}
            | ({"mask_path": f"masks/{name}.png"} if masks else {})
            | (lenses[pose.camera] if len(lenses) > 1 else {})
        )
    first = orbit.poses[0].camera
    model = "OPENCV_FISHEYE" if first.model == "fisheye" else "OPENCV"
    transforms = {"camera_model": model, **(lenses[first] if len(lenses) == 1 else {}), "frames": frames}
    (folder / "transforms.json").write_text(json.dumps(transforms), encoding="utf-8")


def _line(*fields: object) -> str:
    return " ".join(map(str, fields)) + "\n"


def _quaternion(turn: Floats) -> list[float]:
    """Scalar first."""
    vector = cv2.Rodrigues(turn)[0].ravel().tolist()
    angle = math.hypot(*vector)
    return [math.cos(angle / 2), *(part * math.sin(angle / 2) / (angle or 1) for part in vector)]
