"""Automatic scores: their means, what selecting by them gains, and how often they side with people.

A selector is bound to do well by the scorer that it selects with, so such figures are marked `own`.
"""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

import numpy as np
import polars as pl
from scipy import special

from analysis.answers import encode_answers
from analysis.boundary import Boundary
from analysis.errors import InputError
from analysis.intervals import weigh
from analysis.votes import LEFT, TIE, Rows, Votes, as_frame
from analysis.wording import listed


class UnmatchedScores(InputError):
    """The scores and the votes do not speak of the same images."""


_AGREEMENT = {
    **dict.fromkeys(["criterion", "scorer"], pl.String),
    "votes": pl.Int64,
    **dict.fromkeys(["agreement", "low", "high"], pl.Float64),
    **dict.fromkeys(["equal_scores", "own_votes"], pl.Int64),
}


def finite_scores(table: Any, keys: tuple[str, ...], optional: tuple[str, ...] = ()) -> pl.DataFrame:
    """The table's finite scores, with its keys as text. `sample` is one of them, and "0" where it is not given."""
    frame = as_frame(table, (*keys, *optional, "sample", "score"))
    missing = [name for name in (*keys, "score") if name not in frame]
    if missing:
        raise InputError(f"The scores have no column called {missing[0]}.")
    frame = frame.with_columns(pl.exclude("score").cast(pl.String), pl.col("score").cast(pl.Float64))
    frame = frame.with_columns(sample=pl.col("sample").fill_null("0") if "sample" in frame else pl.lit("0"))
    if frame.select(*keys, "sample").is_duplicated().any():
        raise InputError(f"The scores hold two rows with the same {', '.join(keys)}.")
    return frame.filter(pl.col("score").is_finite())


def scores_for(scores: pl.DataFrame, answers: Rows) -> pl.DataFrame:
    """One score for each thing that raters judged. Where the answers name no sample, as on a grid, it is the mean."""
    samples = answers.sample.labels
    if samples != [""] and (scores["sample"] != "0").any():
        return scores
    if len(samples) > 1 and scores.height:
        raise UnmatchedScores(
            "The votes are on several samples of each prompt, but the scores do not say which sample they are for. "
            "Give them a column called sample."
        )
    only = pl.lit(next(iter(samples), ""))
    return scores.group_by("method", "prompt", "scorer").agg(pl.mean("score"), sample=only)


def _means(frame: pl.DataFrame, keys: list[str], alpha: float) -> pl.DataFrame:
    """The mean score under each key with Student's interval; a row is one prompt, and prompts are independent."""
    score = pl.col("score")
    means = frame.group_by(keys).agg(prompts=pl.len(), mean=score.mean(), error=score.std() / pl.len().sqrt())
    reach = pl.col("error") * pl.Series(-special.stdtrit(means["prompts"].to_numpy() - 1.0, alpha / 2)).fill_nan(None)
    return means.with_columns(low=pl.col("mean") - reach, high=pl.col("mean") + reach).drop("error").sort(keys)


def _own(selectors: Mapping[str, str]) -> pl.Expr:
    chosen_by = pl.col("method").replace_strict(dict(selectors), default=None, return_dtype=pl.String)
    return chosen_by.eq_missing(pl.col("scorer")).alias("own")


def score_means(scores: Any, selectors: Mapping[str, str] | None = None, alpha: float = 0.05) -> pl.DataFrame:
    """Mean scores from a table of `method`, `prompt`, `scorer`, `score` and optionally `category` and `sample`.

    `selectors` maps each selecting method to its scorer. The result has `scorer`, `method`, `category` (null for all
    prompts together), `prompts`, `mean`, `low`, `high` and `own`.
    """
    frame = finite_scores(scores, ("method", "prompt", "scorer"), ("category",))
    frame = frame.group_by(pl.exclude("sample", "score")).agg(pl.mean("score"))
    parts = [frame.with_columns(category=pl.lit(None, pl.String))]
    if "category" in frame:
        parts.append(frame.drop_nulls("category"))
    return _means(pl.concat(parts), ["scorer", "method", "category"], alpha).with_columns(_own(selectors or {}))


def best_of_n(
    candidates: Any, selectors: Mapping[str, str], lower_is_better: Collection[str] = (), alpha: float = 0.05
) -> pl.DataFrame:
    """What each scorer would give, on average, to a selector's pick among `n` of its candidates.

    `candidates` has `method`, `prompt`, `candidate`, `scorer` and `score`. The mean is exact over all subsets: the
    candidate with `i` of `N` ranked at or below it is picked with probability `(C(i, n) - C(i - 1, n))/C(N, n)`, and
    equal scores share their chances. A prompt with fewer than `n` candidates uses them all. A scorer counts a prompt
    only where it scored every candidate.

    The result has `method`, `scorer`, `n`, `prompts`, `mean`, `low`, `high` and `own`.
    """
    keys = ["method", "prompt", "sample"]
    frame = finite_scores(candidates, ("method", "prompt", "candidate", "scorer"))
    merit = pl.when(pl.col("scorer").is_in(list(lower_is_better))).then(-pl.col("score")).otherwise("score")
    places = frame.filter(_own(selectors)).select(
        *keys,
        "candidate",
        below=merit.rank("min").over(keys) - 1,
        through=merit.rank("max").over(keys),
        size=pl.len().over(keys),
        most=pl.len().over(keys).max().over("method"),
    )
    judged = frame.join(places, on=[*keys, "candidate"]).filter(pl.len().over(*keys, "scorer") == pl.col("size"))
    below, through, size = (judged[name].cast(pl.Int64).to_numpy() for name in ("below", "through", "size"))
    curves = []
    for n in range(1, size.max(initial=1) + 1):
        drawn = np.minimum(n, size)
        chance = (special.binom(through, drawn) - special.binom(below, drawn)) / special.binom(size, drawn)
        weighted = judged.with_columns(pl.col("score") * pl.Series(chance / (through - below)), n=pl.lit(n))
        picks = weighted.filter(pl.col("most") >= n).group_by(*keys, "scorer", "n").agg(pl.col("score").sum())
        picks = picks.group_by("method", "prompt", "scorer", "n").agg(pl.mean("score"))
        curves.append(_means(picks, ["method", "scorer", "n"], alpha))
    return pl.concat(curves).sort("method", "scorer", "n").with_columns(_own(selectors))


