"""Rows that came as JSON, for the actions that read a table from a file."""

import json
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from django.conf import settings

from study.api.schemas import JSON


@contextmanager
def as_file(rows: Iterable[JSON], name: str) -> Iterator[Path]:
    """`name` is ours, never the caller's. Messages about a row use it."""
    with tempfile.TemporaryDirectory(dir=settings.FILE_UPLOAD_TEMP_DIR) as folder:
        path = Path(folder, f"{name}.jsonl")
        with path.open("w", encoding="utf-8") as file:
            file.writelines(json.dumps(row) + "\n" for row in rows)
        yield path
