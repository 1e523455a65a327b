"""How raters behaved, how far they agree, and how much any one of them matters. Nothing here excludes anyone."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from scipy import special

from analysis.comparisons import arrange, sides_by_criterion
from analysis.errors import InputError
from analysis.intervals import holm, tally
from analysis.votes import LEFT, RIGHT, TIE, Pair, Votes, as_frame, cross, encode
from analysis.wording import counted

HASTY_MS = 1000
MIN_TIMED_VOTES = 10
# Guessing misses half of the attention checks. A crowd is near chance if it misses a third or more, and if attentive
# raters, who miss one in ten at the most, would do as badly less than one time in a hundred.
NEAR_CHANCE, ATTENTIVE_MISSES, UNLUCKY = 1 / 3, 0.1, 0.01


@dataclass(frozen=True)
class Agreement:
    """Krippendorff's α over the `items` (a prompt under a comparison) that two or more raters judged."""

    alpha: float | None
    items: int


@dataclass(frozen=True)
class Influence:
    """The rater whose absence would move a comparison's win rate most, and the rate without them."""

    a: str
    b: str
    criterion: str | None
    rater: str
    win_rate: float
    win_rate_without: float


def agreement(votes: Any, comparisons: Sequence[Pair] | None = None) -> Agreement:
    """Nominal α on the values `a`, `b` and tie. A rater who judged an item twice counts once, by their first vote."""
    only = sole(agreements(votes, comparisons))
    if only is None:
        raise InputError("The votes are on several criteria, which have an agreement each. Use `agreements`.")
    return only


def agreements(votes: Any, comparisons: Sequence[Pair] | None = None) -> dict[str | None, Agreement]:
    """`agreement` on each criterion."""
    parts = sides_by_criterion(encode(votes).counted(), comparisons)
    return {criterion: _agreement(*part) for criterion, part in parts.items()}


def sole(by_criterion: dict[str | None, Agreement]) -> Agreement | None:
    """The agreement of votes on one criterion. Votes on several have none in common."""
    only, *others = by_criterion.values()
    return None if others else only


def _agreement(kept: Votes, comparisons: list[Pair]) -> Agreement:
    arranged = arrange(kept, comparisons)
    known = kept.rater.known & kept.prompt.known
    item = cross(arranged.comparison, kept.prompt.codes)[known]
    first = pl.Series(cross(item, kept.rater.codes[known])).is_first_distinct().to_numpy()
    value = np.minimum(arranged.outcome[known], TIE)
    counts = np.bincount(item[first] * 3 + value[first], minlength=3 * (item.max(initial=0) + 1)).reshape(-1, 3)
    counts = counts[counts.sum(axis=1) > 1]
    per_item, per_value = counts.sum(axis=1), counts.sum(axis=0)
    if np.count_nonzero(per_value) < 2:
        return Agreement(None, len(counts))
    observed = np.sum((per_item**2 - np.sum(counts**2, axis=1)) / (per_item - 1))
    expected = (per_value.sum() ** 2 - np.sum(per_value**2)) / (per_value.sum() - 1)
    return Agreement(float(1 - observed / expected), len(counts))


def influence(votes: Any, comparisons: Sequence[Pair] | None = None) -> list[Influence]:
    """One entry for each comparison whose wins and losses come from more than one rater."""
    parts = sides_by_criterion(encode(votes).counted(), comparisons)
    return [each for criterion, part in parts.items() for each in _influence(criterion, *part)]


def _influence(criterion: str | None, kept: Votes, comparisons: list[Pair]) -> list[Influence]:
    arranged = arrange(kept, comparisons)
    decisive = arranged.outcome < TIE
    owner, rater, n, wins = tally(
        arranged.comparison[decisive], kept.rater.codes[decisive], arranged.outcome[decisive] == LEFT
    )
    all_n, all_wins = np.bincount(owner, n)[owner], np.bincount(owner, wins)[owner]
    usable = (all_n > n) & (rater < len(kept.rater.labels))
    rates = {"rate": all_wins / all_n, "without": (all_wins - wins) / np.maximum(all_n - n, 1)}
    largest = (
        pl.DataFrame({"owner": owner, "rater": rater, **rates})
        .filter(usable)
        .group_by("owner", maintain_order=True)
        .agg(pl.all().get((pl.col("rate") - pl.col("without")).abs().arg_max()))
    )
    return [
        Influence(arranged.pairs[index][0], arranged.pairs[index][1], criterion, kept.rater.labels[who], rate, without)
        for index, who, rate, without in largest.rows()
    ]


