"""What a file's words for a choice mean."""

import re
from collections.abc import Mapping

import polars as pl

from analysis.errors import InputError
from analysis.tables import ROW
from analysis.votefiles.cells import mapped, tidy
from analysis.votes import CHOICES
from analysis.wording import counted

SKIP = "skip"
MEANINGS = (*CHOICES, SKIP)
MOST_LISTED = 30
# In lower case, and without spaces, hyphens, underscores or brackets.
WORDS = {
    "left": ("left", "modela", "a", "leftvote", "imagea", "aisbetter", "leftisbetter", "a>b"),
    "right": ("right", "modelb", "b", "rightvote", "imageb", "bisbetter", "rightisbetter", "b>a"),
    "tie": ("tie", "draw", "equal", "tievote", "equallygood", "bothgood", "tiebothgood", "tieallgood", "a=b"),
    "both_bad": ("bothbad", "tiebothbad", "tieallbad", "bothbadvote", "botharebad"),
}
_MEANING = {word: choice for choice, words in WORDS.items() for word in words}


def _bare(word: str) -> str:
    return re.sub(r"[\s_()-]", "", word.lower())


def given_words(choices: Mapping[str, str]) -> dict[str, str]:
    """A word for a rating or a rank means a number."""
    meanings, words = {_bare(meaning): meaning for meaning in MEANINGS}, {}
    for word, said in choices.items():
        meaning = str(said) if re.fullmatch(r"-?\d+(\.\d+)?", str(said)) else meanings.get(_bare(said))
        if meaning is None:
            raise InputError(f"“{word}” cannot mean “{said}”. A word can mean {', '.join(MEANINGS)}, or a number.")
        words[tidy(str(word)).lower()] = meaning
    return words


def read_choices(table: pl.DataFrame, source: Mapping[str, str], given: Mapping[str, str], file: str) -> pl.Series:
    """Read each choice as a word for a side or a tie, or else as the name of the method that won."""
    methods = {name.lower() for side in ("left", "right") for name in table[side].drop_nulls().unique()}
    # The formats fix the meaning of these words; any other gives way to a method of the same name.
    fixed = {*CHOICES, *(("model_a", "model_b") if source["left"] == "model_a" else ())}

    def meaning(cell: str) -> str | None:
        word = cell.lower()
        # A column of numbers with gaps comes out of pandas as 1.0 and 0.0.
        told = given.get(word) or given.get(word.removesuffix(".0"))
        if told and told not in MEANINGS:
            raise InputError(f"“{cell[:80]}” cannot mean “{told}” in {file}: a choice is {', '.join(MEANINGS)}.")
        return told or (_MEANING.get(_bare(word)) if word in fixed or word not in methods else None)

    choices = mapped(table["choice"], meaning)
    if not choices.has_nulls():
        return choices
    said, left, right = (mapped(table[name], str.lower) for name in ("choice", "left", "right"))
    named = pl.when(said == left).then(pl.lit("left")).when(said == right).then(pl.lit("right"))
    choices = pl.select(choice=pl.coalesce(choices, named.cast(pl.Categorical)))["choice"]
    if choices.has_nulls():
        raise InputError(_unknown(table.filter(choices.is_null()), source["choice"], file))
    clashes = sorted(fixed & methods - set(given))
    if clashes:
        raise InputError(
            f"{file} names its winners, so “{clashes[0]}” could be a method or a choice. Rename the method."
        )
    return choices


def _unknown(rows: pl.DataFrame, column: str, file: str) -> str:
    words = rows.group_by("choice").agg(pl.len(), pl.min(ROW)).sort(ROW).rows()
    first, number, row = words[0]
    others = [f"“{word[:80]}” ({counted(number, 'row')}, from row {row})" for word, number, row in words[1:MOST_LISTED]]
    if len(words) > MOST_LISTED:
        others.append(counted(len(words) - MOST_LISTED, "more word"))
    return (
        f"{file}, row {row}: “{first[:80]}” in the column “{column}” is not a choice ({counted(number, 'row')}). "
        + (f"Nor {'is' if len(others) == 1 else 'are'} {', '.join(others)}. " if others else "")
        + "A choice is left, right, tie, both_bad or the name of one of its row's two methods. "
        "Say what other words mean, as in --choices 1=left,0=right,invalid=skip."
    )
