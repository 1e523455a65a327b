"""Where image files are kept: a folder, or any other Django storage."""

from pathlib import Path

from django.core.files.base import ContentFile, File
from django.core.files.storage import FileSystemStorage, default_storage

from study.common.files import move_file, whole_file


class Unavailable(OSError):
    """A remote storage is out of reach or refuses us. That is no fault of the file, so the work can be tried again."""


class WholeFileStorage(FileSystemStorage):
    """Behaves as S3 does: a file appears whole or not at all, and saving under its name replaces it."""

    def get_available_name(self, name: str, max_length: int | None = None) -> str:
        return name

    def _save(self, name: str, content: File) -> str:
        with whole_file(Path(self.path(name))) as file:
            file.writelines(content.chunks())
        return name


def read(name: str) -> bytes:
    with default_storage.open(name) as file:
        return file.read()


def write(name: str, data: bytes) -> None:
    if not is_local():
        default_storage.save(name, ContentFile(data))
        return
    # Saving would check the name three times, and write in small pieces. `path` keeps it inside the folder too.
    with whole_file(Path(default_storage.path(name))) as file:
        file.write(data)


def is_local() -> bool:
    return isinstance(default_storage, FileSystemStorage)


def move(name: str, to: str) -> None:
    """For a local storage."""
    move_file(Path(default_storage.path(name)), Path(default_storage.path(to)))
