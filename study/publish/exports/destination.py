"""Files and folders that take their name only once they are complete."""

import shutil
import zipfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import BinaryIO

from study.common.files import clear_partial, partial_beside, whole_file
from study.errors import UserError


def new_file(out: Path, mode: int = 0o666) -> AbstractContextManager[BinaryIO]:
    if out.exists() and not out.is_file():
        raise UserError(f"{out} is a folder or a device. Give the name of a file to write.")
    clear_partial(out.resolve().parent)
    return whole_file(out.resolve(), mode=mode)


@contextmanager
def new_folder(out: Path) -> Iterator[Path]:
    """An empty folder that becomes `out`, or the contents of `out` if that ends in .zip."""
    if out.suffix.lower() == ".zip":
        with new_file(out) as file, _beside(out) as folder:
            yield folder
            _move_into_zip(folder, file)
        return
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise UserError(f"{out} already exists and is not an empty folder. Remove it, or choose another name.")
    with _beside(out) as folder:
        yield folder
        folder.replace(out.resolve())


@contextmanager
def _beside(out: Path) -> Iterator[Path]:
    clear_partial(out.resolve().parent)
    folder = partial_beside(out.resolve())
    folder.mkdir(parents=True)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _move_into_zip(folder: Path, file: BinaryIO) -> None:
    with zipfile.ZipFile(file, "w") as archive:
        for path in sorted(path for path in folder.rglob("*") if path.is_file()):
            # A member made this way has a fixed date, so the same files give the same zip.
            member = zipfile.ZipInfo(path.relative_to(folder).as_posix())
            member.file_size, member.external_attr = path.stat().st_size, 0o644 << 16
            with path.open("rb") as source, archive.open(member, "w") as target:
                shutil.copyfileobj(source, target, 2**20)
            path.unlink()