def _milliseconds(votes: Any, size: int) -> pl.Series:
    """How long each vote took. For one that was not timed, the time since its rater's last vote is an upper bound."""
    frame = as_frame(votes, ("response_ms", "rater", "answered_at"))
    untimed = pl.repeat(None, size, dtype=pl.Float64, eager=True)
    times = frame.get_column("response_ms", default=untimed).cast(pl.Float64).fill_nan(None)
    if times.has_nulls() and "rater" in frame and frame.schema.get("answered_at") == pl.Int64:
        gap = pl.col("answered_at").diff().over("rater", order_by="answered_at")
        times = times.fill_null(frame.select(gap).to_series())
    return times


def describe_raters(votes: Any) -> pl.DataFrame:
    """One row per rater, excluded or not, busiest first.

    The columns are `rater`, `votes`, `excluded`, `median_ms` (from an optional `response_ms`, or else `answered_at` in
    milliseconds), `left_share`, `side_p` (an exact binomial test of left against right), `side_biased` (that test at
    5%, after Holm's correction over the raters) and `hasty` (a median under a second over ten or more timed votes).
    """
    coded = encode(votes)
    frame = pl.DataFrame({"code": coded.rater.codes, "choice": coded.choice, "excluded": coded.excluded})
    raters = (
        frame.with_columns(ms=_milliseconds(votes, len(coded)))
        .filter(coded.rater.known)
        .group_by("code")
        .agg(
            pl.col("excluded").any(),
            votes=pl.len(),
            median_ms=pl.col("ms").median(),
            timed=pl.col("ms").count(),
            left=(pl.col("choice") == LEFT).sum(),
            right=(pl.col("choice") == RIGHT).sum(),
        )
        .sort("votes", "code", descending=[True, False])
    )
    left, right = (raters[side].cast(pl.Int64).to_numpy() for side in ("left", "right"))
    side_p = np.minimum(2 * special.bdtr(np.minimum(left, right), left + right, 0.5), 1)
    return raters.select(
        pl.Series("rater", coded.rater.labels, pl.String).gather(raters["code"]),
        "votes",
        "excluded",
        "median_ms",
        left_share=(pl.col("left") / (pl.col("left") + pl.col("right"))).fill_nan(None),
        side_p=side_p,
        side_biased=holm(side_p) < 0.05,
        hasty=(pl.col("timed") >= MIN_TIMED_VOTES) & (pl.col("median_ms") < HASTY_MS),
    )


def near_chance(checks: int, missed: int) -> bool:
    """Whether a crowd's attention checks, taken together, look like guessing."""
    return missed >= max(NEAR_CHANCE * checks, 1) and special.bdtrc(missed - 1, checks, ATTENTIVE_MISSES) < UNLUCKY


def crowd_warnings(votes: pl.DataFrame, checks: pl.DataFrame | None = None) -> list[str]:
    """Signs that the crowd as a whole was careless, which short visits hide from every test of a single rater.

    `checks` has a row for each rater, with `checks`, `checks_missed` and `excluded`.
    """
    warnings = []
    if checks is not None:
        # Those who pass in a crowd of guessers were mostly lucky, so the whole crowd is judged too.
        for who, crowd in (("The raters who count", checks.remove("excluded")), ("The raters", checks)):
            met, missed = crowd.select(pl.sum("checks", "checks_missed")).row(0)
            if near_chance(met, missed):
                warnings.append(
                    f"{who} missed {missed:,} of {counted(met, 'attention check')} between them, where guessing "
                    "would miss half. The results may not reflect anybody's preference."
                )
                break
    times = _milliseconds(votes, votes.height)
    times = (times.filter(~votes["excluded"]) if "excluded" in votes else times).drop_nulls()
    hasty = int((times < HASTY_MS).sum())
    if len(times) >= MIN_TIMED_VOTES and hasty > len(times) / 2:
        warnings.append(
            f"Most votes were hasty: {hasty:,} of the {len(times):,} that were timed took under a second, which is "
            "too quick to compare two images."
        )
    return warnings
