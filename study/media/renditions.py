"""The copies of images that raters get: one format, one size in a pair, no metadata, and names that say nothing."""

import hashlib
import io
from typing import TYPE_CHECKING, NamedTuple

from django.core.files.storage import default_storage

from study.media import originals, storage

if TYPE_CHECKING:
    from PIL.Image import Image as Picture

FOLDER = "renditions/"
PREPARED = "prepared/"
SURROUND = (128, 128, 128)
SMALLEST, LARGEST = 512, 1024

Size = tuple[int, int]


class Order(NamedTuple):
    """A rendition to make. `fit` is its item's."""

    sha256: str
    extension: str
    path: str
    size: Size
    fit: str


def scaled(shape: tuple[float, float], side: int | None) -> Size:
    """That shape with `side` as its longer side or, by default, its own within SMALLEST and LARGEST."""
    longer = max(shape)
    factor = (side or min(max(longer, SMALLEST), LARGEST)) / longer
    return max(1, round(shape[0] * factor)), max(1, round(shape[1] * factor))


def name(salt: str, image_id: int, width: int, height: int) -> str:
    """`salt` is the study's. Stored files and raters' links go by this name, so it must never change."""
    return _opaque(salt, f"{image_id} [{width}, {height}]")


def reference_name(salt: str, image_id: int, width: int, height: int) -> str:
    """Beside images of that size. A reference is shown whole, with a longer side as long as theirs."""
    return _opaque(salt, f"reference {image_id} {max(width, height)}")


def _opaque(salt: str, text: str) -> str:
    return hashlib.blake2b(text.encode(), key=salt.encode(), digest_size=16).hexdigest()


def url(rendition: str) -> str:
    return f"/i/{rendition}.jpg"


def path(rendition: str) -> str:
    return f"{FOLDER}{rendition[:2]}/{rendition}.jpg"


def path_of(salt: str, image_id: int, width: int, height: int) -> str:
    return path(name(salt, image_id, width, height))


def reference_path_of(salt: str, image_id: int, width: int, height: int) -> str:
    return path(reference_name(salt, image_id, width, height))


def prepared_paths(sha256: str) -> list[str]:
    """Where `prepare` leaves an image's copy: nowhere in a bucket, where moving it costs more than making it."""
    return [f"{PREPARED}{sha256[:2]}/{sha256}.jpg"] if storage.is_local() else []


def prepare(picture: "Picture", sha256: str, side: int | None) -> None:
    """Make the copy that its pair most likely needs while an import has it decoded, which is most of the work."""
    for prepared in prepared_paths(sha256):
        storage.write(prepared, _encoded(picture, scaled(picture.size, side), ""))


def unprepare(sha256: str) -> None:
    for prepared in prepared_paths(sha256):
        default_storage.delete(prepared)


def make(order: Order) -> None:
    from PIL import JpegImagePlugin

    for prepared in prepared_paths(order.sha256):
        try:
            with JpegImagePlugin.JpegImageFile(default_storage.path(prepared)) as file:
                fits = file.size == order.size
            if fits:
                return storage.move(prepared, order.path)
            default_storage.delete(prepared)
        except FileNotFoundError:
            pass
    picture = originals.picture(originals.path(order.sha256, order.extension))
    return storage.write(order.path, _encoded(picture, order.size, order.fit))


def fitted(picture: "Picture", size: Size, fit: str) -> "Picture":
    """Cropped at the centre or, for “pad”, whole and with neutral grey where its shape differs."""
    from PIL import Image, ImageOps

    if picture.size == size:
        return picture
    if fit == "pad":
        return ImageOps.pad(picture, size, Image.Resampling.LANCZOS, SURROUND)
    return ImageOps.fit(picture, size, Image.Resampling.LANCZOS)


def _encoded(picture: "Picture", size: Size, fit: str) -> bytes:
    encoded = io.BytesIO()
    fitted(picture, size, fit).save(encoded, "JPEG", quality=95, subsampling=0)
    return encoded.getvalue()
