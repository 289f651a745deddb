"""Scenes made to be hard: objects heaped among look-alikes, in harsh light, and never quite as they were taught."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.random import Generator

from simulators.objects.lookalikes import bent, repainted, twin
from simulators.patterns import Size, fractal_noise
from simulators.render import Layer, Light, Mesh, render
from simulators.render.flaws import cheap_camera, colour_change, self_shadowed
from simulators.render.mesh import Singles
from simulators.scenes.backgrounds import background, desk_top
from simulators.scenes.stage import Placement, Scene, Stage, room_light, stranger
from viewsphere_core.frame import Image
from viewsphere_core.geometry import Floats

TWIN = "twin of "  # before a look-alike's name in the truth
_PLAINLY_OTHER = 0.04  # the share of a twin's pixels that must differ strongly from its original's


@dataclass(frozen=True)
class Heap:
    size: Size
    known: int
    strangers: int
    pixels: tuple[float, float] | None  # the objects' diameters; None for upright and at the trained size
    roughness: tuple[float, ...]  # to choose from: 0 is the rig's own camera and object, 1 a rough likeness


@dataclass(frozen=True)
class Cast:
    meshes: Sequence[Mesh]
    colours: Sequence[Floats]  # the main one of each, which a third of the strangers take
    training_size: int
    lowest: float = 3.0  # elevation
    photographs: Sequence[Image] = ()  # for some of the backgrounds


def make_heap(heap: Heap, cast: Cast, rng: Generator) -> Scene:
    rough, size = float(rng.choice(heap.roughness)), np.array(heap.size)
    stage, lights = Stage(_ground(heap.size, cast.photographs, rng), cast.training_size), _lights(rough, rng)
    shown = rng.choice(len(cast.meshes), heap.known)
    things = [(cast.meshes[index], True, rng.uniform(0.35, 1) if heap.pixels else 2.0) for index in shown]
    for _ in range(heap.strangers):
        mesh = stranger(rng, 400)
        if rng.random() < 0.35:
            mesh = repainted(
                mesh, cast.colours[int(rng.choice(shown if rng.random() < 0.5 else len(cast.meshes)))], rng
            )
        things.append((mesh, False, rng.random()))
    throw = -4 * np.array(lights[0].direction[:2]) + rng.normal(0, 2, 2)
    for mesh, known, depth in sorted(things, key=lambda thing: thing[2]):
        x, y = size * (0.5 + rng.uniform(-1, 1, 2) * (0.2 if known and heap.known == 1 else 0.47))
        roll, scale = 0.0, 1.0
        if heap.pixels or not known:
            smaller = 0.7 if not known and depth > 0.6 else 1  # so that what lies in front seldom hides all
            roll = rng.uniform(-180, 180)
            scale = stage.scale_for(mesh, smaller * np.exp(rng.uniform(*np.log(heap.pixels or (80, 180)))))
        elevation = np.degrees(np.arcsin(rng.uniform(np.sin(np.radians(cast.lowest if known else -20)), 1)))
        place = Placement(rng.uniform(0, 360), elevation, x, y, roll, scale)
        viewpoint = stage.viewpoint(place)
        real = replace(bent(mesh, 0.5 * rough, rng), gloss=0.7 * rng.random() ** 2) if known and rough else mesh
        layer = render(real, viewpoint, lights)
        if known and rng.random() < 0.15 and layer.coverage.any():
            other = render(twin(real, rng), viewpoint, lights)
            if _plainly_other(layer, other, stage.size):
                layer, mesh = other, mesh.named(TWIN + mesh.name)
        if rough:
            shadow, occlusion = rough * rng.uniform(0, 0.7, 2)
            layer = _roughened(self_shadowed(layer, lights[0], viewpoint.intrinsics.fx, shadow, occlusion), rough, rng)
            _throw_shadow(stage, layer, throw * scale * 3, rough * rng.uniform(0, 0.7))
        stage.place(layer, mesh if known else None, place)
    if rng.random() < 0.3 * rough:  # the shadows of things outside the picture
        dapple = np.clip(rng.uniform(1, 8) * fractal_noise(heap.size, rng, roughness=0.45), 0, 1)
        stage.picture *= (1 - rng.uniform(0.2, 0.55) * dapple)[..., None]
    return Scene(cheap_camera(stage.picture, rng, rough), stage.truth())


def _ground(size: Size, photographs: Sequence[Image], rng: Generator) -> Singles:
    kind = rng.random()
    if kind < 0.3 and photographs:
        photograph = photographs[int(rng.integers(len(photographs)))]
        middle = rng.random(2) * photograph.shape[1::-1]
        move: Floats = np.asarray(cv2.getRotationMatrix2D(tuple(middle), rng.uniform(0, 360), rng.uniform(0.55, 1.3)))
        move[:, 2] += np.divide(size, 2) - middle
        picture = cv2.warpAffine(photograph, move, size, borderMode=cv2.BORDER_REFLECT).astype(np.float32)
        change = colour_change(rng.uniform(0, 360), rng.uniform(0.4, 1.2), np.exp(rng.normal(0, 0.15, 3)))
        return np.maximum(cv2.transform(picture, change), 0)
    if kind < 0.6:
        return cv2.pyrDown(desk_top((2 * size[0], 2 * size[1]), rng)).astype(np.float32)
    return background(size, rng)


def _lights(rough: float, rng: Generator) -> list[Light]:
    """Mild light from near the camera, or at full roughness hard light from any side, and a second lamp."""
    key = room_light(rng, 0.35, 0.12)
    direction = np.add(key.direction, rough * (rng.normal(0, 0.8, 3) + np.array([0, 0, 0.3])))
    key = replace(key, direction=tuple(direction), ambient=key.ambient * (1 + rough * rng.uniform(-0.5, 0.6)))
    colour = tuple(np.exp(rng.normal(0, 0.12, 3)))
    return [key, Light(tuple(rng.normal(0, 0.8, 3) - (0, 0, 0.6)), rough * rng.uniform(0, 0.5), 0.0, colour)]


def _plainly_other(layer: Layer, other: Layer, size: Size) -> bool:
    pictures = np.full((2, size[1], size[0], 3), 30, np.float32)
    for each, picture in zip((layer, other), pictures, strict=True):
        each.lay_over(picture)
    both = (layer.full_coverage(size) * other.full_coverage(size)) > 0.9
    if both.sum() < 0.7 * layer.coverage.sum():  # a mirror image of another outline is just another pose
        return False
    change = np.log((pictures[0][both] + 25) / (pictures[1][both] + 25))
    strong = (np.ptp(change, axis=1) > 0.6) | (abs(change.mean(axis=1) - np.median(change)) > 0.45)
    return bool(strong.mean() > _PLAINLY_OTHER)


def _roughened(layer: Layer, rough: float, rng: Generator) -> Layer:
    """Uneven light, light thrown back by its neighbours, and colours as another camera sees this paint."""
    if min(layer.coverage.shape) < 8:
        return layer
    size = layer.coverage.shape[1], layer.coverage.shape[0]
    gains = np.exp(rough * (rng.normal(0, 0.18) + rng.normal(0, 0.06, 3)))
    change = colour_change(rough * rng.normal(0, 5), np.exp(rough * rng.normal(0.03, 0.18)), gains)
    noise = fractal_noise(size, rng, roughness=rng.uniform(0.4, 0.75))[..., None]
    uneven = np.exp(rough * noise * (rng.uniform(0.02, 0.18) + rng.normal(0, 0.03, 3)))
    return replace(layer, colour=(np.maximum(cv2.transform(layer.colour, change), 0) * uneven).astype(np.float32))


def _throw_shadow(stage: Stage, layer: Layer, throw: Floats, darkness: float) -> None:
    thrown = cv2.warpAffine(layer.full_coverage(stage.size), np.column_stack([np.eye(2), throw]), stage.size)
    stage.picture *= (1 - darkness * cv2.blur(cv2.blur(thrown, (7, 7)), (7, 7)))[..., None]
