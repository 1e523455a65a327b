"""Counts, rates and tests for each pair of methods, overall and by prompt category."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from analysis.answers import Part
from analysis.boundary import Boundary
from analysis.errors import InputError
from analysis.intervals import Evidence, Interval, numbers, weigh, with_identical, with_ties
from analysis.pairing import Arranged, arrange
from analysis.shares import Majority, Share, grades, majorities
from analysis.votes import BOTH_BAD, LEFT, RIGHT, TIE, Pair, Votes, densify
from analysis.wording import versus

Identical = Mapping[Pair, tuple[int, int]]


@dataclass(frozen=True)
class Tally:
    """How one method fared against another. An undefined or unbounded number is None.

    `ties` includes `both_bad`. `win_rate` is `wins / (wins + losses)`; the overall figures count ties and identical
    pairs as even.
    """

    wins: int
    losses: int
    ties: int
    both_bad: int
    raters: int
    prompts: int
    win_rate: float | None
    ci: Interval
    identical_share: float | None
    overall_win_rate: float | None
    overall_ci: Interval | None
    p_value: float | None
    note: str | None

    @property
    def votes(self) -> int:
        return self.wins + self.losses + self.ties

    @property
    def shares(self) -> tuple[float, float, float, float]:
        """The shares of all pairs that were won, tied, identical and lost. Without votes, only the third is known."""
        identical = self.identical_share or 0
        each = (1 - identical) / max(self.votes, 1)
        return self.wins * each, self.ties * each, identical, self.losses * each


@dataclass(frozen=True)
class CategoryTally(Tally):
    category: str


@dataclass(frozen=True)
class Comparison(Tally):
    """Method `a` against method `b`. A relative improvement is `rate / (1 - rate) - 1`.

    Graded votes have five `grades`, from “a is much better” to “b is much better”.
    """

    a: str
    b: str
    criterion: str | None
    p_holm: float | None
    relative_improvement: float | None
    relative_improvement_ci: tuple[float | None, float | None]
    overall_relative_improvement: float | None
    categories: list[CategoryTally]
    grades: list[Share] | None
    majority: Majority | None

    @property
    def name(self) -> str:
        return versus(self.a, self.b, self.criterion)


def _note(wins: int, losses: int, ties: int, raters: int, prompts: int, identical_share: float | None) -> str | None:
    if wins + losses == 0:
        if identical_share == 1:
            return "Every pair is identical, so there is nothing to vote on."
        return "Every vote is a tie." if ties else "No votes."
    if raters < 2:
        return "One rater cast every win and loss, so nothing can be said of other raters."
    if prompts < 2:
        return "Every win and loss is on one prompt, so nothing can be said of other prompts."
    if ties == 0 and (wins == 0 or losses == 0):
        return "The votes are unanimous, so the interval rests on the numbers of prompts and raters alone."
    return None


@np.errstate(divide="ignore", invalid="ignore")
def _cautious(evidence: Evidence, part: Part) -> Evidence:
    """With the doubts that the kind of answer calls for."""
    n, least = evidence.n, evidence.least
    if part.kind == "pick" and n.any():
        # Two methods that are seldom picked have few votes, which one unseen rater or prompt could outweigh.
        least = 1 / n + (least - 1 / n) * np.maximum(n[n > 0].mean() / n, 1)
    return replace(evidence, least=least, wary=part.kind in ("rank", "pick") or len(part.rows.sample.labels) > 1)


@np.errstate(invalid="ignore")
def _tallies(
    group: np.ndarray,
    outcome: np.ndarray,
    votes: Votes,
    identical: list[tuple[float, float]],
    boundary: Boundary,
    part: Part,
) -> list[dict[str, Any]]:
    """The fields of a Tally for each group. An entry of `identical` is (identical, all) pairs, or NaN where unknown."""
    groups = len(identical)
    counts = np.bincount(group.astype(np.int64) * 4 + outcome, minlength=groups * 4).reshape(groups, 4)
    decisive = outcome < TIE
    clusters = tuple(cluster[decisive] for cluster in votes.clusters)
    evidence = weigh(group[decisive], groups, outcome[decisive] == LEFT, clusters)
    rates = _cautious(evidence, part).rates(boundary)
    same, pairs = np.array(identical, dtype=float).reshape(-1, 2).T
    overall = with_identical(with_ties(rates, group, decisive, votes.clusters, boundary), same, pairs, boundary.alpha)
    known = ~np.isnan(same)
    columns = {
        "wins": counts[:, LEFT].tolist(),
        "losses": counts[:, RIGHT].tolist(),
        "ties": (counts[:, TIE] + counts[:, BOTH_BAD]).tolist(),
        "both_bad": counts[:, BOTH_BAD].tolist(),
        "raters": overall.raters.tolist(),
        "prompts": overall.prompts.tolist(),
        "win_rate": numbers(rates.rate),
        "ci": rates.intervals,
        "identical_share": numbers(same / pairs),
        "overall_win_rate": numbers(np.where(known, overall.rate, np.nan)),
        "overall_ci": [interval if ok else None for interval, ok in zip(overall.intervals, known, strict=True)],
        "p_value": numbers(rates.p_value),
    }
    counted = (columns[name] for name in ("wins", "losses", "ties"))
    columns["note"] = list(map(_note, *counted, rates.raters, rates.prompts, columns["identical_share"]))
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _identical(counts: Identical, pair: Pair, default: tuple[float, float] = (0, 0)) -> tuple[float, float]:
    same, pairs = counts.get(pair) or counts.get(pair[::-1]) or default
    if same < 0 or same > pairs:
        raise InputError(f"{pair[0]} and {pair[1]} cannot have {same} identical pairs among {pairs}.")
    return same, pairs


def _by_category(
    votes: Votes,
    arranged: Arranged,
    identical: Identical,
    identical_by_category: Mapping[str, Identical],
    boundary: Boundary,
    part: Part,
) -> list[list[CategoryTally]]:
    breakdowns: list[list[CategoryTally]] = [[] for _ in arranged.pairs]
    names, known = votes.category.labels, votes.category.known
    if not known.any() and not identical_by_category:
        return breakdowns
    keys, group = densify(arranged.comparison[known].astype(np.int64) * len(names) + votes.category.codes[known])
    cells = [(key // len(names), names[key % len(names)]) for key in keys.tolist()]
    # Where all of a category's pairs are identical it has a result without any votes.
    cells += [
        (index, name)
        for name, counts in identical_by_category.items()
        for index, pair in enumerate(arranged.pairs)
        if 0 < _identical(counts, pair)[0] == _identical(counts, pair)[1] and (index, name) not in cells
    ]
    # A category's share of identical pairs can be far from the pool's, so it is never guessed from it.
    defaults = [(math.nan, math.nan) if _identical(identical, pair)[0] else (0, 0) for pair in arranged.pairs]
    same = [_identical(identical_by_category.get(name, {}), arranged.pairs[i], defaults[i]) for i, name in cells]
    if isinstance(boundary.progress, np.ndarray):
        boundary = replace(boundary, progress=boundary.progress[[index for index, _ in cells]])
    tallies = _tallies(group, arranged.outcome[known], votes.where(known), same, boundary, part)
    for (index, name), tally in sorted(zip(cells, tallies, strict=True), key=lambda item: item[0]):
        breakdowns[index].append(CategoryTally(category=name, **tally))
    return breakdowns


def _improvement(rate: float | None) -> float | None:
    return None if rate is None or rate == 1 else rate / (1 - rate) - 1


def compare(
    part: Part,
    criterion: str | None,
    comparisons: list[Pair],
    identical: Identical,
    identical_by_category: Mapping[str, Identical],
    boundary: Boundary,
    majority: bool,
) -> list[Comparison]:
    """Every comparison's result from the counted votes on one criterion, before Holm's correction."""
    votes, absent = part.votes, [None] * len(comparisons)
    arranged = arrange(votes, comparisons)
    boundary = boundary.shared(np.bincount(arranged.comparison, minlength=len(arranged.pairs)))
    same = [_identical(identical, pair) for pair in arranged.pairs]
    tallies = _tallies(arranged.comparison, arranged.outcome, votes, same, boundary, part)
    breakdowns = _by_category(votes, arranged, identical, identical_by_category, boundary, part)
    graded = grades(votes, arranged, boundary) if part.kind == "graded" else absent
    verdicts = majorities(votes, arranged, same, boundary) if majority else absent
    return [
        Comparison(
            a=a,
            b=b,
            criterion=criterion,
            p_holm=None,
            relative_improvement=tally["wins"] / tally["losses"] - 1 if tally["losses"] else None,
            relative_improvement_ci=(_improvement(tally["ci"][0]), _improvement(tally["ci"][1])),
            overall_relative_improvement=_improvement(tally["overall_win_rate"]),
            categories=categories,
            grades=shares,
            majority=verdict,
            **tally,
        )
        for (a, b), tally, categories, shares, verdict in zip(
            comparisons, tallies, breakdowns, graded, verdicts, strict=True
        )
    ]
