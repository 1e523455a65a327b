"""The copies of images that raters get: one format, one size, no metadata, and names that say nothing."""

import hashlib
import io
from collections.abc import Sequence

from study.media import originals, storage

FOLDER = "renditions/"
SURROUND = (128, 128, 128)


def name(salt: str, image_id: int, width: int, height: int) -> str:
    """`salt` is the study's. Stored files and raters' links go by this name, so it must never change."""
    return hashlib.blake2b(f"{image_id} [{width}, {height}]".encode(), key=salt.encode(), digest_size=16).hexdigest()


def url(rendition: str) -> str:
    return f"/i/{rendition}.jpg"


def path(rendition: str) -> str:
    return f"{FOLDER}{rendition[:2]}/{rendition}.jpg"


def make(canvas: Sequence[int], paths: tuple[str, str]) -> None:
    """From an original's path to a rendition's: the whole picture, with neutral grey where its shape differs."""
    from PIL import Image, ImageOps

    original, rendition = paths
    fitted = ImageOps.pad(originals.picture(original), (canvas[0], canvas[1]), Image.Resampling.LANCZOS, SURROUND)
    fitted.info.clear()
    encoded = io.BytesIO()
    fitted.save(encoded, "JPEG", quality=95, subsampling=0)
    storage.write(rendition, encoded.getvalue())
