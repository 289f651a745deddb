"""Reading users' pictures, as cameras and editors save them."""

import io
import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import PIL.Image

from acquisition.store.depth import eight_bit, is_deep
from acquisition.store.errors import PictureError
from viewsphere_core.frame import Image, Mask

MAX_PIXELS = 80_000_000
MAX_BYTES = 512 << 20
SUFFIXES = frozenset(
    f".{name}"
    for name in ("avif", "bmp", "gif", "heic", "heif", "jfif", "jpe", "jpeg", "jpg", "pgm", "png", "pnm", "ppm")
) | {".tif", ".tiff", ".webp"}
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "TIFF", "WEBP", "AVIF")
_ORIENTATION_TAG, _TIFF_PREVIEW_TAG = 0x0112, 0xFE
_EXIF_TAGS, _TAKEN_TAG, _SPLIT_SECOND_TAG, _FOCAL_35MM_TAG = 0x8769, 0x9003, 0x9291, 0xA405
_DIAGONAL_35MM = 43.27
_UPRIGHT = {
    2: PIL.Image.Transpose.FLIP_LEFT_RIGHT,
    3: PIL.Image.Transpose.ROTATE_180,
    4: PIL.Image.Transpose.FLIP_TOP_BOTTOM,
    5: PIL.Image.Transpose.TRANSPOSE,
    6: PIL.Image.Transpose.ROTATE_270,
    7: PIL.Image.Transpose.TRANSVERSE,
    8: PIL.Image.Transpose.ROTATE_90,
}

# Pillow warns of what `_opened` reports as an error.
warnings.filterwarnings("ignore", module=r"PIL\.")


class Exif(NamedTuple):
    focal: float | None = None  # in lengths of the picture's longer side
    taken: str = ""  # sorts by time


def list_pictures(folder: str | Path) -> list[Path]:
    """The pictures directly in a folder, by name; hidden files are left out."""
    return sorted(
        path
        for path in Path(folder).iterdir()
        if path.suffix.lower() in SUFFIXES and not path.name.startswith(".") and not path.is_dir()
    )


def read_picture(path: str | Path) -> Image:
    """A picture file as a viewer shows it: upright, 8-bit, and black where it is transparent."""
    return decode_picture(picture_bytes(Path(path)), str(path))


def decode_picture(data: bytes, name: str = "the picture") -> Image:
    """`read_picture` for a file's bytes; `name` is what errors call it."""
    return decode_with_alpha(data, name)[0]


def picture_bytes(path: Path) -> bytes:
    try:
        if not path.is_file():
            raise PictureError(f"The picture {path} is missing. Check its name, or put the file back.")
        if path.stat().st_size > MAX_BYTES:
            raise PictureError(f"{path} is larger than {MAX_BYTES >> 20} MB. Save a smaller copy.")
        with path.open("rb", buffering=0) as file:
            return file.read()
    except OSError as error:
        raise PictureError(f"{path} cannot be read: {error.strerror}. Check its name and permissions.") from error


def decode_with_alpha(data: bytes, name: str, least_bits: int = 8) -> tuple[Image, Mask | None, int | None]:
    """The picture, its opaque area if part of it is transparent, and the bits that it uses if it has 16."""
    with _opened(data, name) as picture:
        deep = is_deep(picture, data)
        picture.load()  # before the orientation is read: a TIFF turns itself here
        turn = _UPRIGHT.get(picture.getexif().get(_ORIENTATION_TAG, 1))
        narrow, bits = eight_bit(picture, data, least_bits) if deep else (picture, None)
        coloured = _in_colour(narrow if turn is None else narrow.transpose(turn))
    if coloured.mode == "RGB":
        return _blue_first(coloured), None, bits
    pixels = np.asarray(coloured)
    image = cv2.cvtColor(cv2.cvtColor(pixels, cv2.COLOR_RGBA2mRGBA), cv2.COLOR_RGBA2BGR)
    opaque = pixels[..., 3] > 127
    return np.asarray(image, np.uint8), None if opaque.all() else opaque * np.uint8(255), bits


def plain_picture(data: bytes, name: str) -> tuple[str, int, int] | None:
    """Suffix, width and height of a whole JPEG or PNG that any decoder reads alike; None for other pictures."""
    with _opened(data, name) as picture:
        suffix = {"JPEG": ".jpg", "MPO": ".jpg", "PNG": ".png"}.get(picture.format or "")
        if (
            suffix is None
            or picture.mode not in ("RGB", "L")
            or picture.has_transparency_data
            or is_deep(picture, data)
        ):
            return None
        width, height = picture.size
        picture.draft("L", (1, 1))  # all of a JPEG's data is still read, which proves it whole
        picture.load()
        if picture.getexif().get(_ORIENTATION_TAG, 1) in _UPRIGHT:
            return None
    # OpenCV, which reads stored pictures, is stricter than Pillow about a file's end, and complains of PNG profiles.
    if suffix == ".png" and ("icc_profile" in picture.info or getattr(picture, "is_animated", False)):
        return None
    return (suffix, width, height) if (_has_jpeg_end if suffix == ".jpg" else _has_png_checksums)(data) else None


