"""The one camera that a file's entries describe."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from acquisition.intrinsics.keys import Entry, entries_of, holds_camera, is_group
from acquisition.intrinsics.syntax import TYPED
from viewsphere_core.camera import COEFFICIENTS, OFF_CENTRE, Intrinsics, LensModel, Size
from viewsphere_core.errors import CameraError

Entries = dict[str, Entry]

LENSES: dict[str, LensModel] = {
    **dict.fromkeys(("pinhole", "plumbbob", "radtan", "radialtangential", "brownconrady", "opencv"), "pinhole"),
    **dict.fromkeys(("rational", "rationalpolynomial", "none"), "pinhole"),
    **dict.fromkeys(("fisheye", "equidistant", "equi", "opencvfisheye", "kannalabrandt", "kannalabrandt4"), "fisheye"),
}
# RealSense's: their distortion runs another way, but without any they are pinholes, as its colour cameras mostly are.
UNDISTORTED_ONLY = ("inversebrownconrady", "modifiedbrownconrady")
STAGES = ("raw", "rectified")  # of a ROS camera's pictures
MOST_SKEW = 0.1  # pixels, at the picture's upper edge
MOST_OBLONG = 3.0  # the ratio of the focal lengths; beyond it the values are taken to be out of order
SAME_SHARE = 0.05
SAME_MATRIX = 0.005  # of the focal length: ROS's rectified matrix differs by a pixel even without distortion


def camera_in(documents: Sequence[Any], parts: Sequence[str] = ()) -> Intrinsics:
    """`parts` choose among several cameras by their keys, and between a ROS camera's raw and rectified pictures."""
    stage = next((part for part in parts if part in STAGES), None)
    cameras: dict[Intrinsics, str] = {}
    for document in documents:
        content = document if isinstance(document, dict) else {"camera_matrix": document}
        for name, own in _each_camera(content, [part for part in parts if part != stage]):
            cameras.setdefault(_camera(entries_of(own), stage), name)
    if len(cameras) > 1:
        names = [f"#{name:.40}" for name in cameras.values() if name][:3]
        remedy = f"Choose one by adding {' or '.join(names)} to the file's name." if names else "Keep one message."
        raise CameraError(f"It holds different cameras. {remedy}")
    if not cameras:
        raise CameraError(f"It is empty. {TYPED}")
    return next(iter(cameras))


