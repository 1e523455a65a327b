"""Giving each prompt of a table its id. Images are named by it, so rows are counted only where that cannot mislead."""

import re

import polars as pl

from analysis.errors import InputError
from analysis.tables import ROW, UNNAMED
from study.inputs.columns import ID_COLUMNS, NUMBERING, first_of

_CONTENT = ("text", "category", "file", "photo", "questions", "overrides")


def id_column(table: pl.DataFrame, text: str, name: str) -> str | None:
    named = first_of(table, ID_COLUMNS)
    if not named:
        return _column_behind_repeats(table, text)
    if "question" not in table.columns or table.n_unique([named, text]) == table[text].n_unique():
        return named
    if table[named].is_duplicated().any():
        return named
    # Each row is a question, and the column called id numbers those.
    behind = _column_behind_repeats(table, text)
    if not behind:
        raise InputError(
            f"{name} has a row for each question, and “{named}” differs between the rows of one prompt. "
            "Give the prompts' ids in a column called prompt_id, or remove that column."
        )
    return behind


def _column_behind_repeats(table: pl.DataFrame, text: str) -> str | None:
    """Where a prompt has a row for each question or seed, the column such as item_id that goes with its text."""
    fits = {}
    for column in table.columns:
        if column not in (ROW, text) and (NUMBERING.fullmatch(column) or re.fullmatch(r"\w+id|key", column)):
            values, pairs = table[column].n_unique(), table.n_unique([column, text])
            # A few rows whose text differs are slips, which the check for repeated ids then names.
            if values > 1 and pairs < table.height and 2 * pairs <= 3 * values and (table[column] != "").all():
                fits[column] = pairs - values
    return min(fits, key=fits.__getitem__, default=None)


def tidied(table: pl.DataFrame) -> pl.DataFrame:
    """The file's own ids, with repeated rows joined. Ids that start again in each category become `category/id`."""
    if table["id"].str.contains(r"^([0-9]+(\.0+)?)?$").all():
        table = table.with_columns(pl.col("id").str.replace(r"\.0+$", ""))
    # A category that differs between the rows of one prompt describes the row's question, not the prompt.
    mixed = table.n_unique(["id", "text"]) < table.n_unique(["id", "text", "category"])
    if mixed and table.n_unique(["id", "text"]) == table["id"].n_unique():
        table = table.with_columns(category=pl.lit(""))
    table = table.unique(["id", *_CONTENT], keep="first", maintain_order=True)
    named = (table["category"] != "").all() and (table["id"] != "").all()
    if named and table["id"].n_unique() < table.n_unique(["category", "id"]) == table.height and _start_again(table):
        return table.with_columns(id=pl.format("{}/{}", "category", "id"))
    return table


def _start_again(table: pl.DataFrame) -> bool:
    """One id that two categories share is more likely a slip, unless it is the first of both."""
    firsts = table.group_by("category").agg(pl.col("id").first())["id"]
    return firsts.n_unique() < firsts.len() or 2 * table["id"].is_duplicated().sum() > table.height


def by_row(table: pl.DataFrame, others: pl.DataFrame, name: str) -> pl.DataFrame:
    """Prompts numbered from 1. `others` are the file's unused columns, which may explain rows that repeat a prompt."""
    different = table.unique(_CONTENT, keep="first", maintain_order=True)
    per_question = any("question" in column for column in others.columns)
    if others.width > 1 and (per_question or 3 * different.height <= 2 * table.height):
        table = different
    if table.height == others.height:
        _refuse_other_numbers(others, name)
    return table.with_columns(id=pl.int_range(1, pl.len() + 1).cast(pl.String))


def _refuse_other_numbers(table: pl.DataFrame, name: str) -> None:
    """A sheet that was sorted or thinned keeps its numbers, and images named by them would go to the wrong prompts."""
    places = pl.int_range(1, table.height + 1, eager=True)
    for column in filter(NUMBERING.fullmatch, table.columns):
        numbers = table[column].str.replace(r"\.0*$", "").cast(pl.Int64, strict=False)
        counts_rows = numbers.is_between(0, table.height).sum() * 2 >= table.height or column.startswith(UNNAMED)
        if numbers.has_nulls() or not numbers.is_unique().all() or not counts_rows:
            continue
        if not (numbers.equals(places) or numbers.equals(places - 1)):  # Matching images notices a count from 0.
            at = (numbers != places).arg_true()[0]
            label = "number in the column without a header" if column.startswith(UNNAMED) else f"“{column}”"
            raise InputError(
                f"{name}, row {table[ROW][at]}: this is prompt {at + 1} of the file, but its {label} is "
                f"{numbers[at]}. If those numbers are the prompts' ids, call that column id. If not, remove it."
            )
