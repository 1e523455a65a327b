"""Image files as they were drawn or imported, each stored under its own hash."""

import hashlib
import io
from typing import TYPE_CHECKING, NamedTuple

from study.media import storage

if TYPE_CHECKING:
    from PIL.Image import Image as Picture

    from study.inputs.sources import Source

FOLDER = "originals/"


class Original(NamedTuple):
    """What the Image row of a stored file says."""

    sha256: str
    pixels: str
    extension: str
    width: int
    height: int
    size: int
    blank: bool


def path(sha256: str, extension: str) -> str:
    return f"{FOLDER}{sha256[:2]}/{sha256}.{extension}"


def hash_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def is_intact(name: str, data: bytes) -> bool:
    """Whether a file from the storage is what its name says. Only an original's name says anything."""
    return not name.startswith(FOLDER) or name == path(hash_of(data), name.rpartition(".")[2])


def picture(name: str) -> "Picture":
    from study.inputs import pixels  # It brings Pillow, which serving raters does without.

    return pixels.decode(storage.read(name), name)


def store_file(file: "Source") -> tuple[Original, "Picture"]:
    """Store a user's file untouched. Also returns what it shows."""
    from study.inputs import pixels

    data = file.read()
    shown = pixels.decode(data, file.name, new=True)
    return _store(data, pixels.extension(data), shown), shown


def store_picture(drawn: "Picture") -> Original:
    encoded = io.BytesIO()
    drawn = drawn.convert("RGB")
    drawn.save(encoded, "PNG", compress_level=3)
    return _store(encoded.getvalue(), "png", drawn)


def _store(data: bytes, extension: str, shown: "Picture") -> Original:
    sha256, looks = hash_of(data), hashlib.sha256(str(shown.size).encode())
    looks.update(shown.tobytes())
    storage.write(path(sha256, extension), data)
    return Original(sha256, looks.hexdigest(), extension, *shown.size, len(data), blank=shown.getbbox() is None)
