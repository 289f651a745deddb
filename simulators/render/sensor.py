"""From light to pixels."""

from functools import cache

import cv2
import numpy as np
from numpy.typing import ArrayLike

from simulators.render.mesh import Singles
from viewsphere_core.frame import Image


def filled(size: tuple[int, int], colour: ArrayLike) -> Singles:
    """A scene of this width and height in one colour: a grey level, or blue, green and red."""
    return np.repeat(np.full((1, size[0], 3), colour, np.float32), size[1], axis=0)


def expose(scene: Singles, rng: np.random.Generator, noise: float = 2.0, blur: float = 0.0) -> Image:
    """Blur by the lens (pixels) and noise by the sensor (grey levels), both as standard deviations."""
    rows = (cv2.GaussianBlur(scene, (0, 0), blur) if blur else scene).reshape(len(scene), -1)
    # Drawing fresh numbers would take longer than rendering, so each row takes a random stretch of a pool.
    stretches = np.lib.stride_tricks.sliding_window_view(_noise_pool(), rows.shape[1])
    grain = stretches[rng.integers(len(stretches), size=len(rows))]
    return np.asarray(cv2.addWeighted(rows, 1, grain, noise, 0, dtype=cv2.CV_8U), np.uint8).reshape(scene.shape)


@cache
def _noise_pool() -> Singles:
    return np.random.default_rng(0).standard_normal(1 << 19, np.float32)


def other_camera(image: Image, rng: np.random.Generator, strength: float = 1.0) -> Image:
    """The picture as some other make of camera would give it: gamma, colour, blur, sharpening and JPEG."""

    def around_one(spread: float) -> float:
        return float(np.exp(strength * rng.uniform(-spread, spread)))

    warmth, saturation = around_one(0.14), around_one(0.35) * 0.9**strength
    gains = np.array([1 / warmth, around_one(0.05), warmth]) * around_one(0.15)
    mixing = gains[:, None] * (saturation * np.eye(3) + (1 - saturation) * np.array([0.114, 0.587, 0.299]))
    black = strength * rng.uniform(-6, 18)
    curve = np.clip(black + (255 - black) * np.linspace(0, 1, 256) ** around_one(0.3), 0, 255)
    picture = cv2.LUT(cv2.transform(image, mixing), curve.round().astype(np.uint8))
    picture = cv2.GaussianBlur(picture, (0, 0), 0.2 + strength * rng.uniform(0, 0.8))
    sharpening = strength * max(rng.uniform(-0.5, 1.2), 0)
    picture = cv2.addWeighted(picture, 1 + sharpening, cv2.GaussianBlur(picture, (0, 0), 1.3), -sharpening, 0)
    encoded = cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, int(96 - strength * rng.uniform(0, 36))])[1]
    return np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR))
