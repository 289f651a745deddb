"""Steady poses: small changes are mostly noise and are damped, large ones are motion and pass at once.

The gain depends on the size of the change alone, so the lag stays below about one noise level at any frame rate.
"""

import math
from dataclasses import replace

import cv2
import numpy as np

from recognition.detection import Detection
from viewsphere_core.geometry import Floats, angles, rotation

POSITION_NOISE = 0.015  # of the object's size
SCALE_NOISE = 0.04
ROTATION_NOISE = math.radians(6)
LEAST_GAIN = 0.08  # so that a pose at rest still settles on the mean of its measurements


def pose_of(found: Detection) -> Floats:
    return rotation(found.azimuth, found.elevation, found.roll)


def size_of(found: Detection) -> float:
    return float(max(*found.box[2:], 1))


def smoothed(before: Detection, measured: Detection) -> Detection:
    """The pose to report, given the one reported before."""
    step = np.array([measured.x - before.x, measured.y - before.y])
    step_gain = _gain(float(np.hypot(*step)) / size_of(measured), POSITION_NOISE)
    x, y = (np.array([before.x, before.y]) + step * step_gain).tolist()
    growth = math.log(measured.scale / before.scale)
    growth_gain = _gain(growth, SCALE_NOISE)
    turn = np.asarray(cv2.Rodrigues(pose_of(measured) @ pose_of(before).T)[0])
    pose = cv2.Rodrigues(turn * _gain(float(np.linalg.norm(turn)), ROTATION_NOISE))[0] @ pose_of(before)
    result = turned(moved(measured, x, y, before.scale * math.exp(growth * growth_gain)), pose)
    if before.translation_mm is None or measured.translation_mm is None:
        return result
    # The direction follows the position in the picture, and the depth, which is far noisier, follows the scale.
    old, new = np.array(before.translation_mm), np.array(measured.translation_mm)
    direction = old / old[2] + (new / new[2] - old / old[2]) * step_gain
    return replace(result, translation_mm=tuple((direction * old[2] * (new[2] / old[2]) ** growth_gain).tolist()))


def moved(found: Detection, x: float, y: float, scale: float) -> Detection:
    """The same view at another place and size, with its box and outline."""
    factor, old, new = scale / found.scale, np.array([found.x, found.y]), np.array([x, y])
    left, top = np.rint((found.box[:2] - old) * factor + new).astype(int).tolist()
    outline = ((np.reshape(found.outline, (-1, 2)) - old) * factor + new).tolist()
    box = (left, top, round(found.box[2] * factor), round(found.box[3] * factor))
    return replace(found, x=x, y=y, scale=scale, box=box, outline=tuple(map(tuple, outline)))


def turned(found: Detection, pose: Floats) -> Detection:
    """The detection with another rotation, in its angles and in its matrix."""
    azimuth, elevation, roll = angles(pose)
    result = replace(found, azimuth=azimuth, elevation=elevation, roll=roll)
    if found.rotation is None:
        return result
    matrix = np.array(found.rotation) @ pose_of(found).T @ pose
    return replace(result, rotation=tuple(map(tuple, matrix.tolist())))


def aligned(found: Detection, azimuth: float, symmetry: str) -> Detection:
    """Of the poses that a symmetric object cannot tell apart, the one nearest to this azimuth."""
    if symmetry == "half-turn":
        azimuth = found.azimuth + 180 * round((azimuth - found.azimuth) / 180)
    elif symmetry != "round":
        return found
    return turned(found, rotation(azimuth, found.elevation, found.roll))


def _gain(change: float, noise: float) -> float:
    return max(LEAST_GAIN, change**2 / (change**2 + noise**2))
