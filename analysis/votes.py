"""Votes as arrays of small integers: the form that every statistic works on."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl

from analysis.errors import InputError

CHOICES = ("left", "right", "tie", "both_bad")
LEFT, RIGHT, TIE, BOTH_BAD = range(4)
COLUMNS = ("rater", "prompt", "left", "right", "choice", "margin", "category", "criterion", "sample", "excluded")

Pair = tuple[str, str]


@dataclass(frozen=True)
class Labelled:
    """A column as positions in `labels`. A position past their end stands for a value that was not given."""

    codes: np.ndarray
    labels: list[str]

    def __getitem__(self, rows: np.ndarray | slice) -> "Labelled":
        return Labelled(self.codes[rows], self.labels)

    @property
    def known(self) -> np.ndarray:
        return self.codes < len(self.labels)

    def distinct(self) -> int:
        return int(np.count_nonzero(np.bincount(self.codes)[: len(self.labels)]))


@dataclass(frozen=True)
class Rows:
    """Who answered about what, with one entry per row. `row` is its position in the table, and `methods` is sorted."""

    methods: list[str]
    row: np.ndarray
    rater: Labelled
    prompt: Labelled
    sample: Labelled
    category: Labelled
    criterion: Labelled
    excluded: np.ndarray

    def __len__(self) -> int:
        return len(self.row)

    def _columns(self, of: type["Rows"], rows: np.ndarray | slice) -> dict[str, Any]:
        return {each.name: getattr(self, each.name)[rows] for each in fields(of) if each.name != "methods"}

    def context(self, rows: np.ndarray | slice = slice(None), **changed: Any) -> dict[str, Any]:
        """The fields that every kind of answer has."""
        return {"methods": self.methods, **self._columns(Rows, rows), **changed}

    def take(self, rows: np.ndarray) -> Self:
        return replace(self, **self._columns(type(self), rows))

    def where(self, keep: np.ndarray) -> Self:
        return self if keep.all() else self.take(np.flatnonzero(keep))

    def by_criterion(self) -> dict[str | None, Self]:
        """The rows on each question, which are never pooled. Those that name no criterion come last, under None."""
        if not self.criterion.labels:
            return {None: self}
        names = [*self.criterion.labels, None]
        codes = self.criterion.codes.clip(max=len(names) - 1)
        parts = {names[code]: self.where(codes == code) for code in np.flatnonzero(np.bincount(codes)).tolist()}
        return parts or {None: self}

    @cached_property
    def clusters(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each row's rater, prompt and rater-prompt cell. All samples of a prompt are one cluster."""
        return self.rater.codes, self.prompt.codes, cross(self.rater.codes, self.prompt.codes)

    @property
    def item(self) -> np.ndarray:
        """One code for each sample of each prompt."""
        return cross(self.prompt.codes, self.sample.codes) if len(self.sample.labels) > 1 else self.prompt.codes


