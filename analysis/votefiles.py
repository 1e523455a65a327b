"""Vote files from anywhere: our own exports, arena logs, and other tools' tables."""

import unicodedata
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from analysis.errors import InputError
from analysis.tables import ROW, column_name, read_table
from analysis.votes import CHOICES, Pair, labelled
from analysis.wording import listed

# The names that each column goes by, most trusted first.
NAMES = {
    "rater": ("rater", "rater_id", "worker", "worker_id", "judge", "annotator", "participant", "user", "user_id"),
    "prompt": ("prompt", "prompt_id", "question_id", "caption"),
    "left": ("left", "model_a", "method_a", "left_model", "left_method"),
    "right": ("right", "model_b", "method_b", "right_model", "right_method"),
    "choice": ("choice", "winner", "vote", "preference"),
    "category": ("category",),
    "excluded": ("excluded",),
    "comparison_a": ("comparison_a",),
    "live": ("live",),
    "simulated": ("simulated",),
}
WORDS = {
    "left": ("left", "model_a", "model a", "a"),
    "right": ("right", "model_b", "model b", "b"),
    "tie": ("tie", "draw", "equal"),
    "both_bad": ("both_bad", "both bad", "both-bad", "bothbad", "tie (bothbad)"),
}
TRUTH = {"true": "yes", "yes": "yes", "1": "yes", "false": "no", "no": "no", "0": "no"}


@dataclass(frozen=True)
class VoteFile:
    """A table for `summarise`, with the sides and the kind of interval that an export of ours asks for."""

    votes: pl.DataFrame
    comparisons: list[Pair]
    live: bool
    simulated: bool
    notes: list[str]


def read_votes(path: Path | str, columns: Mapping[str, str] | None = None) -> VoteFile:
    """Read CSV, Excel, JSON, JSON Lines or Parquet. `columns` maps our column names to the file's."""
    path = Path(path)
    wanted = {column_name(ours): column_name(theirs) for ours, theirs in (columns or {}).items()}
    if unknown := [name for name in wanted if name not in NAMES]:
        raise InputError(f"“{unknown[0]}” is not a column of a vote file. They are {', '.join(NAMES)}.")
    known = [*wanted.values(), *(name for names in NAMES.values() for name in names)]
    table = read_table(path, [*known, *(name.replace("_", " ") for name in known)], only=True)
    sources = _sources(table.columns, wanted, path.name)
    # An export of ours spells its names exactly, so two that look alike there are two methods.
    exact = {"rater", "prompt", *(sources if "comparison_a" in sources else ())}
    cells = {ours: _mapped(table[theirs], str.strip if ours in exact else _tidy) for ours, theirs in sources.items()}
    table = table.select(ROW, **cells)
    if table.is_empty():
        raise InputError(f"{path.name} holds no votes.")
    for name in ("left", "right", "choice"):
        if table[name].has_nulls():
            row = table.filter(pl.col(name).is_null())[ROW][0]
            raise InputError(f"{path.name}, row {row}: the column “{sources[name]}” is empty.")
    flags = [_flags(table, name, path.name) for name in ("excluded", "live", "simulated") if name in table]
    table = table.with_columns(_choices(table, sources, path.name), *flags)
    renamed = [f"“{theirs}” as {ours}" for ours, theirs in sources.items() if theirs != ours and ours not in wanted]
    return VoteFile(
        votes=table.drop(ROW, "comparison_a", "live", "simulated", strict=False),
        comparisons=_comparisons(table, path.name) if "comparison_a" in table else [],
        live="live" in table and bool(table["live"].any()),
        simulated="simulated" in table and bool(table["simulated"].any()),
        notes=[f"Read {listed(renamed, len(NAMES))}."] if renamed else [],
    )


def _sources(present: list[str], wanted: Mapping[str, str], file: str) -> dict[str, str]:
    """The file's name for each of our columns that it has."""
    present = [column for column in present if column != ROW]
    for theirs in wanted.values():
        if theirs not in present:
            raise InputError(f"{file} has no column called “{theirs}”. Its columns are {', '.join(present)}.")
    if len(set(wanted.values())) < len(wanted):
        raise InputError("Each of the file's columns can stand for only one of ours.")
    free = {column.replace(" ", "_"): column for column in present if column not in wanted.values()}
    sources = {}
    for ours, names in NAMES.items():
        if found := wanted.get(ours) or next((free[name] for name in names if name in free), None):
            sources[ours] = found
        elif ours in ("left", "right", "choice"):
            raise InputError(
                f"{file} has no column called “{ours}”. Its columns are {', '.join(present)}. "
                f"Say which to use, as in --columns {ours}=NAME."
            )
    return sources


