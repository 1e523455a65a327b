"""One file of votes."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from analysis.errors import InputError
from analysis.tables import ROW, read_table
from analysis.votefiles.cells import flags, mapped, tidy, whole_numbers
from analysis.votefiles.choices import SKIP, read_choices
from analysis.votefiles.columns import NAMES, SPELLINGS, sources
from analysis.votes import Pair
from analysis.wording import counted, listed


@dataclass(frozen=True)
class VoteFile:
    """A table for `summarise`, with the sides and the kind of interval that an export of ours asks for."""

    votes: pl.DataFrame
    comparisons: list[Pair]
    live: bool
    planned_votes: int | None
    simulated: bool
    notes: list[str]


@dataclass(frozen=True)
class File:
    """`table` has our names for the columns, and `sources` the file's. `columns` lists all of those, for messages."""

    name: str
    columns: str
    sources: dict[str, str]
    table: pl.DataFrame
    notes: list[str]

    def says(self, flag: str) -> bool:
        return flag in self.table and bool(self.table[flag].any())


def read_file(path: Path, name: str, given: Mapping[str, str], words: Mapping[str, str]) -> File:
    table = read_table(path, [*given.values(), *SPELLINGS], only=True)
    present = [column for column in table.columns if column != ROW]
    found = sources(present, given, name)
    # An export of ours spells its names exactly, so two that look alike there are two methods.
    exact = {"rater", "prompt", "prompt_id", "prompt_text", *(found if "comparison_a" in found else ())}
    cells = {ours: mapped(table[theirs], str.strip if ours in exact else tidy) for ours, theirs in found.items()}
    table = table.select(ROW, **cells)
    answered = table.drop_nulls("choice")
    _require_methods(
        answered.remove(mapped(answered["choice"], lambda cell: words.get(cell.lower())) == SKIP), found, name
    )
    votes = answered.with_columns(read_choices(answered, found, words, name)).remove(choice=SKIP)
    if votes.is_empty():
        raise InputError(f"{name} holds no votes" + (": every choice is blank or skipped." if table.height else "."))
    votes = votes.with_columns(flags(votes, flag, name) for flag in ("excluded", "live", "simulated") if flag in votes)
    if "planned_votes" in votes:
        votes = votes.with_columns(whole_numbers(votes, "planned_votes", name))
    if "response_ms" in votes:
        # Times only inform a warning, so one that cannot be read is no reason to refuse the votes.
        votes = votes.with_columns(pl.col("response_ms").cast(pl.String).cast(pl.Float32, strict=False))
    notes = _renamed(found, given) + _left_out(table.height - answered.height, answered.height - votes.height)
    return File(name, ", ".join(present), found, votes, notes)


def _require_methods(table: pl.DataFrame, found: Mapping[str, str], file: str) -> None:
    for side in ("left", "right"):
        if table[side].has_nulls():
            row = table.filter(pl.col(side).is_null())[ROW][0]
            raise InputError(f"{file}, row {row}: the column “{found[side]}” is empty.")


def _renamed(found: Mapping[str, str], given: Mapping[str, str]) -> list[str]:
    guessed = {
        ours: theirs for ours, theirs in found.items() if ours in NAMES and theirs not in (ours, given.get(ours))
    }
    renamed = [f"“{theirs}” as {ours}" for ours, theirs in guessed.items()]
    return [f"Read {listed(renamed, len(NAMES))}."] if renamed else []


def _left_out(blank: int, skipped: int) -> list[str]:
    if blank and skipped:
        return [f"Left out: {blank + skipped:,} rows, {blank:,} with a blank choice and {skipped:,} with one to skip."]
    why = "a blank choice" if blank else "a choice to skip"
    return [f"Left out: {counted(blank + skipped, 'row')} with {why}."] if blank + skipped else []
