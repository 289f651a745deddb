"""Steady poses, by adaptive exponential smoothing (Trigg and Leach, 1967).

A large change passes at once, and so does a small one that keeps its direction. The rest is noise, and is damped.
"""

import math
from collections import deque
from dataclasses import replace

import cv2
import numpy as np

from recognition.detection import Detection
from recognition.labelling import Labelling
from viewsphere_core.geometry import Floats, from_rotation_vectors
from viewsphere_core.pose import Pose

# The changes that pass by half: in the object's sizes, in log scale and in radians.
NOISE = np.array([0.015, 0.04, math.radians(6)])
LEAST_GAIN = 0.08  # so that a pose at rest still settles on the mean of its measurements
AT_REST = np.array([0.004, 0.008, math.radians(1)])  # a pose that keeps within these has settled
CALM_FRAMES = 10
MEMORY = 0.7  # of the running means of the changes
_PART = np.array([0, 0, 1, 2, 2, 2])  # of a change in x, y, log scale and three turns


class Smoother:
    def __init__(self, pose: Pose) -> None:
        self.pose = pose
        self._drift, self._power = np.zeros(len(_PART)), np.zeros(len(NOISE))
        self._steps: deque[Floats] = deque(maxlen=CALM_FRAMES)

    @property
    def settled(self) -> bool:
        """Whether the pose has stayed where it is for some frames."""
        if len(self._steps) < CALM_FRAMES:
            return False
        away = np.cumsum(list(reversed(self._steps)), axis=0) ** 2
        return bool((np.add.reduceat(away, [0, 2, 3], axis=1) < AT_REST**2).all())

    def add(self, measured: Pose, size: float) -> None:
        """`size` is the object's, in pixels."""
        before = self.pose
        turn = np.ravel(cv2.Rodrigues(measured.rotation @ before.rotation.T)[0])
        change = np.array([*(measured.origin - before.origin) / size, math.log(measured.scale / before.scale), *turn])
        power = np.bincount(_PART, change**2)
        self._drift += (1 - MEMORY) * (change - self._drift)
        self._power += (1 - MEMORY) * (power - self._power)
        persistence = np.bincount(_PART, self._drift**2) / (self._power + 1e-12)
        step = change * np.maximum(np.maximum(power / (power + NOISE**2), persistence), LEAST_GAIN)[_PART]
        self._steps.append(step)
        self.pose = Pose(
            from_rotation_vectors(step[3:]) @ before.rotation,
            before.origin + size * step[:2],
            before.scale * math.exp(step[2]),
        )


def posed(found: Detection, pose: Pose, labelling: Labelling) -> Detection:
    """The detection in a pose near its own, with its box and outline carried along."""
    own = labelling.pose(found)
    factor = pose.scale / own.scale

    def carried(points: Floats) -> Floats:
        return (points - own.origin) * factor + pose.origin

    left, top = np.rint(carried(np.array(found.box[:2]))).astype(int).tolist()
    box = (left, top, round(found.box[2] * factor), round(found.box[3] * factor))
    outline = tuple(map(tuple, carried(np.reshape(found.outline, (-1, 2))).tolist()))
    return replace(found, **labelling.labels(pose), box=box, outline=outline)


def with_lag(smoothed: Detection, measured: Detection) -> Detection:
    """With bounds that allow for the smoothed pose trailing the object."""
    if not (smoothed.covariance and smoothed.translation_mm and measured.translation_mm):
        return smoothed
    turn = np.ravel(cv2.Rodrigues(np.array(measured.rotation) @ np.array(smoothed.rotation).T)[0])
    if np.linalg.norm(turn) > 2 * NOISE[2]:  # no lag, but the same pose under a declared symmetry
        turn[:] = 0
    lag = np.append(np.subtract(measured.translation_mm, smoothed.translation_mm), turn)
    return replace(smoothed, covariance=tuple(map(tuple, (smoothed.covariance + np.outer(lag, lag) / 2).tolist())))
