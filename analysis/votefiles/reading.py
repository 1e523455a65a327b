"""One file of votes."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from analysis.errors import InputError
from analysis.tables import ROW, read_table
from analysis.votefiles import values
from analysis.votefiles.cells import flags, mapped, tidy, whole_numbers
from analysis.votefiles.choices import SKIP, read_choices
from analysis.votefiles.columns import EXPORTED, NAMES, SPELLINGS, VALUES, VOTE, sources
from analysis.wording import counted, listed

_ENDS = ("rating_min", "rating_max")
_NUMBERED = {"sample", "trial"}


@dataclass(frozen=True)
class File:
    """`table` has our names for the columns, and `sources` the file's. `columns` lists all of those, for messages."""

    name: str
    columns: str
    sources: dict[str, str]
    table: pl.DataFrame
    notes: list[str]
    real: bool

    @property
    def exported(self) -> bool:
        return any(name in self.sources for name in EXPORTED)

    def says(self, flag: str) -> bool:
        return flag in self.table and bool(self.table[flag].any())

    def constant(self, name: str) -> Any:
        """The value of a column that has only one."""
        return self.table[name][0] if name in self.table and self.table[name].n_unique() == 1 else None


def read_file(path: Path, name: str, given: Mapping[str, str], words: Mapping[str, str]) -> File:
    table = read_table(path, [*given.values(), *SPELLINGS], only=True)
    present = [column for column in table.columns if column != ROW]
    found = sources(present, given, name)
    # An export of ours spells its names exactly, so two that look alike there are two methods.
    exact = {"rater", "prompt", "prompt_id", "prompt_text", *(found if set(EXPORTED) & set(found) else ())}
    cells = {
        ours: mapped(table[theirs], str.strip if ours in exact else tidy)
        for ours, theirs in found.items()
        if ours not in _NUMBERED
    }
    # A column of numbers with gaps comes out of pandas as 1.0 and 0.0.
    for ours in _NUMBERED & found.keys():
        cells[ours] = table[found[ours]].cast(pl.String).str.strip_chars().str.strip_suffix(".0").replace("", None)
    table = table.select(ROW, **cells)
    # In a file of both shapes, a row that names two methods or a choice is a vote.
    is_vote = pl.any_horizontal(pl.col(VOTE).is_not_null()) if "choice" in found else pl.lit(False)
    paired, single = (table.filter(is_vote), table.remove(is_vote)) if "method" in found else (table, table.clear())
    read = [_votes(paired, found, words, name)] if paired.height else []
    read += [_marks(single, found, words, name)] if single.height else []
    if not any(each.rows.height for each in read):
        noun = read[0].noun if read else ""
        raise InputError(f"{name} holds no votes" + (f": every {noun} is blank or skipped." if read else "."))
    votes = read[0].rows if len(read) == 1 else pl.concat([each.rows for each in read], how="diagonal").sort(ROW)
    real = "simulated" in votes and bool((~flags(votes, "simulated", name) & votes["simulated"].is_not_null()).any())
    votes = votes.with_columns(flags(votes, flag, name) for flag in ("excluded", "live", "simulated") if flag in votes)
    counts = ("planned_votes", "votes_per_pair", "method_order")
    votes = votes.with_columns(whole_numbers(votes, count, name) for count in counts if count in votes)
    # Times and places only inform a warning, so one that cannot be read is no reason to refuse the votes.
    hints = [hint for hint in ("response_ms", "place") if hint in votes]
    votes = votes.with_columns(pl.col(hints).cast(pl.String).cast(pl.Float32, strict=False))
    used = {ours: theirs for ours, theirs in found.items() if ours in votes}
    notes = _renamed(used, given) + [note for each in read for note in _left_out(each)]
    return File(name, ", ".join(present), found, votes, notes, real)


class _Read(NamedTuple):
    """The rows of one shape that hold an answer, what such an answer is called, and how many rows hold none."""

    rows: pl.DataFrame
    noun: str
    blank: int
    skipped: int


def _votes(table: pl.DataFrame, found: Mapping[str, str], words: Mapping[str, str], file: str) -> _Read:
    answered = table.drop("method", *VALUES, *_ENDS, strict=False).drop_nulls("choice")
    skipped = mapped(answered["choice"], lambda cell: words.get(cell.lower())).eq_missing(SKIP)
    _require(answered.remove(skipped), ("left", "right"), found, file)
    votes = answered.with_columns(read_choices(answered, found, words, file)).remove(choice=SKIP)
    if "margin" in votes:
        votes = votes.with_columns(values.margins(votes, file))
    return _Read(votes, "choice", table.height - answered.height, answered.height - votes.height)


def _marks(table: pl.DataFrame, found: Mapping[str, str], words: Mapping[str, str], file: str) -> _Read:
    columns = [name for name in VALUES if name in table]
    table = table.drop(*VOTE, "margin", strict=False).with_columns(
        values.answered(table[name], words) for name in columns
    )
    if columns == ["picked"]:
        table = values.unticked(table)
    answered = table.filter(pl.any_horizontal(pl.col(columns).is_not_null()))
    marks = answered.remove(pl.any_horizontal(pl.col(columns).eq_missing(SKIP)))
    _require(marks, ("method",), found, file)
    advice = "Say what other words mean, as in --choices poor=1,good=2,invalid=skip."
    marks = marks.with_columns(
        *(
            values.ticks(marks, file) if name == "picked" else values.numbers(marks, name, file, advice)
            for name in columns
        ),
        *(values.numbers(marks, name, file) for name in _ENDS if name in marks),
    )
    noun = "pick" if columns[0] == "picked" else columns[0]
    return _Read(marks, noun, table.height - answered.height, answered.height - marks.height)


def _require(table: pl.DataFrame, columns: tuple[str, ...], found: Mapping[str, str], file: str) -> None:
    for name in columns:
        if table[name].has_nulls():
            row = table.filter(pl.col(name).is_null())[ROW][0]
            raise InputError(f"{file}, row {row}: the column “{found[name]}” is empty.")


def _renamed(found: Mapping[str, str], given: Mapping[str, str]) -> list[str]:
    guessed = {
        ours: theirs for ours, theirs in found.items() if ours in NAMES and theirs not in (ours, given.get(ours))
    }
    renamed = [f"“{theirs}” as {ours}" for ours, theirs in guessed.items()]
    return [f"Read {listed(renamed, len(NAMES))}."] if renamed else []


def _left_out(read: _Read) -> list[str]:
    _, noun, blank, skipped = read
    if blank and skipped:
        return [f"Left out: {blank + skipped:,} rows, {blank:,} with a blank {noun} and {skipped:,} with one to skip."]
    why = f"a blank {noun}" if blank else f"a {noun} to skip"
    return [f"Left out: {counted(blank + skipped, 'row')} with {why}."] if blank + skipped else []
