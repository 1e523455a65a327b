"""JSON records and JSON Lines."""

import json
import re
import sys
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from itertools import islice
from typing import Any

import polars as pl

from analysis.errors import InputError
from analysis.tables.headers import ROW, named_columns

JSON_LINES = (".jsonl", ".ndjson")
PIECE_ROWS = 5000

_HALF_CHARACTER = re.compile(r"[\ud800-\udfff]")
_EXACT_TYPES = (pl.String, pl.Int64, pl.Boolean, pl.Null)


def json_lines(blocks: Iterator[str], name: str, known: Collection[str], *, only: bool) -> Iterator[pl.LazyFrame]:
    """A piece of the table for each block of whole lines."""
    lines = 0
    for text in blocks:
        if text.strip():
            table = _plain_lines(text, name, known, lines) if only else None
            yield (records_table(parse_json(text, name, lines), name, known) if table is None else table).lazy()
        lines += text.count("\n")


def _plain_lines(text: str, name: str, known: Collection[str], lines_above: int) -> pl.DataFrame | None:
    """The quick way, unless polars might alter a value or a row's number, or cannot say which line is at fault."""
    try:
        table = pl.read_ndjson(text.encode(), infer_schema_length=None)
    except pl.exceptions.PolarsError:
        return None
    columns = {column: table.to_series(at) for column, at in named_columns(table.columns, name, ()).items()}
    exact = all(values.dtype in _EXACT_TYPES for column, values in columns.items() if column in known)
    if not exact or len(columns) < table.width or table.height != text.count("\n") + (not text.endswith("\n")):
        return None
    texts = (pl.lit(values if c in known else None).cast(pl.String).alias(c) for c, values in columns.items())
    return pl.select(*texts, pl.int_range(lines_above + 1, lines_above + table.height + 1).alias(ROW))


def records_pieces(records: Iterable[tuple[int, Any]], name: str, known: Collection[str]) -> Iterator[pl.DataFrame]:
    """`records_table`, some rows at a time. The last piece is empty."""
    records = iter(records)
    while True:
        table = records_table(islice(records, PIECE_ROWS), name, known)
        yield table
        if not table.height:
            return


def parse_json(text: str, name: str, lines_above: int = 0) -> list[tuple[int, Any]]:
    """The numbered items of a JSON list or of JSON Lines. Any other JSON document is a single item."""
    if not text.strip():
        raise InputError(f"{name} is empty.")
    line = 0
    try:
        document, end = _DECODER.raw_decode(text, len(text) - len(text.lstrip()))
        if not text[end:].strip():
            return list(enumerate(document if isinstance(document, list) else [document], lines_above + 1))
        items = []
        for line, item in enumerate(re.split(r"\r\n?|\n", text), lines_above + 1):
            if item.strip():
                items.append((line, _DECODER.decode(item)))
        return items
    except json.JSONDecodeError as error:
        raise _invalid(name, line or lines_above + error.lineno, error.msg) from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{name}{f', line {line}' if line else ''}: {error}.") from None


def _invalid(name: str, line: int, why: str) -> InputError:
    return InputError(f"{name}, line {line}: this is not valid JSON ({why}).")


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """JSON parsers keep the last of two equal keys, which would lose a row of an id-to-text file."""
    # Records repeat their values, and a large file takes a third less memory when they share them.
    found = {key: sys.intern(value) if isinstance(value, str) else value for key, value in pairs}
    if len(found) < len(pairs):
        ((key, _),) = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"the key “{key}” is a duplicate")
    return found


# pandas writes NaN for an empty cell.
_DECODER = json.JSONDecoder(object_pairs_hook=_object, parse_constant=lambda _: None)


def records_table(records: Iterable[tuple[int, Any]], name: str, known: Collection[str]) -> pl.DataFrame:
    """Numbered JSON objects as a table of text."""
    rows = []
    layouts: dict[tuple[str, ...], dict[str, int]] = {}
    for row, record in records:
        if not isinstance(record, dict):
            raise InputError(f'{name}, row {row}: expected a record such as {{"column": "value"}}.')
        keys = tuple(record)
        if keys not in layouts:
            layouts[keys] = named_columns(keys, name, known)
        rows.append({ROW: row, **{column: value_text(record[keys[at]]) for column, at in layouts[keys].items()}})
    names = dict.fromkeys(column for layout in layouts.values() for column in layout)
    for cells in rows:
        if _HALF_CHARACTER.search("".join([*cells, *map(str, cells.values())])):
            raise InputError(f"{name}, row {cells[ROW]}: the text holds half of a character, as in a cut-off emoji.")
    return pl.DataFrame(rows, schema={**dict.fromkeys(names, pl.String), ROW: pl.Int64})


def value_text(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value
    text = json.dumps(value, ensure_ascii=False, default=str)
    return text.removesuffix(".0") if isinstance(value, float) else text
