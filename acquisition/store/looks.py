"""Comparisons of pictures: whether they show one backdrop, and whether one object standing one way."""

from dataclasses import dataclass
from itertools import product

import cv2
import numpy as np
from numpy.typing import NDArray

from viewsphere_core.frame import Image

_SIDE, _FINE_SIDE = 64, 128
_HUES = 12
_PATCH = (11, 11)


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
        on_object, chroma = _on_object(small), _chroma(small)
        return cls(_unit(_edges(small)), _unit(np.sqrt(_hues(chroma[on_object]))), _unit(_layout(chroma, on_object)))


def altered_parts(first: Image, second: Image) -> tuple[float, float]:
    """The shares of the object that have another colour, and other print, in two pictures from nearly one pose.

    It tells look-alikes apart, which `Look` is too coarse for. Optical flow lays the second picture over the first.
    """
    one, other = _small(first, _FINE_SIDE), _small(second, _FINE_SIDE)
    greys = [(128 + 127 * np.tanh(8 * _band(each, 0.8, 2.5).mean(axis=2))).astype(np.uint8) for each in (one, other)]
    flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM).calc(greys[0], greys[1], np.empty(0))
    rows, columns = np.indices(flow.shape[:2], np.float32)
    across, down = columns + flow[..., 0], rows + flow[..., 1]
    other = np.asarray(cv2.remap(other, across, down, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE), np.float32)
    masks = _on_object(one), _on_object(other)
    both, either = (masks[0] & masks[1]).astype(np.uint8), masks[0] | masks[1]
    inside = cv2.erode(cv2.morphologyEx(both, cv2.MORPH_CLOSE, np.ones((7, 7))), np.ones((7, 7)))
    area = max(int(both.sum()), 1)
    recoloured = cv2.erode((either & _recoloured(one, other)).astype(np.uint8), np.ones((3, 3)))
    return int(recoloured.sum()) / area, int(_reprinted(one, other, inside).sum()) / area


def _recoloured(one: NDArray[np.float32], other: NDArray[np.float32]) -> NDArray[np.bool_]:
    first, second = (_chroma(np.asarray(cv2.GaussianBlur(each, (0, 0), 0.8), np.float32)) for each in (one, other))
    fading = np.clip((first * second.conj()).real / (np.abs(second) ** 2 + 1e-6), 1 / 1.5, 1.5)  # as in a shadow
    return np.abs(first - fading * second) > 0.25 * np.sqrt(fading)


def _reprinted(one: NDArray[np.float32], other: NDArray[np.float32], inside: NDArray) -> NDArray[np.bool_]:
    """Where both have strong fine detail, yet no small shift makes it correlate. Another lamp may invert an edge."""
    first, second = (_band(each, 0.6, 1.5) * inside[..., None] for each in (one, other))
    power, other_power = (_covariance(each, each) for each in (first, second))
    best = np.zeros_like(power)
    for step in product((-1, 0, 1), (-2, -1, 0, 1, 2)):
        shared = _covariance(first, np.roll(second, step, (0, 1)))
        best = np.maximum(best, shared**2 / (np.abs(power * np.roll(other_power, step, (0, 1))) + 1e-10))
    return (inside > 0) & (np.minimum(power, other_power) > 0.05**2) & (best < 0.75**2)


def _covariance(first: NDArray, second: NDArray) -> NDArray:
    return cv2.blur(np.einsum("yxc,yxc->yx", first, second), _PATCH) / 3


def _band(small: NDArray[np.float32], fine: float, coarse: float) -> NDArray:
    """A difference of Gaussians, over the local brightness."""
    sharp, smooth = (cv2.GaussianBlur(small, (0, 0), sigma) for sigma in (fine, coarse))
    return (sharp - smooth) / (smooth.mean(axis=2, keepdims=True) + 30)


def _on_object(small: NDArray[np.float32]) -> NDArray[np.bool_]:
    contrast = np.abs(small - np.median(_border(small), axis=0)).max(axis=2)
    return contrast > max(0.2 * np.quantile(contrast, 0.99), 6)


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


def _small(image: Image, side: int = _SIDE) -> NDArray[np.float32]:
    return cv2.resize(image, (side, side), interpolation=cv2.INTER_AREA).astype(np.float32)


def _border(small: NDArray[np.float32]) -> NDArray[np.float32]:
    return np.concatenate([small[0], small[-1], small[:, 0], small[:, -1]])


def _unit(values: NDArray) -> NDArray[np.float32]:
    """A trace is added to each value, so that two blank pictures are alike."""
    flat = values.ravel() + 1e-6
    return (flat / np.linalg.norm(flat)).astype(np.float32)
