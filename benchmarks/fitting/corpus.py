"""Generated objects, their training views, and scenes that show them: all that the networks are fitted on."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from acquisition.store import View
from drivers.frame import Image
from drivers.geometry import Floats, rotation, separation
from recognition.views import ObjectViews
from simulators.objects import Mesh, generated_object
from simulators.render import training_view
from simulators.scenes import Kind, make_scene

GROUP = 12  # objects that share scenes, and are sought in them together
SIDE = 224
STEPS = (9, 9, 18, 18, 18, 27)
SCENES: dict[Kind, int] = {"wild": 96, "strong": 24, "plain": 6, "crowded": 24}  # for each group


@dataclass(frozen=True)
class Truth:
    member: int  # of the group
    rotations: Floats  # all that look the same
    x: float
    y: float
    scale: float
    visible: float

    def turn_from(self, rotations: Floats) -> Floats:
        return separation(rotations[:, None], self.rotations).min(axis=1)


@dataclass(frozen=True)
class Group:
    shapes: list[dict[str, NDArray]]  # of each member, as `learn_shape` gives them
    appearances: list[NDArray[np.float16]]  # of each member's templates
    scenes: list[tuple[Kind, Image, list[Truth]]]


class Studio:
    """Stands in for a dataset: renders each view when it is asked for, through a camera with colours of its own."""

    def __init__(self, mesh: Mesh, rng: np.random.Generator) -> None:
        self._mesh, self._rng = mesh, rng
        unlike = rng.choice([0, 0, 0.5, 1])
        saturation = np.exp(unlike * rng.uniform(-0.4, 0.15))
        gains = np.exp(unlike * (rng.uniform(-0.5, 0.1) + rng.normal(0, 0.04, 3)))
        self._mixing = gains[:, None] * (saturation * np.eye(3) + (1 - saturation) / 3)
        self._blur = unlike * rng.uniform(0, 1)

    def read(self, view: View, *, min_side: int | None = None) -> Image:
        image, _ = training_view(
            self._mesh, view.azimuth, view.elevation, int(view.illumination), size=SIDE, noise=1.5, rng=self._rng
        )
        return np.asarray(cv2.GaussianBlur(cv2.transform(image, self._mixing), (3, 3), 0.1 + self._blur), np.uint8)

    def read_mask(self, view: View) -> None:
        return None

    def read_backdrop(self, view: View) -> None:
        return None

    def calibration(self, object: str) -> None:
        return None


def members(group: int) -> list[Mesh]:
    return [generated_object(group * GROUP + member) for member in range(GROUP)]


def training_views(group: int) -> Iterator[ObjectViews]:
    for member, mesh in enumerate(members(group)):
        rng = np.random.default_rng([group, member])
        step, lamps = rng.choice(STEPS), [[0, 1], [0], [2], [3]][rng.integers(4)]
        views = [
            View(0, mesh.name, float(azimuth), float(elevation), str(lamp), None, {}, SIDE, SIDE, None, "", None)
            for elevation in range(0, 91, step)
            for azimuth in range(0, 360, step)
            for lamp in lamps
        ]
        yield ObjectViews(Studio(mesh, rng), mesh.name, views)


def scenes(group: int) -> Iterator[tuple[Kind, Image, list[Truth]]]:
    meshes, rng = members(group), np.random.default_rng([group, GROUP])
    names = [mesh.name for mesh in meshes]
    for kind, count in SCENES.items():
        for number in range(count):
            shown = rng.choice(GROUP, 7, replace=False) if kind == "crowded" else [number % GROUP]
            camera = rng.choice([0.5, 1]) if kind == "crowded" else rng.choice([0, 0, 0.5, 1])
            scene = make_scene(kind, [meshes[index] for index in shown], rng, size=SIDE, camera=camera)
            truths = []
            for each in scene.truth:
                turns = np.arange(0, 360, {"none": 360, "half-turn": 180, "round": 5}[each.symmetry])
                alike = rotation(each.azimuth + turns, each.elevation, each.roll)
                truths.append(Truth(names.index(each.object), alike, each.x, each.y, each.scale, each.visible))
            yield kind, scene.image, truths
