"""Laying objects over a background, back to front, while keeping account of where each is and how much shows."""

from dataclasses import dataclass, field
from functools import cache
from typing import Any

import cv2
import numpy as np
from numpy.random import Generator

from simulators.objects import generated_object
from simulators.render import DISTANCE_MM, Layer, Light, Mesh, Symmetry, Viewpoint, render, studio_intrinsics
from simulators.render.mesh import Singles
from viewsphere_core.camera import Intrinsics
from viewsphere_core.frame import Image
from viewsphere_core.geometry import rotation, wrap

_FIRST_STRANGER = 1_000_000  # seeds from here on are kept for strangers


@dataclass(frozen=True)
class Placement:
    """As in a detection: angles are taken along the ray to the object, and `scale` is against the training picture."""

    azimuth: float
    elevation: float
    x: float
    y: float
    roll: float = 0.0
    scale: float = 1.0


@dataclass(frozen=True, kw_only=True)
class Instance(Placement):
    """The truth about one known object in a picture."""

    object: str
    symmetry: Symmetry
    box: tuple[int, int, int, int]  # left, top, width, height: of all of it that is in the picture, hidden or not
    visible: float  # the share of it that is in the picture and not hidden
    distance_mm: float  # from the camera
    tolerance: float  # pixels by which an answer's position may be off
    seen: Layer = field(repr=False, compare=False)  # its coverage is that of the visible part

    def as_json(self) -> dict[str, Any]:
        """An entry of truth.json."""
        numbers = ("azimuth", "elevation", "roll", "scale", "x", "y", "tolerance", "visible")
        return {
            "object": self.object,
            **{name: round(float(getattr(self, name)), 4) for name in numbers},
            "box": list(self.box),
            "symmetry": self.symmetry,
            "half_turn_symmetric": self.symmetry == "half-turn",
            "optional": self.visible < 0.5,
        }


@dataclass(frozen=True)
class Scene:
    image: Image
    truth: list[Instance]


class Stage:
    def __init__(self, background: Singles, training_size: int) -> None:
        self.picture = background
        self.size = (background.shape[1], background.shape[0])
        self.training_size = training_size
        self._focal = studio_intrinsics((training_size, training_size)).fx
        self._known: list[tuple[Mesh, Placement, Layer, Singles]] = []  # the last is what is still seen of the layer

    def viewpoint(self, pose: Placement) -> Viewpoint:
        """Never so near that the perspective would be stronger than a hand-held camera's."""
        distance = max(DISTANCE_MM / pose.scale, 0.7 * DISTANCE_MM)
        focal = self._focal * pose.scale * distance / DISTANCE_MM
        turn = rotation(pose.azimuth, pose.elevation, pose.roll)
        return Viewpoint(turn, (0, 0, distance), Intrinsics(focal, focal, pose.x, pose.y), self.size)

    def scale_for(self, mesh: Mesh, pixels: float) -> float:
        """The scale at which the mesh's diameter is this long."""
        return pixels * DISTANCE_MM / (self._focal * mesh.diameter)

    def add(self, mesh: Mesh, pose: Placement, lights: list[Light], *, known: bool = False) -> Layer:
        layer = render(mesh, self.viewpoint(pose), lights)
        self.place(layer, mesh if known else None, pose)
        return layer

    def place(self, layer: Layer, known: Mesh | None, pose: Placement) -> None:
        """Add an object that is rendered already; the truth lists it if it is `known`."""
        self.cover(layer)
        if known is not None and layer.coverage.any():
            self._known.append((known, pose, layer, layer.coverage.copy()))

    def cover(self, layer: Layer) -> None:
        """Put something in front of everything so far."""
        layer.lay_over(self.picture)
        clear = 1 - layer.full_coverage(self.size)
        for _, _, behind, seen in self._known:
            seen *= clear[behind.window]

    def truth(self, *, tolerance_share: float = 0.0) -> list[Instance]:
        """Positions may be off by 10 pixels in 256 of the training picture, or this share of the object's size."""
        instances = []
        for mesh, pose, layer, seen in self._known:
            left, top, width, height = cv2.boundingRect((layer.coverage > 0).astype(np.uint8))
            instances.append(
                Instance(
                    **{name: float(value) for name, value in vars(pose).items()} | {"azimuth": wrap(pose.azimuth)},
                    object=mesh.name,
                    symmetry=mesh.symmetry,
                    box=(layer.left + left, layer.top + top, width, height),
                    visible=min(float(seen.sum()) / self._whole_area(mesh, pose, layer), 1.0),
                    distance_mm=self.viewpoint(pose).translation[2],
                    tolerance=max(10 * self.training_size / 256, tolerance_share * max(width, height)),
                    seen=Layer(layer.left, layer.top, layer.colour, seen),
                )
            )
        return instances

    def _whole_area(self, mesh: Mesh, pose: Placement, layer: Layer) -> float:
        """With the part that is outside the picture."""
        rows, columns = layer.window
        if min(rows.start, columns.start) == 0 or (columns.stop == self.size[0] or rows.stop == self.size[1]):
            view, side = self.viewpoint(pose), int(2 * self.training_size * pose.scale)
            lens = Intrinsics(view.intrinsics.fx, view.intrinsics.fy, side / 2, side / 2)
            layer = render(mesh, Viewpoint(view.rotation, view.translation, lens, (side, side)), [])
        return max(float(layer.coverage.sum()), 1e-6)


def stranger(rng: Generator, kinds: int = 150) -> Mesh:
    return _stranger(int(rng.integers(kinds)))


@cache
def _stranger(number: int) -> Mesh:
    return generated_object(_FIRST_STRANGER + number)


def room_light(rng: Generator, gain: float, cast: float) -> Light:
    """Light unlike the rig's: up to exp(gain) times brighter or darker, and warmer or colder by up to `cast`."""
    level, warmth, hardness = np.exp(rng.uniform(-gain, gain)), rng.uniform(-cast, cast), rng.uniform(0.45, 0.7)
    direction = (rng.uniform(-1.1, 1.1), rng.uniform(-1.2, 0.2), -1.0)
    return Light(direction, level * hardness, level * (1 - hardness), (1 - warmth, 1.0, 1 + warmth))
