"""Tables as people save them: CSV and its relatives, Excel, JSON, JSON Lines and Parquet."""

import io
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

import polars as pl

from analysis.errors import InputError
from analysis.tables.delimited import delimited, neutralise
from analysis.tables.headers import ROW, UNNAMED, column_name
from analysis.tables.records import JSON_LINES, json_lines, parse_json, records_pieces
from analysis.tables.typed import parquet, workbook
from analysis.text import opened, text_blocks

__all__ = ["JSON_LINES", "ROW", "UNNAMED", "column_name", "neutralise", "parse_table", "read_pieces", "read_table"]

# How spreadsheets and programs write that a number is missing, in lower case.
NO_NUMBER = ("", "nan", "na", "n/a", "#n/a", "null", "none", "-")


def read_table(path: Path, headers: Collection[str], *, only: bool = False) -> pl.DataFrame:
    """Read a table with every value as the text that was written, and an empty cell as null.

    `headers` are the column names that mark the header row among title rows. Columns come back trimmed and in lower
    case, followed by `ROW`. Blank rows and unnamed columns are left out; lists and objects become JSON text.
    To save memory, `only` makes the columns among `headers` categorical, and leaves the others their names alone.
    """
    return _joined(read_pieces(path, headers, only=only))


def read_pieces(path: Path, headers: Collection[str], *, only: bool = False) -> Iterator[pl.DataFrame]:
    """`read_table`, some rows at a time. In JSON, each piece has the columns that its own records use."""
    with opened(path) as file:
        yield from _tidied(file, path.name, headers, only=only)


def parse_table(data: bytes, name: str, headers: Collection[str]) -> pl.DataFrame:
    """`read_table` for the contents of the file called `name`."""
    return _joined(_tidied(io.BytesIO(data), name, headers, only=False))


def _joined(pieces: Iterable[pl.DataFrame]) -> pl.DataFrame:
    return pl.concat(pieces, how="diagonal").select(pl.exclude(ROW), ROW)


def _tidied(file: BinaryIO, name: str, headers: Collection[str], *, only: bool) -> Iterator[pl.DataFrame]:
    known = {column_name(header) for header in headers}
    empty, kept = True, pl.Categorical if only else pl.String
    for piece in _pieces(file, name, known, only=only):
        columns = [column for column in piece.collect_schema() if column != ROW]
        read = [pl.nth(at) for at, column in enumerate(columns) if not only or column in known]
        filled = pl.any_horizontal(False, *(cell.str.contains(r"\S") for cell in read))
        cells = [
            (pl.lit(None) if only and column not in known else pl.nth(at).replace("", None).cast(kept)).alias(column)
            for at, column in enumerate(columns)
        ]
        if columns:
            empty = False
            yield piece.filter(filled).select(*cells, pl.col(ROW).cast(pl.Int64)).collect()
    if empty:
        raise InputError(f"{name} is empty.")


def _pieces(file: BinaryIO, name: str, known: Collection[str], *, only: bool) -> Iterable[pl.LazyFrame]:
    magic = file.read(5)
    file.seek(0)
    if magic == b"PAR1\x15" or name.lower().endswith(".parquet"):
        return [parquet(file, name, known, only=only)]
    if magic.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return [workbook(file.read(), name, known)]
    if name.lower().endswith(".json"):
        records = parse_json("".join(text_blocks(file, name)), name)
        return (piece.lazy() for piece in records_pieces(records, name, known))
    reader = json_lines if name.lower().endswith(JSON_LINES) else delimited
    return reader(text_blocks(file, name), name, known, only=only)
