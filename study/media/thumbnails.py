"""Small copies of images for the console. Raters never get these."""

import io

from study.inputs import pixels

SIDE = 320


def make(data: bytes, name: str) -> bytes:
    """A JPEG that fits a square of SIDE pixels."""
    picture = pixels.decode(data, name)
    picture.thumbnail((SIDE, SIDE))
    encoded = io.BytesIO()
    picture.save(encoded, "JPEG", quality=85)
    return encoded.getvalue()
