"""Differences between two methods' ratings, paired by prompt.

A difference is the mean, over the prompts on which both were rated, of the gap between their mean ratings. That is a
weighted sum of ratings, whose variance is clustered by rater and prompt. docs/statistics.md gives the formulas.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from analysis.answers import Scale
from analysis.boundary import Boundary
from analysis.intervals import Interval, cr2_terms, degrees_of_freedom, numbers, unseen_prompts, unseen_raters, wilson
from analysis.marks import Marks
from analysis.ratings import scarcity
from analysis.votes import Pair, densify
from analysis.wording import versus

# Even where every prompt gives the same gap, the error is at least this many steps of the scale, over the prompts.
LEAST_STEPS = 1.5


@dataclass(frozen=True)
class Difference:
    """How much higher `a` was rated than `b`. The counts are those on the prompts that they share."""

    criterion: str | None
    a: str
    b: str
    ratings: int
    raters: int
    prompts: int
    difference: float | None
    ci: Interval
    p_value: float | None
    p_holm: float | None
    note: str | None

    @property
    def name(self) -> str:
        return versus(self.a, self.b, self.criterion)

    @property
    def votes(self) -> int:
        return self.ratings


class _Rated(NamedTuple):
    """One method's ratings by rater-prompt cell. `weight` is the cell's share of the method's ratings of its prompt."""

    cell: np.ndarray
    rater: np.ndarray
    prompt: np.ndarray
    count: np.ndarray
    weight: np.ndarray
    mean: np.ndarray
    square: np.ndarray


class Gaps(NamedTuple):
    """What ratings say of differences, before a kind of interval is chosen. Parallel arrays, one entry per pair."""

    ratings: np.ndarray
    raters: np.ndarray
    prompts: np.ndarray
    difference: np.ndarray
    prompt_variance: np.ndarray
    rater_variance: np.ndarray  # What shared raters add to the variance between prompts. It may be negative.
    rater_df: np.ndarray
    rater_concentration: np.ndarray
    spread: np.ndarray  # The variances of the two methods' single ratings, added up.

    @np.errstate(divide="ignore", invalid="ignore")
    def judge(self, scale: Scale, boundary: Boundary) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The lower and upper limits, and the p-values of no difference, which are the intervals' inverse."""
        gap, prompts, n = self.difference, self.prompts, self.ratings / 2
        step = max(scale.range / 4, scale.whole)
        errors = [
            (
                np.sqrt(np.maximum(self.prompt_variance + self.rater_variance, 0)),
                np.minimum(self.rater_df, prompts - 1),
            ),
            (np.sqrt(self.prompt_variance), prompts - 1),
            (LEAST_STEPS * step / prompts, np.inf),
        ]
        reach = np.max([boundary.critical(n, df) * error for error, df in errors], axis=0)
        low, high = gap - reach, gap + reach
        p_value = np.max([boundary.p_value(np.abs(gap) / error, n, df) for error, df in errors[1:]], axis=0)
        p_value = np.fmax(p_value, boundary.p_value(np.abs(gap) / errors[0][0], n, errors[0][1]))
        # As for a win rate, prompts or raters who all side with one method may hide others who would not.
        typical, single = np.sqrt(gap**2 + self.prompt_variance * (prompts - 1)), np.sqrt(gap**2 + self.spread)
        by_prompt = unseen_prompts((1 - np.abs(gap) / typical) / 2, 1 / prompts, np.inf)
        by_rater = unseen_raters((1 - np.abs(gap) / single) / 2, self.rater_concentration, self.raters, n)
        for size, unseen in ((typical, by_prompt), (single, by_rater)):
            limits = wilson((1 + (gap / size).clip(-1, 1)) / 2, boundary.critical(n) ** 2 * unseen)
            low, high = np.fmin(low, (2 * limits[0] - 1) * size), np.fmax(high, (2 * limits[1] - 1) * size)
            p_value = np.fmax(p_value, boundary.p_value(np.abs(gap / size / np.sqrt(unseen)), n))
        enough = (self.raters > 1) & (prompts > 1)
        low, high = (np.where(enough, end, sign * np.inf) for end, sign in ((low, -1), (high, 1)))
        return low.clip(-scale.range), high.clip(max=scale.range), np.where(enough, p_value, np.nan)


def _by_method(method: np.ndarray, methods: int, value: np.ndarray, clusters: Sequence[np.ndarray]) -> list[_Rated]:
    rater, prompt, cell = clusters
    span = int(cell.max(initial=0)) + 1
    keys, member = densify(method.astype(np.int64) * span + cell)
    first = np.empty(len(keys), np.int32)
    first[member] = np.arange(len(member))
    count, owner = np.bincount(member), keys // span
    image = densify(owner * (int(prompt.max(initial=0)) + 1) + prompt[first])[1]
    weight = count / np.bincount(image, count)[image]
    mean, square = (np.bincount(member, power) / count for power in (value, np.square(value, dtype=float)))
    columns = keys % span, rater[first], prompt[first], count, weight, mean, square
    edges = owner.searchsorted(np.arange(1, methods))
    return list(map(_Rated, *(np.split(column, edges) for column in columns)))


