"""The files in a folder or a zip, behind one interface. Nothing is ever unpacked to disk."""

import os
import posixpath
import stat
import unicodedata
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from analysis.errors import InputError
from analysis.text import read_bytes

MAX_FILES = 200_000
MAX_FILE_BYTES = 100_000_000
MAX_UNPACKED_BYTES = 50_000_000_000

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".webp", ".avif", ".tif", ".tiff", ".bmp")
_STRAY = {"__macosx", "thumbs.db", "desktop.ini", "@eadir", "icon\r"}
_UTF8_NAMES = 0x800


@dataclass(frozen=True, slots=True)
class Source:
    """A file on disk or in a zip. `name` is its path inside the folder or zip. Threads may read at the same time."""

    name: str
    size: int
    load: Callable[[], bytes] = field(repr=False, compare=False)

    def read(self) -> bytes:
        self.check_size()
        return self.load()

    def check_size(self) -> None:
        if self.size > MAX_FILE_BYTES:
            raise InputError(f"{self.name} is larger than the limit of {MAX_FILE_BYTES // 10**6} MB for one file.")

    @property
    def folder(self) -> str:
        return self.name.rpartition("/")[0]

    @property
    def stem(self) -> str:
        """The whole path without its extension."""
        return posixpath.splitext(self.name)[0]

    @property
    def is_image(self) -> bool:
        return self.name.lower().endswith(IMAGE_SUFFIXES)


@dataclass(frozen=True, slots=True)
class _OnDisk:
    """A fraction of the size of a partial holding a Path, which counts with hundreds of thousands of files."""

    path: str

    def __call__(self) -> bytes:
        return read_bytes(Path(self.path))


@dataclass(frozen=True, slots=True)
class _InZip:
    archive: zipfile.ZipFile
    member: zipfile.ZipInfo
    name: str

    def __call__(self) -> bytes:
        if self.member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            # zipfile puts no bound on what one block of the other methods unpacks to.
            raise InputError(
                f"{self.name} is compressed in an unusual way. Zip the files again with the standard method."
            )
        try:
            with self.archive.open(self.member) as file:
                return file.read(self.member.file_size + 1)
        except (zipfile.BadZipFile, zlib.error, EOFError, OSError, ValueError, NotImplementedError):
            raise InputError(f"{self.name} is damaged inside its zip file. Zip the files again.") from None

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process gets the contents. Opening a large zip again would cost it more."""
        return partial, (bytes, self())


def list_files(path: Path) -> list[Source]:
    """Every file under a folder or in a zip, except hidden ones and those that operating systems leave behind."""
    try:
        files = list(islice(_walk(path, "", ()) if path.is_dir() else _members(path), MAX_FILES + 1))
    except OSError as error:
        raise InputError(f"{error.filename or path} cannot be read: {error.strerror}.") from None
    if len(files) > MAX_FILES:
        raise InputError(f"{path.name} holds more than the limit of {MAX_FILES:,} files.")
    for file in files:
        if file.is_image:
            file.check_size()
    return files


def _is_stray(part: str) -> bool:
    return part.startswith(".") or part.lower() in _STRAY


def _walk(folder: Path, prefix: str, above: tuple[Path, ...]) -> Iterator[Source]:
    real = folder.resolve()
    if real in above:
        return
    with os.scandir(folder) as entries:
        for entry in entries:
            if _is_stray(entry.name):
                continue
            # macOS stores accents decomposed, and a name that is not valid text could not be shown or stored.
            name = prefix + unicodedata.normalize("NFC", os.fsencode(entry.name).decode(errors="replace"))
            if entry.is_dir():
                yield from _walk(Path(entry.path), f"{name}/", (*above, real))
            elif entry.is_file():
                yield Source(name, entry.stat().st_size, _OnDisk(entry.path))


def _members(path: Path) -> Iterator[Source]:
    try:
        archive = zipfile.ZipFile(path)
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        raise InputError(f"{path.name} is neither a folder nor a complete zip file.") from None
    members = [member for member in archive.infolist() if not member.is_dir()]
    if sum(member.file_size for member in members) > MAX_UNPACKED_BYTES:
        raise InputError(f"{path.name} unpacks to more than the limit of {MAX_UNPACKED_BYTES // 10**9} GB.")
    seen = set()
    for member in members:
        name = _member_name(member)
        parts = [part for part in name.split("/") if part not in ("", ".")]
        if name.startswith("/") or ".." in parts or stat.S_ISLNK(member.external_attr >> 16):
            raise InputError(f"{path.name}: {name} is a link or points outside the zip. Zip the files themselves.")
        if name.endswith("/") or any(map(_is_stray, parts)):
            continue
        if member.flag_bits & 1:
            raise InputError(f"{path.name} is protected by a password. Zip the files without one.")
        name = "/".join(parts)
        if name in seen:
            raise InputError(f"{path.name} holds two files called {name}.")
        seen.add(name)
        yield Source(name, member.file_size, _InZip(archive, member, name))


def _member_name(member: zipfile.ZipInfo) -> str:
    name = member.filename
    if not member.flag_bits & _UTF8_NAMES and member.create_system != 0:
        # Archivers on macOS and Linux write UTF-8 without saying so, and zipfile then assumes the DOS code page.
        name = member.orig_filename.encode("cp437").decode(errors="replace")
    return unicodedata.normalize("NFC", name.replace("\\", "/"))
