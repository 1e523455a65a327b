"""Tables as people save them: CSV and its relatives, Excel, JSON, JSON Lines and Parquet."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import polars as pl

from analysis.errors import InputError
from analysis.text import decode_text, read_bytes
from analysis.text import read_text as read_text

ROW = "ROW"
"""The column that holds each row's number in its file. No column of the file can clash: theirs are in lower case."""

SEPARATORS = ",;\t|"
MAX_TITLE_ROWS = 50
JSON_LINES = (".jsonl", ".ndjson")

# Text that already starts with apostrophes before such a character gets one more, so that removing one is exact.
_FORMULA = r"'*(?:[\t\r]|\s*[=+\-@])"
_HALF_CHARACTER = re.compile(r"[\ud800-\udfff]")
_NO_SEPARATOR = "\x1f"
_QUOTED = r'"[^"]*(?:""[^"]*)*"'


def neutralise(expr: pl.Expr) -> pl.Expr:
    """Put an apostrophe before text that a spreadsheet would run as a formula. `read_table` takes it off again."""
    return pl.when(expr.str.contains(f"^{_FORMULA}")).then(expr.str.replace("^", "'")).otherwise(expr)


def _restore(expr: pl.Expr) -> pl.Expr:
    return pl.when(expr.str.contains(f"^'{_FORMULA}")).then(expr.str.slice(1)).otherwise(expr)


def read_table(path: Path, headers: Collection[str]) -> pl.DataFrame:
    """Read a table with every value as the text that was written, and an empty cell as null.

    `headers` are the column names that mark the header row among title rows. Columns come back trimmed and in lower
    case, followed by `ROW`. Blank rows and unnamed columns are left out; lists and objects become JSON text.
    """
    return parse_table(read_bytes(path), path.name, headers)


def parse_table(data: bytes, name: str, headers: Collection[str]) -> pl.DataFrame:
    """`read_table` for the contents of the file called `name`."""
    known = {column_name(header) for header in headers}
    if data.startswith(b"PAR1") and data.endswith(b"PAR1"):
        table = _parquet(data, name, known)
    elif data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        table = _workbook(data, name, known)
    elif name.lower().endswith((".json", *JSON_LINES)):
        table = records_table(parse_json(decode_text(data, name), name), name, known)
    else:
        table = _delimited(decode_text(data, name), name, known)
    if table.width == 1:
        raise InputError(f"{name} is empty.")
    cells = pl.exclude(ROW)
    table = table.select(cells.replace("", None), pl.col(ROW).cast(pl.Int64))
    return table.filter(pl.any_horizontal(cells.str.contains(r"\S")))


def column_name(header: str | None) -> str:
    return " ".join((header or "").split()).lower()


def _columns(header: Sequence[str | None], name: str, known: Collection[str]) -> dict[str, int]:
    """Each named column's position."""
    positions: dict[str, int] = {}
    for position, column in enumerate(map(column_name, header)):
        if column in positions and column in known:
            raise InputError(f"{name} has two columns called “{column}”. Remove or rename one.")
        if column:
            positions.setdefault(column, position)
    return positions


def _header_rank(cells: Sequence[str | None], known: Collection[str]) -> tuple[int, int]:
    """How much a row looks like the header. Without a known name, a title is told by its single cell."""
    names = [column for column in map(column_name, cells) if column]
    found = len(set(names).intersection(known))
    return found, len(names) if found else min(len(names), 2)


def _below_header(grid: pl.DataFrame, header: Sequence[str | None], name: str, known: Collection[str]) -> pl.DataFrame:
    columns = _columns(header, name, known)
    table = grid.select(*(pl.nth(position).alias(column) for column, position in columns.items()), ROW)
    if len(columns) < 2:
        return table
    # Files that were joined end to end repeat their header.
    return table.remove(pl.all_horizontal(pl.nth(n) == header[at] for n, at in enumerate(columns.values())))


