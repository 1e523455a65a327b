"""CSV and its relatives, and keeping spreadsheets from running what we write in them."""

import csv
import io
import re
from collections.abc import Collection, Iterator
from itertools import chain, islice

import polars as pl

from analysis.errors import InputError
from analysis.tables.headers import MAX_TITLE_ROWS, ROW, below_header, column_name, header_rank, named_columns

SEPARATORS = ",;\t|"

# Text that already starts with apostrophes before such a character gets one more, so that removing one is exact.
_FORMULA = r"'*(?:[\t\r]|\s*[=+\-@])"
_NO_SEPARATOR = "\x1f"
_QUOTED = r'"[^"]*(?:""[^"]*)*"'


def neutralise(expr: pl.Expr) -> pl.Expr:
    """Put an apostrophe before text that a spreadsheet would run as a formula. `read_table` takes it off again."""
    return pl.when(expr.str.contains(f"^{_FORMULA}")).then(expr.str.replace("^", "'")).otherwise(expr)


def _restore(expr: pl.Expr) -> pl.Expr:
    return pl.when(expr.str.contains(f"^'{_FORMULA}")).then(expr.str.slice(1)).otherwise(expr)


def delimited(blocks: Iterator[str], name: str, known: Collection[str], *, only: bool) -> Iterator[pl.LazyFrame]:
    """A piece of the table for each block of whole lines. With `only`, columns that are not `known` stay unread."""
    first = next(blocks, "")
    if "\n" not in first:
        first = first.replace("\r", "\n")
    separator, above, header = _find_header(first, known)
    if not any(map(column_name, header)):
        return
    if len(header) == 1:
        separator = _NO_SEPARATOR
    # A cell under no header at the end of a row is more likely the rest of a text than a column.
    while not column_name(header[-1]):
        header.pop()
    columns = named_columns(header, name, known)
    width = len(header)
    # Two cells past the header's end show a row that has spilled over.
    cells = [str(position) for position in range(width + 2)]
    unread = {str(position) for column, position in columns.items() if only and column not in known}
    rows = 0
    for text in _whole_rows(chain([first], blocks), separator, name):
        scan = pl.scan_csv(
            text.encode(),
            has_header=False,
            separator=separator,
            schema=dict.fromkeys(cells, pl.String),
            missing_columns="insert",
            extra_columns="ignore",
            truncate_ragged_lines=True,
        )
        grid = scan.select(pl.lit(None, pl.String).alias(c) if c in unread else pl.col(c) for c in cells).collect()
        numbers = pl.int_range(rows + 1, rows + grid.height + 1).alias(ROW)
        rows += grid.height
        grid = grid.with_columns(_restore(pl.all()) if "'" in text else pl.all(), numbers)
        grid = grid.filter(pl.col(ROW) > above + 1)
        spilled = grid.filter(pl.any_horizontal(pl.nth(width, width + 1).str.contains(r"\S")))
        if spilled.height:
            raise InputError(
                f"{name}, row {spilled[ROW][0]}: there are more cells than the header names. "
                f"Put text that contains {separator!r} in double quotes."
            )
        yield below_header(grid.lazy(), header, name, known)


def _find_header(text: str, known: Collection[str]) -> tuple[str, int, list[str]]:
    """The separator, the number of rows above the header, and the header's cells."""
    declared = re.match(r'"?sep=(.)"?\W*?\n', text, re.IGNORECASE)
    separators = declared[1] if declared and declared[1].isascii() else SEPARATORS
    head = re.sub(r"\r(?!\n)", " ", text[: csv.field_size_limit() - 1])
    readers = {each: csv.reader(io.StringIO(head), delimiter=each, skipinitialspace=True) for each in separators}
    samples = {each: list(islice(reader, MAX_TITLE_ROWS + 1)) for each, reader in readers.items()}

    def rank(candidate: tuple[str, int]) -> tuple[int, ...]:
        rows, above = samples[candidate[0]], candidate[1]
        return *header_rank(rows[above], known), -above, len(rows[above])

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


def _whole_rows(blocks: Iterator[str], separator: str, name: str) -> Iterator[str]:
    """Blocks of strict CSV that end where a row does."""
    end = rf"\x{ord(separator):02x}\n"
    cell = rf'(?:{_QUOTED}|[^"{end}]*)'
    strict = rf"\A{cell}(?:(?:[{end}]|\r\n){cell})*\z"
    lines = 0
    for text in blocks:
        if '"' in text:
            for more in blocks if text.count('"') % 2 else ():
                text += more
                if text.count('"') % 2 == 0:
                    break
            if not pl.Series([text]).str.contains(strict).item():
                # Counting quotation marks no longer tells where rows end, so the rest goes in one piece.
                text = _mend_quotes(text + "".join(blocks), end, name, lines)
        lines += text.count("\n")
        yield text


def _mend_quotes(text: str, end: str, name: str, lines_above: int) -> str:
    """Quote the cells in which a quotation mark is ordinary text, as in `a "stop" sign`; polars trips over them."""

    def mend(match: re.Match[str]) -> str:
        if match["quoted"]:
            return match["quoted"]
        if match["bare"].startswith('"') and match["bare"].count('"') % 2:
            line = lines_above + text.count("\n", 0, match.start()) + 1
            raise InputError(f"{name}, line {line}: a quotation mark opens a cell and nothing closes it.")
        return '"' + match["bare"].replace('"', '""') + '"'

    bare = rf'[^"{end}]*+"[^{end}]*?'
    return re.sub(rf"(?<![^{end}])(?: *(?P<quoted>{_QUOTED}) *|(?P<bare>{bare}))(?=[{end}]|\r\n|\Z)", mend, text)
