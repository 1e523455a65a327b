"""Scorers against raters: pairwise agreement and Pearson's, Spearman's and Kendall's (τ-b) correlations.

The raters are put to the same test, which gives the ceiling: one judgement of an image or a pair stands in for the
score, and is set against the mean of the others. Intervals are the delete-a-group jackknife's over prompts (Kott 2001),
so they speak for other prompts judged by these same raters.
"""

from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
import polars as pl
from scipy import special, stats

from analysis.answers import encode_answers
from analysis.errors import InputError
from analysis.marks import Marks
from analysis.scores import UnmatchedScores, finite_scores, mismatch, scores_for
from analysis.votes import LEFT, RIGHT, Rows, Votes, as_frame

MEASURES = ("agreement", "pearson", "spearman", "kendall")
ITEM = ["prompt", "sample"]
GROUPS = 30
FEWEST_PROMPTS = 10  # With fewer, there is no interval.
SCHEMA = {"criterion": pl.String, "scorer": pl.String, "prompts": pl.Int64, "judged": pl.Int64} | {
    f"{measure}{end}": pl.Float64 for measure in MEASURES for end in ("", "_low", "_high")
}

Scorers = Iterator[tuple[str, pl.DataFrame]]


def vote_correlations(
    votes: Any, scores: Any, lower_is_better: Collection[str] = (), alpha: float = 0.05
) -> pl.DataFrame:
    """Over pairs of images: a scorer's lead for one image against that image's margin of votes, where a tie is 0.

    `scores` has `method`, `prompt`, `scorer` and `score`. The result has a row for each criterion and scorer, and one
    with a null `scorer` for the raters. `agreement` is the share of the pairs with a majority in which the scorer sides
    with it; equal scores count half. `judged` counts pairs. Rankings and picks count as the votes on pairs that they
    imply, and a criterion with ratings gets the rows of `rating_correlations`.
    """
    rows, finite = [], finite_scores(scores, ("method", "prompt", "scorer"))
    for criterion, part in encode_answers(votes).counted().parts.items():
        scorers = _by_scorer(scores_for(finite, part.rows), lower_is_better)
        if part.kind == "scale":
            rated = list(_over_images(criterion, part.marks.where(part.marks.prompt.known), scorers, alpha))
            if part.size and finite.height and not any(judged for _, scorer, _, judged, *_ in rated if scorer):
                raise UnmatchedScores(f"No rating is of an image that has a score. {mismatch(part.rows, finite)}")
            rows += rated
        else:
            rows += _over_pairs(criterion, part.votes.where(part.votes.prompt.known), scorers, alpha)
    return _table(rows)


def rating_correlations(
    ratings: Any, scores: Any, lower_is_better: Collection[str] = (), alpha: float = 0.05
) -> pl.DataFrame:
    """As `vote_correlations`, over single images: a score against the image's mean rating.

    `ratings` has one rating a row, in `prompt`, `method` and `rating`. `agreement` is over every two images of one
    prompt whose mean ratings differ. `judged` counts images.
    """
    if as_frame(ratings, ("prompt", "method", "rating")).width < 3:
        raise InputError("The ratings need the columns prompt, method and rating.")
    given = as_frame(ratings, ("prompt", "method", "rating", "sample", "criterion", "excluded"))
    return vote_correlations(given.drop_nulls(["prompt", "method", "rating"]), scores, lower_is_better, alpha)


def _over_pairs(criterion: str | None, votes: Votes, scorers: Scorers, alpha: float) -> Iterator[tuple[Any, ...]]:
    """Each vote is 1 for its pair's first method, −1 for the second, or 0."""
    human = (votes.outcome == LEFT).astype(float) - (votes.outcome == RIGHT)
    cast = _spelled(votes, human, a=np.minimum(votes.left, votes.right), b=np.maximum(votes.left, votes.right))
    pairs = cast.group_by(*ITEM, "a", "b").agg(pl.col("human").mean())
    for scorer, own in scorers:
        both = pairs.join(own.rename({"method": "a"}), on=[*ITEM, "a"]).join(
            own.rename({"method": "b", "score": "other"}), on=[*ITEM, "b"]
        )
        leads = both.with_columns(score=pl.col("score") - pl.col("other"))
        yield _row(criterion, scorer, leads, _mirrored(leads), leads, alpha)
    held = _held_out(cast, [*ITEM, "a", "b"])
    yield _row(criterion, None, held.filter(turn=0), _mirrored(held), held, alpha)


def _over_images(criterion: str | None, marks: Marks, scorers: Scorers, alpha: float) -> Iterator[tuple[Any, ...]]:
    given = _spelled(marks, marks.value, method=marks.method)
    images = given.group_by(*ITEM, "method").agg(pl.col("human").mean(), turn=pl.lit(0))
    for scorer, own in scorers:
        both = images.join(own, on=[*ITEM, "method"])
        yield _row(criterion, scorer, both, both, _differences(both), alpha)
    held = _held_out(given, [*ITEM, "method"])
    yield _row(criterion, None, held.filter(turn=0), held, _differences(held), alpha)


