"""A table of any kind of answers, split by criterion and coded for the statistics.

A vote is one answer to one criterion: a choice between two images, a rating, a whole ranking, or a pick among several.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import polars as pl

from analysis.errors import InputError
from analysis.marks import Marks, encode_marks, numeric
from analysis.votes import COLUMNS, TIE, Labelled, Rows, Votes, as_frame, encode_rows, encode_votes

Kind = Literal["choice", "graded", "rank", "pick", "scale"]
# The column that tells each shape of row.
SHAPES: dict[str, Kind] = {"choice": "choice", "rating": "scale", "rank": "rank", "picked": "pick"}
MARK_COLUMNS = ("method", "rating", "rank", "picked", "trial", "place", "rating_min", "rating_max")


@dataclass(frozen=True)
class Question:
    """A criterion, what kind of answer it takes, the labels of its scale if they are known, and its counted votes."""

    criterion: str | None
    kind: Kind
    labels: tuple[str, ...] = ()
    votes: int = 0


@dataclass(frozen=True)
class Scale:
    """The ends of a rating scale. `given` is false where they had to be taken from the ratings themselves."""

    lowest: float = 1
    highest: float = 2
    whole: bool = True
    given: bool = True

    @property
    def range(self) -> float:
        return self.highest - self.lowest


@dataclass(frozen=True)
class Part:
    """The answers to one criterion. `rows` are Votes for a choice or a graded one, and otherwise Marks."""

    kind: Kind
    rows: Votes | Marks
    scale: Scale = Scale()

    @cached_property
    def heads(self) -> Rows:
        """One row of each vote."""
        return self.rows if isinstance(self.rows, Votes) or self.kind == "scale" else self.rows.take(self.rows.starts)

    @property
    def size(self) -> int:
        return len(self.rows) if isinstance(self.rows, Votes) else len(self.rows.starts)

    @property
    def marks(self) -> Marks:
        assert isinstance(self.rows, Marks)
        return self.rows

    @cached_property
    def votes(self) -> Votes:
        """What the answers say of pairs of images. Ratings say nothing of them."""
        if isinstance(self.rows, Votes):
            return self.rows
        return self.rows.picked_votes() if self.kind == "pick" else self.rows.ranked_votes()

    @property
    def void(self) -> np.ndarray:
        """The rows that compare nothing: a method against itself, or alone in a ranking or a pick."""
        if isinstance(self.rows, Votes):
            return self.rows.left == self.rows.right
        return (self.rows.size == 1) & (self.kind != "scale")


@dataclass(frozen=True)
class Answers:
    """Each criterion's answers, which are never pooled. Those that name no criterion come last, under None."""

    parts: dict[str | None, Part]

    @property
    def size(self) -> int:
        return sum(part.size for part in self.parts.values())

    @property
    def excluded_votes(self) -> int:
        return sum(int(part.heads.excluded.sum()) for part in self.parts.values())

    def column(self, name: str) -> Labelled:
        """The `rater` or the `prompt` of every vote."""
        columns = [getattr(part.heads, name) for part in self.parts.values()]
        return Labelled(np.concatenate([each.codes for each in columns]), columns[0].labels)

    def counted(self) -> "Answers":
        """The votes that results rest on: not excluded, and comparing something."""
        return self._fewer or self

    @cached_property
    def _fewer(self) -> "Answers | None":
        kept = {name: ~part.rows.excluded & ~part.void for name, part in self.parts.items()}
        if all(keep.all() for keep in kept.values()):
            return None
        parts = {name: replace(part, rows=part.rows.where(kept[name])) for name, part in self.parts.items()}
        return Answers(parts)

    def with_everyone(self) -> "Answers":
        """The same with nobody excluded."""
        rows = {name: replace(part.rows, excluded=np.zeros(len(part.rows), bool)) for name, part in self.parts.items()}
        return Answers({name: replace(part, rows=rows[name]) for name, part in self.parts.items()})


def encode_answers(table: Any) -> Answers:
    """Check and code a table whose rows are votes, ratings, places in rankings or images in picks."""
    if isinstance(table, Answers):
        return table
    if isinstance(table, Votes):
        return Answers({name: Part(_kind(votes), votes) for name, votes in table.by_criterion().items()})
    frame = as_frame(table, (*COLUMNS, *MARK_COLUMNS))
    if not any(name in frame for name in SHAPES if name != "choice"):
        return encode_answers(encode_votes(frame, encode_rows(frame)))
    frame = frame.with_columns(pl.col(pl.Float32, pl.Float64).fill_nan(None))
    parts = encode_rows(frame).by_criterion().items()
    return Answers(
        {name: _part(name, frame if len(rows) == frame.height else frame[rows.row], rows) for name, rows in parts}
    )


def blank(question: Question, like: Rows) -> Part:
    """A criterion without answers, whose raters and prompts are coded as those of `like`."""
    none, nothing = like.context(slice(0)), np.empty(0, np.int8)
    if question.kind in ("choice", "graded"):
        return Part(question.kind, Votes(**none, left=nothing, right=nothing, choice=nothing, margin=nothing))
    marks = Marks(**none, method=nothing, value=np.empty(0), trial=nothing, place=nothing)
    return Part(question.kind, marks, Scale(highest=max(len(question.labels), 2)))


def _kind(votes: Votes) -> Kind:
    if not votes.margin.any():
        return "choice"
    bare = votes.row[(votes.margin == 0) & (votes.choice < TIE)]
    if len(bare):
        raise InputError(f"Vote {bare[0] + 1} has no margin, though other votes on its criterion have one.")
    return "graded"


def _part(criterion: str | None, frame: pl.DataFrame, rows: Rows) -> Part:
    present = [name for name in SHAPES if name in frame]
    used = [name for name in present if frame[name].count()] or present[:1]
    if len(used) > 1:
        which = f"The rows on “{criterion}”" if criterion else "The rows"
        raise InputError(
            f"{which} fill both “{used[0]}” and “{used[1]}”. Different kinds of answer are never pooled: give each "
            "its own rows and its own criterion."
        )
    column = used[0]
    if column == "choice":
        votes = encode_votes(frame, rows)
        return Part(_kind(votes), votes)
    if frame[column].has_nulls():
        raise InputError(
            f"Row {rows.row[frame[column].is_null().arg_true()[0]] + 1} has nothing in the column {column}."
        )
    marks = encode_marks(frame, rows, column)
    return Part("scale", marks, _scale(frame, marks)) if column == "rating" else Part(SHAPES[column], marks)


def _scale(frame: pl.DataFrame, marks: Marks) -> Scale:
    """Without `rating_min` a scale starts at 1, or at 0 or the lowest rating if some are below that."""
    if not len(marks):
        return Scale()
    least, most = float(marks.value.min()), float(marks.value.max())
    ends = [pl.Series(numeric(frame, name, marks.row)).drop_nans().unique() for name in ("rating_min", "rating_max")]
    if max(map(len, ends)) > 1:
        raise InputError("The ratings on one criterion are on different scales. Give each scale its own criterion.")
    lowest = ends[0][0] if len(ends[0]) else 1.0 if least >= 1 else min(least, 0.0)
    highest = ends[1][0] if len(ends[1]) else max(most, lowest + 1)
    if least < lowest or most > highest or lowest >= highest:
        raise InputError(f"The ratings run from {least:g} to {most:g}, but their scale from {lowest:g} to {highest:g}.")
    whole = bool((marks.value % 1 == 0).all()) and lowest % 1 == highest % 1 == 0
    return Scale(lowest, highest, whole, given=bool(len(ends[1])))
