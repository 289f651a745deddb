import io
import struct
import zlib
from pathlib import Path

import cv2
import numpy as np
import PIL.Image
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from acquisition.store import PictureError, decode_picture, list_pictures, read_picture
from acquisition.store.files import stored_form


def saved(image, format, mode="RGB", **options):
    file = io.BytesIO()
    PIL.Image.fromarray(image[..., ::-1]).convert(mode).save(file, format, **options)
    return file.getvalue()


def as_training_reads(data):
    flags = cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION
    return cv2.imdecode(np.frombuffer(stored_form(data, "picture").data, np.uint8), flags)


def assert_shows(data, expected, tolerance=0):
    image = decode_picture(data)
    assert image.shape == expected.shape and image.flags.c_contiguous and image.flags.writeable
    assert np.abs(image - expected.astype(int)).mean() <= tolerance
    assert (as_training_reads(data) == image).all()


@pytest.mark.parametrize(
    ("format", "mode", "tolerance"),
    [
        *[(format, "RGB", 0) for format in ("PNG", "BMP", "TIFF", "PPM")],
        *[("PNG", "RGBA", 0), ("TIFF", "CMYK", 0), ("GIF", "RGB", 9), ("PNG", "P", 25)],
        *[("JPEG", "RGB", 5), ("JPEG", "CMYK", 5), ("WEBP", "RGB", 5)],
    ],
)
def test_colour_pictures_read_alike(picture, format, mode, tolerance):
    assert_shows(
        saved(picture(), format, mode, quality=95) if format == "JPEG" else saved(picture(), format, mode),
        picture(),
        tolerance,
    )


@pytest.mark.parametrize("suffix", [".png", ".tif", ".pnm"])
@pytest.mark.parametrize("grey", [False, True])
@pytest.mark.parametrize("gain", [np.uint8(1), *np.uint16([1, 4, 16, 64, 256, 257])])
def test_grey_and_16_bit_pictures_read_alike(picture, suffix, grey, gain):
    image = picture()[..., [0, 0, 0]] if grey else picture()
    assert_shows(cv2.imencode(suffix, (image[..., 0] if grey else image) * gain)[1].tobytes(), image, gain == 256)


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF"])
@pytest.mark.parametrize(
    ("orientation", "as_stored"),
    [(2, np.fliplr), (3, lambda image: image[::-1, ::-1]), (6, np.rot90), (8, lambda image: np.rot90(image, -1))],
)
def test_exif_turns_a_picture_upright(picture, format, orientation, as_stored):
    exif = PIL.Image.Exif()
    exif[0x0112] = orientation
    assert_shows(saved(as_stored(picture()), format, exif=exif), picture(), 7 if format == "JPEG" else 0)


def test_a_dark_picture_of_16_whole_bits_stays_dark(picture):
    assert_shows(cv2.imencode(".png", picture() // 8 * np.uint16(257))[1].tobytes(), picture() // 8)


def test_a_phones_heic_is_read_upright():
    image = read_picture(Path(__file__).parents[1] / "fixtures/red-over-blue.heic")  # stored on its side
    assert image.shape == (96, 64, 3) and (image[10, 32].argmax(), image[86, 32].argmax()) == (2, 0)


def test_transparency_is_black_and_gives_the_mask(picture):
    alpha = np.zeros((32, 48), np.uint8)
    alpha[8:20, 10:30] = 255
    data = cv2.imencode(".png", np.dstack([picture(), alpha]))[1].tobytes()
    assert_shows(data, picture() * (alpha[..., None] > 0))
    assert (stored_form(data, "cut-out").opaque == alpha).all()


def test_a_bitmap_whose_fourth_byte_is_unused_is_not_transparent(picture):
    assert_shows(cv2.imencode(".bmp", np.dstack([picture(), np.zeros((32, 48), np.uint8)]))[1].tobytes(), picture())


def test_tiffs_that_cannot_be_read_are_told_apart(picture):
    with pytest.raises(PictureError, match=r"floating-point.*8 or 16 bits"):
        decode_picture(cv2.imencode(".tiff", picture() / np.float32(255))[1].tobytes())
    with pytest.raises(PictureError, match="raw file"):
        decode_picture(saved(picture(), "TIFF", tiffinfo={254: 1}))


@pytest.mark.parametrize("format", ["JPEG", "PNG"])
def test_plain_files_are_kept_byte_for_byte(picture, format):
    assert stored_form(saved(picture(), format), "plain").data == saved(picture(), format)


@pytest.mark.parametrize("format", ["JPEG", "PNG", "BMP", "WEBP"])
def test_a_cut_file_is_refused_or_reads_whole(picture, format, capfd):
    data = saved(picture(), format)
    with pytest.raises(PictureError, match=r"half\.x"):
        decode_picture(data[: len(data) // 2], "half.x")
    for cut in range(1, 40):
        try:
            image = as_training_reads(data[:-cut])
        except PictureError:
            continue
        assert (image == decode_picture(data)).all()
    assert capfd.readouterr().err == ""


@settings(derandomize=True, deadline=None, max_examples=300, suppress_health_check=list(HealthCheck))
@given(format=st.sampled_from(["JPEG", "PNG", "GIF", "BMP"]), place=st.integers(0, 1200), byte=st.integers(0, 255))
def test_whatever_is_stored_can_be_read(picture, format, place, byte):
    data = bytearray(saved(picture(), format))
    data[place % len(data)] = byte
    try:
        form = stored_form(bytes(data), "changed")
    except PictureError:
        return
    assert as_training_reads(form.data).shape == (form.height, form.width, 3)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [10_000, 60_000])
def test_an_oversized_picture_is_refused_by_its_header(picture, side):
    data = saved(picture(), "PNG")
    header = b"IHDR" + struct.pack(">II", side, side) + data[24:29]
    with pytest.raises(PictureError, match="megapixels"):
        decode_picture(data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:])


def test_listing_passes_over_hidden_and_other_files(tmp_path):
    for name in ("b.JPG", "a.png", "._a.png", ".DS_Store", "Thumbs.db", "truth.json"):
        (tmp_path / name).touch()
    (tmp_path / "folder.png").mkdir()
    assert [path.name for path in list_pictures(tmp_path)] == ["a.png", "b.JPG"]
    with pytest.raises(PictureError, match="missing"):
        read_picture(tmp_path / "c.png")
