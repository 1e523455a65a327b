"""Answers that have a row for each image: ratings, places in rankings, and picks among several."""

from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np
import polars as pl

from analysis.errors import InputError
from analysis.votes import (
    BOTH_BAD,
    LEFT,
    RIGHT,
    TIE,
    Rows,
    Votes,
    as_text,
    cross,
    densify,
    positions,
    same_if_null,
)

MOST_PER_TRIAL = 50  # A ranking of so many makes 1,225 votes.


@dataclass(frozen=True)
class Marks(Rows):
    """One entry per image. `value` is its rating, its rank, or 1 if it was picked and 0 if not.

    The rows of a trial lie together, in the order of `methods`, and a rating is a trial of its own. `place` is the
    image's place on the screen, from 1, or 0 where that is not known.
    """

    method: np.ndarray
    value: np.ndarray
    trial: np.ndarray
    place: np.ndarray

    @cached_property
    def starts(self) -> np.ndarray:
        """Each trial's first row."""
        return np.flatnonzero(np.diff(self.trial, prepend=-1))

    @cached_property
    def sizes(self) -> np.ndarray:
        """Each trial's number of rows."""
        return np.diff(self.starts, append=len(self))

    def total(self, values: np.ndarray) -> np.ndarray:
        """For each row, the sum of the values in its trial."""
        return np.bincount(self.trial, values)[self.trial]

    @cached_property
    def size(self) -> np.ndarray:
        """For each row, the number of rows in its trial."""
        return np.repeat(self.sizes, self.sizes)

    @cached_property
    def meetings(self) -> tuple[np.ndarray, np.ndarray]:
        """Every two rows of one trial."""
        gaps = range(1, int(self.sizes.max(initial=1)))
        firsts = [np.flatnonzero(self.trial[:-gap] == self.trial[gap:]).astype(np.int32) for gap in gaps]
        nothing = np.empty(0, np.int32)
        seconds = [first + gap for gap, first in zip(gaps, firsts, strict=True)]
        return np.concatenate([nothing, *firsts]), np.concatenate([nothing, *seconds])

    @cached_property
    def ranks(self) -> np.ndarray:
        """Places from 1, where the lowest value is the best. Equal values share the mean of their places."""
        first, second = self.meetings
        behind = (np.sign(self.value[first] - self.value[second]) + 1) / 2
        return 1 + np.bincount(first, behind, len(self)) + np.bincount(second, 1 - behind, len(self))

    @cached_property
    def credit(self) -> np.ndarray:
        """Each image's part of its trial's one pick. Where none was picked, all share it."""
        picked = self.total(self.value)
        return np.where(picked > 0, self.value / np.maximum(picked, 1), 1 / self.size)

    def _votes(self, first: np.ndarray, second: np.ndarray, choice: np.ndarray) -> Votes:
        sides = {"left": self.method[first], "right": self.method[second]}
        return Votes(
            **self.context(first), **sides, choice=choice.astype(np.int8), margin=np.zeros(len(first), np.int8)
        )

    def ranked_votes(self) -> Votes:
        """A vote for every two images of a ranking. They keep its rater and prompt, and so share its clusters."""
        first, second = self.meetings
        lead = self.value[second] - self.value[first]
        return self._votes(first, second, np.select([lead > 0, lead < 0], [LEFT, RIGHT], TIE))

    def picked_votes(self) -> Votes:
        """A vote for each picked image against each other one. Two that lost to a third say nothing of each other."""
        first, second = self.meetings
        left, right, none = self.value[first] > 0, self.value[second] > 0, self.total(self.value)[first] == 0
        told = left | right | none
        choice = np.select([none, left & right, left], [BOTH_BAD, TIE, LEFT], RIGHT)
        return self._votes(first[told], second[told], choice[told])


def numeric(frame: pl.DataFrame, name: str, rows: np.ndarray) -> np.ndarray:
    """A column's finite numbers, with NaN for its nulls. `rows` numbers them, for a message."""
    if name not in frame:
        return np.full(frame.height, np.nan)
    column = frame[name]
    values = (column if column.dtype.is_numeric() or column.dtype == pl.Boolean else column.cast(pl.String)).cast(
        pl.Float64, strict=False
    )
    bad = (~values.is_finite().fill_null(False) & column.is_not_null()).arg_true()
    if len(bad):
        raise InputError(f"Row {rows[bad[0]] + 1} has the {name} {column[bad[0]]!r}, which is not a number.")
    return values.to_numpy()


def encode_marks(frame: pl.DataFrame, rows: Rows, column: str) -> Marks:
    """Code the rows of one criterion, whose values are in the column `rating`, `rank` or `picked`."""
    if "method" not in frame:
        raise InputError(f"The table has a column called {column}, but none called method.")
    if frame["method"].has_nulls():
        raise InputError(
            f"Row {rows.row[frame['method'].is_null().arg_true()[0]] + 1} has nothing in the column method."
        )
    names = as_text(frame["method"])
    methods = names.unique().cast(pl.String).sort()
    marks = Marks(
        **rows.context(methods=methods.to_list()),
        method=positions(names, methods),
        value=numeric(frame, column, rows.row),
        trial=np.arange(frame.height, dtype=np.int32),
        place=np.nan_to_num(numeric(frame, "place", rows.row)).clip(0, MOST_PER_TRIAL).astype(np.int8),
    )
    if column == "picked" and not np.isin(marks.value, (0, 1)).all():
        raise InputError("The column picked must hold booleans.")
    return marks if column == "rating" else _in_trials(marks, _trial_codes(frame))


def _trial_codes(frame: pl.DataFrame) -> np.ndarray:
    """A study numbers its trials, and a million numbers need not be spelled out to be coded."""
    if "trial" in frame and frame["trial"].dtype.is_integer() and frame["trial"].ge(0).all(ignore_nulls=False):
        return densify(frame["trial"].to_numpy())[1]
    return same_if_null(frame, "trial").codes


def _in_trials(marks: Marks, named: np.ndarray) -> Marks:
    keys = (each.codes.clip(max=len(each.labels)) for each in (marks.rater, marks.prompt, marks.sample))
    trial = reduce(cross, [*keys, named])
    distinct, position = densify(trial.astype(np.int64) * len(marks.methods) + marks.method)
    if len(distinct) < len(marks):
        first, second = np.flatnonzero(position == np.argmax(np.bincount(position) > 1))[:2]
        raise RepeatedMethod(marks.methods[marks.method[first]], int(marks.row[first]), int(marks.row[second]))
    order = np.empty(len(marks), np.int32)
    order[position] = np.arange(len(marks))
    marks = replace(marks, trial=trial).take(order)
    if marks.sizes.max(initial=0) > MOST_PER_TRIAL:
        raise InputError(
            f"One trial may hold at most {MOST_PER_TRIAL} methods, and here one holds {marks.sizes.max():,}."
        )
    # Even where nobody knows its rater or its prompt, a trial has only one of each.
    head = np.repeat(marks.starts, marks.sizes)
    excluded = marks.total(marks.excluded) > 0
    return replace(marks, rater=marks.rater[head], prompt=marks.prompt[head], excluded=excluded)


class RepeatedMethod(InputError):
    """Two rows of one ranking or pick name the same method. `rows` are their positions in the table, from 0."""

    def __init__(self, method: str, *rows: int) -> None:
        self.method, self.rows = method, rows
        super().__init__(self.at(f"Rows {rows[0] + 1} and {rows[1] + 1}"))

    def at(self, where: str) -> str:
        return (
            f"{where} both hold “{self.method}” for the same rater, prompt, sample and trial. If they are from "
            "different trials, tell those apart in a column called trial."
        )
