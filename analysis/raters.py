"""How raters behaved, how far they agree, and how much any one of them matters. Nothing here excludes anyone."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from scipy import special

from analysis.comparisons import arrange
from analysis.intervals import holm, tally
from analysis.votes import LEFT, RIGHT, TIE, Pair, as_frame, cross, encode

HASTY_MS = 1000
MIN_TIMED_VOTES = 10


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
    rater: str
    win_rate: float
    win_rate_without: float


def agreement(votes: Any, comparisons: Sequence[Pair] | None = None) -> Agreement:
    """Nominal α on the values `a`, `b` and tie. A rater who judged an item twice counts once, by their first vote."""
    kept = encode(votes).counted()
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
    kept = encode(votes).counted()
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
        Influence(arranged.pairs[index][0], arranged.pairs[index][1], kept.rater.labels[who], rate, without)
        for index, who, rate, without in largest.rows()
    ]


def describe_raters(votes: Any) -> pl.DataFrame:
    """One row per rater, excluded or not, busiest first.

    The columns are `rater`, `votes`, `excluded`, `median_ms` (from an optional `response_ms`), `left_share`, `side_p`
    (an exact binomial test of left against right), `side_biased` (that test at 5%, after Holm's correction over the
    raters) and `hasty` (a median under a second over ten or more timed votes).
    """
    coded = encode(votes)
    times = as_frame(votes, ("response_ms",)).get_column("response_ms", default=None)
    frame = pl.DataFrame({"code": coded.rater.codes, "choice": coded.choice, "excluded": coded.excluded})
    raters = (
        frame.with_columns(ms=pl.lit(times).cast(pl.Float64).fill_nan(None))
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
