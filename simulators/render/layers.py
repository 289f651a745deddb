"""One mesh, or its shadow, as a cut-out that can be laid over a picture."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from simulators.render import kernels
from simulators.render.mesh import Faces, Mesh, Singles, unit
from viewsphere_core.camera import Intrinsics
from viewsphere_core.geometry import Floats
from viewsphere_core.raster import rasterise

_NEAREST_MM = 10.0
_SKY = unit((0.0, -0.7, -0.7))


@dataclass(frozen=True)
class Light:
    direction: tuple[float, float, float]  # towards the lamp, in camera axes
    diffuse: float = 0.6
    ambient: float = 0.4
    colour: tuple[float, float, float] = (1.0, 1.0, 1.0)  # blue, green, red


@dataclass(frozen=True)
class Viewpoint:
    """An object's point X lies at `rotation @ X + translation` in the camera. The lens does not distort."""

    rotation: Floats
    translation: tuple[float, float, float]
    intrinsics: Intrinsics
    size: tuple[int, int]  # the picture's width and height

    def project(self, vertices: Floats) -> Floats:
        """Three rows: x and y in pixels, and 1 / depth, which is 0 for a point that is too near to draw."""
        x, y, z = self.rotation @ vertices.T + np.reshape(self.translation, (3, 1))
        closeness = (z > _NEAREST_MM) / np.maximum(z, _NEAREST_MM)
        lens = self.intrinsics
        return np.array([lens.fx * x * closeness + lens.cx, lens.fy * y * closeness + lens.cy, closeness])


@dataclass(frozen=True)
class Layer:
    """A rectangle inside the picture."""

    left: int
    top: int
    colour: Singles  # already multiplied by the coverage
    coverage: Singles  # 0 to 1
    inverse_depth: Singles | None = None  # of a rendered mesh, per millimetre; 0 beside it

    @property
    def window(self) -> tuple[slice, slice]:
        height, width = self.coverage.shape
        return slice(self.top, self.top + height), slice(self.left, self.left + width)

    def lay_over(self, scene: Singles) -> None:
        if scene[self.window].shape != self.colour.shape:
            raise ValueError(f"a layer at {self.window} does not fit a scene of shape {scene.shape}")
        kernels.composite(scene, self.left, self.top, self.colour, self.coverage)

    def full_coverage(self, size: tuple[int, int]) -> Singles:
        coverage = np.zeros(size[::-1], np.float32)
        coverage[self.window] = self.coverage
        return coverage


def render(mesh: Mesh, viewpoint: Viewpoint, lights: Sequence[Light]) -> Layer:
    """The mesh in perspective, with four samples a pixel."""
    projected = viewpoint.project(mesh.vertices)
    left, top, width, height = _bounds(projected, viewpoint.size, margin=1)
    points, nearest, closeness = _visible(projected, mesh.faces, (left, top), 2, (2 * height, 2 * width))
    rows = []
    for light in lights:
        towards = unit(light.direction)
        directions = np.array([towards, unit(towards - (0, 0, 1)), _SKY]) @ viewpoint.rotation
        rows.append([*directions.flat, light.diffuse, light.ambient, 255 * mesh.gloss * light.diffuse, *light.colour])
    colour, coverage = np.empty((height, width, 3), np.float32), np.empty((height, width), np.float32)
    lamps = np.array(rows, np.float64).reshape(-1, 15)
    kernels.shade(points, mesh.faces, nearest, closeness, *mesh.shading_inputs, lamps, colour, coverage)
    return Layer(left, top, colour, coverage, closeness[::2, ::2])


def shadow(mesh: Mesh, viewpoint: Viewpoint, light: Light, darkness: float, softness_mm: float = 5.0) -> Layer:
    """What the mesh throws on the plane it stands on, as a black layer."""
    towards = unit(light.direction) @ viewpoint.rotation
    towards[2] = max(towards[2], 0.5)  # a low lamp's shadow would reach the horizon
    projected = viewpoint.project(mesh.vertices - np.outer(mesh.vertices[:, 2] - mesh.base, towards / towards[2]))
    blur = softness_mm * viewpoint.intrinsics.fx / viewpoint.translation[2]
    left, top, width, height = _bounds(projected, viewpoint.size, margin=3 * blur + 1)
    coverage = np.zeros((height, width), np.float32)
    if coverage.size:
        density = min(1.5 / blur, 1.0)  # a soft shadow needs few samples
        shape = (int(height * density) + 1, int(width * density) + 1)
        nearest = _visible(projected, mesh.faces, (left, top), density, shape)[1]
        small = cv2.GaussianBlur((nearest >= 0) * np.float32(darkness), (0, 0), blur * density)
        coverage[:] = cv2.resize(small, (width, height))
    return Layer(left, top, np.zeros((height, width, 3), np.float32), coverage)


def _bounds(projected: Floats, size: tuple[int, int], margin: float) -> tuple[int, int, int, int]:
    left, top = np.clip(projected[:2].min(axis=1) - margin, 0, size).astype(int).tolist()
    right, bottom = np.clip(projected[:2].max(axis=1) + margin + 1, 0, size).astype(int).tolist()
    return left, top, right - left, bottom - top


def _visible(
    projected: Floats, faces: Faces, corner: tuple[int, int], density: float, shape: tuple[int, int]
) -> tuple[Floats, Faces, Singles]:
    """Rasterise at `density` samples a pixel, from the pixel at `corner` on."""
    x, y = ((projected[k] - corner[k] + 0.5) * density - 0.5 for k in (0, 1))
    points = np.column_stack([x, y, projected[2]])
    nearest, closeness = np.full(shape, -1, np.int32), np.zeros(shape, np.float32)
    rasterise(points, faces, nearest, closeness)
    return points, nearest, closeness
