"""What real captures have round their object: a cloth, a desk or a room, a wooden turntable, and a hand."""

from dataclasses import replace
from functools import cache, lru_cache

import cv2
import numpy as np
from numpy.random import Generator

from simulators.objects.shapes import ball, combine, lathe, tube
from simulators.patterns import canvas, fractal_noise, natural_colour, stained
from simulators.render import Light, Mesh, Viewpoint, render, shadow
from simulators.render.mesh import Singles
from simulators.scenes.backgrounds import background, desk_top
from simulators.scenes.stage import stranger
from simulators.settings import Scenery
from viewsphere_core.frame import Image

DISC_RADIUS_MM, DISC_HEIGHT_MM = 118.0, 9.0
_WALL_MM = 330.0  # behind the pivot
_TEXELS = (768, 768)  # a millimetre each, mirrored beyond
_SKIN = (125, 155, 210)


def scenery(kind: Scenery, viewpoint: Viewpoint, table_height_mm: float, light: Light, seed: int) -> Singles:
    """The desk under the turntable and the wall behind it, with a room's things standing between."""
    floor = table_height_mm - DISC_HEIGHT_MM
    eye = -np.array(viewpoint.translation) @ viewpoint.rotation
    pixels = np.indices(viewpoint.size[::-1], float)[::-1].reshape(2, -1).T
    rays = (viewpoint.intrinsics.rays(pixels) @ viewpoint.rotation).reshape(*viewpoint.size[::-1], 3)
    to_desk, to_wall = (eye[2] - floor) / (-rays[..., 2]).clip(1e-6), (_WALL_MM - eye[1]) / rays[..., 1].clip(1e-6)
    places = (eye + rays * np.minimum(to_desk, to_wall)[..., None] + _TEXELS[0] / 2).astype(np.float32)
    desk, wall = (
        cv2.remap(texture, places[..., 0], places[..., axis], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
        for texture, axis in zip(_desk_and_wall(kind, seed), (1, 2), strict=True)
    )
    scene = np.where((to_desk < to_wall)[..., None], desk, 0.85 * wall).astype(np.float32)
    scene *= (0.8 * light.diffuse + light.ambient) * light.colour[1]
    rng = np.random.default_rng(seed)
    for bearing in np.radians([15, 165, 50, 130, 95]) if kind == "room" else ():
        thing = stranger(rng).fitted(rng.uniform(110, 190))
        thing = thing.moved((235 * np.cos(bearing), 235 * np.sin(bearing), floor - thing.base))
        shadow(thing, viewpoint, light, darkness=0.3).lay_over(scene)
        render(thing, viewpoint, [light]).lay_over(scene)
    return scene


def disc(colour: np.ndarray) -> Mesh:
    """A turntable with its top at z = 0."""
    profile = [(DISC_RADIUS_MM, -DISC_HEIGHT_MM), (DISC_RADIUS_MM, -1), (DISC_RADIUS_MM - 1, 0), (0, 0)]
    return replace(lathe(profile, colour, segments=96), gloss=0.0)


@cache
def wooden_disc() -> Mesh:
    plain = disc(np.full(3, 255.0))
    grain = fractal_noise((256, 256), np.random.default_rng(0), roughness=1.0, stretch=12)
    texture = stained(canvas((256, 256), (95, 145, 190)), grain, 0.16)
    return replace(plain, texture=texture, uv=0.5 + plain.vertices[:, :2] / (2 * DISC_RADIUS_MM))


def hand(rng: Generator) -> Mesh:
    """Fingertips on the rim of a disc whose top is at z = 0, from the left or the right."""
    return _hand().moved((DISC_RADIUS_MM, 0, 0)).moved(turn=(0, 0, rng.choice([0, 180]) + rng.uniform(-45, 45)))


@cache
def _hand() -> Mesh:
    finger = [(-14, 7), (-6, 17), (12, 30), (34, 37), (60, 36)]
    parts = [
        tube(finger, (6, 8.5, 9.5), _SKIN).moved((back, side, 0))
        for back, side in ((9, -28), (0, -9), (2, 10), (13, 28))
    ]
    palm, arm = ball((55, 43, 19), _SKIN).moved((90, 0, 34)), tube([(120, 34), (200, 42), (400, 70)], (25, 38), _SKIN)
    return replace(combine([*parts, palm, arm]), gloss=0.04)


@lru_cache(maxsize=2)
def _desk_and_wall(kind: Scenery, seed: int) -> tuple[Image, Image]:
    rng = np.random.default_rng(seed)
    if kind == "cloth":
        colour = natural_colour(rng)
        return _creased(colour, rng), _creased(colour, rng)
    if kind == "room":
        return desk_top(_TEXELS, rng), background(_TEXELS, rng).clip(0, 255).astype(np.uint8)
    desk, wall = natural_colour(rng), rng.uniform(190, 235) * rng.uniform(0.94, 1.06, 3)
    unevenly = fractal_noise(_TEXELS, rng, roughness=0.4)
    return stained(canvas(_TEXELS, desk), unevenly, 0.04), stained(canvas(_TEXELS, wall), unevenly.T, 0.03)


def _creased(colour: np.ndarray, rng: Generator) -> Image:
    """Lit from one side, with ridges where a smooth noise crosses zero."""
    height = sum(abs(fractal_noise(_TEXELS, rng, roughness=0.3, stretch=stretch)) for stretch in (1, 4))
    slope = cv2.Sobel(cv2.GaussianBlur(np.asarray(height), (0, 0), 1.5), -1, 1, 0) + np.gradient(height, axis=0) * 8
    return stained(canvas(_TEXELS, colour), slope / slope.std(), 0.16)