def _each_camera(content: dict[str, Any], chosen: list[str]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each camera's name and entries, with those that the cameras share."""
    names = [key for key, value in content.items() if holds_camera(value)]
    if chosen and chosen[0] not in names and len(names) != 1:
        raise CameraError(f"It has no camera called {chosen[0]!r:.40}. Check the name after the #.")
    if not names:
        yield "", content
        return
    shared = {key: value for key, value in content.items() if not holds_camera(value)}
    here = bool(chosen) and chosen[0] in names
    for name in chosen[:1] if here else names:
        for inner, own in _each_camera(content[name], chosen[here:]):
            yield "#".join(filter(None, (name, inner))), shared | {name: own}


def _camera(entries: Entries, stage: str | None) -> Intrinsics:
    model = _named_model(entries)
    fx, fy, cx, cy = _pinhole(entries)
    camera = Intrinsics(fx, fy, cx, cy, _distortion(entries, model), model or "pinhole", _size(entries))
    if max(fx / fy, fy / fx) > MOST_OBLONG:
        raise CameraError(
            f"The focal lengths {fx:g} and {fy:g} cannot be one camera's. Give fx, fy, cx, cy in that order."
        )
    _require_own_size(camera)
    return _windowed(_at_stage(camera, entries, stage), entries, stage)


def _require_own_size(camera: Intrinsics) -> None:
    """A matrix for another size puts the principal point off the middle by the same share of both sides."""
    across, down = np.divide((camera.cx, camera.cy), camera.size) - 0.5 if camera.size else (0.0, 0.0)
    if camera.size and min(abs(across), abs(down)) > OFF_CENTRE and abs(across - down) < SAME_SHARE:
        width, height = camera.size
        raise CameraError(
            f"The principal point ({camera.cx:g}, {camera.cy:g}) is far from the middle of {width}x{height}, so the "
            "matrix seems meant for another size. State that size; for a crop, give the whole frame's and a `roi`."
        )


def _pinhole(entries: Entries) -> list[float]:
    names, skews = ("fx", "fy", "cx", "cy"), [entries["skew"].number()] if "skew" in entries else []
    if not (matrix := entries.get("matrix")):
        if missing := [name for name in names if name not in entries]:
            raise CameraError(
                f"It has no `camera_matrix`, and no `{missing[0]}`. Give the matrix, or fx, fy, cx and cy."
            )
        values = [entries[name].number() for name in names]
    elif len(values := matrix.numbers(4, 9)) == 9:
        fx, skew, cx, below, fy, cy, *last = values
        if below or last != [0, 0, 1]:
            fault = "is transposed" if any(last[:2]) and not (cx or cy) else "is no calibrated camera's matrix"
            raise CameraError(f"`{matrix.key}` {fault}. Write it in rows: fx 0 cx, 0 fy cy, 0 0 1.")
        values, skews = [fx, fy, cx, cy], [*skews, skew]
    for name, value in zip(names, values, strict=True):
        if matrix and name in entries and abs(entries[name].number() - value) > 0.01:
            raise CameraError(f"`{matrix.key}` and `{entries[name].key}` disagree. Keep the one that is true.")
    if (skew := max(skews, key=abs, default=0)) and abs(skew * values[3]) > MOST_SKEW * abs(values[1]):
        raise CameraError(f"It has a skew of {skew:g}, which is not supported. Calibrate with the skew fixed at 0.")
    return values


def _named_model(entries: Entries) -> LensModel | None:
    # Kalibr's `camera_model: pinhole` goes with any distortion, a fisheye's too.
    named = [entries[role] for role in ("projection_model", "lens") if role in entries and entries[role].word()]
    models: dict[LensModel, Entry] = {}
    for entry in named:
        word = entry.word().removeprefix("rs2").removeprefix("distortion")
        if word in UNDISTORTED_ONLY and "distortion" in entries and not any(entries["distortion"].numbers()):
            word = "none"
        if word not in LENSES:
            raise CameraError(
                f"`{entry.key}` is {entry.value!r:.60}, which is no supported lens model. Calibrate as plumb_bob "
                "(radtan), rational_polynomial or equidistant (fisheye)."
            )
        if word != "pinhole" or entry is entries.get("lens"):
            models[LENSES[word]] = entry
    if flag := entries.get("fisheye"):
        if flag.word() not in ("0", "1", "false", "true"):
            raise CameraError(f"`{flag.key}` is {flag.value!r:.40}. Give 1 or 0.")
        models["fisheye" if flag.word() in ("1", "true") else "pinhole"] = flag
    if len(models) > 1:
        raise CameraError(
            f"`{models['pinhole'].key}` and `{models['fisheye'].key}` disagree. Keep the one that is true."
        )
    return next(iter(models), "pinhole" if "pivot" in entries else None)


def _distortion(entries: Entries, model: LensModel | None) -> tuple[float, ...]:
    """Empty if there is none, so that equal cameras compare equal."""
    order, listed = COEFFICIENTS[model or "pinhole"], entries.get("distortion")
    named = {name: entries[name].number() for name in COEFFICIENTS["pinhole"] if name in entries}
    if foreign := [name for name, value in named.items() if value and name not in order]:
        raise CameraError(f"A fisheye has no `{entries[foreign[0]].key}`. Give k1 to k4, or name another lens model.")
    values = _trimmed([named.get(name, 0.0) for name in order])
    doubtful = bool(named.get("k4")) and "k5" not in named
    if listed and (numbers := listed.numbers(0, 4, 5, 8, 12, 14)):
        padded = dict(zip(order, numbers + [0.0] * len(order), strict=False))
        if odd := [name for name, value in named.items() if padded.get(name, 0.0) != value]:
            raise CameraError(f"`{listed.key}` and `{entries[odd[0]].key}` disagree. Keep the one that is true.")
        values, doubtful = numbers, len(numbers) == 4
    if not any(values):
        return ()
    if doubtful and not model:
        raise CameraError(
            "Its distortion values fit both an ordinary lens and a fisheye. Add `distortion_model`: plumb_bob for "
            "k1, k2, p1, p2, or equidistant for a fisheye's k1 to k4."
        )
    if "lens" in entries and entries["lens"].word() == "none":
        raise CameraError(f"`{entries['lens'].key}` is none, but there are distortion values. Name their model.")
    return tuple(values)


def _trimmed(values: list[float]) -> list[float]:
    """To the shortest of OpenCV's lengths."""
    return values[: next(count for count in (5, 8, 12, 14) if not any(values[count:]))]


def _size(entries: Entries) -> Any:
    """Width and height, for `Intrinsics` to check; None where they are not stated, or are ROS's zeros."""
    sides = [entries[role] for role in ("width", "height") if role in entries]
    if len(sides) == 1:
        raise CameraError(f"`{sides[0].key}` is half of a picture size. Give both `width` and `height`.")
    size = [side.number() for side in sides]
    if "size" in entries:
        if size and size != entries["size"].numbers(2):
            raise CameraError(f"`{entries['size'].key}` and `{sides[0].key}` disagree. Keep the one that is true.")
        size = entries["size"].numbers(2)
    return size if any(size) else None


def _at_stage(camera: Intrinsics, entries: Entries, stage: str | None) -> Intrinsics:
    """ROS describes the raw picture by K and D, and the rectified one by R and P."""
    projection = entries["projection"].numbers(12) if "projection" in entries else [0.0] * 12
    rectified = np.reshape(projection, (3, 4))[:, :3]
    if stage == "rectified":
        if not rectified.any():
            raise CameraError("It has no projection matrix, which describes rectified pictures. Leave out #rectified.")
        fx, fy, cx, cy = _pinhole({"matrix": Entry(entries["projection"].key, rectified.tolist())})
        return Intrinsics(fx, fy, cx, cy, size=camera.size)
    turn = np.array(entries["rectification"].numbers(9) if "rectification" in entries else [0.0])
    turned = rectified.any() and turn.any() and abs(turn - np.eye(3).ravel()).max() > 1e-4
    redrawn = rectified.any() and not camera.distorts and abs(rectified - camera.matrix).max() > SAME_MATRIX * camera.fx
    if stage is None and (turned or redrawn):
        raise CameraError(
            f"By `{entries['rectification' if turned else 'projection'].key}`, its raw and rectified pictures have "
            "different cameras. Say which you have by adding #raw or #rectified to the file's name."
        )
    return camera


def _windowed(camera: Intrinsics, entries: Entries, stage: str | None) -> Intrinsics:
    """With ROS's region of interest and binning, for both of which zeros mean none."""
    window = dict.fromkeys(("x_offset", "y_offset", "width", "height"), 0.0)
    if roi := entries.get("roi"):
        if not is_group(roi.value) or roi.value.keys() - {"do_rectify"} != window.keys():
            raise CameraError(f"`{roi.key}` is not as ROS writes it. Give {', '.join(window)}, or delete it.")
        window = {key: Entry(key, roi.value[key]).number() for key in window}
    left, top, width, height = window.values()
    if any(window.values()):
        if stage == "rectified":
            raise CameraError("Its `roi` is in the raw picture's pixels. Give raw pictures, or the whole frame.")
        camera = replace(camera, cx=camera.cx - left, cy=camera.cy - top, size=_whole(width, height))
    across, down = (max(entries[role].number(), 1) if role in entries else 1 for role in ("binning_x", "binning_y"))
    if across == down == 1:
        return camera
    size = camera.size and _whole(camera.size[0] / across, camera.size[1] / down)
    return replace(camera.scaled(1 / across, 1 / down), size=size)


def _whole(width: float, height: float) -> Size:
    return int(width), int(height)
