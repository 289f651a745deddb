"""A camera's intrinsics, from four numbers or from the files that calibration tools write."""

import json
import math
from pathlib import Path
from typing import Any

from recognition.errors import QueryError
from viewsphere_core.camera import Intrinsics

LARGEST_FILE = 16 << 20  # a BOP scene lists its camera once for each picture
MATRIX_KEYS = ("cam_K", "camera_matrix", "K")
DISTORTION_KEYS = ("distortion", "distortion_coefficients", "dist_coeffs")
FORMS = "Give fx,fy,cx,cy in pixels, or a JSON or YAML file with those keys, `cam_K` or `camera_matrix`."


def read_intrinsics(text: str) -> Intrinsics:
    """From `fx,fy,cx,cy`, a BOP camera file, a calibration file of ours, ROS's YAML or OpenCV's JSON."""
    try:
        if Path(text).is_file():
            camera = _from_content(_load(Path(text)), text)
        else:
            fx, fy, cx, cy = map(float, text.split(","))
            camera = Intrinsics(fx, fy, cx, cy)
    except (ValueError, TypeError, KeyError, AttributeError, OverflowError, RecursionError):
        raise QueryError(f"{text!r} gives no camera. {FORMS}") from None
    numbers = (camera.fx, camera.fy, camera.cx, camera.cy, *camera.distortion)
    if not all(map(math.isfinite, numbers)) or min(camera.fx, camera.fy) <= 0:
        raise QueryError(f"The intrinsics in {text!r} are not those of a camera: the focal lengths must be above 0.")
    if len(camera.distortion) not in (0, 4, 5, 8, 12, 14):
        raise QueryError(f"{text!r} has {len(camera.distortion)} distortion values. Give k1, k2, p1, p2 and k3.")
    return camera


def _load(path: Path) -> Any:
    if path.stat().st_size > LARGEST_FILE:
        raise QueryError(f"{path} is larger than {LARGEST_FILE >> 20} MB. {FORMS}")
    if path.suffix.lower() == ".json":
        return json.loads(path.read_bytes())
    from drivers.yaml_file import read_mapping

    return read_mapping(path)


def _from_content(content: dict[str, Any], source: str) -> Intrinsics:
    content = content.get("intrinsics", content)
    if all(key.isdecimal() for key in content):
        first, *others = {_from_content(entry, source) for entry in content.values()}
        if others:
            raise QueryError(
                f"The pictures in {source} have different cameras. Run each camera's pictures on their own."
            )
        return first
    distortion = tuple(_numbers(next((content[key] for key in DISTORTION_KEYS if key in content), ())))
    for key in MATRIX_KEYS:
        if key in content:
            fx, _, cx, _, fy, cy, _, _, _ = _numbers(content[key])
            return Intrinsics(fx, fy, cx, cy, distortion)
    fx, fy, cx, cy = (float(content[key]) for key in ("fx", "fy", "cx", "cy"))
    return Intrinsics(fx, fy, cx, cy, distortion)


def _numbers(value: Any) -> list[float]:
    """A matrix as a flat list, whether it is written flat, in rows, or under `data`."""
    if isinstance(value, dict):
        return _numbers(value["data"])
    if isinstance(value, list | tuple):
        return [number for item in value for number in _numbers(item)]
    return [float(value)]
