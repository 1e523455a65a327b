"""Krippendorff's α, at the level of measurement that suits each kind of answer."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from analysis.answers import Part
from analysis.pairing import arrange
from analysis.shares import grade
from analysis.votes import TIE, Pair, Rows, cross, densify

Level = Literal["nominal", "ordinal", "interval"]


@dataclass(frozen=True)
class Agreement:
    """α over the `items` that two or more raters judged: pairs, sets to pick from, or single images."""

    alpha: float | None
    items: int
    level: Level = "nominal"


def _disagreement(item: np.ndarray, value: np.ndarray, level: Level) -> np.ndarray:
    """For each item, the sum of the squared distances between every two of its values."""
    size = np.bincount(item)
    if level == "nominal":
        span = int(value.max()) + 1
        keys, member = densify(item.astype(np.int64) * span + value)
        return size**2 - np.bincount(keys // span, np.bincount(member) ** 2)
    return 2 * size * np.bincount(item, (value - (np.bincount(item, value) / size)[item]) ** 2)


def _alpha(rows: Rows, unit: np.ndarray, value: np.ndarray, level: Level) -> Agreement:
    """An item is a `unit` on one sample of one prompt. A rater who judged it twice counts once, by the first time."""
    known = rows.rater.known & rows.prompt.known
    item, value = cross(unit, rows.item)[known], value[known]
    first = pl.Series(cross(item, rows.rater.codes[known])).is_first_distinct().to_numpy()
    item, value = item[first], value[first]
    paired = np.bincount(item)[item] > 1
    items, item = densify(item[paired])
    value = value[paired]
    if not len(value) or value.min() == value.max():
        return Agreement(None, len(items), level)
    if level == "ordinal":
        # Ordinal distances are the differences between the values' mean ranks among all that were given.
        value = (value - value.min()).astype(np.int64)
        counts = np.bincount(value)
        value = (np.cumsum(counts) - counts / 2)[value]
    observed = np.sum(_disagreement(item, value, level) / (np.bincount(item) - 1))
    expected = _disagreement(np.zeros_like(item), value, level)[0] / (len(value) - 1)
    return Agreement(float(1 - observed / expected), len(items), level)


def _sets(part: Part, values: np.ndarray) -> np.ndarray:
    """One code for each different sequence of values among the trials."""
    marks = part.marks
    codes = np.zeros(len(marks.starts), np.int32)
    for at in range(marks.sizes.max(initial=0)):
        codes = cross(codes, np.where(at < marks.sizes, values.take(marks.starts + at, mode="clip") + 1, 0))
    return codes


def agreement_on(part: Part, pairs: list[Pair]) -> Agreement:
    """From the counted answers to one criterion. `pairs` says which method of each is `a`."""
    if part.kind in ("choice", "graded"):
        arranged = arrange(part.votes, pairs)
        if part.kind == "graded":
            return _alpha(part.votes, arranged.comparison, grade(part.votes, arranged), "ordinal")
        return _alpha(part.votes, arranged.comparison, np.minimum(arranged.outcome, TIE), "nominal")
    marks = part.marks
    if part.kind == "scale":
        labelled = part.scale.whole and part.scale.range <= 10
        return _alpha(marks, marks.method, marks.value, "ordinal" if labelled else "interval")
    met = _sets(part, marks.method)
    if part.kind == "rank":
        return _alpha(marks, cross(np.repeat(met, marks.sizes), marks.method), 2 * marks.ranks, "ordinal")
    return _alpha(part.heads, met, _sets(part, (marks.credit > 0).astype(np.int8)), "nominal")
