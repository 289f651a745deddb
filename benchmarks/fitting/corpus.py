"""Generated objects, their training views, and scenes that show them: all that the networks are fitted on."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from acquisition.store import View
from benchmarks.fitting.piles import Pile, main_colour, make_pile, worn
from recognition.learning import DenseConfig, learn_shape
from recognition.modelling.keyviews import key_view, without_colour
from recognition.modelling.views import ObjectViews
from recognition.proposal.templates.weights import appearance_on_rings
from simulators.objects import Mesh, generated_object
from simulators.render import training_view
from simulators.scenes import Kind, Scene, make_scene
from viewsphere_core.frame import Image
from viewsphere_core.geometry import Floats, rotation, separation

GROUP = 12  # objects that share scenes, and are sought in them together
LEAST_VISIBLE = 0.45  # of an object that ought to be found
SIDE = 224
STEPS = (9, 9, 18, 18, 18, 27)
SCENES = {  # for each group
    Pile((256, 256), 1, 7, (85, 220), (0, 0, 0, 0.5, 1)): 72,
    Pile((256, 256), 1, 5, None, (0, 0, 0, 0.5)): 24,
    Pile((352, 288), 6, 14, (48, 150), (0, 0.5, 1, 1)): 36,
}
DESK = Pile((640, 480), 8, 30, (45, 180), (0.5, 1, 1), standing=True)
OTHER_SCENES: dict[Kind, int] = {"plain": 4, "wild": 24, "crowded": 4}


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
    number: int
    shapes: list[dict[str, NDArray]]  # of each member, as `learn_shape` gives them
    appearances: list[NDArray[np.float16]]  # of each member's templates
    scenes: list[tuple[bool, Image, list[Truth]]]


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


def make_group(number: int) -> Group:
    shapes, appearances, config = [], [], DenseConfig(networks="")  # there are none yet
    grey = number % 8 == 6  # some cameras have no colour
    for views in training_views(number):
        keys = [key for lamps in views.poses(config.key_spacing) if (key := key_view(views, lamps))]
        keys = [key.in_grey() for key in keys] if grey else keys
        shapes.append(learn_shape(keys, np.full(2, (SIDE - 1) / 2), 1.0, config))
        appearances.append(
            np.array([appearance_on_rings(keys[index]) for index in shapes[-1]["template_views"]], np.float16)
        )
    shown = [(upright, without_colour(image) if grey else image, truths) for upright, image, truths in scenes(number)]
    return Group(number, shapes, appearances, shown)


def members(group: int) -> list[Mesh]:
    meshes = [generated_object(group * GROUP + member) for member in range(GROUP)]
    return (
        [worn(mesh, np.random.default_rng([group, member, 1])) for member, mesh in enumerate(meshes)]
        if group % 2
        else meshes
    )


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


def scenes(group: int) -> list[tuple[bool, Image, list[Truth]]]:
    """Each with whether its object is upright and at the trained size."""
    meshes, rng = members(group), np.random.default_rng([group, GROUP])
    colours = [main_colour(mesh) for mesh in meshes]
    made = [
        (pile.pixels is None, make_pile(pile, meshes, colours, SIDE, rng))
        for pile, count in SCENES.items()
        for _ in range(count)
    ]
    for kind, count in OTHER_SCENES.items():
        for _ in range(count):
            shown = [meshes[index] for index in rng.choice(GROUP, 7, replace=False)]
            made.append((kind == "plain", make_scene(kind, shown, rng, size=SIDE, camera=rng.choice([0, 0.5]))))
    return [(upright, scene.image, _truths(scene, meshes)) for upright, scene in made]


def desks(group: int, count: int) -> list[tuple[Image, list[Truth]]]:
    """Crowded scenes in which everything stands on one surface."""
    meshes, rng = members(group), np.random.default_rng([group, GROUP + 1])
    colours = [main_colour(mesh) for mesh in meshes]
    made = [make_pile(DESK, meshes, colours, SIDE, rng) for _ in range(count)]
    return [(scene.image, _truths(scene, meshes)) for scene in made]


def _truths(scene: Scene, meshes: list[Mesh]) -> list[Truth]:
    truths, names = [], [mesh.name for mesh in meshes]
    for each in scene.truth:
        turns = np.arange(0, 360, {"none": 360, "half-turn": 180, "round": 5}[each.symmetry])
        alike = rotation(each.azimuth + turns, each.elevation, each.roll)
        truths.append(Truth(names.index(each.object), alike, each.x, each.y, each.scale, each.visible))
    return truths
