"""Colours, noise and lettering, from which the objects' prints and the scenes' backgrounds are drawn."""

import colorsys

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from simulators.render.mesh import Singles
from viewsphere_core.frame import Image
from viewsphere_core.geometry import Floats

Size = tuple[int, int]  # width, height
_FONTS = (cv2.FONT_HERSHEY_SIMPLEX, cv2.FONT_HERSHEY_DUPLEX, cv2.FONT_HERSHEY_TRIPLEX, cv2.FONT_HERSHEY_SCRIPT_COMPLEX)
_PAINT_HUES = (0, 0, 8, 22, 35, 50, 55, 95, 135, 175, 205, 220, 230, 275, 335, 350)
_NATURAL_HUES = (15, 25, 30, 35, 40, 45, 60, 80, 100, 205, 215)


def paint_colour(rng: Generator) -> Floats:
    """Of a made thing: a third are white, grey or black."""
    if rng.random() < 0.33:
        return rng.choice([28, 45, 110, 170, 220, 238]) * rng.uniform(0.95, 1.05, 3)
    return _colour(rng.choice(_PAINT_HUES) + rng.normal(0, 7), rng.uniform(0.3, 0.92), rng.uniform(0.42, 0.95))


def natural_colour(rng: Generator) -> Floats:
    """Of a photograph: mostly muted earth, leaf and sky, and now and then vivid."""
    if rng.random() < 0.12:
        return paint_colour(rng)
    return _colour(rng.choice(_NATURAL_HUES) + rng.normal(0, 10), rng.beta(1.4, 3.4), 0.05 + 0.92 * rng.beta(2, 2))


def _colour(hue: float, saturation: float, value: float) -> Floats:
    return 255 * np.array(colorsys.hsv_to_rgb(hue / 360 % 1, saturation, value)[::-1])


def ink_for(ground: ArrayLike, rng: Generator) -> Floats:
    """A paint that can be read on this ground."""
    return max((paint_colour(rng) for _ in range(3)), key=lambda ink: abs(ink.mean() - np.mean(np.asarray(ground))))


def canvas(size: Size, colour: ArrayLike) -> Image:
    return np.repeat(np.full((1, size[0], 3), colour).astype(np.uint8), size[1], axis=0)


def fractal_noise(size: Size, rng: Generator, *, roughness: float = 0.7, stretch: float = 1.0) -> Singles:
    """Noise of every scale with unit spread. Each octave is `roughness` times as strong as the coarser one."""
    noise, power = np.zeros((2, 2), np.float32), 0.0
    for number, octave in enumerate(range(max(int(np.log2(max(size))) - 2, 0), -1, -1)):
        shape = (max(size[1] >> octave, 2), max(int(size[0] / stretch) >> octave, 2))
        noise = np.asarray(cv2.resize(noise, shape[::-1], interpolation=cv2.INTER_CUBIC))
        noise += (rng.random(shape, np.float32) - 0.5) * (12**0.5 * roughness**number)
        power += roughness ** (2 * number)
    return np.asarray(cv2.resize(noise, size)) / power**0.5


def stained(picture: Image, noise: Singles, amount: float) -> Image:
    """Brightened and darkened by the noise."""
    return np.asarray(cv2.multiply(picture, cv2.merge([1 + float(amount) * noise] * 3), dtype=cv2.CV_8U))


def blob(centre: ArrayLike, radius: float, rng: Generator) -> Floats:
    """The outline of a random leaf: round, ragged, angular or long."""
    corners = (3, 4, 4, 5, 12, 20, 20, 28)[rng.integers(8)]
    angle = (np.arange(corners) + 0.5) * (2 * np.pi / corners)
    lobes, phase, ragged, thin, turn = rng.random(5)
    reach = 1 + 0.3 * ragged * np.sin(int(2 + 3 * lobes) * angle + 6 * phase) + 0.3 * ragged**3 * rng.random(corners)
    points = radius * reach * (np.cos(angle) + 1j * np.sin(angle) * (1 - 0.92 * thin**2)) * np.exp(7j * turn)
    return np.column_stack([points.real, points.imag]) + np.asarray(centre)


def fill(picture: Image, outline: ArrayLike, colour: ArrayLike) -> None:
    corners = (np.asarray(outline) * 16).astype(np.int32)
    cv2.fillPoly(picture, [corners], np.broadcast_to(colour, 3).tolist(), cv2.LINE_AA, 4)


def rectangle(left: float, top: float, width: float, height: float) -> Floats:
    return np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * (width, height) + (left, top)


def word(rng: Generator) -> str:
    letters = "".join("bcdfghklmnprstvwz"[c] + "aeiou"[v] for c, v in rng.integers((17, 5), size=(4, 2)))
    return letters[rng.integers(2) : rng.integers(4, 9)]


def write(picture: Image, text: str, area: ArrayLike, colour: ArrayLike, font: int = 1, weight: int = 3) -> None:
    """Stretch one line of text over the area: left, top, width, height."""
    left, top, width, height = np.asarray(area).astype(int)
    target = picture[max(top, 0) : max(top + height, 0), max(left, 0) : max(left + width, 0)]
    if target.size == 0:
        return
    (length, rise), drop = cv2.getTextSize(text, _FONTS[font % len(_FONTS)], 1.5, weight)
    letters = np.zeros((rise + drop + 8, length + 8), np.uint8)
    cv2.putText(letters, text, (4, rise + 4), _FONTS[font % len(_FONTS)], 1.5, 255, weight, cv2.LINE_AA)
    x, y, length, rise = cv2.boundingRect(letters)
    inked = cv2.resize(letters[y : y + rise, x : x + length], target.shape[1::-1], interpolation=cv2.INTER_AREA)
    share = inked.astype(np.float32) / 255
    target[:] = cv2.blendLinear(canvas(target.shape[1::-1], colour), target, share, 1 - share)


def small_print(picture: Image, area: ArrayLike, colour: ArrayLike, line_height: float, rng: Generator) -> None:
    left, top, width, height = np.asarray(area, np.float64)
    words = [word(rng) for _ in range(8)]
    for y in np.arange(top, top + height - line_height, 1.35 * line_height):
        length = width * rng.uniform(0.65, 1)
        text = " ".join(words[k] for k in rng.integers(8, size=1 + int(length / line_height / 3)))
        write(picture, text, (left, y, length, line_height), colour, font=0)
