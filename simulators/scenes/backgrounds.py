"""Generated stand-ins for photographs: regions of different materials, with edges and detail at every scale."""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.random import Generator

from simulators.patterns import (
    Size,
    blob,
    canvas,
    fill,
    fractal_noise,
    natural_colour,
    rectangle,
    small_print,
    stained,
)
from simulators.render.mesh import Singles
from viewsphere_core.frame import Image


def background(size: Size, rng: Generator) -> Singles:
    """A picture without any object in it, outdoors or in."""
    picture = desk_top(size, rng) if rng.random() < 0.2 else _collage(size, rng)
    return stained(picture, fractal_noise(size, rng, roughness=0.45), rng.uniform(0.04, 0.2)).astype(np.float32)


def desk_top(size: Size, rng: Generator) -> Image:
    """Seen from above: wood, cloth or laminate, with papers and cables."""
    picture = (_grain, _grain, _clouds, _stripes)[rng.integers(4)](size, rng)
    for _ in range(rng.integers(1, 7)):
        sheet = _paper((200, 280), rng)
        place = cv2.getRotationMatrix2D((100, 140), rng.uniform(0, 360), min(size) / 280 * rng.uniform(0.2, 0.5))
        place[:, 2] = place[:, 2] + rng.random(2) * size - (100, 140)
        cv2.warpAffine(sheet, place, size, picture, borderMode=cv2.BORDER_TRANSPARENT)
    for _ in range(rng.integers(4)):
        heading = rng.uniform(0, 7) + np.cumsum(rng.normal(0, 0.05, 60)).cumsum() / 4
        cable = rng.random(2) * size + np.cumsum([np.cos(heading), np.sin(heading)], axis=1).T * min(size) / 60
        shade = float(rng.choice([25, 25, 215]))
        cv2.polylines(picture, [cable.astype(np.int32)], False, (shade,) * 3, int(rng.integers(2, 5)), cv2.LINE_AA)
    return picture


def _collage(size: Size, rng: Generator) -> Image:
    """Materials that hide each other, along a ragged horizon or as large leaves."""
    picture = _material(size, rng)
    for _ in range(rng.integers(1, 5)):
        cover = np.zeros(size[::-1], np.uint8)
        if rng.random() < 0.4:
            ragged = rng.uniform(0.02, 0.3) * fractal_noise(size, rng, roughness=rng.uniform(0.45, 0.7))
            cover[ragged + np.linspace(0, 1, size[1])[:, None] > rng.uniform(0.4, 0.9)] = 255
        else:
            for _ in range(rng.integers(1, 6)):
                fill(cover, blob(rng.random(2) * size, min(size) * rng.uniform(0.08, 0.4), rng), 255)
        if rng.random() < 0.25:  # what lies behind is out of focus
            picture = np.asarray(cv2.GaussianBlur(picture, (0, 0), rng.uniform(1, 3)))
        share = np.asarray(cv2.blur(cover, (2, 2))).astype(np.float32) / 255
        picture = np.asarray(cv2.blendLinear(_material(size, rng), picture, share, 1 - share))
    return picture


def _material(size: Size, rng: Generator) -> Image:
    return _MATERIALS[rng.integers(len(_MATERIALS))](size, rng)


def _dead_leaves(size: Size, rng: Generator) -> Image:
    """Leaves whose number falls with the cube of their radius look alike at every scale, as photographs do."""
    palette = [natural_colour(rng) for _ in range(rng.integers(1, 6))]
    picture, smallest = canvas(size, 0.6 * palette[0]), min(size) * rng.uniform(0.015, 0.05)
    for radius in np.minimum(smallest / np.sqrt(1 - rng.random(260)), min(size) / 3):
        colour = palette[rng.integers(len(palette))] * rng.uniform(0.45, 1.35)
        fill(picture, blob(rng.random(2) * size, radius, rng), colour)
    return stained(picture, fractal_noise(size, rng, roughness=rng.uniform(0.8, 1.1)), rng.uniform(0.05, 0.25))