def exif_of(data: bytes, name: str) -> Exif:
    with _opened(data, name) as picture:
        tags, (width, height) = picture.getexif().get_ifd(_EXIF_TAGS), picture.size
    millimetres, taken = tags.get(_FOCAL_35MM_TAG, 0), tags.get(_TAKEN_TAG)
    known = isinstance(millimetres, int) and 10 <= millimetres <= 600
    return Exif(
        round(millimetres / _DIAGONAL_35MM * math.hypot(width, height) / max(width, height), 3) if known else None,
        f"{taken}.{tags.get(_SPLIT_SECOND_TAG, '')}" if taken else "",
    )


def _has_jpeg_end(data: bytes) -> bool:
    return data.rfind(b"\xff\xd9") > data.rfind(b"\xff\xda")


def _has_png_checksums(data: bytes) -> bool:
    try:
        PIL.Image.open(io.BytesIO(data)).verify()
    except (OSError, SyntaxError):
        return False
    return data.endswith(b"IEND\xaeB`\x82")


def _formats_for(data: bytes) -> tuple[str, ...]:
    if data[4:8] != b"ftyp":
        return _FORMATS
    import pi_heif  # slow to load, so only for the files that may need it

    pi_heif.register_heif_opener()
    return (*_FORMATS, "HEIF")


@contextmanager
def _opened(data: bytes, name: str) -> Iterator[PIL.Image.Image]:
    try:
        picture = PIL.Image.open(io.BytesIO(data), formats=_formats_for(data))
        if picture.width * picture.height > MAX_PIXELS:
            raise PIL.Image.DecompressionBombError
        if picture.format == "TIFF" and picture.getexif().get(_TIFF_PREVIEW_TAG, 0) & 1:
            raise PictureError(f"{name} begins with a preview, as a camera's raw file does. Save it as JPEG or PNG.")
        yield picture
    except PictureError:
        raise
    except PIL.Image.DecompressionBombError as error:
        raise PictureError(f"{name} has more than {MAX_PIXELS // 10**6} megapixels. Save a smaller copy.") from error
    except PIL.UnidentifiedImageError as error:
        if data.startswith((b"II*", b"MM\0*", b"II+")):
            raise PictureError(
                f"{name} is a TIFF of floating-point or signed values, or is damaged. Save it with 8 or 16 bits."
            ) from error
        raise PictureError(
            f"{name} is damaged, or is not a picture that can be read. Save it again as JPEG, PNG, TIFF, WebP or BMP."
        ) from error
    except MemoryError as error:
        raise PictureError(f"{name} is too large for the free memory. Save a smaller copy.") from error
    except Exception as error:  # Pillow's decoders raise a dozen types on damaged data
        raise PictureError(f"{name} is truncated or damaged ({error}). Copy or save it again.") from error


def _blue_first(picture: PIL.Image.Image) -> Image:
    """In strips that stay in the cache: whole, it takes three copies in fresh memory, which cost more than decoding."""
    (width, height), rows = picture.size, 1 + 30_000 // picture.width
    image = np.empty((height, width, 3), np.uint8)
    for top in range(0, height, rows):
        strip = picture.crop((0, top, width, min(top + rows, height)))
        cv2.cvtColor(np.asarray(strip), cv2.COLOR_RGB2BGR, image[top : top + rows])
    return image


def _in_colour(picture: PIL.Image.Image) -> PIL.Image.Image:
    """As RGB, or as RGBA if it has transparency."""
    if picture.mode.startswith(("I", "F")):  # Pillow's own conversion clips to white
        levels = np.nan_to_num(np.asarray(picture, np.float32), posinf=0).clip(0)
        white = next((white for white in (1, 255, 1023, 4095, 65535) if levels.max() <= 1.5 * white), levels.max())
        picture = PIL.Image.fromarray((levels * (255 / white) + 0.5).clip(0, 255).astype(np.uint8))
    elif picture.mode == "CMYK" and (profile := picture.info.get("icc_profile")):
        from PIL import ImageCms

        screen = ImageCms.createProfile("sRGB")
        picture = ImageCms.profileToProfile(picture, io.BytesIO(profile), screen, outputMode="RGB") or picture
    unused_alpha = picture.format == "BMP" and picture.mode == "RGBA" and not picture.getchannel("A").getbbox()
    mode = "RGBA" if picture.has_transparency_data and not unused_alpha else "RGB"
    return picture if picture.mode == mode else picture.convert(mode)
