"""Pin a model to exact contents, so that an image can be traced to the weights that drew it."""

import hashlib
import json
import re
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from generation import shapes
from generation.contract import JSON, ModelUnavailable
from generation.devices import loading

HUB_TIMEOUT_S = 10


def folder_of(model: str) -> Path | None:
    """Where a model lies on disk, or None if `model` is a hub id."""
    if model == shapes.NAME:
        return shapes.FOLDER
    return Path(model) if Path(model).is_absolute() else None


def resolve(model: str, revision: str | None = None) -> str:
    """The hub commit that `revision` names, or a hash of a folder's contents (which `revision`, if given, must be)."""
    folder = folder_of(model)
    if folder is None:
        with loading(model):
            return _hub_commit(model, revision or "main")
    if not folder.is_dir():
        raise ModelUnavailable(f'The model folder "{model}" does not exist.')
    with loading(model):
        found = _content_hash(folder)
    if revision not in (None, found):
        raise ModelUnavailable(f'The files of the model "{model}" have revision {found}, not {revision}.')
    return found


def pipeline_index(model: str, revision: str) -> JSON:
    """A pipeline's model_index.json, which names its class and those of its components."""
    with loading(model):
        if folder := folder_of(model):
            return json.loads((folder / "model_index.json").read_bytes())
        from huggingface_hub import hf_hub_download

        return json.loads(Path(hf_hub_download(model, "model_index.json", revision=revision)).read_bytes())


def _content_hash(folder: Path) -> str:
    digest = hashlib.sha256()
    for name in sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()):
        if not any(part.startswith(".") for part in name.split("/")):
            status = (folder / name).stat()
            digest.update(name.encode() + _file_hash(folder / name, status.st_size, status.st_ctime_ns))
    return digest.hexdigest()[:40]


@lru_cache(maxsize=4096)
def _file_hash(path: Path, size: int, changed: int) -> bytes:
    """`size` and `changed` key the cache: gigabytes of weights are read again only after a write."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def _hub_commit(model: str, revision: str) -> str:
    if re.fullmatch("[0-9a-f]{40}", revision):
        return revision
    if revision.startswith("/") or ".." in revision:  # Git allows neither, and below it becomes part of a path.
        raise ModelUnavailable(f'"{revision}" is not the name of a branch, a tag or a commit.')
    from huggingface_hub import HfApi, constants
    from huggingface_hub.file_download import repo_folder_name

    # The library's own resolve_revision has no timeout, so it hangs behind a firewall that drops packets.
    cached = Path(constants.HF_HUB_CACHE, repo_folder_name(repo_id=model, repo_type="model"), "refs", revision)
    try:
        commit = str(HfApi().model_info(model, revision=revision, timeout=HUB_TIMEOUT_S).sha)
    except Exception as error:
        if cached.is_file():
            return cached.read_text().strip()
        raise ModelUnavailable(
            f'The model "{model}" at "{revision}" is not in the local cache, and the Hugging Face Hub did not provide '
            f"it ({type(error).__name__}). Check the name and the connection; a gated model needs HF_TOKEN."
        ) from error
    # Downloads by commit leave no record of the branch, and working offline later depends on one.
    with suppress(OSError):
        cached.parent.mkdir(parents=True, exist_ok=True)
        if not cached.is_file() or cached.read_text() != commit:
            cached.write_text(commit)
    return commit