def _delimited(text: str, name: str, known: Collection[str]) -> pl.DataFrame:
    if "\n" not in text:
        text = text.replace("\r", "\n")
    separator, above, header = _find_header(text, known)
    if not any(map(column_name, header)):
        raise InputError(f"{name} is empty.")
    if len(header) == 1:
        separator = _NO_SEPARATOR
    width = max(_columns(header, name, known).values()) + 1
    # Two cells past the header's end show a row that has spilled over.
    grid = pl.read_csv(
        _mend_quotes(text, separator, name).encode(),
        has_header=False,
        separator=separator,
        schema={str(position): pl.String for position in range(width + 2)},
        missing_columns="insert",
        extra_columns="ignore",
        truncate_ragged_lines=True,
    )
    grid = grid.with_columns(_restore(pl.all()), pl.int_range(1, pl.len() + 1).alias(ROW)).slice(above + 1)
    spilled = grid.filter(pl.any_horizontal(pl.nth(width, width + 1).str.contains(r"\S")))
    if spilled.height:
        raise InputError(
            f"{name}, row {spilled[ROW][0]}: there are more cells than the header names. "
            f"Put text that contains {separator!r} in double quotes."
        )
    return _below_header(grid, header, name, known)


def _find_header(text: str, known: Collection[str]) -> tuple[str, int, list[str]]:
    """The separator, the number of rows above the header, and the header's cells."""
    declared = re.match(r'"?sep=(.)"?\W*?\n', text, re.IGNORECASE)
    separators = declared[1] if declared and declared[1].isascii() else SEPARATORS
    head = re.sub(r"\r(?!\n)", " ", text[: csv.field_size_limit() - 1])
    readers = {each: csv.reader(io.StringIO(head), delimiter=each, skipinitialspace=True) for each in separators}
    samples = {each: list(islice(reader, MAX_TITLE_ROWS + 1)) for each, reader in readers.items()}

    def rank(candidate: tuple[str, int]) -> tuple[int, ...]:
        rows, above = samples[candidate[0]], candidate[1]
        return *_header_rank(rows[above], known), -above, len(rows[above])

    candidates = [(each, above) for each, rows in samples.items() for above in range(bool(declared), len(rows))]
    if not candidates:
        return ",", 0, []
    separator, above = max(candidates, key=rank)
    rows = samples[separator]
    # Under a lone "Prompt", the line "a logo, text" is a prompt, unless the lines below it have its shape.
    shapes = [len(row) == len(rows[above]) for row in rows[above + 1 :] if row]
    if sum(shapes) <= len(shapes) / 2:
        above = next((n for n, row in enumerate(rows[:above]) if len(row) == 1 and column_name(row[0]) in known), above)
    return separator, above, rows[above]


def _mend_quotes(text: str, separator: str, name: str) -> str:
    """Quote the cells in which a quotation mark is ordinary text, as in `a "stop" sign`; polars trips over them."""
    end = rf"\x{ord(separator):02x}\n"
    cell = rf'(?:{_QUOTED}|[^"{end}]*)'
    if '"' not in text or pl.Series([text]).str.contains(rf"\A{cell}(?:(?:[{end}]|\r\n){cell})*\z").item():
        return text

    def mend(match: re.Match[str]) -> str:
        if match["quoted"]:
            return match["quoted"]
        if match["bare"].startswith('"') and match["bare"].count('"') % 2:
            line = text.count("\n", 0, match.start()) + 1
            raise InputError(f"{name}, line {line}: a quotation mark opens a cell and nothing closes it.")
        return '"' + match["bare"].replace('"', '""') + '"'

    bare = rf'[^"{end}]*+"[^{end}]*?'
    return re.sub(rf"(?<![^{end}])(?: *(?P<quoted>{_QUOTED}) *|(?P<bare>{bare}))(?=[{end}]|\r\n|\Z)", mend, text)


