"""Pictures of 16 bits a sample. Industrial cameras save 10, 12 or 14 bits in them, and leave the top ones empty."""

import cv2
import numpy as np
import PIL.Image
from numpy.typing import NDArray

_DEPTHS = (8, 10, 12, 14, 16)
_PNG_DEPTH_AT = 24
_TIFF_DEPTH_TAG = 258


def is_deep(picture: PIL.Image.Image, data: bytes) -> bool:
    """Pillow opens 16-bit colour as if it had 8 bits, so the header is asked."""
    if picture.format == "PNG":
        return data[_PNG_DEPTH_AT] == 16
    if picture.format == "TIFF":
        return picture.mode != "CMYK" and np.max(picture.getexif().get(_TIFF_DEPTH_TAG, 8)) == 16
    return picture.format == "PPM" and b"65535" in data[:200].split()[3:]


def eight_bit(picture: PIL.Image.Image, data: bytes, least_bits: int) -> tuple[PIL.Image.Image, int]:
    """A deep picture that is loaded, scaled from the bits that it uses, and how many those are."""
    if picture.mode.startswith("I"):
        levels: NDArray = np.asarray(picture).clip(0, 65535)
    elif np.asarray(picture.convert("RGB")).max() >> 6:
        return picture, 16
    else:
        levels = np.asarray(cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED))[..., 2::-1]
    widened = np.array_equal(levels & 255, levels >> 8) or not (levels & 255).any()  # from 8 bits, however dark
    bits = 16 if widened and levels.any() else next(n for n in _DEPTHS if n >= least_bits and not levels.max() >> n)
    narrow = PIL.Image.fromarray((levels >> (bits - 8)).astype(np.uint8))
    if picture.mode == "RGBA":
        narrow.putalpha(picture.getchannel("A"))
    return narrow, bits
