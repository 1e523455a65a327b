"""Each method's mean rank in rankings, and its share of the picks among several images."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from analysis.boundary import Boundary
from analysis.comparisons import Identical
from analysis.intervals import Interval, weigh_values, with_identical
from analysis.marks import Marks


@dataclass(frozen=True)
class MeanRank:
    """1 is the best place, and tied images share the mean of theirs. `even` is the mean rank of equal methods.

    The overall figures count the items that were not shown, because all their images are identical, as even.
    """

    criterion: str | None
    method: str
    trials: int
    raters: int
    prompts: int
    mean_rank: float
    ci: Interval
    identical_share: float
    overall_mean_rank: float
    overall_ci: Interval
    even: float


@dataclass(frozen=True)
class PickShare:
    """The share of its trials in which a method was picked; several share one pick. Otherwise as `MeanRank`."""

    criterion: str | None
    method: str
    trials: int
    raters: int
    prompts: int
    share: float
    ci: Interval
    identical_share: float
    overall_share: float
    overall_ci: Interval
    even: float


def _identical_items(marks: Marks, identical: Identical) -> np.ndarray:
    """Each method's identical items and all its items. The counts of pairs hold an item once for each other method."""
    same: Counter[str] = Counter()
    items: Counter[str] = Counter()
    for pair, (alike, count) in identical.items():
        same.update(dict.fromkeys(pair, alike))
        items.update(dict.fromkeys(pair, count))
    others = max(marks.size.mean() - 1, 1)
    return np.array([[counts[method] for method in marks.methods] for counts in (same, items)]) / others


@np.errstate(divide="ignore", invalid="ignore")
def _means(
    marks: Marks, values: np.ndarray, even: np.ndarray, ends: Interval, identical: Identical, boundary: Boundary
) -> Iterator[tuple[Any, ...]]:
    """All fields but the criterion, for values that lie between `ends` and would average `even` by chance."""
    groups, lowest, width = len(marks.methods), ends[0], ends[1] - ends[0]
    evidence = weigh_values(marks.method, groups, (values - lowest) / width, marks.clusters)
    chance = np.bincount(marks.method, even, groups) / evidence.n
    centre = (chance - lowest) / width
    shown = replace(evidence, centre=centre).rates(boundary.shared(evidence.n))
    same, items = _identical_items(marks, identical)
    overall = with_identical(shown, same, items, boundary.alpha, centre)
    for at in np.flatnonzero(evidence.n).tolist():
        (mean, *limits), (diluted, *wider) = (
            [float(lowest + width * column[at]) for column in (rates.rate, rates.low, rates.high)]
            for rates in (shown, overall)
        )
        counts = (int(column[at]) for column in (evidence.n, shown.raters, shown.prompts))
        share = float(same[at] / items[at]) if items[at] else 0.0
        yield marks.methods[at], *counts, mean, tuple(limits), share, diluted, tuple(wider), float(chance[at])


def mean_ranks(marks: Marks, criterion: str | None, identical: Identical, boundary: Boundary) -> list[MeanRank]:
    """Best first, from the counted rankings on one criterion."""
    rows = _means(marks, marks.ranks, (marks.size + 1) / 2, (1, marks.sizes.max()), identical, boundary)
    return sorted((MeanRank(criterion, *row) for row in rows), key=lambda each: round(each.overall_mean_rank, 9))


def pick_shares(marks: Marks, criterion: str | None, identical: Identical, boundary: Boundary) -> list[PickShare]:
    """Best first, from the counted picks on one criterion."""
    rows = _means(marks, marks.credit, 1 / marks.size, (0, 1), identical, boundary)
    return sorted((PickShare(criterion, *row) for row in rows), key=lambda each: -round(each.overall_share, 9))