@np.errstate(divide="ignore", invalid="ignore")
def _gap(a: _Rated, b: _Rated, means: np.ndarray, by_cell: np.ndarray, raters: int) -> tuple[float, ...]:
    """One entry of `Gaps`. `means` has each method's mean on each prompt, and `by_cell` is all zero."""
    gaps = means[0] - means[1]
    shared = ~np.isnan(gaps)
    prompts = np.count_nonzero(shared)
    if not prompts:
        return 0, 0, 0, *[np.nan] * 6
    if not shared.all():
        a, b = (_Rated(*map(np.compress, [shared[side.prompt]] * len(side), side)) for side in (a, b))
        gaps = gaps[shared]
    gap = gaps.mean()
    between = np.sum((gaps - gap) ** 2) / (prompts * (prompts - 1))
    ratings = a.count.sum() + b.count.sum()
    if not raters:
        return ratings, ratings, prompts, gap, between, 0, np.inf, 0, 0
    for_a, for_b = (side.weight * (side.mean - side.weight @ side.mean / prompts) / prompts for side in (a, b))
    by_cell[a.cell] = for_a
    within = for_a @ for_a + for_b @ for_b - 2 * by_cell[b.cell] @ for_b
    by_cell[a.cell] = 0
    residual = np.bincount(a.rater, for_a, raters) - np.bincount(b.rater, for_b, raters)
    weight = (np.bincount(a.rater, a.weight, raters) + np.bincount(b.rater, b.weight, raters)) / (2 * prompts)
    variance, *sums = (term.sum() for term in cr2_terms(residual, weight))
    spread = sum(side.weight @ side.square / prompts - (side.weight @ side.mean / prompts) ** 2 for side in (a, b))
    from_raters = variance - within, degrees_of_freedom(*sums), sums[0], max(spread, 0)
    return ratings, np.count_nonzero(weight), prompts, gap, between, *from_raters


def weigh_gaps(
    method: np.ndarray, value: np.ndarray, clusters: Sequence[np.ndarray], pairs: np.ndarray, raters_known: bool = True
) -> Gaps:
    """The evidence on each of `pairs`, whose rows hold two methods' codes. `clusters` are as for `weigh`."""
    rater, prompt = (densify(cluster)[1] for cluster in clusters[:2])
    methods, prompts = int(max(method.max(initial=0), pairs.max(initial=0))) + 1, int(prompt.max(initial=0)) + 1
    rated = _by_method(method, methods, value, (rater, prompt, clusters[2]))
    means = np.full((methods, prompts), np.nan)
    for row, each in zip(means, rated, strict=True):
        row[each.prompt] = np.bincount(each.prompt, each.weight * each.mean)[each.prompt]
    by_cell, raters = np.zeros(int(clusters[2].max(initial=0)) + 1), (int(rater.max(initial=0)) + 1) * raters_known
    rows = [_gap(rated[a], rated[b], means[[a, b]], by_cell, raters) for a, b in pairs.tolist()]
    return Gaps(*np.array(rows, dtype=float).reshape(-1, len(Gaps._fields)).T)


def differences(
    marks: Marks, criterion: str | None, pairs: list[Pair], scale: Scale, boundary: Boundary
) -> list[Difference]:
    """From the counted ratings on one criterion, before Holm's correction. Ratings without a prompt pair with none."""
    marks = marks.where(marks.prompt.known)
    code = {method: at for at, method in enumerate(marks.methods)}
    codes = np.array([[code.get(method, len(code)) for method in pair] for pair in pairs], dtype=int).reshape(-1, 2)
    gaps = weigh_gaps(marks.method, marks.value, marks.clusters, codes, bool(marks.rater.known.any()))
    low, high, p_value = gaps.judge(scale, boundary.shared(gaps.ratings))
    counts = np.c_[gaps.ratings, gaps.raters, gaps.prompts].astype(int).tolist()
    columns = pairs, counts, numbers(gaps.difference), zip(low.tolist(), high.tolist(), strict=True), numbers(p_value)
    found = [
        Difference(criterion, a, b, ratings, raters, prompts, gap, limits, p, None, scarcity(raters, prompts))
        for (a, b), (ratings, raters, prompts), gap, limits, p in zip(*columns, strict=True)
    ]
    return [each if each.ratings else replace(each, note="No prompt has ratings of both.") for each in found]
