"""What real light and real cameras do to a picture, and the renderer's lamps and pinhole do not."""

from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator

from simulators.render.layers import Layer, Light
from simulators.render.mesh import Singles, unit
from simulators.render.sensor import expose, other_camera
from viewsphere_core.frame import Image
from viewsphere_core.geometry import Floats

_SHADOW_STEPS = (0.04, 0.09, 0.16, 0.26, 0.4)  # of the layer's size
LUMA = np.array([0.114, 0.587, 0.299])


def self_shadowed(layer: Layer, light: Light, focal: float, shadow: float, occlusion: float) -> Layer:
    """With the shadows that the object throws on itself, and dark creases; both are found in its depth picture."""
    size = max(layer.coverage.shape)
    if layer.inverse_depth is None or min(layer.coverage.shape) < 8 or not layer.inverse_depth.any():
        return layer
    inside = (layer.inverse_depth > 0).astype(np.float32)
    nearest = float(layer.inverse_depth.max())
    height = (inside * (focal * (1 - nearest / np.maximum(layer.inverse_depth, 1e-9)) + 2 * size)).astype(np.float32)
    x, y, z = unit(light.direction)
    across, blocked = max(float(np.hypot(x, y)), 0.05), np.zeros_like(height)
    for step in np.multiply(_SHADOW_STEPS, size):
        ahead = cv2.warpAffine(
            height, np.array([[1, 0, -step * x / across], [0, 1, -step * y / across]]), height.shape[::-1]
        )
        blocked = np.maximum(
            blocked, (ahead - height) * np.float32(25 / size) + np.float32(25 / size * step * z / across - 0.5)
        )
    around = cv2.blur(height, (size // 4 + 1,) * 2) / (cv2.blur(inside, (size // 4 + 1,) * 2) + 1e-3)
    crease = np.clip((around - height) * (10 / size), 0, 1)
    shade = (1 - shadow * cv2.blur(np.minimum(blocked, 1) * inside, (size // 24 + 1,) * 2)) * (1 - occlusion * crease)
    return replace(layer, colour=layer.colour * shade[..., None].astype(np.float32))


def colour_change(hue_degrees: float, saturation: float, gains: Floats | float = 1.0) -> Floats:
    """A matrix on blue, green and red that turns the hue, scales the saturation, and then each channel."""
    turn = cv2.Rodrigues(np.full(3, np.radians(hue_degrees) / np.sqrt(3)))[0]
    return np.reshape(gains, (-1, 1)) * ((saturation * np.eye(3) + (1 - saturation) * LUMA) @ turn)


def vivid_camera(image: Image, rng: Generator) -> Image:
    """As a webcam makes a dim room look bright: coloured grain, crushed blacks, strong colours and sharpening."""
    grain = cv2.GaussianBlur(rng.standard_normal(image.shape, np.float32), (0, 0), 0.8) * rng.uniform(0, 22)
    gains = np.exp(np.array([-1, 0, 1]) * rng.normal(0.03, 0.08))
    picture = cv2.transform(image + grain, colour_change(rng.normal(0, 4), rng.uniform(1, 1.55), gains))
    black, sharpening = rng.uniform(0, 0.25) * float(np.median(image)), rng.uniform(0, 1.2)
    picture = cv2.addWeighted(picture, 1 + sharpening, cv2.GaussianBlur(picture, (0, 0), 1.5), -sharpening, -black)
    return np.clip(picture * (rng.uniform(0.95, 1.3) * 255 / (255 - black)), 0, 255).astype(np.uint8)


def cheap_camera(scene: Singles, rng: Generator, strength: float) -> Image:
    """Through a wrong exposure, a tone curve, shake, coarse colour and grain, and then `other_camera`."""
    scene = scene * np.float32(np.exp(strength * rng.normal(0.12, 0.3)))
    if rng.random() < 0.12 * strength:
        streak, (x, y) = np.zeros((7, 7), np.float32), rng.integers(-2, 3, 2).tolist()
        cv2.line(streak, (3 - x, 3 - y), (3 + x, 3 + y), (1.0,))
        scene = np.asarray(cv2.filter2D(scene, -1, streak / streak.sum()))
    grain = rng.uniform(1, 4) + strength * 14 * rng.random() ** 5
    image = expose(scene, rng, grain, rng.uniform(0.25, 0.7))
    levels, contrast = np.linspace(0, 1, 256), strength * rng.uniform(-0.3, 0.9) * (rng.random() < 0.5)
    curve = np.clip(levels + contrast * (levels * levels * (3 - 2 * levels) - levels), 0, 1)
    luma, *chroma = cv2.split(cv2.cvtColor(cv2.LUT(image, (255 * curve + 0.5).astype(np.uint8)), cv2.COLOR_BGR2YCrCb))
    bleed = 0.1 + strength * rng.uniform(0, 1.3)
    bled = cv2.cvtColor(
        cv2.merge([luma, *(cv2.GaussianBlur(each, (5, 5), bleed) for each in chroma)]), cv2.COLOR_YCrCb2BGR
    )
    return other_camera(np.asarray(bled, np.uint8), rng, max(strength, 0.05))