def scorer_agreement(
    votes: Any,
    scores: Any,
    selectors: Mapping[str, str] | None = None,
    lower_is_better: Collection[str] = (),
    *,
    live: bool = False,
    planned_votes: int | None = None,
    alpha: float = 0.05,
) -> pl.DataFrame:
    """How often each scorer prefers the image that the rater chose. Equal scores count half; tied votes do not count.

    The result has `scorer`, `votes`, `agreement`, `low`, `high`, `equal_scores`, and `own_votes`: those on an image
    that this scorer selected. Votes on criteria give a row for each, and a `criterion` column. A scorer that scored
    both images of no vote has a row without a rate, and if that is true of every scorer, the error says why.
    Rankings and picks count as the votes on pairs that they imply. Ratings are left to `vote_correlations`.
    """
    parts = encode_answers(votes).counted().parts
    frame, rows = finite_scores(scores, ("method", "prompt", "scorer")), []
    for criterion, part in parts.items():
        if (part.votes.choice < TIE).any():
            matched = scores_for(frame, part.rows).with_columns(_own(selectors or {}))
            boundary = Boundary.after(part.size, alpha, live, planned_votes)
            rows += [(criterion, *row) for row in _agreements(part.votes, matched, lower_is_better, boundary)]
    table, first = pl.DataFrame(rows, schema=_AGREEMENT, orient="row"), next(iter(parts.values())).rows
    if rows and not table["votes"].sum():
        raise UnmatchedScores(f"No vote is on two images that have scores. {mismatch(first, frame)}")
    return table if first.criterion.labels else table.drop("criterion")


def mismatch(votes: Rows, scores: pl.DataFrame) -> str:
    """Why no vote matches the scores."""
    if not votes.prompt.labels:
        return "The votes name no prompt."
    for key, voted, needed in (("prompt", votes.prompt.labels, 1), ("method", votes.methods, 2)):
        scored = scores[key].unique(maintain_order=True).to_list()
        if len(set(scored).intersection(voted)) < needed:
            ours, theirs = (listed([f"“{name[:60]}”" for name in names], 3) for names in (voted, scored))
            return f"The votes' {key}s are {ours}, but the scores' are {theirs}."
    return "No scorer has scored both methods of a vote on its prompt."


def _agreements(
    votes: Votes, frame: pl.DataFrame, lower_is_better: Collection[str], boundary: Boundary
) -> Iterator[tuple[Any, ...]]:
    kept = votes.where((votes.choice < TIE) & votes.prompt.known)
    # Joining numbers takes a fraction of the memory that joining a million names would.
    codes = {"prompt": kept.prompt.labels, "sample": kept.sample.labels, "method": kept.methods}
    prompt, sample, method = (
        pl.col(name).replace_strict(
            pl.Series(labels, dtype=pl.String), range(len(labels)), default=None, return_dtype=pl.Int64
        )
        for name, labels in codes.items()
    )
    samples, methods = len(kept.sample.labels), len(kept.methods)
    frame = frame.select("scorer", "score", "own", output=(prompt * samples + sample) * methods + method).sort("output")
    item = kept.prompt.codes.astype(np.int64) * samples + kept.sample.codes
    winner, loser = (
        item * methods + np.where(kept.choice == LEFT, *sides)
        for sides in ((kept.left, kept.right), (kept.right, kept.left))
    )
    for (scorer,), table in sorted(frame.partition_by("scorer", as_dict=True).items()):
        outputs, score, own = (table.drop_nulls()[name].to_numpy() for name in ("output", "score", "own"))
        both = np.isin(winner, outputs) & np.isin(loser, outputs)
        if not both.any():
            yield scorer, 0, None, None, None, 0, 0
            continue
        won, lost = outputs.searchsorted(winner[both]), outputs.searchsorted(loser[both])
        lead = np.sign(score[won] - score[lost]) * (-1 if scorer in lower_is_better else 1)
        clusters = tuple(cluster[both] for cluster in kept.clusters)
        rates = weigh(np.zeros(len(lead), int), 1, (lead + 1) / 2, clusters).rates(boundary)
        counts = np.count_nonzero(lead == 0), np.count_nonzero(own[won] | own[lost])
        yield scorer, len(lead), rates.rate[0], rates.low[0], rates.high[0], *counts
