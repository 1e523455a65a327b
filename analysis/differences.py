"""Differences between two methods' ratings, paired by prompt.

A difference is the mean, over the prompts on which both were rated, of the gap between their mean ratings. That is a
weighted sum of ratings, whose variance is clustered by rater and prompt. docs/statistics.md gives the formulas.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import special

from analysis.answers import Scale
from analysis.boundary import Boundary
from analysis.intervals import (
    Interval,
    cr2_terms,
    degrees_of_freedom,
    if_one_reverses,
    numbers,
    unseen_prompts,
    unseen_raters,
    wilson,
)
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
    """One method's ratings by rater-prompt cell. `weight` is the cell's share of the method's ratings of its prompt.

    `cell` numbers only the cells that hold several methods, and `crossed` says which those are. `by_prompt` has a
    column for every prompt, and rows for the number of ratings, their mean and their mean square, or zeros.
    """

    rater: np.ndarray
    prompt: np.ndarray
    weight: np.ndarray
    mean: np.ndarray
    crossed: np.ndarray
    cell: np.ndarray
    by_prompt: np.ndarray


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
        typical = np.sqrt(gap**2 + self.prompt_variance * (prompts - 1))
        by_prompt = unseen_prompts((1 - np.abs(gap) / typical) / 2, 1 / prompts, np.inf) * prompts / (prompts - 1)
        dissent = special.ndtr(-np.abs(gap) / np.sqrt(self.spread))
        by_rater = unseen_raters(dissent, self.rater_concentration, self.raters, n)
        for size, unseen in ((typical, by_prompt), (np.abs(gap) / (1 - 2 * dissent), by_rater)):
            limits = wilson((1 + (gap / size).clip(-1, 1)) / 2, boundary.critical(n) ** 2 * unseen)
            low, high = np.fmin(low, (2 * limits[0] - 1) * size), np.fmax(high, (2 * limits[1] - 1) * size)
            p_value = np.fmax(p_value, boundary.p_value(np.abs(gap / size / np.sqrt(unseen)), n))
        shrunk = if_one_reverses(gap, 1 - 2 * dissent, self.rater_concentration, boundary.critical(n))
        low, high = np.fmin(low, shrunk), np.fmax(high, shrunk)
        enough = (self.raters > 1) & (prompts > 1)
        low, high = (np.where(enough, end, sign * np.inf) for end, sign in ((low, -1), (high, 1)))
        return low.clip(-scale.range), high.clip(max=scale.range), np.where(enough, p_value, np.nan)


def _by_method(method: np.ndarray, methods: int, value: np.ndarray, clusters: Sequence[np.ndarray]) -> list[_Rated]:
    span = int(clusters[2].max(initial=0)) + 1
    keys, member = densify(method.astype(np.int64) * span + clusters[2])
    first = np.empty(len(keys), np.int32)
    first[member] = np.arange(len(member))
    owner, cell = np.divmod(keys, span)
    shared = np.bincount(cell) > 1
    sums = [np.bincount(member, weights) for weights in (None, value, np.square(value, dtype=float))]
    raters, prompts = (densify(cluster[first])[1].astype(np.intp) for cluster in clusters[:2])
    columns = raters, prompts, shared[cell], np.cumsum(shared)[cell] - 1, *sums
    edges, width, rated = owner.searchsorted(np.arange(1, methods)), int(prompts.max(initial=0)) + 1, []
    for rater, prompt, crossed, cells, *own in zip(*(np.split(column, edges) for column in columns), strict=True):
        by_prompt = np.array([np.bincount(prompt, each, width) for each in own], dtype=float)
        by_prompt[1:] /= by_prompt[0].clip(min=1)
        weight, mean = own[0] / by_prompt[0][prompt], own[1] / own[0]
        rated.append(_Rated(rater, prompt, weight, mean, np.flatnonzero(crossed), cells[crossed], by_prompt))
    return rated


@np.errstate(divide="ignore", invalid="ignore")
def _gap(a: _Rated, b: _Rated, by_cell: np.ndarray, raters: int) -> tuple[float, ...]:
    """One entry of `Gaps`. `by_cell` is room to work in, and is left all zero."""
    shared = np.minimum(a.by_prompt[0], b.by_prompt[0]).clip(max=1)
    prompts = shared.sum()
    if not prompts:
        return 0, 0, 0, *[np.nan] * 6
    counts, means, squares = np.transpose([side.by_prompt @ shared for side in (a, b)]) / [[1], [prompts], [prompts]]
    gap = means[0] - means[1]
    between = np.square(a.by_prompt[1] - b.by_prompt[1] - gap) @ shared / (prompts * (prompts - 1))
    if not raters:
        return counts.sum(), counts.sum(), prompts, gap, between, 0, np.inf, 0, 0
    weight_a, weight_b = (side.weight * shared.take(side.prompt) for side in (a, b))
    for_a, for_b = weight_a * (a.mean - means[0]), weight_b * (b.mean - means[1])
    by_cell[a.cell] = for_a[a.crossed]
    within = (for_a @ for_a + for_b @ for_b - 2 * by_cell[b.cell] @ for_b[b.crossed]) / prompts**2
    by_cell[a.cell] = 0
    residual = (np.bincount(a.rater, for_a, raters) - np.bincount(b.rater, for_b, raters)) / prompts
    weight = (np.bincount(a.rater, weight_a, raters) + np.bincount(b.rater, weight_b, raters)) / (2 * prompts)
    variance, *sums = (term.sum() for term in cr2_terms(residual, weight))
    from_raters = variance - within, float(degrees_of_freedom(*sums)), sums[0], max(np.sum(squares - means**2), 0)
    return counts.sum(), int(np.count_nonzero(weight)), prompts, gap, between, *from_raters


def weigh_gaps(
    method: np.ndarray, value: np.ndarray, clusters: Sequence[np.ndarray], pairs: np.ndarray, raters_known: bool = True
) -> Gaps:
    """The evidence on each of `pairs`, whose rows hold two methods' codes. `clusters` are as for `weigh`."""
    rated = _by_method(method, int(max(method.max(initial=0), pairs.max(initial=0))) + 1, value, clusters)
    raters = max(int(each.rater.max(initial=0)) for each in rated) + 1 if raters_known else 0
    by_cell = np.zeros(len(method))
    rows = [_gap(rated[a], rated[b], by_cell, raters) for a, b in pairs.tolist()]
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
