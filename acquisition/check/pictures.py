"""Exposure, focus and framing, judged where the object is."""

import sys
from collections.abc import Mapping, Sequence

import cv2
import numpy as np

from acquisition.check.findings import Finding
from acquisition.check.flow import Grey
from drivers.settings import CameraSettings
from viewsphere_core.frame import Image, Mask

MOST_CLIPPED = 0.1
DIMMEST_HIGHLIGHT = 50
WIDEST_EDGE = 1.8  # pixels of blur, at the working size
LEAST_EXTENT = 0.25

_EXPOSURE_KEYS = {"genicam": "camera.exposure_us", "gphoto2": "the shutter time in camera.config"}


def judge_exposure(pictures: Sequence[Image], area: Mask, camera: CameraSettings) -> Finding:
    key = _EXPOSURE_KEYS.get(camera.driver, "camera.exposure")
    pixels = np.concatenate([picture[area > 0] for picture in pictures])
    clipped, highlight = float((pixels.min(axis=1) >= 250).mean()), float(np.percentile(pixels.max(axis=1), 99))
    white_backdrop = np.median(pictures[0][area == 0]) >= 250 if not area.all() else False
    if clipped > MOST_CLIPPED and not white_backdrop:
        return Finding(
            "problem", "exposure", f"{clipped:.0%} of the object is burnt out. Lower {key}, or dim the light."
        )
    if highlight < DIMMEST_HIGHLIGHT:
        message = f"The object's brightest parts reach only {highlight:.0f} of 255. Raise {key}, or add light."
        return Finding("problem", "exposure", message)
    return Finding("ok", "exposure", f"The object's brightest parts reach {highlight:.0f} of 255.")


def adds_light(lit: Image, unlit: Image) -> bool:
    return bool(lit.mean() >= 1.03 * unlit.mean() + 0.2)


def judge_locks(settings: Mapping[str, float | str]) -> Finding | None:
    loose = [name.replace("_", " ") for name, value in settings.items() if value == "automatic"]
    remedy = "On macOS OpenCV can lock nothing: use" if sys.platform == "darwin" else "Lock that in"
    message = f"The camera keeps {' and '.join(loose)} automatic, so views will differ. {remedy} its maker's program."
    return Finding("warning", "camera", message) if loose else None


def judge_focus(pictures: Sequence[Grey], area: Mask) -> Finding:
    blur = float(np.percentile([_edge_width(picture, area) for picture in pictures], 20))
    if blur > WIDEST_EDGE:
        return Finding(
            "problem",
            "focus",
            f"The sharpest edges are blurred by {blur:.1f} pixels. Set camera.focus, or turn the lens.",
        )
    return Finding("ok", "focus", "The edges are sharp.")


def judge_framing(area: Mask) -> Finding:
    borders = {"left": area[:, 0], "right": area[:, -1], "top": area[0], "bottom": area[-1]}
    if touched := [name for name, border in borders.items() if np.count_nonzero(border) > 0.02 * len(border)]:
        return Finding(
            "warning",
            "framing",
            f"What turns reaches the picture's {' and '.join(touched)} edge. Unless that is the table or a shadow, "
            "centre the object or move the camera back.",
        )
    extent = max(cv2.boundingRect(area)[2:]) / min(area.shape)
    if extent < LEAST_EXTENT:
        return Finding(
            "warning", "framing", f"The object spans only {extent:.0%} of the picture. Move the camera closer."
        )
    return Finding("ok", "framing", f"The object stays inside the picture, and spans {extent:.0%} of it.")


def _edge_width(picture: Grey, area: Mask) -> float:
    """The sigma of the blur: a further blur flattens a sharp edge much, and a soft one little."""
    light, heavy = 0.8, 2.5
    slopes = []
    for sigma in (light, heavy):
        smooth = cv2.GaussianBlur(picture.astype(np.float32), (0, 0), sigma)
        slope = np.hypot(cv2.Sobel(smooth, cv2.CV_32F, 1, 0), cv2.Sobel(smooth, cv2.CV_32F, 0, 1))
        slopes.append(np.percentile(slope[area > 0], 99.5))
    ratio = max(float(slopes[0] / (slopes[1] + 1e-6)) ** 2, 1.01)
    return float(np.sqrt(max((heavy**2 - ratio * light**2) / (ratio - 1), 0.0)))