def _mapped(column: pl.Series, change: Callable[[str], str | None]) -> pl.Series:
    """Change each distinct value once, which keeps a million rows small. Empty text becomes null."""
    coded = labelled(column)
    changed = pl.Series(column.name, [*(change(label) or None for label in coded.labels), None], pl.Categorical)
    return changed.gather(coded.codes.clip(max=len(coded.labels)))


def _tidy(name: str) -> str:
    """One spelling for names that look alike: the kind of space, or how an accent is stored, makes no new method."""
    return " ".join(unicodedata.normalize("NFC", name).split())


def _methods(table: pl.DataFrame, file: str) -> set[str]:
    """The methods' names in lower case. Only in an export of ours are two spellings known to be two methods."""
    spellings: dict[str, str] = {}
    for name in pl.concat([table["left"], table["right"]]).unique(maintain_order=True):
        if (other := spellings.setdefault(name.lower(), name)) != name and "comparison_a" not in table:
            row = table.filter((pl.col("left") == name) | (pl.col("right") == name))[ROW][0]
            raise InputError(
                f"{file}, row {row}: the methods “{name}” and “{other}” differ only in letter case. "
                "Spell them alike if they are one method, or rename one."
            )
    return set(spellings)


def _choices(table: pl.DataFrame, sources: Mapping[str, str], file: str) -> pl.Series:
    """Read each choice as a word for a side or a tie, or else as the name of the method that won."""
    methods = _methods(table, file)
    # The formats fix the meaning of these words; any other gives way to a method of the same name.
    fixed = {*CHOICES, *(("model_a", "model_b") if sources["left"] == "model_a" else ())}
    words = {word: choice for choice, group in WORDS.items() for word in group if word in fixed or word not in methods}
    choices = _mapped(table["choice"], lambda said: words.get(said.lower()))
    if not choices.has_nulls():
        return choices
    said, left, right = (_mapped(table[name], str.lower) for name in ("choice", "left", "right"))
    named = pl.when(said == left).then(pl.lit("left")).when(said == right).then(pl.lit("right"))
    choices = pl.select(choice=pl.coalesce(choices, named.cast(pl.Categorical)))["choice"]
    if choices.has_nulls():
        bad = table.filter(choices.is_null()).row(0, named=True)
        raise InputError(
            f"{file}, row {bad[ROW]}: “{bad['choice'][:80]}” in the column “{sources['choice']}” is not a choice. "
            "It must be left, right, tie, both_bad or the name of one of that row's two methods."
        )
    if clash := sorted(fixed & methods):
        raise InputError(f"{file} names its winners, so “{clash[0]}” could be a method or a choice. Rename the method.")
    return choices


def _flags(table: pl.DataFrame, name: str, file: str) -> pl.Series:
    flags = _mapped(table[name], lambda said: TRUTH.get(said.lower()))
    if flags.null_count() > table[name].null_count():
        bad = table.filter(flags.is_null(), pl.col(name).is_not_null()).row(0, named=True)
        raise InputError(f"{file}, row {bad[ROW]}: “{name}” must be true or false, not “{bad[name][:80]}”.")
    return flags.eq_missing("yes")


def _comparisons(table: pl.DataFrame, file: str) -> list[Pair]:
    sides = table.lazy().group_by("comparison_a", "left", "right").agg(pl.col(ROW).min()).drop_nulls().sort(ROW)
    pairs: set[Pair] = set()
    for first, left, right, row in sides.collect(engine="streaming").rows():
        second = {left: right, right: left}.get(first)
        if second is None or (second, first) in pairs:
            raise InputError(
                f"{file}, row {row}: comparison_a must name the same one of a pair's methods on every row."
            )
        if first != second:
            pairs.add((first, second))
    return sorted(pairs)
