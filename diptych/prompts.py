"""The ways in which a program may give prompts, as the API takes them."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

from diptych import uploads
from diptych.connection import JSON, Connection, Error
from diptych.uploads import Image

Prompts: TypeAlias = (
    "Mapping[Any, str | Mapping[str, Any]] | Sequence[str | Mapping[str, Any]] | str | os.PathLike[str]"
)
Photos: TypeAlias = "Mapping[Any, Image] | str | os.PathLike[str] | None"

FILE_KEYS = ("prompt_column", "questions", "longest_caption")  # Of the study file, on how to read a file of prompts.


def is_file(prompts: Prompts) -> bool:
    """A text that is no path here is the name of a pool."""
    return isinstance(prompts, os.PathLike) or (isinstance(prompts, str) and Path(prompts).expanduser().is_file())


def as_records(connection: Connection, prompts: Prompts, photos: Photos, **reading: Any) -> list[JSON]:
    """With their photos uploaded."""
    folder = Path(photos).expanduser() if isinstance(photos, str | os.PathLike) else None
    if isinstance(prompts, str | os.PathLike):
        records = _read(Path(prompts).expanduser(), folder, **reading)
    elif folder or reading:
        raise Error(f"{'A folder of photos' if folder else next(iter(reading))} goes with a file of prompts.")
    elif isinstance(prompts, Mapping):
        records = [_record(prompt) | {"id": str(key)} for key, prompt in prompts.items()]
    else:
        records = [_record(prompt) for prompt in prompts]
    by_id = {str(record.get("id", number)): record for number, record in enumerate(records, 1)}
    for key, photo in photos.items() if isinstance(photos, Mapping) else ():
        if str(key) not in by_id:
            raise Error(f"There is a photo for “{key}”, which is no prompt's id.")
        by_id[str(key)]["photo"] = photo
    having = {key: record for key, record in by_id.items() if record.get("photo") is not None}
    files = [(f"The photo of {key}", record["photo"]) for key, record in having.items()]
    for record, sha256 in zip(having.values(), uploads.send(connection, files, "Photos").hashes, strict=True):
        record["photo"] = sha256
    return records


def _record(prompt: str | Mapping[str, Any]) -> JSON:
    return dict(prompt) if isinstance(prompt, Mapping) else {"text": prompt}


def _read(
    path: Path,
    photos: Path | None,
    prompt_column: str | None = None,
    questions: str | None = None,
    longest_caption: bool = False,
) -> list[JSON]:
    """On this machine, with the reader that `diptych apply` uses."""
    from analysis.errors import InputError
    from study.inputs.prompts import read_prompts

    asked = Path(questions).expanduser() if questions else None
    try:
        rows = read_prompts(path, questions=asked, column=prompt_column, photos=photos, longest=longest_caption).rows
    except InputError as error:
        raise Error(str(error)) from None
    return [
        {name: getattr(row, name) for name in ("text", "category", "questions", "overrides")}
        | ({} if row.by_row else {"id": row.id})
        | {"photo": row.reference and row.reference.read}
        for row in rows
    ]
