"""How raters behaved, how far they agree, and how much any one of them matters. Nothing here excludes anyone."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from scipy import special

from analysis.answers import Part, encode_answers
from analysis.errors import InputError
from analysis.intervals import holm, tally
from analysis.marks import Marks
from analysis.pairing import arrange, sides_by_criterion
from analysis.reliability import Agreement, agreement_on
from analysis.votes import LEFT, TIE, Pair, Votes, as_frame, densify
from analysis.wording import counted

HASTY_MS = 1000
MIN_TIMED_VOTES = MIN_UNIFORM_RATINGS = 10
# Guessing misses half of the attention checks. A crowd is near chance if it misses a third or more, and if attentive
# raters, who miss one in ten at the most, would do as badly less than one time in a hundred.
NEAR_CHANCE, ATTENTIVE_MISSES, UNLUCKY = 1 / 3, 0.1, 0.01


@dataclass(frozen=True)
class Influence:
    """The rater whose absence would move a comparison's win rate most, and the rate without them."""

    a: str
    b: str
    criterion: str | None
    rater: str
    win_rate: float
    win_rate_without: float


@dataclass(frozen=True)
class RatingInfluence:
    """The rater whose absence would move a method's mean rating most, and the mean without them."""

    method: str
    criterion: str | None
    rater: str
    mean: float
    mean_without: float


def agreement(votes: Any, comparisons: Sequence[Pair] | None = None) -> Agreement:
    """Krippendorff's α, at the level that suits the answers. Only a rater's first vote on an item counts."""
    only = sole(agreements(votes, comparisons))
    if only is None:
        raise InputError("The votes are on several criteria, which have an agreement each. Use `agreements`.")
    return only


def agreements(votes: Any, comparisons: Sequence[Pair] | None = None) -> dict[str | None, Agreement]:
    """`agreement` on each criterion."""
    kept = encode_answers(votes).counted()
    sides = sides_by_criterion(kept, comparisons)
    return {criterion: agreement_on(part, sides[criterion]) for criterion, part in kept.parts.items()}


def sole(by_criterion: dict[str | None, Agreement]) -> Agreement | None:
    """The agreement of votes on one criterion. Votes on several have none in common."""
    only, *others = by_criterion.values()
    return None if others else only


def influence(votes: Any, comparisons: Sequence[Pair] | None = None) -> list[Influence]:
    """One entry for each comparison whose wins and losses come from more than one rater."""
    kept = encode_answers(votes).counted()
    sides = sides_by_criterion(kept, comparisons)
    return [each for name, part in kept.parts.items() for each in _influence(name, part.votes, sides[name])]


def _most_moved(sums: tuple[np.ndarray, ...], known: int) -> list[tuple[Any, ...]]:
    """From each rater's count and sum in each group: the group, its weightiest rater, and its mean with and without."""
    owner, rater, n, total = sums
    all_n, all_total = np.bincount(owner, n)[owner], np.bincount(owner, total)[owner]
    means = {"mean": all_total / all_n, "without": (all_total - total) / np.maximum(all_n - n, 1)}
    return (
        pl.DataFrame({"owner": owner, "rater": rater, **means})
        .filter((all_n > n) & (rater < known))
        .group_by("owner", maintain_order=True)
        .agg(pl.all().get((pl.col("mean") - pl.col("without")).abs().arg_max()))
        .rows()
    )


def _influence(criterion: str | None, kept: Votes, comparisons: list[Pair]) -> list[Influence]:
    arranged = arrange(kept, comparisons)
    decisive = arranged.outcome < TIE
    sums = tally(arranged.comparison[decisive], kept.rater.codes[decisive], arranged.outcome[decisive] == LEFT)
    return [
        Influence(comparisons[index][0], comparisons[index][1], criterion, kept.rater.labels[who], rate, without)
        for index, who, rate, without in _most_moved(sums, len(kept.rater.labels))
    ]


def rating_influence(ratings: Any) -> list[RatingInfluence]:
    """One entry for each method that more than one rater rated."""
    found = []
    for criterion, part in encode_answers(ratings).counted().parts.items():
        if part.kind == "scale" and part.size:
            marks, span = part.marks, int(part.rows.rater.codes.max()) + 1
            keys, member = densify(marks.method.astype(np.int64) * span + marks.rater.codes)
            sums = keys // span, keys % span, np.bincount(member), np.bincount(member, marks.value)
            found += [
                RatingInfluence(marks.methods[index], criterion, marks.rater.labels[who], mean, without)
                for index, who, mean, without in _most_moved(sums, len(marks.rater.labels))
            ]
    return found


def _milliseconds(votes: Any, rows: np.ndarray) -> pl.Series:
    """How long the votes at these rows took. For one that was not timed, the time since the last is an upper bound.

    The votes of one trial are sent together, so the last is its rater's last on the same criterion.
    """
    frame = as_frame(votes, ("response_ms", "rater", "criterion", "answered_at"))
    frame = frame[rows] if frame.width else pl.DataFrame({"row": rows})
    untimed = pl.repeat(None, frame.height, dtype=pl.Float64, eager=True)
    times = frame.get_column("response_ms", default=untimed).cast(pl.Float64).fill_nan(None)
    if times.has_nulls() and "rater" in frame and frame.schema.get("answered_at") == pl.Int64:
        same = [name for name in ("rater", "criterion") if name in frame]
        times = times.fill_null(
            frame.select(pl.col("answered_at").diff().over(same, order_by="answered_at")).to_series()
        )
    return times


