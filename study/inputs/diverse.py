"""Downloading diverse-1k, the prompts and TIFA questions of Karthik et al. 2023."""

import hashlib
import http.client
import urllib.request
from pathlib import Path

from analysis.errors import InputError
from study.inputs import subsets
from study.inputs.prompts import PromptRow, read_prompts

COMMIT = "78b35ef99e89add30edaf8c87879564af8325688"
DEFAULT = f"https://raw.githubusercontent.com/ExplainableML/ImageSelect/{COMMIT}/data"
SOURCE = (
    "diverse-1k, from Karthik et al. 2023, “If at First You Don't Succeed, Try, Try Again” "
    "(https://github.com/ExplainableML/ImageSelect)"
)
LICENCE = "MIT"

_MAX_BYTES = 20_000_000


def fetch(folder: Path, base_url: str = DEFAULT) -> list[PromptRow]:
    """The pool, from the authors' two files. They are kept in `folder` and downloaded only if not already there."""
    prompts = _download(base_url, folder / "1k_prompts.json", subsets.PROMPTS_SHA256)
    questions = _download(base_url, folder / "1k_qa.json", subsets.QUESTIONS_SHA256)
    return read_prompts(prompts, questions=questions).rows


def credit(path: Path, source: str, licence: str) -> dict[str, str]:
    """A pool's source and licence as given or, for the authors' file, as they should be."""
    if subsets.is_diverse(path):
        return {"source": source or SOURCE, "licence": licence or LICENCE}
    return {"source": source, "licence": licence}


def _download(base_url: str, path: Path, sha256: str) -> Path:
    if path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() == sha256:
        return path
    url = f"{base_url.rstrip('/')}/{path.name}"
    try:
        with urllib.request.urlopen(url, timeout=30) as response:
            data = response.read(_MAX_BYTES)
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise InputError(
            f"{url} could not be downloaded ({getattr(error, 'reason', error)}). Get 1k_prompts.json and 1k_qa.json "
            "another way and run `diptych prompts import diverse-1k 1k_prompts.json --questions 1k_qa.json`."
        ) from None
    if hashlib.sha256(data).hexdigest() != sha256:
        raise InputError(f"{url} is not the file that the authors published: its SHA-256 checksum differs.")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path
