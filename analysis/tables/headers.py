"""Finding a table's header among its first rows, and naming its columns."""

from collections.abc import Collection, Sequence

import polars as pl

from analysis.errors import InputError

ROW = "ROW"
"""The column that holds each row's number in its file. No column of the file can clash: theirs are in lower case."""

UNNAMED = "unnamed: "
"""Among the headers that a caller knows, this asks for the columns without one, as `unnamed: 0` and so on."""

MAX_TITLE_ROWS = 50


def column_name(header: str | None) -> str:
    return " ".join((header or "").split()).lower()


def named_columns(header: Sequence[str | None], name: str, known: Collection[str]) -> dict[str, int]:
    """Each named column's position."""
    positions: dict[str, int] = {}
    for position, column in enumerate(map(column_name, header)):
        if column in positions and column in known:
            raise InputError(f"{name} has two columns called “{column}”. Remove or rename one.")
        if column:
            positions.setdefault(column, position)
    if positions and column_name(UNNAMED) in known:
        unnamed = (position for position, cell in enumerate(header) if not column_name(cell))
        positions |= {f"{UNNAMED}{position}": position for position in unnamed}
    return positions


def header_rank(cells: Sequence[str | None], known: Collection[str]) -> tuple[int, int]:
    """How much a row looks like the header. Without a known name, a title is told by its single cell."""
    names = [column for column in map(column_name, cells) if column]
    found = len(set(names).intersection(known))
    return found, len(names) if found else min(len(names), 2)


def below_header(grid: pl.LazyFrame, header: Sequence[str | None], name: str, known: Collection[str]) -> pl.LazyFrame:
    """The named columns of the rows below a header."""
    columns = named_columns(header, name, known)
    table = grid.select(*(pl.nth(position).alias(column) for column, position in columns.items()), ROW)
    repeats = [pl.col(column) == header[at] for column, at in columns.items() if column in known]
    # Files that were joined end to end repeat their header.
    return table.remove(*repeats) if len(repeats) > 1 else table
