"""Reading the cells of a large column, one distinct value at a time."""

import unicodedata
from collections.abc import Callable

import polars as pl

from analysis.errors import InputError
from analysis.tables import ROW
from analysis.votes import labelled
from analysis.wording import sentences

TRUTH = {"true": "yes", "yes": "yes", "1": "yes", "false": "no", "no": "no", "0": "no"}


def mapped(column: pl.Series, change: Callable[[str], str | None]) -> pl.Series:
    """Change each distinct value once, which keeps a million rows small. Empty text becomes null."""
    coded = labelled(column)
    changed = pl.Series(column.name, [*(change(label) or None for label in coded.labels), None], pl.Categorical)
    return changed.gather(coded.codes.clip(max=len(coded.labels)))


def tidy(name: str) -> str:
    """One spelling for names that look alike: the kind of space, or how an accent is stored, makes no new method."""
    return " ".join(unicodedata.normalize("NFC", name).split())


def one_case(column: pl.Series) -> pl.Series:
    """Spell values that differ only in letter case as the first of them is spelled."""
    spellings: dict[str, str] = {}
    return mapped(column, lambda value: spellings.setdefault(value.casefold(), value))


def checked(table: pl.DataFrame, values: pl.Series, wanted: str, file: str, advice: str = "") -> pl.Series:
    name = values.name
    if values.null_count() > table[name].null_count():
        bad = table.filter(values.is_null(), pl.col(name).is_not_null()).row(0, named=True)
        raise InputError(
            sentences(f"{file}, row {bad[ROW]}: “{name}” must be {wanted}, not “{bad[name][:80]}”.", advice)
        )
    return values


def flags(table: pl.DataFrame, name: str, file: str) -> pl.Series:
    words = mapped(table[name], lambda said: TRUTH.get(said.lower()))
    return checked(table, words, "true or false", file).eq_missing("yes")


def whole_numbers(table: pl.DataFrame, name: str, file: str) -> pl.Series:
    digits = table[name].cast(pl.String).str.extract(r"^([0-9]{1,15})(?:\.0)?$")
    return checked(table, digits.cast(pl.Int64), "a whole number without separators", file)