def _first_place(marks: Marks, kind: str) -> tuple[np.ndarray, np.ndarray]:
    """For each trial, whether the first image on the screen came out best, and how likely that is by chance.

    A trial whose places are not known, or that has no one best place, has no chance.
    """
    merit = marks.value if kind == "pick" else -marks.value
    best = merit == np.repeat(np.maximum.reduceat(merit, marks.starts), marks.sizes)
    highest, lowest = np.where(best, marks.place, 0), np.where(best, marks.place, np.iinfo(np.int8).max)
    place = np.maximum.reduceat(highest, marks.starts)
    told = (place == np.minimum.reduceat(lowest, marks.starts)) & (place > 0)
    return told & (place == 1), told / np.maximum.reduceat(marks.place, marks.starts).clip(min=1)


def _behaviour(part: Part) -> pl.DataFrame:
    """One row for each vote. `chance` is that of the left or first image, and 0 if none was chosen."""
    heads, first, chance = part.heads, np.zeros(part.size, dtype=bool), np.zeros(part.size)
    if isinstance(heads, Votes):
        first, chance = heads.choice == LEFT, (heads.choice < TIE) / 2
    elif part.kind != "scale" and part.size:
        first, chance = _first_place(part.marks, part.kind)
    columns = {"row": heads.row, "code": heads.rater.codes, "known": heads.rater.known, "excluded": heads.excluded}
    rating = pl.Series(part.marks.value) if part.kind == "scale" else pl.lit(None, pl.Float64)
    return pl.DataFrame(columns | {"first": first, "chance": chance}).with_columns(rating=rating)


def describe_raters(votes: Any) -> pl.DataFrame:
    """One row per rater, excluded or not, busiest first.

    The columns are `rater`, `votes`, `excluded`, `median_ms` (from an optional `response_ms`, or else `answered_at` in
    milliseconds), `left_share`, `side_p` (an exact binomial test of that share against chance), `side_biased` (that
    test at 5%, after Holm's correction over the raters) and `hasty` (a median under a second over ten or more timed
    votes). Among several images, left is the first place, which takes a `place` column. Ratings have no sides; they add
    `mean_rating` and `uniform` (ten or more ratings, all the same).
    """
    answers = encode_answers(votes)
    frame = pl.concat(map(_behaviour, answers.parts.values()))
    rating, chance = pl.col("rating"), pl.col("chance")
    raters = (
        frame.with_columns(ms=_milliseconds(votes, frame["row"].to_numpy()))
        .filter("known")
        .group_by("code")
        .agg(
            pl.col("excluded").any(),
            votes=pl.len(),
            median_ms=pl.col("ms").median(),
            timed=pl.col("ms").count(),
            left=pl.col("first").sum(),
            sided=(chance > 0).sum(),
            expected=chance.sum(),
            mean_rating=rating.mean(),
            uniform=(rating.count() >= MIN_UNIFORM_RATINGS) & rating.min().eq_missing(rating.max()),
        )
        .sort("votes", "code", descending=[True, False])
    )
    left, sided = (raters[name].cast(pl.Int64).to_numpy() for name in ("left", "sided"))
    even = raters["expected"].to_numpy() / np.maximum(sided, 1)
    side_p = np.minimum(2 * np.minimum(special.bdtr(left, sided, even), special.bdtr(sided - left, sided, 1 - even)), 1)
    described = raters.select(
        pl.Series("rater", answers.column("rater").labels, pl.String).gather(raters["code"]),
        "votes",
        "excluded",
        "median_ms",
        left_share=(pl.col("left") / pl.col("sided")).fill_nan(None),
        side_p=side_p,
        side_biased=holm(side_p) < 0.05,
        hasty=(pl.col("timed") >= MIN_TIMED_VOTES) & (pl.col("median_ms") < HASTY_MS),
    )
    rated = any(part.kind == "scale" for part in answers.parts.values())
    return described.hstack(raters.select("mean_rating", "uniform")) if rated else described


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
    rows, several = np.arange(votes.height), "rank" in votes or "picked" in votes
    if several:
        keys = [name for name in ("criterion", "rater", "prompt", "sample", "trial") if name in votes]
        rows = (
            np.flatnonzero(votes.select(pl.struct(pl.col(keys)).is_first_distinct()).to_series()) if keys else rows[:1]
        )
    times = _milliseconds(votes, rows)
    times = (times.filter(~votes["excluded"].gather(rows)) if "excluded" in votes else times).drop_nulls()
    hasty, rated = int((times < HASTY_MS).sum()), "rating" in votes
    if len(times) >= MIN_TIMED_VOTES and hasty > len(times) / 2:
        warnings.append(
            f"Most votes were hasty: {hasty:,} of the {len(times):,} that were timed took under a second, which is "
            f"too quick to {'compare the images' if several else 'judge an image' if rated else 'compare two images'}."
        )
    return warnings
