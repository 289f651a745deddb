"""Poses as robots state them. The same six numbers mean many things, so the format is always named."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from viewsphere_core.errors import ViewsphereError
from viewsphere_core.geometry import Floats, cross_matrix, from_rotation_vectors
from viewsphere_core.transform import Transform

UNITS = {"mm": 1.0, "m": 1000.0}
QUATERNIONS = ("xyzw", "wxyz")
EULER_ANGLES = ("rpy", "zyx", "xyz", "zyz")  # rpy turns about the fixed x, y and z; the others about the moving axes
ROTATIONS = (*QUATERNIONS, "rotvec", "rotvec-deg", *EULER_ANGLES, *(f"{name}-rad" for name in EULER_ANGLES))
MAKERS = {
    "abb": "mm,wxyz",
    "fanuc": "mm,rpy",
    "kuka": "mm,zyx",
    "ros": "m,xyzw",
    "ur": "m,rotvec",
    "yaskawa": "mm,rpy",
}
FARTHEST_MM = 100_000.0
NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", re.IGNORECASE | re.ASCII)


class PoseError(ViewsphereError, ValueError):
    """A pose cannot be read, or is not in the format that was named."""


@dataclass(frozen=True)
class PoseFormat:
    unit: str
    rotation: str

    @classmethod
    def named(cls, name: str) -> "PoseFormat":
        """From a maker's name, or UNIT,ROTATION."""
        name = name.lower().replace(" ", "")
        unit, _, rotation = MAKERS.get(name, name).partition(",")
        if unit not in UNITS or rotation not in ROTATIONS:
            raise PoseError(
                f"{name!r:.40} is no pose format. Give one of {', '.join(MAKERS)}; or UNIT,ROTATION such as mm,rpy, "
                f"with mm or m, and one of {', '.join(ROTATIONS)}."
            )
        return cls(unit, rotation)

    def __str__(self) -> str:
        return f"{self.unit},{self.rotation}"

    @property
    def length(self) -> int:
        return 7 if self.rotation in QUATERNIONS else 6

    def pose(self, values: Sequence[float]) -> Transform:
        """From x, y and z, then the rotation's values."""
        if len(values) != self.length:
            raise PoseError(
                f"A pose in {self} has {self.length} values, not {len(values)}. Give x, y, z, then the turn."
            )
        place, turn = np.array(values[:3]) * UNITS[self.unit], np.array(values[3:], float)
        if not (abs(place) < FARTHEST_MM).all():
            raise PoseError(f"The position {tuple(values[:3])} is too far to be in {self.unit}. Check its unit.")
        radians = self.rotation == "rotvec" or self.rotation.endswith("-rad")
        if not (abs(turn) < (2 * math.pi + 0.01 if radians else 721)).all():
            raise PoseError(f"{tuple(values[3:])} is no turn in {self}. Check whether it is in degrees or in radians.")
        if self.rotation in QUATERNIONS:
            return Transform.of(_from_quaternion(turn if self.rotation == "xyzw" else np.roll(turn, -1)), place)
        return Transform.of(_from_angles(turn if radians else np.radians(turn), self.rotation.partition("-")[0]), place)


FORMATS = tuple(PoseFormat(unit, rotation) for unit in UNITS for rotation in ROTATIONS)


def read_pose(pose: str | Sequence[float], format: str = "mm,rpy", *, turn_optional: bool = False) -> Transform:
    """A pose from its numbers, or from them as text, which may end in a format of its own: `0,0,0.1,0,0,0,m,rpy`."""
    if isinstance(pose, str):
        words = re.sub(r"^\s*p(?=\[)|[][(),;]", " ", pose[:1000].replace("\N{MINUS SIGN}", "-")).split()
        count = next((index for index, word in enumerate(words) if not NUMBER.fullmatch(word)), len(words))
        if re.search(r"\d,\d", pose) and re.search(r"\d(;|\s+[-\d])", pose):
            raise PoseError(f"The commas in {pose!r:.60} may be decimal commas. Write decimals with a point.")
        pose, format = [float(word) for word in words[:count]], ",".join(words[count:]) or format
    named = PoseFormat.named(format)
    return (
        PoseFormat(named.unit, "rpy").pose([*pose, 0, 0, 0]) if turn_optional and len(pose) == 3 else named.pose(pose)
    )


def _from_quaternion(xyzw: Floats) -> Floats:
    length = np.linalg.norm(xyzw)
    if abs(length - 1) > 0.01:
        raise PoseError(f"The last four values have a length of {length:.3g}, and a quaternion has 1. Check the order.")
    cross = cross_matrix(xyzw[:3] / length)
    return np.eye(3) + 2 * xyzw[3] / length * cross + 2 * cross @ cross


def _from_angles(radians: Floats, order: str) -> Floats:
    if order == "rotvec":
        return from_rotation_vectors(radians)
    if order == "rpy":  # about fixed axes is about moving ones, in reverse
        radians, order = radians[::-1], "zyx"
    first, second, third = from_rotation_vectors(np.eye(3)[["xyz".index(axis) for axis in order]] * radians[:, None])
    return first @ second @ third