def _clouds(size: Size, rng: Generator) -> Image:
    """Sky, a wall or a gradient."""
    colour = natural_colour(rng)
    share = np.clip(0.5 + 0.3 * fractal_noise(size, rng, roughness=rng.uniform(0.25, 0.7)), 0, 1)
    other = (colour + natural_colour(rng)) / 2
    return np.asarray(cv2.blendLinear(canvas(size, colour), canvas(size, other), share, 1 - share))


def _rough(size: Size, rng: Generator) -> Image:
    """Foliage, gravel or rock."""
    noise = fractal_noise(size, rng, roughness=rng.uniform(0.8, 1.15))
    share = np.clip(0.5 + rng.uniform(0.3, 1.5) * fractal_noise(size, rng, roughness=0.9), 0, 1)
    colours = [canvas(size, natural_colour(rng)) for _ in range(2)]
    return stained(np.asarray(cv2.blendLinear(colours[0], colours[1], share, 1 - share)), noise, rng.uniform(0.1, 0.4))


def _grain(size: Size, rng: Generator) -> Image:
    """Wood, water, grass or fur."""
    noise = fractal_noise(size, rng, roughness=rng.uniform(0.85, 1.15), stretch=rng.uniform(3, 16))
    return _turned(stained(canvas(size, natural_colour(rng)), noise, rng.uniform(0.04, 0.3)), rng)


def _stripes(size: Size, rng: Generator) -> Image:
    """Planks, tiles, shelves or windows."""
    colour, regular = natural_colour(rng), rng.random() < 0.5
    picture, ink = canvas(size, colour), natural_colour(rng) if rng.random() < 0.5 else 0.5 * colour
    for lines in (picture, picture.swapaxes(0, 1))[: rng.integers(1, 3)]:
        pitch, duty = min(size) * rng.uniform(0.04, 0.3), rng.uniform(0.08, 0.5)
        for start in np.arange(0, len(lines), pitch):
            width = pitch * (duty if regular else rng.random())
            lines[int(start) : int(start + width) + 1] = ink if regular else (ink + natural_colour(rng)) / 2
    return stained(_turned(picture, rng), fractal_noise(size, rng, roughness=0.95), rng.uniform(0.02, 0.15))


def _paper(size: Size, rng: Generator) -> Image:
    """Text, a printed picture, or black squares as on a marker board."""
    width, height = size
    sheet, kind = canvas(size, rng.uniform(195, 240) * rng.uniform(0.96, 1.04, 3)), rng.random()
    if kind < 0.25:
        squares = np.kron(rng.random((10, 7)) < 0.45, np.ones((height // 12, width // 8), bool))
        sheet[height // 12 :, width // 16 :][: len(squares), : squares.shape[1]][squares] = 35
    elif kind < 0.5:
        sheet[: 2 * height // 3] = _rough((width, 2 * height // 3), rng)
        fill(sheet, rectangle(0, 0.75 * height, width, 0.1 * height), natural_colour(rng))
    else:
        small_print(sheet, (0.1 * width, 0.08 * height, 0.8 * width, 0.84 * height), 50, rng.uniform(10, 24), rng)
    return sheet


def _turned(picture: Image, rng: Generator) -> Image:
    """Often nearly level or upright, as most long edges in photographs are."""
    height, width = picture.shape[:2]
    angle = rng.choice([0, 90]) + rng.normal(0, 3) if rng.random() < 0.55 else rng.uniform(0, 180)
    turn = cv2.getRotationMatrix2D((width / 2, height / 2), angle, 1)
    return np.asarray(cv2.warpAffine(picture, turn, (width, height), borderMode=cv2.BORDER_REFLECT))


_MATERIALS: tuple[Callable[[Size, Generator], Image], ...] = (
    *(_dead_leaves, _clouds, _rough) * 2,
    *(_dead_leaves, _grain, _grain, _stripes),
)
