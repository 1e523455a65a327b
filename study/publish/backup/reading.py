"""Reading an archive from end to end. zipfile would keep a kilobyte in memory for each of its many files."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TypeVar

from django.db.migrations.loader import MigrationLoader
from stream_unzip import UnzipError, stream_unzip

from study.common.progress import Progress, silent
from study.errors import UserError
from study.media import originals
from study.publish.backup.manifest import ADMIN_TABLE, NAME, Manifest, read_manifest, table_member

T = TypeVar("T")

BLOCK_BYTES = 2**16

_STORED_FILE = re.compile(r"(originals|renditions)/[0-9a-f]{2}/[0-9a-f]+\.[a-z]+")
_TABLE = re.compile(r"tables/\w+\.jsonl")


def damaged(path: Path, cause: str) -> UserError:
    return UserError(f"{path.name} is damaged, or is not a Diptych backup ({cause}). The database was not changed.")


def check(path: Path, progress: Progress) -> Manifest:
    """Read all of it, which compares every checksum."""
    described, tables, files, strange = b"", set(), 0, ""
    for name, blocks in _members(path, progress):
        if name == NAME:
            described = b"".join(blocks)
        elif _TABLE.fullmatch(name):
            tables.add(name)
        elif not _STORED_FILE.fullmatch(name):
            strange = strange or name
            if not (tables or described):  # Further on it may be a newer release's, which the manifest will say.
                raise damaged(path, f"it holds {name}")
        elif originals.is_intact(name, b"".join(blocks)):
            files += 1
        else:
            raise damaged(path, f"{name} has changed")
    manifest = read_manifest(described, path.name)
    unknown = set(manifest.migrations) - set(MigrationLoader(None).disk_migrations)
    if unknown:
        raise UserError(
            f"{path.name} was made by a newer release of Diptych ({manifest.diptych}, with the migration "
            f"{'.'.join(max(unknown))}). Upgrade to restore it. Nothing was changed."
        )
    if strange:
        raise damaged(path, f"it holds {strange}")
    if tables != set(map(table_member, manifest.tables)) or files != manifest.files:
        raise damaged(path, "files are missing from it")
    return manifest


def tables(path: Path, manifest: Manifest) -> Iterator[tuple[str, Iterator[bytes]]]:
    """Each table's name and lines."""
    wanted = {table_member(table): table for table in manifest.tables if table != ADMIN_TABLE}
    for name, blocks in _members(path):
        if name in wanted:
            yield wanted.pop(name), _lines(blocks)
        if not wanted:
            return


def files(path: Path) -> Iterator[tuple[str, bytes]]:
    return ((name, b"".join(blocks)) for name, blocks in _members(path) if _STORED_FILE.fullmatch(name))


def _members(path: Path, progress: Progress = silent) -> Iterator[tuple[str, Iterator[bytes]]]:
    def explained(items: Iterable[T]) -> Iterator[T]:
        try:
            yield from items
        except UnzipError:
            raise damaged(path, "it is not a complete, intact zip file") from None

    with path.open("rb") as file:
        total = path.stat().st_size // 10**6 + 1

        def read() -> bytes:
            progress("Checking the backup (MB)", file.tell() // 10**6 + 1, total)
            return file.read(BLOCK_BYTES)

        for name, _, packed in explained(stream_unzip(iter(read, b""))):
            blocks = explained(packed)
            if not name.endswith(b"/"):
                yield name.decode(errors="replace"), blocks
            deque(blocks, maxlen=0)


def _lines(blocks: Iterator[bytes]) -> Iterator[bytes]:
    rest = b""
    for block in blocks:
        *whole, rest = (rest + block).split(b"\n")
        yield from whole
