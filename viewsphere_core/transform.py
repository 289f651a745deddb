"""Rigid transforms in millimetres: where one frame lies in another."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from viewsphere_core.geometry import Floats

Vector = tuple[float, float, float]


@dataclass(frozen=True)
class Transform:
    """A point X of the inner frame lies at `rotation @ X + translation_mm` in the outer one. `@` chains them."""

    rotation: tuple[Vector, ...] = ((1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0))
    translation_mm: Vector = (0.0, 0.0, 0.0)

    @staticmethod
    def of(rotation: ArrayLike, translation_mm: ArrayLike = (0.0, 0.0, 0.0)) -> "Transform":
        rows = np.asarray(rotation, float).reshape(3, 3).tolist()
        return Transform(tuple(map(tuple, rows)), tuple(np.asarray(translation_mm, float).reshape(3).tolist()))

    @staticmethod
    def from_matrix(matrix: Floats) -> "Transform":
        return Transform.of(matrix[:3, :3], matrix[:3, 3])

    @property
    def matrix(self) -> Floats:
        """Homogeneous, 4x4."""
        rows = [(*row, shift) for row, shift in zip(self.rotation, self.translation_mm, strict=True)]
        return np.array([*rows, (0.0, 0.0, 0.0, 1.0)])

    @property
    def inverse(self) -> "Transform":
        back = np.transpose(self.rotation)
        return Transform.of(back, -back @ self.translation_mm)

    @property
    def quaternion_xyzw(self) -> tuple[float, float, float, float]:
        """Of unit length, with w at or above 0."""
        (a, b, c), (d, e, f), (g, h, i) = self.rotation
        # Four times the quaternion's outer product; its strongest row is exact at any angle (Shepperd, 1978).
        products = np.array(
            [
                [1 + a - e - i, b + d, c + g, h - f],
                [b + d, 1 - a + e - i, f + h, c - g],
                [c + g, f + h, 1 - a - e + i, d - b],
                [h - f, c - g, d - b, 1 + a + e + i],
            ]
        )
        row = products[products.diagonal().argmax()]
        return tuple((row / np.copysign(np.linalg.norm(row), row[3])).tolist())

    def __matmul__(self, inner: "Transform") -> "Transform":
        return Transform.from_matrix(self.matrix @ inner.matrix)

    def points(self, inner: ArrayLike) -> Floats:
        """Points (..., 3) of the inner frame, in the outer one."""
        return np.asarray(inner) @ np.transpose(self.rotation) + self.translation_mm

    def plane(self, inner: tuple[float, ...]) -> tuple[float, float, float, float]:
        """The plane n.X = d of the inner frame, given as (nx, ny, nz, d), in the outer one."""
        x, y, z = normal = (np.array(self.rotation) @ inner[:3]).tolist()
        return x, y, z, inner[3] + float(np.dot(normal, self.translation_mm))

    def __str__(self) -> str:
        place, turn = (
            ", ".join(f"{value:z.{digits}f}" for value in values)
            for values, digits in ((self.translation_mm, 1), (self.quaternion_xyzw, 4))
        )
        return f"({place}) mm, quaternion xyzw ({turn})"

    def as_json(self) -> dict[str, Any]:
        return {
            "rotation": [[round(value, 6) for value in row] for row in self.rotation],
            "translation_mm": [round(value, 2) for value in self.translation_mm],
            "quaternion_xyzw": [round(value, 7) for value in self.quaternion_xyzw],
        }


@dataclass(frozen=True)
class ObjectFrames:
    """The frames that users give an object. Each lies in the frame of its views, whose origin is the rig's pivot."""

    origin: Transform = Transform()  # the one that results are given in
    grasps: Mapping[str, Transform] = field(default_factory=dict)
    mesh: Transform = Transform()  # that of the mesh file that it was taught from, which is BOP's model frame

    @classmethod
    def from_json(cls, content: Mapping[str, Any]) -> "ObjectFrames":
        """From what `dataclasses.asdict` gives."""

        def pose(given: Mapping[str, Any] | None) -> Transform:
            return Transform.of(**given) if given else Transform()

        grasps = {name: pose(each) for name, each in content.get("grasps", {}).items()}
        return cls(pose(content.get("origin")), grasps, pose(content.get("mesh")))
