"""Excel and Parquet, whose values have types."""

import io
import re
import zipfile
import zlib
from collections.abc import Collection
from contextlib import suppress
from functools import reduce
from typing import BinaryIO

import polars as pl

from analysis.errors import InputError
from analysis.tables.headers import MAX_TITLE_ROWS, ROW, below_header, header_rank, named_columns
from analysis.tables.records import value_text

MAX_CELLS = 30_000_000
MAX_WORKBOOK_BYTES = 2_000_000_000


def workbook(data: bytes, name: str, known: Collection[str]) -> pl.LazyFrame:
    import fastexcel

    _check_extent(data, name)
    try:
        book = fastexcel.read_excel(data)
        sheets = [book.load_sheet(title, header_row=None, skip_rows=0, dtypes="string") for title in book.sheet_names]
        grids = {sheet.name: sheet.to_polars() for sheet in sheets if sheet.visible == "visible"}
    except fastexcel.FastExcelError:
        raise InputError(f"{name} is not a spreadsheet that can be read. Save it as .xlsx or CSV.") from None
    candidates = [
        (header_rank(cells, known), title, above)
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
    return below_header(grid.lazy().slice(above + 1), grids[title].row(above), name, known)


def _check_extent(data: bytes, name: str) -> None:
    """The reader lays out every cell of a sheet, so one stray value in a far corner would exhaust the memory."""
    with suppress(zipfile.BadZipFile, zlib.error), zipfile.ZipFile(io.BytesIO(data)) as book:
        if sum(member.file_size for member in book.infolist()) > MAX_WORKBOOK_BYTES:
            raise InputError(f"{name} unpacks to more than {MAX_WORKBOOK_BYTES // 10**9} GB. Save the table as CSV.")
        for member in book.namelist():
            with book.open(member) as part:
                corner = re.search(r'dimension ref="\w+:(([A-Z]+)(\d+))"', part.read(4096).decode("latin-1"))
            if corner:
                columns = reduce(lambda number, letter: 26 * number + ord(letter) - ord("@"), corner[2], 0)
                if columns * int(corner[3]) > MAX_CELLS:
                    raise InputError(
                        f"{name} has a sheet that reaches cell {corner[1]}, beyond the limit of {MAX_CELLS:,} cells. "
                        "Delete the rows and columns outside the table, or save it as CSV."
                    )


def parquet(file: BinaryIO, name: str, known: Collection[str], *, only: bool) -> pl.LazyFrame:
    try:
        scan = pl.scan_parquet(file)
        schema = scan.collect_schema()
        # Binary columns hold images, which have no text and can take gigabytes.
        table = scan.with_row_index(ROW, offset=1).select(
            ROW,
            *(
                pl.lit(None).alias(column)
                if "Binary" in str(schema.dtypes()[at]) or (only and column not in known)
                else pl.nth(at + 1).alias(column)
                for column, at in named_columns(schema.names(), name, known).items()
            ),
        )
        numbers, *columns = table.collect()
    except pl.exceptions.PolarsError:
        raise InputError(f"{name} is not a Parquet file that can be read.") from None
    return pl.LazyFrame([*map(_series_text, columns), numbers])


def _series_text(values: pl.Series) -> pl.Series:
    if values.dtype.is_nested() or values.dtype == pl.Duration:
        return pl.Series(values.name, [value_text(value) for value in values.to_list()], dtype=pl.String)
    text = values.cast(pl.String)
    return text.str.strip_suffix(".0") if values.dtype.is_float() else text
