"""Scenes made to be hard: objects heaped among strangers of their own colour, and never quite as they were trained."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.random import Generator

from simulators.objects import Mesh
from simulators.patterns import fractal_noise
from simulators.render import Layer, Light, expose, other_camera, render, training_view
from simulators.scenes import Scene, background
from simulators.scenes.backgrounds import desk_top
from simulators.scenes.stage import Pose, Stage, room_light, stranger
from viewsphere_core.geometry import angles, facing, rotation


@dataclass(frozen=True)
class Pile:
    size: tuple[int, int]
    known: int
    strangers: int
    pixels: tuple[float, float] | None  # the objects' diameters; None for upright and at the trained size
    roughness: tuple[float, ...]  # to choose from: 0 is the rig's own camera and object, 1 a rough likeness
    standing: bool = False  # all on one surface, and the known objects at about one scale


def main_colour(mesh: Mesh) -> np.ndarray:
    image, coverage = training_view(mesh, 30, 35, 3, size=48)
    pixels = image[coverage > 0.5 * coverage.max()].astype(np.float64)
    return 1.15 * pixels[(np.linalg.norm(pixels[:, None] - pixels, axis=2) < 30).sum(axis=1).argmax()]


def make_pile(pile: Pile, meshes: Sequence[Mesh], colours: Sequence[np.ndarray], side: int, rng: Generator) -> Scene:
    """Some of the meshes, trained on pictures of `side` pixels, among strangers of which a third have their colours."""
    rough, size = rng.choice(pile.roughness), np.array(pile.size)
    ground = desk_top((2 * pile.size[0], 2 * pile.size[1]), rng) if rng.random() < 0.35 else None
    stage = Stage(background(pile.size, rng) if ground is None else cv2.pyrDown(ground).astype(np.float32), side)
    key = room_light(rng, 0.5, 0.15) if pile.pixels else room_light(rng, 0.3, 0.06)
    above = Light(tuple(rng.normal(0, 0.7, 3) - (0, 1, 0.3)), rough * rng.uniform(0, 0.45), 0.0)
    lights = [replace(key, ambient=key.ambient * (1 - rough * rng.uniform(0, 0.5))), above]
    shown = rng.choice(len(meshes), pile.known, replace=False)
    things = [(meshes[index], True, rng.uniform(0.45, 1) if pile.pixels else 2.0) for index in shown]
    for _ in range(pile.strangers):
        mesh = stranger(rng)
        if rng.random() < 0.35:
            mesh = _repainted(mesh, colours[int(rng.choice(shown if rng.random() < 0.3 else len(colours)))], rng)
        things.append((mesh, False, rng.random()))
    surface, usual_scale = rotation(0, rng.uniform(25, 70), rng.normal(0, 15)), rng.uniform(0.3, 0.6)
    throw = rng.normal(0, 4, 2)
    for mesh, known, depth in sorted(things, key=lambda thing: thing[2]):
        x, y = size * (0.5 + rng.uniform(-1, 1, 2) * ((0.2 if pile.known == 1 else 0.38) if known else 0.48))
        if known and not pile.pixels:
            roll, scale = 0.0, 1.0
        else:
            low, high = pile.pixels or (80, 180)
            smaller = 0.7 if not known and depth > 0.6 else 1  # so that what lies in front seldom hides all
            roll, scale = (
                rng.uniform(-180, 180),
                stage.scale_for(mesh, smaller * np.exp(rng.uniform(*np.log((low, high))))),
            )
        pose = Pose(rng.uniform(0, 360), rng.uniform(3, 87), x, y, roll, scale)
        if pile.standing:
            _, elevation, roll = angles(facing(np.array([*((x, y) - size / 2), 0.9 * size[0]])) @ surface)
            scale = usual_scale * np.exp(0.5 * (y / size[1] - 0.5) + rng.normal(0, 0.08)) if known else scale
            pose = replace(pose, elevation=elevation, roll=roll, scale=scale)
        layer = _roughened(
            render(_bent(mesh, rough, rng) if known else mesh, stage.viewpoint(pose), lights), rough, rng
        )
        _shade(stage, layer, throw, rough * rng.uniform(0, 0.55))
        stage.place(layer, mesh if known else None, pose)
    image = expose(stage.picture, rng, rng.uniform(1.5, 5), rng.uniform(0.3, 0.8))
    return Scene(other_camera(image, rng, max(rough, 0.05)), stage.truth())


def worn(mesh: Mesh, rng: Generator) -> Mesh:
    """With the grain, stains and streaks that real things have, and which tell their sides apart."""
    texture = np.full((256, 256, 3), 255, np.uint8) if mesh.texture is None else mesh.texture
    noise = fractal_noise(texture.shape[1::-1], rng, roughness=rng.uniform(0.7, 1.1), stretch=rng.choice([1, 1, 4]))
    shade = np.exp(rng.uniform(0.03, 0.2) * (noise - 0.5))[..., None]
    return replace(mesh, texture=np.minimum(texture * shade, 255).astype(np.uint8))


def _repainted(mesh: Mesh, colour: np.ndarray, rng: Generator) -> Mesh:
    paint = np.clip(colour * np.exp(rng.normal(0, 0.15) + rng.normal(0, 0.05, 3)), 0, 255)
    plain = replace(mesh, colours=paint * (1 + 0.03 * rng.normal(size=(len(mesh.colours), 1))), texture=None)
    return worn(plain, rng) if rng.random() < 0.5 else plain


def _bent(mesh: Mesh, rough: float, rng: Generator) -> Mesh:
    """Another copy of a product, or the same one seen past the errors of its masks and shape."""
    if not rough:
        return mesh
    waves = np.sin(mesh.vertices @ rng.normal(0, 0.03, (3, 4)) + rng.uniform(0, 7, 4))
    bent = replace(mesh, vertices=mesh.vertices + waves @ rng.normal(0, 0.9 * rough, (4, 3)))
    return replace(bent, gloss=mesh.gloss * rng.uniform(1 - rough, 1) + rough * 0.4 * rng.random() ** 2)


def _roughened(layer: Layer, rough: float, rng: Generator) -> Layer:
    """Uneven light, wear, and colours as another camera sees this paint."""
    if not rough or min(layer.coverage.shape) < 8:
        return layer
    size = layer.coverage.shape[1], layer.coverage.shape[0]
    saturation = np.exp(rough * rng.normal(0.05, 0.18))
    mixing = np.exp(rough * (rng.normal(0, 0.15) + rng.normal(0, 0.06, (3, 1)))) * (
        saturation * np.eye(3) + (1 - saturation) / 3
    )
    uneven = np.exp(rough * rng.uniform(0.03, 0.2) * fractal_noise(size, rng, roughness=rng.uniform(0.4, 0.75)))
    colour = np.maximum(cv2.transform(layer.colour, mixing), 0) * uneven[..., None]
    return replace(layer, colour=colour.astype(np.float32))


def _shade(stage: Stage, layer: Layer, throw: np.ndarray, darkness: float) -> None:
    if darkness:
        thrown = cv2.warpAffine(layer.full_coverage(stage.size), np.column_stack([np.eye(2), throw]), stage.size)
        stage.picture *= (1 - darkness * cv2.blur(cv2.blur(thrown, (7, 7)), (7, 7)))[..., None]
