"""From a user's file to its text."""

import codecs
from pathlib import Path

from analysis.errors import InputError


def read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None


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