def _workbook(data: bytes, name: str, known: Collection[str]) -> pl.DataFrame:
    import fastexcel

    try:
        book = fastexcel.read_excel(data)
        sheets = [book.load_sheet(title, header_row=None, skip_rows=0, dtypes="string") for title in book.sheet_names]
        grids = {sheet.name: sheet.to_polars() for sheet in sheets if sheet.visible == "visible"}
    except fastexcel.FastExcelError:
        raise InputError(f"{name} is not a spreadsheet that can be read. Save it as .xlsx or CSV.") from None
    candidates = [
        (_header_rank(cells, known), title, above)
        for title, grid in grids.items()
        for above, cells in enumerate(grid.head(MAX_TITLE_ROWS + 1).rows())
    ]
    if not candidates:
        raise InputError(f"{name} is empty.")
    best, title, above = max(candidates, key=lambda candidate: candidate[0])
    rivals = list(dict.fromkeys(title for rank, title, _ in candidates if rank[0] == best[0] > 0))
    if len(rivals) > 1:
        raise InputError(f"{name} has such a table on several sheets ({', '.join(rivals)}). Save the one to read.")
    grid = grids[title].with_columns(pl.int_range(1, pl.len() + 1).alias(ROW))
    return _below_header(grid.slice(above + 1), grids[title].row(above), name, known)


def _parquet(data: bytes, name: str, known: Collection[str]) -> pl.DataFrame:
    try:
        table = pl.read_parquet(data)
    except pl.exceptions.PolarsError:
        raise InputError(f"{name} is not a Parquet file that can be read.") from None
    typed = {column: table.to_series(at) for column, at in _columns(table.columns, name, known).items()}
    texts = {column: _series_text(values) for column, values in typed.items() if "Binary" not in str(values.dtype)}
    return pl.DataFrame({**texts, ROW: pl.int_range(1, table.height + 1, eager=True)})


def _series_text(values: pl.Series) -> pl.Series:
    if values.dtype.is_nested() or values.dtype == pl.Duration:
        return pl.Series([_value_text(value) for value in values.to_list()], dtype=pl.String)
    text = values.cast(pl.String)
    return text.str.strip_suffix(".0") if values.dtype.is_float() else text


def parse_json(text: str, name: str) -> list[tuple[int, Any]]:
    """The numbered items of a JSON list or of JSON Lines. Any other JSON document is a single item."""
    # pandas writes NaN for an empty cell.
    decoder = json.JSONDecoder(object_pairs_hook=_object, parse_constant=lambda _: None)
    if not text.strip():
        raise InputError(f"{name} is empty.")
    line = 0
    try:
        document, end = decoder.raw_decode(text, len(text) - len(text.lstrip()))
        if not text[end:].strip():
            return list(enumerate(document if isinstance(document, list) else [document], 1))
        items = []
        for line, item in enumerate(text.split("\n"), 1):
            if item.strip():
                items.append((line, decoder.decode(item)))
        return items
    except json.JSONDecodeError as error:
        raise InputError(f"{name}, line {line or error.lineno}: this is not valid JSON ({error.msg}).") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{name}{f', line {line}' if line else ''}: {error}.") from None


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """JSON parsers keep the last of two equal keys, which would lose a row of an id-to-text file."""
    found = dict(pairs)
    if len(found) < len(pairs):
        ((key, _),) = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"the key “{key}” is a duplicate")
    return found


def records_table(records: Iterable[tuple[int, Any]], name: str, known: Collection[str]) -> pl.DataFrame:
    """Numbered JSON objects as a table of text."""
    rows = []
    layouts: dict[tuple[str, ...], dict[str, int]] = {}
    for row, record in records:
        if not isinstance(record, dict):
            raise InputError(f'{name}, row {row}: expected a record such as {{"column": "value"}}.')
        if (keys := tuple(record)) not in layouts:
            layouts[keys] = _columns(keys, name, known)
        rows.append({ROW: row, **{column: _value_text(record[keys[at]]) for column, at in layouts[keys].items()}})
    names = dict.fromkeys(column for layout in layouts.values() for column in layout)
    for cells in rows:
        if _HALF_CHARACTER.search("".join(f"{column}{cell}" for column, cell in cells.items())):
            raise InputError(f"{name}, row {cells[ROW]}: the text holds half of a character, as in a cut-off emoji.")
    return pl.DataFrame(rows, schema={**dict.fromkeys(names, pl.String), ROW: pl.Int64})


def _value_text(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value
    text = json.dumps(value, ensure_ascii=False, default=str)
    return text.removesuffix(".0") if isinstance(value, float) else text
