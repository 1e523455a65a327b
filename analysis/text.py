"""From a user's file to its text."""

import io
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from analysis.errors import InputError

BLOCK_CHARACTERS = 2 * 2**20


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


def read_text(path: Path) -> str:
    return decode_text(read_bytes(path), path.name)


def decode_text(data: bytes, name: str) -> str:
    return "".join(text_blocks(io.BytesIO(data), name))


def text_blocks(file: BinaryIO, name: str) -> Iterator[str]:
    """The text of a file in UTF-8 or UTF-16, in blocks of whole lines. A code page is never guessed."""
    encoding = json.detect_encoding(file.read(4))
    file.seek(0)
    try:
        with io.TextIOWrapper(file, encoding, newline="\n") as text:
            yield from iter(lambda: text.read(BLOCK_CHARACTERS) + text.readline(), "")
    except UnicodeError:
        raise InputError(f"{name} is not text in UTF-8. Save it as UTF-8 (in Excel: “CSV UTF-8”).") from None
