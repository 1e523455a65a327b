"""Pin a model to exact contents, so that an image can be traced to the weights that drew it."""

import hashlib
import json
import os
import re
from functools import lru_cache
from pathlib import Path

from generation import shapes
from generation.contract import JSON, ModelUnavailable
from generation.devices import loading


def folder_of(model: str) -> Path | None:
    """Where a model lies on disk, or None if `model` is a hub id."""
    if model == shapes.NAME:
        return shapes.FOLDER
    return Path(model) if Path(model).is_absolute() else None


def resolve(model: str, revision: str | None = None) -> str:
    """The hub commit that `revision` names, or a hash of a folder's contents (which `revision`, if given, must be)."""
    folder = folder_of(model)
    if folder is None:
        if revision and re.fullmatch("[0-9a-f]{40}", revision):
            return revision
        with loading(model):
            from generation import hub

            return hub.commit(model, revision or "main")
    if not folder.exists():
        raise ModelUnavailable(f'The model folder "{model}" does not exist.')
    with loading(model):
        found = _content_hash(folder) if folder.is_dir() else files_hash([folder])
    if revision not in (None, found):
        raise ModelUnavailable(f'The files of the model "{model}" have revision {found}, not {revision}.')
    return found


def unchanged_folder(model: str, revision: str) -> Path | None:
    """`folder_of`, for loading: files that changed after they were pinned would be recorded under the old hash."""
    folder = folder_of(model)
    if folder:
        resolve(model, revision)
    return folder


def file(model: str, revision: str, name: str) -> Path:
    with loading(model):
        folder = unchanged_folder(model, revision)
        if folder:
            return folder / name
        from generation import hub

        return hub.file(model, revision, name)


def pipeline_index(model: str, revision: str) -> JSON:
    """A pipeline's model_index.json, which names its class and those of its components."""
    with loading(model):
        return json.loads(file(model, revision, "model_index.json").read_bytes())


def is_file(path: Path) -> bool:
    """For any text at all, such as a program's argument, which may be too long to be a path."""
    return os.path.isfile(path)  # noqa: PTH113


def files_hash(paths: list[Path]) -> str:
    return hashlib.sha256(b"".join(map(_current_hash, paths))).hexdigest()[:40]


def _content_hash(folder: Path) -> str:
    digest = hashlib.sha256()
    for name in sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()):
        if not any(part.startswith(".") for part in name.split("/")):
            digest.update(name.encode() + _current_hash(folder / name))
    return digest.hexdigest()[:40]


def _current_hash(path: Path) -> bytes:
    status = path.stat()
    # On Windows, st_ctime is when the file was made.
    return _file_hash(path, status.st_size, max(status.st_ctime_ns, status.st_mtime_ns))


@lru_cache(maxsize=4096)
def _file_hash(path: Path, size: int, changed: int) -> bytes:
    """`size` and `changed` key the cache: gigabytes of weights are read again only after a write."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()
