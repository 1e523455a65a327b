"""Image files for datasets, read a batch at a time."""

import io
from collections.abc import Iterator

import polars as pl

from study.errors import UserError
from study.inputs import pixels
from study.media import originals, storage

BATCH_PIXELS = 4_000_000
BATCH_ROWS = 100


def original(sha256: str, extension: str) -> bytes:
    path = originals.path(sha256, extension)
    try:
        return storage.read(path)
    except FileNotFoundError:
        raise UserError(f"The image file {path} is missing from storage. `diptych doctor` looks into it.") from None


def as_shown(sha256: str, extension: str) -> bytes:
    """The original file if it is nothing but RGB pixels, and otherwise a PNG of the picture that raters saw.

    Training scripts ignore rotation, transparency and colour profiles, and metadata can hold paths and places.
    """
    data = original(sha256, extension)
    if pixels.is_plain(data):
        return data
    encoded = io.BytesIO()
    pixels.decode(data, sha256).save(encoded, "PNG", compress_level=1)
    return encoded.getvalue()


def batches(rows: pl.DataFrame, new_pixels: pl.Expr) -> Iterator[pl.DataFrame]:
    """Runs of rows whose images fit in memory together. `new_pixels` is what each row adds."""
    start = load = 0
    for at, added in enumerate(rows.select(new_pixels).to_series()):
        if at > start and (at - start == BATCH_ROWS or load + added > BATCH_PIXELS):
            yield rows.slice(start, at - start)
            start, load = at, 0
        load += added
    if rows.height:
        yield rows.slice(start)
