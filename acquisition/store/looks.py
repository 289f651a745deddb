"""Coarse comparisons of pictures: whether they show one backdrop, and whether one object standing one way."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from viewsphere_core.frame import Image

_SIDE = 64
_HUES = 12


def shares_backdrop(view: Image, empty_table: Image) -> bool:
    """Whether most of the border, which the object leaves free, agrees but for noise, flicker and soft shadows."""
    first, second = _border(_small(view)), _border(_small(empty_table))
    return bool(np.quantile(np.abs(first - second).max(axis=1) - 0.12 * second.max(axis=1), 0.4) < 6)


@dataclass(frozen=True)
class Look:
    """What another lamp or exposure changes little. Each is of unit length, so a dot product is a cosine."""

    edges: NDArray[np.float32]  # a smooth field of edge orientations, as doubled angles
    colours: NDArray[np.float32]  # square roots of a histogram of hues, with one more bin for grey
    layout: NDArray[np.float32]  # where the object departs from its own mean colour, with one more value for plain ones

    @classmethod
    def of(cls, image: Image) -> "Look":
        small = _small(image)
        contrast = np.abs(small - np.median(_border(small), axis=0)).max(axis=2)
        on_object = contrast > max(0.2 * np.quantile(contrast, 0.99), 6)
        chroma = _chroma(small)
        return cls(_unit(_edges(small)), _unit(np.sqrt(_hues(chroma[on_object]))), _unit(_layout(chroma, on_object)))


def _edges(small: NDArray[np.float32]) -> NDArray:
    levels = cv2.GaussianBlur(np.log(small + 20), (0, 0), 0.7)
    gradients = cv2.Sobel(levels, -1, 1, 0, scale=1 / 8) + 1j * cv2.Sobel(levels, -1, 0, 1, scale=1 / 8)
    tensor = np.square(gradients).mean(axis=2)
    tensor /= np.abs(tensor) + 0.05**2  # every clear edge counts alike
    return cv2.GaussianBlur(np.dstack([tensor.real, tensor.imag]), (0, 0), 1.2)


def _chroma(small: NDArray[np.float32]) -> NDArray:
    """Complex: the angle is the hue, and the modulus the saturation."""
    blue, green, red = np.moveaxis(small / (small.max(axis=2, keepdims=True) + 20), 2, 0)
    return red - (green + blue) / 2 + 1j * np.sqrt(0.75) * (green - blue)


def _layout(chroma: NDArray, on_object: NDArray[np.bool_]) -> NDArray:
    area = max(int(on_object.sum()), 1)
    departure = (chroma - chroma[on_object].sum() / area) * on_object
    return np.append(cv2.GaussianBlur(np.dstack([departure.real, departure.imag]), (0, 0), 1.5), 0.1 * np.sqrt(area))


def _hues(chroma: NDArray) -> NDArray:
    coloured = np.clip((np.abs(chroma) - 0.15) / 0.2, 0, 1)
    away = np.angle(chroma[:, None] * np.exp(-2j * np.pi * np.arange(_HUES) / _HUES))
    shares = np.maximum(1 - np.abs(away) * _HUES / (2 * np.pi), 0)
    return np.append(coloured @ shares, np.sum(1 - coloured))


def _small(image: Image) -> NDArray[np.float32]:
    return cv2.resize(image, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA).astype(np.float32)


def _border(small: NDArray[np.float32]) -> NDArray[np.float32]:
    return np.concatenate([small[0], small[-1], small[:, 0], small[:, -1]])


def _unit(values: NDArray) -> NDArray[np.float32]:
    """A trace is added to each value, so that two blank pictures are alike."""
    flat = values.ravel() + 1e-6
    return (flat / np.linalg.norm(flat)).astype(np.float32)
