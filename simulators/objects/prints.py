"""What is printed on packets and labels."""

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from simulators.objects.shapes import arc
from simulators.patterns import (
    Size,
    blob,
    canvas,
    fill,
    fractal_noise,
    ink_for,
    natural_colour,
    paint_colour,
    rectangle,
    small_print,
    stained,
    word,
    write,
)
from viewsphere_core.frame import Image

TEXELS_PER_MM = 1.6


class Brand:
    """One product's name and colours, from which all its panels are drawn. Sizes are millimetres."""

    def __init__(self, rng: Generator, name: str | None = None, colours: ArrayLike | None = None) -> None:
        self._rng = rng
        self.name = name or (str.upper, str.title)[rng.integers(2)](word(rng))
        if colours is None:
            ground = paint_colour(rng)
            colours = [ground, ink_for(ground, rng), paint_colour(rng)]
        self.ground, self.ink, self.accent = np.asarray(colours, np.float64)
        self._font = int(rng.integers(4))

    def front(self, width_mm: float, height_mm: float) -> Image:
        """A band, a picture or an emblem, the name and a slogan."""
        rng, panel = self._rng, self._blank(width_mm, height_mm)
        height, width = panel.shape[:2]
        x = np.linspace(0, width, 24)
        wave = height * (rng.uniform(0.5, 0.85) + rng.choice([0, 0.07]) * np.sin(x / width * 5 + rng.uniform(0, 6)))
        fill(panel, [*zip(x, wave, strict=True), (width, height), (0, height)], self.accent)
        centre = np.array([width * rng.uniform(0.38, 0.62), height * rng.uniform(0.68, 0.74)])
        (self._heap if rng.random() < 0.65 else self._emblem)(panel, centre, min(0.36 * width, 0.21 * height))
        top, tall = height * rng.uniform(0.07, 0.13), min(height * rng.uniform(0.14, 0.21), 0.3 * width)
        ink = self.ink
        if rng.random() < 0.45:
            fill(panel, arc((width / 2, top + tall / 2), (0.48 * width, 0.85 * tall), 0, 360, 40), self.ink)
            ink = self.ground
        write(panel, self.name, (0.13 * width, top, 0.74 * width, tall), ink, self._font, weight=5)
        slogan = f"{word(rng)} {word(rng)}"
        write(panel, slogan, (0.22 * width, top + 1.4 * tall, 0.56 * width, 0.4 * tall), self.ink, self._font + 1)
        amount = f"{rng.integers(2, 19) * 50} g"
        write(panel, amount, (0.06 * width, 0.9 * height, 0.22 * width, 0.06 * height), ink_for(self.accent, rng))
        return panel

    def side(self, width_mm: float, height_mm: float) -> Image:
        """The name, small print and a bar code."""
        rng, panel = self._rng, self._blank(width_mm, height_mm)
        height, width = panel.shape[:2]
        write(panel, self.name, (0.15 * width, 0.05 * height, 0.7 * width, 0.11 * height), self.ink, self._font, 5)
        ink = self.ink
        if rng.random() < 0.6:
            fill(panel, rectangle(0.08 * width, 0.2 * height, 0.84 * width, 0.52 * height), 235)
            ink = np.full(3, 30.0)
        small_print(panel, (0.13 * width, 0.23 * height, 0.74 * width, 0.48 * height), ink, rng.uniform(7, 12), rng)
        bars = panel[int(0.77 * height) : int(0.93 * height), int(0.25 * width) : int(0.75 * width)]
        bars[:] = 238
        bars[2:-2, 3:-3] = np.repeat(rng.choice([25, 238], width), 2)[: bars[:, 3:-3].shape[1], None]
        return panel

    def flap(self, width_mm: float, height_mm: float) -> Image:
        panel = self._blank(width_mm, height_mm)
        height, width = panel.shape[:2]
        fill(panel, rectangle(0, 0.8 * height, width, height), self.accent)
        write(panel, self.name, (0.2 * width, 0.25 * height, 0.6 * width, 0.4 * height), self.ink, self._font, 5)
        return panel

    def wrapper(self, girth_mm: float, height_mm: float) -> Image:
        """A label that goes all the way round, with its front in the middle."""
        panels = [(self.side, 0.22), (self.front, 0.32), (self.side, 0.18), (self.front, 0.28)]
        label = np.hstack([draw(share * girth_mm, height_mm) for draw, share in panels])
        return np.roll(label, int(0.12 * label.shape[1]), axis=1)

    def carton(self, width: float, depth: float, height: float) -> list[Image]:
        """Six panels, in the order that `shapes.box` takes."""
        back = self.front if self._rng.random() < 0.5 else self.side
        sides = [self.side(depth, height), self.side(depth, height)]
        return [self.front(width, height), back(width, height), *sides, *[self.flap(width, depth)] * 2]

    def _blank(self, width_mm: float, height_mm: float) -> Image:
        return canvas((max(int(width_mm * TEXELS_PER_MM), 16), max(int(height_mm * TEXELS_PER_MM), 16)), self.ground)

    def _heap(self, panel: Image, centre: ArrayLike, radius: float) -> None:
        """Like a photograph of food: shaded pieces of a few colours on a plate."""
        rng = self._rng
        fill(panel, arc((0, 0), (1.15 * radius, radius), 0, 360, 40) + np.asarray(centre), 232)
        colours, size = [paint_colour(rng), natural_colour(rng), self.accent], rng.uniform(0.15, 0.4) * radius
        for _ in range(int(3 * (radius / size) ** 1.5)):
            middle = np.asarray(centre) + rng.uniform(-0.62, 0.62, 2) * radius
            piece, colour = blob((0, 0), size, rng), colours[rng.integers(3)] * rng.uniform(0.75, 1)
            for shrink, light in ((1.0, 0.55), (0.85, 0.9), (0.45, 1.1)):
                fill(panel, middle + shrink * piece - (1 - shrink) * size / 3, np.minimum(light * colour, 255))

    def _emblem(self, panel: Image, centre: ArrayLike, radius: float) -> None:
        points = int(self._rng.integers(4, 12))
        star = arc((0, 0), (radius, radius), -90, 270, 2 * points + 1)
        star[1::2] *= self._rng.uniform(0.5, 0.85)
        fill(panel, star + np.asarray(centre), self.ink)
        fill(panel, arc((0, 0), (0.42 * radius, 0.42 * radius), 0, 360, 30) + np.asarray(centre), self.ground)
        write(panel, self.name[0], (*(np.asarray(centre) - radius / 4), radius / 2, radius / 2), self.ink, weight=5)


def decoration(size: Size, rng: Generator) -> Image:
    """Stripes, checks or spots, as on crockery and toys."""
    ground = paint_colour(rng)
    picture, ink, count = canvas(size, ground), ink_for(ground, rng), int(rng.integers(2, 7))
    rows, columns = (np.arange(side) * 2 * count // side % 2 == 0 for side in size[::-1])
    match rng.integers(4):
        case 0:
            picture[rows] = ink
        case 1:
            picture[:, columns] = ink
        case 2:
            picture[rows[:, None] ^ columns] = ink
        case _:
            for _ in range(6 * count):
                fill(picture, blob(rng.random(2) * size, size[1] / (2 + 2 * count), rng), ink)
    return np.asarray(cv2.GaussianBlur(picture, (0, 0), 0.7))


def mottle(rng: Generator, amount: float) -> Image:
    """Nearly white: the faint unevenness of a surface of one colour."""
    return stained(canvas((128, 128), 255 / (1 + 2 * amount)), fractal_noise((128, 128), rng, roughness=0.85), amount)
