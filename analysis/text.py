"""From a user's file to its text."""

import codecs
import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from analysis.errors import InputError

BLOCK_BYTES = 2 * 2**20


@contextmanager
def opened(path: Path) -> Iterator[BinaryIO]:
    try:
        with path.open("rb") as file:
            # A pipe, as in `analyze <(zcat votes.csv.gz)`, cannot be rewound.
            yield file if file.seekable() else io.BytesIO(file.read())
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None


def read_bytes(path: Path) -> bytes:
    with opened(path) as file:
        return file.read()


def text_blocks(file: BinaryIO, name: str) -> Iterator[str]:
    """A file's text in blocks of whole lines, so that a large file is never in memory at once."""
    while block := file.read(BLOCK_BYTES):
        # In UTF-16, the byte that ends a line is also half of other characters.
        wide = block.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        yield decode_text(block + (file.read() if wide else file.readline()), name)


def read_text(path: Path) -> str:
    """The text of a file in UTF-8, Windows-1252, or UTF-16 with its byte order mark."""
    return decode_text(read_bytes(path), path.name)


def decode_text(data: bytes, name: str) -> str:
    # This decoder goes by the mark, then by the order given. Statistical detectors misread short files.
    from bs4.dammit import UnicodeDammit

    if data in (b"", codecs.BOM_UTF16_LE):
        return ""
    decoded = UnicodeDammit(data, user_encodings=["utf-8", "cp1252"])
    text = decoded.unicode_markup or ""
    if decoded.original_encoding not in ("utf-8", "cp1252", "utf-16le", "utf-16be") or "\0" in text[:4]:
        raise InputError(f"{name} is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")
    return text
