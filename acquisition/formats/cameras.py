"""One object's views as camera poses, and the files in which COLMAP and nerfstudio want them."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from acquisition.store import Dataset, DatasetError, View
from viewsphere_core.camera import COEFFICIENTS, Calibration, Intrinsics
from viewsphere_core.errors import CameraError
from viewsphere_core.geometry import Floats, rotation

ASSUMED_FIELD_DEG = 20.0
ASSUMED_DISTANCE_MM = 700.0


@dataclass(frozen=True)
class Orbit:
    """The camera circling one object, whose own frame is the world."""

    object: str
    views: list[View]
    calibration: Calibration
    assumed: bool  # the dataset has no calibration, so only the rotations are known

    @classmethod
    def of(cls, dataset: Dataset, object: str) -> "Orbit":
        views, calibration = dataset.views(object), dataset.calibration(object)
        width, height = picture_size(views)
        focal = float(max(width, height) / 2 / np.tan(np.radians(ASSUMED_FIELD_DEG / 2)))
        assumed = Calibration(Intrinsics(focal, focal, (width - 1) / 2, (height - 1) / 2), (0, 0, ASSUMED_DISTANCE_MM))
        return cls(object, views, (calibration or assumed).for_views((width, height)), calibration is None)

    @property
    def size(self) -> tuple[int, int]:
        return self.views[0].width, self.views[0].height

    @property
    def turns(self) -> Floats:
        """Each view's world-to-camera rotation; the translation is always `calibration.pivot_mm`."""
        return rotation([view.azimuth for view in self.views], [view.elevation for view in self.views])

    def lens(self, format: str, most: int) -> dict[str, float]:
        """For a format that has `most` distortion values, and the first pixel's centre at (0.5, 0.5)."""
        lens = self.calibration.intrinsics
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
    if not 0 < distance_mm < np.inf:
        raise DatasetError(f"The distance is {distance_mm}. Give a positive number of millimetres.")
    with dataset.index.transaction():
        names = [dataset.require_object(name) for name in objects]
        names = names or [name for name in dataset.objects() if dataset.calibration(name) is None]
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
    parameters = list(orbit.lens("COLMAP", 8).values())
    if orbit.calibration.intrinsics.model == "fisheye":
        model = "OPENCV_FISHEYE"
    elif any(parameters[8:]):
        model = "FULL_OPENCV"
    else:
        model, parameters = ("OPENCV", parameters[:8]) if any(parameters[4:]) else ("PINHOLE", parameters[:4])
    images = [
        _line(number, *_quaternion(turn), *orbit.calibration.pivot_mm, 1, name) + "\n"  # an empty line of points
        for number, (turn, name) in enumerate(zip(orbit.turns, names, strict=True), 1)
    ]
    sparse = folder / "sparse" / "0"
    sparse.mkdir(parents=True)
    (sparse / "cameras.txt").write_text(_line(1, model, *orbit.size, *parameters), encoding="utf-8")
    (sparse / "images.txt").write_text("".join(images), encoding="utf-8")
    (sparse / "points3D.txt").touch()


def write_nerfstudio(orbit: Orbit, folder: Path, names: Sequence[str], *, masks: bool) -> None:
    to_world = np.tile(np.eye(4), (len(names), 1, 1))
    to_world[:, :3, :3] = orbit.turns.transpose(0, 2, 1)
    to_world[:, :3, 3] = -to_world[:, :3, :3] @ orbit.calibration.pivot_mm
    to_world[:, :3, 1:3] *= -1  # its camera has y up and z backward
    frames = [
        {"file_path": f"images/{name}", "transform_matrix": matrix}
        | ({"mask_path": f"masks/{name}.png"} if masks else {})
        for name, matrix in zip(names, to_world.tolist(), strict=True)
    ]
    width, height = orbit.size
    model = "OPENCV_FISHEYE" if orbit.calibration.intrinsics.model == "fisheye" else "OPENCV"
    transforms = {"camera_model": model, **orbit.lens("nerfstudio", 5), "w": width, "h": height, "frames": frames}
    (folder / "transforms.json").write_text(json.dumps(transforms), encoding="utf-8")


def _line(*fields: object) -> str:
    return " ".join(map(str, fields)) + "\n"


def _quaternion(turn: Floats) -> list[float]:
    """Scalar first."""
    vector = cv2.Rodrigues(turn)[0].ravel()
    angle = np.linalg.norm(vector)
    return [float(np.cos(angle / 2)), *(vector / 2 * np.sinc(angle / 2 / np.pi)).tolist()]