def _spelled(rows: Rows, human: np.ndarray, **methods: np.ndarray) -> pl.DataFrame:
    coded = {"prompt": (rows.prompt.labels, rows.prompt.codes), "sample": (rows.sample.labels, rows.sample.codes)}
    coded |= {name: (rows.methods, codes) for name, codes in methods.items()}
    names = {name: pl.Series(labels, dtype=pl.String).gather(codes) for name, (labels, codes) in coded.items()}
    return pl.DataFrame(names).with_columns(human=human)


def _by_scorer(scores: pl.DataFrame, lower_is_better: Collection[str]) -> Scorers:
    """With higher always better."""
    for (scorer,), own in sorted(scores.partition_by("scorer", as_dict=True).items()):
        sign = -1 if scorer in lower_is_better else 1
        yield scorer, own.select(*ITEM, "method", pl.col("score") * sign)


def _held_out(judgements: pl.DataFrame, unit: list[str]) -> pl.DataFrame:
    """In each of two turns, one of a unit's judgements, drawn at random, as the `score`, with the mean of the rest."""
    human, ordered = pl.col("human"), judgements.sort(*unit, "human")
    shuffled = ordered[np.random.default_rng(0).permutation(ordered.height)]
    return shuffled.with_columns(
        turn=pl.int_range(pl.len()).over(unit), score=human, human=((human.sum() - human) / (pl.len() - 1)).over(unit)
    ).filter(pl.col("turn") < 2, pl.len().over(unit) > 1)


def _mirrored(pairs: pl.DataFrame) -> pl.DataFrame:
    """Which image of a pair comes first is arbitrary, so each pair counts in both orders."""
    return pl.concat([pairs, pairs.with_columns(-pl.col("score", "human"))])


def _differences(images: pl.DataFrame) -> pl.DataFrame:
    both = images.join(images, on=[*ITEM, "turn"]).filter(pl.col("method") < pl.col("method_right"))
    return both.select("prompt", *(pl.col(name) - pl.col(f"{name}_right") for name in ("score", "human")))


def _row(
    criterion: str | None,
    scorer: str | None,
    units: pl.DataFrame,
    points: pl.DataFrame,
    pairs: pl.DataFrame,
    alpha: float,
) -> tuple[Any, ...]:
    """`points` are correlated, and `pairs` hold the differences whose signs should agree."""
    prompts = units["prompt"].unique().sort()
    groups = min(GROUPS, len(prompts))
    group = pl.col("prompt").replace_strict(prompts, np.arange(len(prompts)) % max(groups, 1), return_dtype=pl.Int64)
    x, y, owner = (column.to_numpy() for column in points.select("score", pl.col("human").round(9), group))
    decided = pairs.filter(pl.col("human").abs() > 1e-9).select((pl.col("score") * pl.col("human")).sign(), group)
    sides, side_owner = (column.to_numpy() for column in decided)

    def without(left_out: int) -> list[float]:
        kept = owner != left_out
        return _measures(x[kept], y[kept], sides[side_owner != left_out])

    found, limits = np.array(without(-1)), np.full((2, len(MEASURES)), np.nan)
    if len(prompts) >= FEWEST_PROMPTS:
        limits = _limits(found, np.array([without(left_out) for left_out in range(groups)]), len(prompts), alpha)
    table = np.vstack([found, limits])
    table[:, 0] = (table[:, 0] + 1) / 2
    return criterion, scorer, len(prompts), units.height, *table.T.ravel().tolist()


def _measures(x: np.ndarray, y: np.ndarray, sides: np.ndarray) -> list[float]:
    """All from −1 to 1, agreement too."""
    agreement = sides.mean() if len(sides) else np.nan
    if len(x) < 3 or np.ptp(x) == 0 or np.ptp(y) == 0:
        return [agreement, np.nan, np.nan, np.nan]
    spearman = np.corrcoef(stats.rankdata(x), stats.rankdata(y))[0, 1]
    return [agreement, np.corrcoef(x, y)[0, 1], spearman, stats.kendalltau(x, y).statistic]


def _limits(found: np.ndarray, replicates: np.ndarray, prompts: int, alpha: float) -> np.ndarray:
    """On Fisher's scale. Replicates that do not vary say nothing about other prompts, and give no interval."""
    edge, groups = 1 - 1 / (2 * prompts), len(replicates)
    error = np.sqrt((groups - 1) * np.arctanh(replicates.clip(-edge, edge)).var(axis=0))
    reach = np.where(error > 1e-12, error, np.nan) * -special.stdtrit(groups - 1, alpha / 2)
    centre = np.arctanh(found.clip(-edge, edge))
    return np.array([np.minimum(np.tanh(centre - reach), found), np.maximum(np.tanh(centre + reach), found)])


def _table(rows: list[tuple[Any, ...]]) -> pl.DataFrame:
    table = pl.DataFrame(rows, schema=SCHEMA, orient="row").fill_nan(None).filter(pl.col("judged") > 0)
    return table if table["scorer"].is_not_null().any() else table.clear()
