"""Single query pictures, from the papers' three kinds of background to a crowded desk."""

import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Literal, get_args

import cv2
import numpy as np
from numpy.random import Generator

from simulators.render import Layer, Light, Mesh, expose, filled, other_camera, render
from simulators.scenes.backgrounds import background
from simulators.scenes.desk import crowded_desk
from simulators.scenes.stage import Placement, Scene, Stage, room_light, stranger

Kind = Literal["plain", "weak", "strong", "wild", "absent", "crowded"]
KINDS: tuple[Kind, ...] = get_args(Kind)
_MOST_ON_A_DESK = 6


def make_scene(
    kind: Kind,
    objects: Sequence[Mesh],
    rng: Generator,
    *,
    size: int = 256,
    camera: float = 0.0,
    elevations: tuple[float, float] = (5.0, 85.0),
) -> Scene:
    """One picture for a model trained on `size`-pixel views. `camera`, 0 to 1, is how unlike the rig's camera it is.

    plain, weak, strong: the first object, upright and at the trained size, on a dark backdrop, on a background, or
    among strangers too. wild: also any roll, 0.6 to 1.2 times the size, coloured light, and up to 35% hidden.
    absent: strangers only. crowded: all the objects on a 640 x 480 desk, whose camera sets their elevations.
    """
    if kind == "crowded":
        stage = crowded_desk(objects, (640, 480), size, rng)
        truth = stage.truth(tolerance_share=0.2)
    else:
        stage = _one_object(kind, objects, size, elevations, rng)
        truth = stage.truth()
    image = expose(stage.picture, rng, *((5.0, 0.8) if kind == "wild" else (3.0, 0.5)))
    return Scene(other_camera(image, rng, camera) if camera else image, truth)


def make_scenes(
    kind: Kind,
    objects: Sequence[Mesh],
    count: int,
    *,
    seed: int = 0,
    size: int = 256,
    camera: float = 0.0,
    elevations: tuple[float, float] = (5.0, 85.0),
) -> Iterator[Scene]:
    """Scenes in which the objects take turns. A scene depends only on the seed, the kind and its number."""
    shown = min(len(objects), _MOST_ON_A_DESK if kind == "crowded" else 1)
    for number in range(count):
        chosen = [objects[(number * shown + k) % len(objects)] for k in range(shown)]
        rng = np.random.default_rng([seed, KINDS.index(kind), number])
        yield make_scene(kind, chosen, rng, size=size, camera=camera, elevations=elevations)


def write_scenes(folder: Path, scenes: Iterable[Scene]) -> list[Path]:
    """Write a test folder, as `viewsphere evaluate` reads it: the pictures and their truth.json."""
    folder.mkdir(parents=True, exist_ok=True)
    truth = {}
    for number, scene in enumerate(scenes):
        path = folder / f"{number:04}.png"
        path.write_bytes(cv2.imencode(path.suffix, scene.image)[1].tobytes())
        truth[path.name] = [instance.as_json() for instance in scene.truth]
    (folder / "truth.json").write_text(json.dumps(truth, indent=1), encoding="utf-8")
    return [folder / file for file in truth]


def _one_object(
    kind: Kind, objects: Sequence[Mesh], size: int, elevations: tuple[float, float], rng: Generator
) -> Stage:
    wild, middle = kind == "wild", (size - 1) / 2
    stage = Stage(filled((size, size), 10) if kind == "plain" else background((size, size), rng), size)
    lights = [room_light(rng, 0.5, 0.15) if wild else room_light(rng, 0.25, 0.05)]
    if kind not in ("plain", "weak"):
        for _ in range(rng.integers(3, 7)):
            pose = _pose_near(middle, middle, 0.43 * size, rng.uniform(0.5, 0.95), rng, any_roll=wild)
            stage.add(stranger(rng), pose, lights)
    if kind != "absent":
        scale = rng.uniform(0.6, 1.2) if wild else 1.0
        pose = _pose_near(middle, middle, 0.14 * size, scale, rng, any_roll=wild, elevations=elevations)
        layer = stage.add(objects[0], pose, lights, known=True)
        if wild:
            _hide_part(stage, layer, pose, lights, rng)
    return stage


def _pose_near(
    x: float,
    y: float,
    reach: float,
    scale: float,
    rng: Generator,
    *,
    any_roll: bool,
    elevations: tuple[float, float] = (5.0, 85.0),
) -> Placement:
    right, down = rng.uniform(-reach, reach, 2)
    roll = rng.uniform(-180, 180) if any_roll else 0.0
    return Placement(rng.uniform(0, 360), rng.uniform(*elevations), x + right, y + down, roll, scale)


def _hide_part(stage: Stage, target: Layer, pose: Placement, lights: list[Light], rng: Generator) -> None:
    for _ in range(12):
        place = _pose_near(pose.x, pose.y, 0.33 * stage.training_size, rng.uniform(0.4, 0.7), rng, any_roll=True)
        layer = render(stranger(rng), stage.viewpoint(place), lights)
        hidden = (layer.full_coverage(stage.size)[target.window] * target.coverage).sum() / target.coverage.sum()
        if 0.08 < hidden < 0.35:
            stage.cover(layer)
            return
