"""Detections drawn onto their picture: outline, name and axes."""

import zlib
from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from recognition.detection import Detection
from viewsphere_core.frame import Image
from viewsphere_core.geometry import rotation

Colour = tuple[int, int, int]  # blue, green, red

AXIS_COLOURS = ((60, 60, 255), (60, 220, 60), (255, 130, 40))  # x red, y green, z blue, as is the custom
BLACK = (0, 0, 0)
SUBPIXEL_BITS = 4


def draw(image: Image, detections: Sequence[Detection], labels: Sequence[str] | None = None) -> Image:
    """A copy of the picture with the detections on it. Each is labelled with its name and score, unless told."""
    canvas = image.copy()
    labels = labels or [f"{found.object} {found.score:.2f}" for found in detections]
    for found in reversed(detections):  # the best ends up on top
        left, top, width, height = found.box
        box = ((left, top), (left + width, top), (left + width, top + height), (left, top + height))
        _draw_line(canvas, found.outline or box, colour_of(found.object), closed=True)
        pose = rotation(found.azimuth, found.elevation, found.roll)
        draw_axes(canvas, (found.x, found.y), pose, 0.4 * max(width, height))
    for found, label in reversed(list(zip(detections, labels, strict=True))):
        draw_label(canvas, label, found.box[:2], colour_of(found.object))
    return canvas


def colour_of(name: str) -> Colour:
    """A bright colour that an object keeps in every picture and run."""
    hue = zlib.crc32(name.encode()) % 180
    blue, green, red = cv2.cvtColor(np.array([[[hue, 150, 255]]], np.uint8), cv2.COLOR_HSV2BGR)[0, 0].tolist()
    return blue, green, red


def draw_axes(canvas: Image, origin: tuple[float, float], pose: NDArray[np.float64], length: float) -> None:
    """The object's axes under the rotation `pose`, the farthest first."""
    for axis in np.argsort(-pose[2]):
        _draw_line(canvas, origin + np.outer((0, length), pose[:2, axis]), AXIS_COLOURS[axis])


def draw_label(canvas: Image, text: str, corner: tuple[int, int], colour: Colour) -> None:
    """Text on a plate that stands on `corner`, moved into the picture where it would stick out."""
    size, thickness = 0.42 * _pen(canvas), round(_pen(canvas))
    (width, height), descent = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, size, thickness)
    margin = 2 * thickness
    width, height = width + 2 * margin, height + descent + margin
    left = max(min(corner[0], canvas.shape[1] - width), 0)
    bottom = max(min(corner[1], canvas.shape[0]), height)
    cv2.rectangle(canvas, (left, bottom - height), (left + width, bottom), colour, cv2.FILLED)
    origin = (left + margin, bottom - descent)
    cv2.putText(canvas, text, origin, cv2.FONT_HERSHEY_SIMPLEX, size, BLACK, thickness, cv2.LINE_AA)


def _pen(canvas: Image) -> float:
    """Strokes grow with the picture, so that they show on a photograph that is viewed whole."""
    return max(1.0, max(canvas.shape[:2]) / 640)


def _draw_line(canvas: Image, points: ArrayLike, colour: Colour, *, closed: bool = False) -> None:
    fixed_point = np.round(np.asarray(points) * (1 << SUBPIXEL_BITS)).astype(np.int32)
    for ink, width in ((BLACK, 3.0), (colour, 1.6)):  # the dark rim keeps it visible on any background
        cv2.polylines(canvas, [fixed_point], closed, ink, round(width * _pen(canvas)), cv2.LINE_AA, SUBPIXEL_BITS)