@dataclass(frozen=True)
class Votes(Rows):
    """One entry per vote on two images. `left` and `right` are positions in `methods`; `margin` is 0 if not graded."""

    left: np.ndarray
    right: np.ndarray
    choice: np.ndarray
    margin: np.ndarray

    @cached_property
    def pairs(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The distinct pairs, as their first and second method in sorted order, and each vote's pair."""
        size = max(len(self.methods), 1)
        keys = np.minimum(self.left, self.right).astype(np.int64) * size + np.maximum(self.left, self.right)
        distinct, pair = densify(keys)
        return distinct // size, distinct % size, pair

    @cached_property
    def outcome(self) -> np.ndarray:
        """The choice as if each pair's first method had been on the left."""
        return self.choice ^ ((self.left > self.right) & (self.choice < TIE))


def densify(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct values of non-negative integers, in order, and each key's position among them."""
    top, bits = int(keys.max(initial=0)), len(keys).bit_length()
    if top <= 8 * len(keys):
        present = np.zeros(top + 1, dtype=bool)
        present[keys] = True
        return np.flatnonzero(present), (np.cumsum(present, dtype=np.int32) - 1)[keys]
    # Sorting keys that carry their own row is several times faster than argsort, where both fit in 63 bits.
    fits = top.bit_length() + bits < 64
    order = np.sort(keys.astype(np.int64) << bits | np.arange(len(keys))) & (2**bits - 1) if fits else keys.argsort()
    ordered = keys[order]
    new = np.r_[True, ordered[1:] != ordered[:-1]]
    positions = np.empty(len(keys), dtype=np.int32)
    positions[order] = np.cumsum(new, dtype=np.int32) - 1
    return ordered[new], positions


def cross(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """One code for each combination of two codes."""
    return densify(first.astype(np.int64) * (int(second.max(initial=0)) + 1) + second)[1]


def as_frame(table: Any, columns: tuple[str, ...]) -> pl.DataFrame:
    """Those of `columns` that a polars frame, a pandas frame or a mapping of columns has."""
    present = [name for name in columns if name in table]
    if isinstance(table, pl.DataFrame):
        return table.select(present)
    if isinstance(table, Mapping):
        return pl.DataFrame({name: table[name] for name in present}, strict=False)
    return pl.from_pandas(table[present])


def labelled(column: pl.Series) -> Labelled:
    """Code a column in order of appearance. Every null gets a code of its own, so that none is tied to another."""
    if column.null_count() == len(column):
        return Labelled(np.arange(len(column), dtype=np.int32), [])
    column = as_text(column)
    labels = column.drop_nulls().unique(maintain_order=True).cast(pl.String)
    codes = positions(column, labels)
    if column.has_nulls():
        codes[codes < 0] = len(labels) + np.arange(column.null_count())
    return Labelled(codes, labels.to_list())


def as_text(column: pl.Series) -> pl.Series:
    return column if column.dtype in (pl.Categorical, pl.Enum) else column.cast(pl.String)


def positions(column: pl.Series, labels: pl.Series) -> np.ndarray:
    """Each value's position among the labels, or -1."""
    if column.dtype == pl.String:
        physical = column.cast(pl.Enum(labels), strict=False).to_physical()
        return physical.cast(pl.Int32).fill_null(-1).to_numpy(writable=True)
    # A coded column is translated by its few distinct values, and never spelled out.
    distinct = column.drop_nulls().unique()
    codes = distinct.to_physical().to_numpy()
    translation = np.full(int(codes.max(initial=0)) + 2, -1, dtype=np.int32)
    translation[codes] = positions(distinct.cast(pl.String), labels)
    return translation[column.to_physical().cast(pl.Int32).fill_null(-1).to_numpy()]


def _choices(column: pl.Series, rows: np.ndarray) -> np.ndarray:
    codes = positions(as_text(column), pl.Series(CHOICES))
    if (codes < 0).any():
        row = int(np.argmax(codes < 0))
        raise InputError(
            f"Vote {rows[row] + 1} has the choice {column[row]!r}; it must be one of {', '.join(CHOICES)}."
        )
    return codes.astype(np.int8)


def same_if_null(frame: pl.DataFrame, name: str) -> Labelled:
    """Code a column in which all nulls are one value, that of the first sample. A missing one is all blank."""
    if name not in frame:
        return Labelled(np.zeros(frame.height, dtype=np.int8), [""])
    column = frame[name]
    if column.dtype.is_float():  # As pandas holds whole numbers with gaps.
        column = column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return labelled(column.cast(pl.String).fill_null("0") if column.has_nulls() else column)


def encode_rows(frame: pl.DataFrame) -> Rows:
    nothing = pl.repeat(None, frame.height, dtype=pl.String, eager=True)
    excluded = frame.get_column("excluded", default=nothing.cast(pl.Int8))
    if excluded.dtype == pl.String:
        raise InputError("The column excluded must hold booleans, not text.")
    return Rows(
        methods=[],
        row=np.arange(frame.height, dtype=np.int32),
        rater=labelled(frame.get_column("rater", default=nothing)),
        prompt=labelled(frame.get_column("prompt", default=nothing)),
        sample=same_if_null(frame, "sample"),
        category=labelled(frame.get_column("category", default=nothing)),
        criterion=labelled(frame.get_column("criterion", default=nothing)),
        excluded=excluded.cast(pl.Boolean).fill_null(False).to_numpy(),
    )


def _margins(frame: pl.DataFrame, choice: np.ndarray, rows: np.ndarray) -> np.ndarray:
    if "margin" not in frame:
        return np.zeros(frame.height, dtype=np.int8)
    column = frame["margin"] if frame["margin"].dtype.is_numeric() else frame["margin"].cast(pl.String)
    margin = (
        column.cast(pl.Float64, strict=False).fill_nan(0).fill_null(-1).to_numpy() * column.is_not_null().to_numpy()
    )
    bad = np.flatnonzero((choice < TIE) & (margin != 0) & (margin != 1) & (margin != 2))
    if len(bad):
        raise InputError(f"Vote {rows[bad[0]] + 1} has the margin {column[int(bad[0])]!r}; it must be 1 or 2.")
    return np.where(choice < TIE, margin, 0).astype(np.int8)


def encode_votes(frame: pl.DataFrame, rows: Rows) -> Votes:
    """Check and code rows that have the columns left, right and choice."""
    for name in ("left", "right", "choice"):
        if name not in frame:
            raise InputError(f"The votes have no column called {name}.")
        if frame[name].has_nulls():
            raise InputError(
                f"Vote {rows.row[frame[name].is_null().arg_true()[0]] + 1} has nothing in the column {name}."
            )
    left, right = as_text(frame["left"]), as_text(frame["right"])
    methods = pl.concat([side.unique().cast(pl.String) for side in (left, right)]).unique().sort()
    choice = _choices(frame["choice"], rows.row)
    return Votes(
        **rows.context(methods=methods.to_list()),
        left=positions(left, methods),
        right=positions(right, methods),
        choice=choice,
        margin=_margins(frame, choice, rows.row),
    )


def encode(table: Any) -> Votes:
    """Code a table of votes on two images. `analysis.answers.encode_answers` takes every kind."""
    frame = as_frame(table, COLUMNS)
    return encode_votes(frame, encode_rows(frame))
