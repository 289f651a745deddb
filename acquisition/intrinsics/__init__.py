"""A camera's intrinsics, from typed numbers or from the files that calibration tools write."""

import os
from pathlib import Path

from acquisition.intrinsics.cameras import camera_in
from acquisition.intrinsics.syntax import parse_file, parse_typed
from viewsphere_core.camera import Intrinsics
from viewsphere_core.errors import CameraError


def read_intrinsics(source: str | os.PathLike[str]) -> Intrinsics:
    """From a camera file, `FILE#PART`, or typed values such as `fx,fy,cx,cy`. Raises CameraError, naming the cause."""
    path, parts = os.fspath(source), list[str]()
    exists = os.path.exists  # unlike `Path.exists`, it takes typed values that are too long for a file's name
    while not exists(path) and "#" in path:
        path, _, part = path.rpartition("#")
        parts.insert(0, part)
    try:
        return camera_in(parse_file(Path(path)), parts) if exists(path) else camera_in(parse_typed(os.fspath(source)))
    except CameraError as error:
        raise CameraError(f"Camera {os.fspath(source)[:400]}: {error}") from None
