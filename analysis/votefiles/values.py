"""What a file's ratings, ranks, picks and margins mean."""

import re
import unicodedata
from collections.abc import Mapping

import polars as pl

from analysis.errors import InputError
from analysis.tables import NO_NUMBER, ROW
from analysis.votefiles.cells import TRUTH, checked, mapped
from analysis.votefiles.choices import SKIP

# Forms export a point of a scale with its label, as “4 - Good”, and people write places as “1st” or “#1”.
_NUMBER = re.compile(
    r"#?([+-]?[0-9]{1,9}(?:[.,][0-9]+)?(?:e[+-]?[0-9]{1,2})?)"
    r"(?:st|nd|rd|th|\.|\s*[-–—:=.()]\s*[^\W\d].*|\s+[^\W\d]\D*)?"
)
_TICKS = TRUTH | dict.fromkeys(["x", "y", "✓", "✔", "1.0"], "yes") | dict.fromkeys(["n", "0.0"], "no")


def answered(column: pl.Series, words: Mapping[str, str]) -> pl.Series:
    """The cells with the user's meanings in place of their words, and null for those that say there is no answer."""

    def meaning(cell: str) -> str | None:
        word = cell.lower()
        return words.get(word) or words.get(word.removesuffix(".0")) or (None if word in NO_NUMBER else cell)

    return mapped(column, meaning)


def _number(cell: str) -> str | None:
    found = _NUMBER.fullmatch(unicodedata.normalize("NFKC", cell).lower().replace("−", "-"))
    return found and found[1].replace(",", ".")


def numbers(table: pl.DataFrame, name: str, file: str, advice: str = "") -> pl.Series:
    """Nobody writes a rating or a rank with thousands, so a comma is a decimal one."""
    values = mapped(table[name], _number).cast(pl.String).cast(pl.Float64)
    return checked(table, values, "a number", file, advice)


def unticked(table: pl.DataFrame) -> pl.DataFrame:
    """People mark the best image and leave the others blank. A trial that is all blank was not answered."""
    keys = [name for name in ("rater", "prompt", "sample", "trial", "criterion") if name in table]
    said = pl.col("picked").ne(SKIP).fill_null(False).any()
    wanted = (said.over(keys) if keys else said) & pl.col("method").is_not_null()
    return table.with_columns(picked=pl.when(wanted).then(pl.col("picked").fill_null("no")).otherwise("picked"))


def ticks(table: pl.DataFrame, file: str) -> pl.Series:
    words = mapped(table["picked"], lambda said: _TICKS.get(said.lower()))
    return checked(table, words, "true or false", file) == "yes"


def margins(votes: pl.DataFrame, file: str) -> pl.Series:
    """Null for a tie. Where one win on a criterion has a margin, all need one."""
    won = pl.col("choice").is_in(["left", "right"])
    advice = "If the column means something else, rename it."
    table = votes.with_columns(margin=pl.when(won).then(answered(votes["margin"], {})))
    table = table.with_columns(numbers(table, "margin", file, advice))
    graded = pl.col("margin").is_not_null().any()
    graded = graded.over(mapped(table["criterion"], str.casefold)) if "criterion" in table else graded
    for row in table.filter(won, graded, ~pl.col("margin").is_in([1.0, 2.0]).fill_null(False))[ROW].head(1):
        raise InputError(
            f"{file}, row {row}: the margin of a graded vote is 1 for slightly better or 2 for much better. {advice}"
        )
    return table["margin"].cast(pl.Int8)
