"""From an image file's bytes to the pixels that a browser would show."""

import io
import struct
from collections.abc import Callable
from functools import lru_cache

from PIL import (
    AvifImagePlugin,
    BmpImagePlugin,
    ExifTags,
    Image,
    ImageCms,
    JpegImagePlugin,
    PngImagePlugin,
    TiffImagePlugin,
    WebPImagePlugin,
)

from analysis.errors import InputError
from study.inputs.limits import IMAGE_FORMATS

MAX_PIXELS = 50_000_000
DAMAGE = (OSError, SyntaxError, ValueError, TypeError, KeyError, IndexError, EOFError, RuntimeError, struct.error)
"""What Pillow raises over a broken file."""

# A saved workflow can pass Pillow's limit for one chunk of text. Its limit for all of a file's text still holds.
PngImagePlugin.MAX_TEXT_CHUNK = PngImagePlugin.MAX_TEXT_MEMORY

# Opening through the plugins leaves the pixel limit to us and keeps every other decoder away from users' files.
_OPENERS: dict[str, Callable[[io.BytesIO], Image.Image]] = {
    "png": PngImagePlugin.PngImageFile,
    "jpg": JpegImagePlugin.JpegImageFile,
    "webp": WebPImagePlugin.WebPImageFile,
    "avif": AvifImagePlugin.AvifImageFile,
    "tiff": TiffImagePlugin.TiffImageFile,
    "bmp": BmpImagePlugin.BmpImageFile,
}
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def extension(data: bytes, name: str = "The file") -> str:
    """The format, going by the contents."""
    if data.startswith(b"\x89PNG\r\n\x1a\n"):
        return "png"
    if data.startswith(b"\xff\xd8\xff"):
        return "jpg"
    if data.startswith(b"RIFF") and data[8:12] == b"WEBP":
        return "webp"
    if data[4:8] == b"ftyp" and (b"avif" in data[8:32] or b"avis" in data[8:32]):
        return "avif"
    if data.startswith((b"II*\0", b"MM\0*")):
        return "tiff"
    if data.startswith(b"BM"):
        return "bmp"
    raise InputError(f"{name} is not a {IMAGE_FORMATS} image.")


def header(data: bytes, name: str = "The file") -> Image.Image:
    """The file, with none of its pixels decoded yet."""
    return _OPENERS[extension(data, name)](io.BytesIO(data))


def decode(data: bytes, name: str, *, new: bool = False) -> Image.Image:
    """The image upright, in 8-bit sRGB, over white where it is transparent, and without metadata.

    A `new` file is refused if it is animated. One that a study already holds stays the frame that its raters saw.
    """
    try:
        file = header(data, name)
        _refuse_unshowable(file, name, new)
        file.load()
        turn = _turn(file)
        image = _flatten(file)
    except InputError:
        raise
    except (*DAMAGE, Image.DecompressionBombError):
        raise InputError(f"{name} is damaged or cut short, and cannot be read as an image.") from None
    if turn is not None:
        image = image.transpose(turn)
    elif image is file and not new:  # A plain image has none of the file's tags or text. A new one is only stored.
        image = image.copy()
    image.info = {}
    return image


def _refuse_unshowable(file: Image.Image, name: str, new: bool) -> None:
    if file.width * file.height > MAX_PIXELS:
        raise InputError(
            f"{name} has {file.width} × {file.height} pixels, above the limit of {MAX_PIXELS // 10**6} million."
        )
    if new and getattr(file, "is_animated", False):
        raise InputError(f"{name} has several frames, and raters would see only one. Save the frame that you mean.")
    if file.format == "TIFF" and file.mode in ("I", "F"):
        raise InputError(f"{name} holds numbers with no agreed brightness. Save it with 8 or 16 bits a channel.")


def _turn(file: Image.Image) -> Image.Transpose | None:
    """What makes the image upright. Broken EXIF data is ignored, as browsers do."""
    try:
        return _UPRIGHT.get(file.getexif().get(ExifTags.Base.Orientation, 1))
    except DAMAGE:
        return None


def is_plain(data: bytes) -> bool:
    """Whether a file that `decode` accepts holds RGB pixels and nothing else, so that any reader shows it alike."""
    kind = extension(data)
    file = header(data)
    if file.mode != "RGB" or kind not in ("png", "jpg", "webp"):
        return False
    if isinstance(file, JpegImagePlugin.JpegImageFile):
        return all(marker in ("APP0", "APP14") for marker, _ in file.applist) and data.endswith(b"\xff\xd9")
    if kind == "webp":
        return data[12:16] != b"VP8X"  # Only the extended layout has room for metadata.
    # Pillow would have to decode the picture to see the chunks that follow it.
    at = 8
    while data[at + 4 : at + 8] in (b"IHDR", b"IDAT", b"IEND", b"pHYs", b"sRGB"):
        at += 12 + int.from_bytes(data[at : at + 4])
    return at == len(data)


def _flatten(image: Image.Image) -> Image.Image:
    profile = image.info.get("icc_profile")
    if image.mode.startswith("I"):
        image = _eight_bit(image)
    alpha = image.convert("RGBA").getchannel("A") if image.has_transparency_data else None
    mode = {"1": "L", "L": "L", "LA": "L", "CMYK": "CMYK"}.get(image.mode, "RGB")
    if image.mode != mode:
        image.info.pop("transparency", None)
        image = image.convert(mode)
    transform = _to_srgb(profile, mode) if isinstance(profile, bytes) else None
    if transform:
        image = transform.apply(image)
    if image.mode != "RGB":
        image = image.convert("RGB")
    if alpha is None:
        return image
    return Image.composite(image, Image.new("RGB", image.size, "white"), alpha)


def _eight_bit(image: Image.Image) -> Image.Image:
    """16-bit greyscale, scaled. Pillow's own conversion clips it to white."""
    wide = image.convert("I")
    grey = wide.point(lambda value: value / 257 + 0.5).convert("L")
    clear = image.info.get("transparency")
    if clear is not None:
        grey.putalpha(wide.point([255 * (value != clear) for value in range(2**16)], "L"))
    grey.info = {}
    return grey


@lru_cache(maxsize=16)
def _to_srgb(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """None for a profile that is broken or made for another colour space, which browsers ignore too."""
    try:
        # LittleCMS keeps the last pixel in the transform unless told not to, and threads share this one.
        return ImageCms.buildTransform(
            io.BytesIO(profile),
            ImageCms.createProfile("sRGB"),
            mode,
            "RGB",
            flags=ImageCms.Flags.NOCACHE,
        )
    except ImageCms.PyCMSError:
        return None
