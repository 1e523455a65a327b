"""Counts, rates and tests for each pair of methods, overall and by prompt category."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from analysis.boundary import Boundary
from analysis.errors import InputError
from analysis.intervals import holm, weigh, with_identical, with_ties
from analysis.votes import BOTH_BAD, LEFT, RIGHT, TIE, Pair, Votes, densify
from analysis.wording import versus

Interval = tuple[float, float]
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
    """Method `a` against method `b`. A relative improvement is `rate / (1 - rate) - 1`."""

    a: str
    b: str
    criterion: str | None
    p_holm: float | None
    relative_improvement: float | None
    relative_improvement_ci: tuple[float | None, float | None]
    overall_relative_improvement: float | None
    categories: list[CategoryTally]

    @property
    def name(self) -> str:
        return versus(self.a, self.b, self.criterion)


@dataclass(frozen=True)
class Arranged:
    """Votes sorted into comparisons. In `outcome`, LEFT is a win for `a` and RIGHT a win for `b`."""

    pairs: list[Pair]
    comparison: np.ndarray
    outcome: np.ndarray


def arrange(votes: Votes, comparisons: Sequence[Pair] | None = None) -> Arranged:
    """Keep the order and sides of `comparisons`; any other pair follows by name, with its leader as `a`."""
    first, second, pair = votes.pairs
    lead = np.bincount(pair, (votes.outcome == LEFT).astype(np.int8) - (votes.outcome == RIGHT), len(first))
    voted = [(votes.methods[i], votes.methods[j]) for i, j in zip(first.tolist(), second.tolist(), strict=True)]
    pairs = [(str(a), str(b)) for a, b in comparisons or ()]
    given = {frozenset(sides) for sides in pairs}
    if len(given) < len(pairs) or any(a == b for a, b in pairs):
        raise InputError("Each comparison must name two different methods, and be listed once.")
    leader_first = (sides if margin >= 0 else sides[::-1] for sides, margin in zip(voted, lead, strict=True))
    pairs += sorted(sides for sides in leader_first if frozenset(sides) not in given)
    place = {sides: index for index, sides in enumerate(pairs)}
    turned = np.array([sides not in place for sides in voted], dtype=bool)
    index = np.array([place[sides if sides in place else sides[::-1]] for sides in voted], dtype=np.int32)
    return Arranged(pairs, index[pair], votes.outcome ^ (turned[pair] & (votes.outcome < TIE)))


def numbers(values: np.ndarray) -> list[float | None]:
    """Plain floats, with None for what JSON cannot hold."""
    return [value if math.isfinite(value) else None for value in values.tolist()]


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


@np.errstate(invalid="ignore")
def _tallies(
    group: np.ndarray, outcome: np.ndarray, votes: Votes, identical: list[tuple[float, float]], boundary: Boundary
) -> list[dict[str, Any]]:
    """The fields of a Tally for each group. An entry of `identical` is (identical, all) pairs, or NaN where unknown."""
    groups = len(identical)
    counts = np.bincount(group.astype(np.int64) * 4 + outcome, minlength=groups * 4).reshape(groups, 4)
    decisive = outcome < TIE
    clusters = tuple(cluster[decisive] for cluster in votes.clusters)
    rates = weigh(group[decisive], groups, outcome[decisive] == LEFT, clusters).rates(boundary)
    same, pairs = np.array(identical, dtype=float).reshape(-1, 2).T
    overall = with_identical(with_ties(rates, group, decisive, votes.clusters, boundary), same, pairs, boundary.alpha)
    limits = zip(overall.low.tolist(), overall.high.tolist(), strict=True)
    known = ~np.isnan(same)
    columns = {
        "wins": counts[:, LEFT].tolist(),
        "losses": counts[:, RIGHT].tolist(),
        "ties": (counts[:, TIE] + counts[:, BOTH_BAD]).tolist(),
        "both_bad": counts[:, BOTH_BAD].tolist(),
        "raters": overall.raters.tolist(),
        "prompts": overall.prompts.tolist(),
        "win_rate": numbers(rates.rate),
        "ci": list(zip(rates.low.tolist(), rates.high.tolist(), strict=True)),
        "identical_share": numbers(same / pairs),
        "overall_win_rate": numbers(np.where(known, overall.rate, np.nan)),
        "overall_ci": [interval if ok else None for interval, ok in zip(limits, known, strict=True)],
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
    tallies = _tallies(group, arranged.outcome[known], votes.where(known), same, boundary)
    for (index, name), tally in sorted(zip(cells, tallies, strict=True), key=lambda item: item[0]):
        breakdowns[index].append(CategoryTally(category=name, **tally))
    return breakdowns


def _improvement(rate: float | None) -> float | None:
    return None if rate is None or rate == 1 else rate / (1 - rate) - 1


def compare(
    votes: Votes,
    criterion: str | None,
    comparisons: Sequence[Pair],
    identical: Identical,
    identical_by_category: Mapping[str, Identical],
    boundary: Boundary,
) -> list[Comparison]:
    """Every comparison's result from the counted votes on one criterion, before Holm's correction."""
    arranged = arrange(votes, comparisons)
    boundary = boundary.shared(np.bincount(arranged.comparison, minlength=len(arranged.pairs)))
    same = [_identical(identical, pair) for pair in arranged.pairs]
    tallies = _tallies(arranged.comparison, arranged.outcome, votes, same, boundary)
    breakdowns = _by_category(votes, arranged, identical, identical_by_category, boundary)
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
            **tally,
        )
        for (a, b), tally, categories in zip(arranged.pairs, tallies, breakdowns, strict=True)
    ]


def corrected(comparisons: list[Comparison]) -> list[Comparison]:
    """The same with `p_holm`. The family is every comparison that has votes: one without tests nothing."""
    family = np.array([each.p_value for each in comparisons if each.votes], dtype=float)
    adjusted = iter(numbers(holm(family)))
    return [replace(each, p_holm=next(adjusted)) if each.votes else each for each in comparisons]


def sides_by_criterion(votes: Votes, comparisons: Sequence[Pair] | None) -> dict[str | None, tuple[Votes, list[Pair]]]:
    """Each criterion's votes and comparisons. A pair has the same `a` under every criterion."""
    parts = votes.by_criterion()
    given = [(str(a), str(b)) for a, b in comparisons or ()]
    if len(parts) == 1:
        return {criterion: (part, given) for criterion, part in parts.items()}
    everywhere = arrange(votes, given).pairs
    sides = {}
    for criterion, part in parts.items():
        present = set(map(frozenset, arrange(part, given).pairs))
        sides[criterion] = part, [pair for pair in everywhere if frozenset(pair) in present]
    return sides
