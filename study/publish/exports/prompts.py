"""A pool as a file that `prompts import` reads back."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import polars as pl

from analysis.errors import InputError
from analysis.tables import ROW, neutralise
from study.actions import history
from study.common.progress import chunks
from study.inputs import limits
from study.inputs.layouts import prompt_table
from study.inputs.prompts import HEADERS
from study.models import Pool
from study.publish.exports.destination import new_file

COLUMNS = ("id", "text", "category", "questions", "overrides")

Records = Iterable[dict[str, Any]]


def export_pool(pool: Pool, path: Path) -> None:
    write_prompts(records_of(pool), path)
    history.record_export(pool, path.suffix[1:].lower(), pool.prompts.count())


def records_of(pool: Pool) -> Records:
    return (dict(zip(COLUMNS, row, strict=True)) for row in pool.prompts.values_list("key", *COLUMNS[1:]).iterator())


def write_prompts(records: Records, path: Path) -> None:
    """Write prompts as .csv, .json, .jsonl or .txt. A .txt file holds only the texts; none holds the photos."""
    writers = {"csv": _as_csv, "json": _as_json, "jsonl": _as_json_lines, "txt": _as_lines}
    kind = path.suffix[1:].lower()
    if kind not in limits.FILE_TYPES:
        raise InputError(f"{path.name} must end in one of .{', .'.join(limits.FILE_TYPES)}.")
    with new_file(path) as file:
        file.writelines(text.encode() for text in writers[kind](records))


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _as_csv(records: Records) -> Iterator[str]:
    yield f"\ufeff{','.join(COLUMNS)}\n"  # Excel reads a file without the mark as Windows-1252.
    for chunk in chunks(records):
        cells = [[v if isinstance(v, str) else _json(v) if v else "" for v in row.values()] for row in chunk]
        table = pl.DataFrame(cells, schema=dict.fromkeys(COLUMNS, pl.String), orient="row")
        yield table.select(neutralise(pl.all().replace("", None))).write_csv(include_header=False)


def _as_json(records: Records) -> Iterator[str]:
    yield "["
    yield from (f"{',' if at else ''}\n {_json(record)}" for at, record in enumerate(records))
    yield "\n]\n"


def _as_json_lines(records: Records) -> Iterator[str]:
    return (f"{_json(record)}\n" for record in records)


def _as_lines(records: Records) -> Iterator[str]:
    texts = [record["text"] for record in records]
    lines = "".join(f"{text}\n" for text in texts)
    with suppress(InputError):
        if prompt_table(lines.encode(), "prompts.txt", HEADERS).drop(ROW).to_dict(as_series=False) == {"text": texts}:
            return iter([lines])
    raise InputError("A .txt file cannot hold prompts that have line breaks or look like a table. Use .csv or .json.")
