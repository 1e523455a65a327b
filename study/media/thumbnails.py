"""Small copies of images, for the console and for examples. Raters never vote on these."""

import io

from study.inputs import pixels

SIDE = 320


def make(data: bytes, name: str, side: int = SIDE) -> bytes:
    """A JPEG that fits a square of `side` pixels."""
    picture = pixels.decode(data, name)
    picture.thumbnail((side, side))
    encoded = io.BytesIO()
    picture.save(encoded, "JPEG", quality=85)
    return encoded.getvalue()
