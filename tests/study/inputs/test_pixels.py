import io
import struct
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageCms, ImageOps, PngImagePlugin

from analysis.errors import InputError
from study.inputs.pixels import decode, extension, is_plain

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:PIL")  # It remarks on the files that are broken here.

KINDS = ["PNG", "JPEG", "WEBP", "AVIF", "TIFF", "BMP"]
NOISE = Image.fromarray(np.random.default_rng(0).integers(0, 256, (12, 16, 3), dtype=np.uint8))


def encode(image, kind="PNG", **options):
    image.save(buffer := io.BytesIO(), kind, **options)
    return buffer.getvalue()


def flat(mode, colour):
    return Image.new(mode, (8, 8), colour)


def palette(colour):
    image = flat("P", 0)
    image.putpalette(colour)
    return image


def swapped_profile():
    """sRGB with its red and blue primaries exchanged."""
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    return profile.replace(b"rXYZ", b"----").replace(b"bXYZ", b"rXYZ").replace(b"----", b"bXYZ")


@pytest.mark.parametrize(
    ("data", "colour"),
    [
        (encode(flat("RGBA", (255, 0, 0, 128))), (255, 127, 127)),
        (encode(flat("RGBA", (0, 0, 0, 0)), "WEBP", lossless=True), (255, 255, 255)),
        (encode(flat("LA", (0, 0))), (255, 255, 255)),
        (encode(flat("RGB", (1, 2, 3)), transparency=(1, 2, 3)), (255, 255, 255)),
        (encode(palette([10, 20, 30])), (10, 20, 30)),
        (encode(palette([0, 0, 0]), transparency=b"\x80"), (127, 127, 127)),
        (encode(flat("RGB", (90, 90, 90)), "AVIF", quality=100), (90, 90, 90)),
        (encode(flat("RGB", (10, 20, 30)), "BMP"), (10, 20, 30)),
        (encode(flat("RGBA", (255, 0, 0, 128)), "TIFF", compression="tiff_lzw"), (255, 127, 127)),
        (encode(flat("I;16", 100 * 257), "TIFF"), (100, 100, 100)),
        (encode(flat("1", 1)), (255, 255, 255)),
        (encode(flat("L", 90), "JPEG"), (90, 90, 90)),
        (encode(flat("I;16", 100 * 257)), (100, 100, 100)),
        (encode(flat("I;16", 500), transparency=500), (255, 255, 255)),
        (encode(flat("CMYK", (0, 255, 255, 0)), "JPEG", quality=100), (255, 0, 0)),
        (encode(flat("RGB", (200, 0, 0)), icc_profile=swapped_profile()), (0, 0, 200)),
        (encode(flat("RGBA", (255, 0, 0, 128)), icc_profile=swapped_profile()), (127, 127, 255)),
        (encode(flat("RGB", (200, 0, 0)), icc_profile=b"not a profile"), (200, 0, 0)),
        (encode(flat("L", 90), icc_profile=swapped_profile()), (90, 90, 90)),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else str(value),
)
def test_every_kind_of_pixel_becomes_plain_srgb(data, colour):
    image = decode(data, "a")
    assert (image.mode, image.info) == ("RGB", {})
    assert image.getpixel((4, 4)) == pytest.approx(colour, abs=1)


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "WEBP"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_images_come_upright_and_without_their_tags(kind, orientation):
    exif = Image.Exif()
    exif.update({274: orientation, 305: "my-method"})
    data = encode(NOISE, kind, exif=exif)
    image, expected = decode(data, "a"), ImageOps.exif_transpose(Image.open(io.BytesIO(data)))
    assert (image.size, image.tobytes()) == (expected.size, expected.tobytes())
    assert b"my-method" in data
    assert b"my-method" not in encode(image, kind)
    assert not image.getexif()


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "WEBP"])
def test_a_plain_file_holds_rgb_pixels_and_nothing_else(kind):
    (exif := Image.Exif())[305] = "my-method"
    assert is_plain(encode(NOISE, kind))
    assert not is_plain(encode(NOISE, kind, exif=exif))
    assert not is_plain(encode(NOISE, kind, icc_profile=swapped_profile()))
    assert not is_plain(encode(flat("L", 9) if kind == "JPEG" else flat("RGBA", 9), kind))


def test_text_after_the_pixels_is_noticed():
    data, note = encode(NOISE), b"tEXtseed\x0042"
    assert not is_plain(data[:-12] + struct.pack(">I", 7) + note + struct.pack(">I", zlib.crc32(note)) + data[-12:])


def test_the_format_goes_by_the_contents():
    assert [extension(encode(NOISE, kind)) for kind in KINDS] == ["png", "jpg", "webp", "avif", "tiff", "bmp"]
    with pytest.raises(InputError, match=r"a\.png is not a PNG, JPEG, WebP"):
        decode(encode(NOISE, "GIF"), "a.png")


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("kept", [0.1, 0.5, 0.9])
def test_a_file_that_is_cut_short_is_named(kind, kept):
    data = encode(NOISE, kind)
    with pytest.raises(InputError, match=r"run/7\.png is damaged"):
        decode(data[: int(len(data) * kept)], "run/7.png")


def test_too_many_pixels_are_refused_from_the_header():
    data = encode(NOISE)
    header = b"IHDR" + struct.pack(">II", 60_000, 60_000) + data[24:29]
    with pytest.raises(InputError, match="60000 × 60000 pixels, above the limit"):
        decode(data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:], "a")


@given(kind=st.sampled_from(KINDS), at=st.integers(0, 150), value=st.integers(0, 255))
def test_a_changed_byte_gives_an_image_or_a_message(kind, at, value):
    data = bytearray(encode(NOISE, kind))
    data[at] = value
    try:
        assert decode(bytes(data), "a.png").mode == "RGB"
    except InputError as error:
        assert str(error).startswith("a.png")


@pytest.mark.parametrize("kind", ["TIFF", "AVIF"])
def test_the_other_formats_are_turned_once_and_never_passed_on_as_they_are(kind):
    exif = Image.Exif()
    exif[274] = 6
    assert decode(encode(NOISE, kind, exif=exif), "a").size == (12, 16)
    assert not is_plain(encode(NOISE, kind))


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "WEBP"])
@pytest.mark.parametrize("exif", [b"Exif\0\0not a TIFF header", b"Exif\0\0II*\0", b"Exif\0\0II*\0\xff\xff\xff\x7f"])
def test_broken_exif_is_ignored(kind, exif):
    assert decode(encode(NOISE, kind, exif=exif), "a").tobytes() == decode(encode(NOISE, kind), "a").tobytes()


def test_a_large_chunk_of_text_is_no_fault():
    text = PngImagePlugin.PngInfo()
    text.add_text("workflow", "x" * 5_000_000, zip=True)
    assert decode(encode(NOISE, pnginfo=text), "a").tobytes() == NOISE.tobytes()


@pytest.mark.parametrize("kind", ["PNG", "WEBP", "AVIF", "TIFF"])
def test_a_new_file_of_several_frames_is_refused_and_a_stored_one_still_opens(kind):
    data = encode(NOISE, kind, save_all=True, append_images=[ImageOps.invert(NOISE)])
    with pytest.raises(InputError, match=r"a\.png has several frames"):
        decode(data, "a.png", new=True)
    assert decode(data, "a.png").size == NOISE.size


def test_floating_point_pixels_are_refused_rather_than_shown_black():
    with pytest.raises(InputError, match="no agreed brightness"):
        decode(encode(flat("F", 0.5), "TIFF"), "a")
