"""Tables as people save them: CSV and its relatives, Excel, JSON, JSON Lines and Parquet."""

import io
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import BinaryIO

import polars as pl

from analysis.errors import InputError
from analysis.tables.delimited import delimited, neutralise
from analysis.tables.headers import ROW, column_name
from analysis.tables.records import json_lines, parse_json, records_table
from analysis.tables.typed import parquet, workbook
from analysis.text import decode_text, opened, read_text, text_blocks

__all__ = ["JSON_LINES", "ROW", "column_name", "neutralise", "parse_table", "read_table", "read_text"]

JSON_LINES = (".jsonl", ".ndjson")


def read_table(path: Path, headers: Collection[str], *, only: bool = False) -> pl.DataFrame:
    """Read a table with every value as the text that was written, and an empty cell as null.

    `headers` are the column names that mark the header row among title rows. Columns come back trimmed and in lower
    case, followed by `ROW`. Blank rows and unnamed columns are left out; lists and objects become JSON text.
    To save memory, `only` makes the columns among `headers` categorical, and leaves the others their names alone.
    """
    with opened(path) as file:
        return _read(file, path.name, headers, only=only)


def parse_table(data: bytes, name: str, headers: Collection[str]) -> pl.DataFrame:
    """`read_table` for the contents of the file called `name`."""
    return _read(io.BytesIO(data), name, headers, only=False)


def _read(file: BinaryIO, name: str, headers: Collection[str], *, only: bool) -> pl.DataFrame:
    known = {column_name(header) for header in headers}
    tidied, kept = [], pl.Categorical if only else pl.String
    for piece in _pieces(file, name, known, only=only):
        columns = [column for column in piece.collect_schema() if column != ROW]
        read = [pl.nth(at) for at, column in enumerate(columns) if not only or column in known]
        filled = pl.any_horizontal(False, *(cell.str.contains(r"\S") for cell in read))
        cells = [
            (pl.lit(None) if only and column not in known else pl.nth(at).replace("", None).cast(kept)).alias(column)
            for at, column in enumerate(columns)
        ]
        tidied.append(piece.filter(filled).select(*cells, pl.col(ROW).cast(pl.Int64)).collect())
    if not any(piece.width > 1 for piece in tidied):
        raise InputError(f"{name} is empty.")
    return pl.concat(tidied, how="diagonal").select(pl.exclude(ROW), ROW)


def _pieces(file: BinaryIO, name: str, known: Collection[str], *, only: bool) -> Iterable[pl.LazyFrame]:
    magic = file.read(5)
    file.seek(0)
    if magic == b"PAR1\x15" or name.lower().endswith(".parquet"):
        return [parquet(file, name, known, only=only)]
    if magic.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return [workbook(file.read(), name, known)]
    if name.lower().endswith(".json"):
        return [records_table(parse_json(decode_text(file.read(), name), name), name, known).lazy()]
    reader = json_lines if name.lower().endswith(JSON_LINES) else delimited
    return reader(text_blocks(file, name), name, known, only=only)
