"""What the console shows of a study's votes, as plain data that can be cached."""

from itertools import compress
from typing import Any

import polars as pl

from analysis.raters import describe_raters
from study.config.recipes import FID
from study.models import Metric, Score, Study
from study.queries import raters, results, scoring
from study.queries.disputes import disputes
from study.queries.pairs import pairs_of
from study.queries.votes import votes_frame

MOST_CATEGORIES = 50
MOST_BARS = 60
MINUTE_MS = 60_000
BAR_WIDTHS = {"minute": 1, "10 minutes": 10, "hour": 60, "6 hours": 360, "day": 1440, "week": 10_080, "30 days": 43_200}


def parts(study: Study) -> dict[str, Any]:
    """The parts of CachedResults. Call this within a consistent read."""
    votes = votes_frame(study)
    counted = votes.remove("excluded")
    splits = _splits(counted)
    typed, rater_columns = results.results(study, votes), _raters(study, votes)
    found = typed.to_dict()
    for comparison in found["comparisons"]:
        if len(comparison["categories"]) > MOST_CATEGORIES:
            comparison["categories"] = []
    dashboard = {
        "results": found,
        "coverage": _coverage(study, splits),
        "lacking": typed.lacking,
        "withdrawals": typed.withdrawals,
        "quality": _quality(rater_columns),
        "timeline": _timeline(counted["answered_at"]),
        "scores": _scores(study),
    }
    return {"dashboard": dashboard, "raters": rater_columns, "disputes": disputes(study.rules, counted)}


def _splits(votes: pl.DataFrame) -> pl.DataFrame:
    """How the votes on each pair fell. `a` is the method that the study lists first."""
    straight = pl.col("left") < pl.col("right")
    sides = votes.lazy().select(
        "prompt_id",
        a=pl.when(straight).then("left").otherwise("right"),
        b=pl.when(straight).then("right").otherwise("left"),
        image_a=pl.when(straight).then("left_image").otherwise("right_image"),
        image_b=pl.when(straight).then("right_image").otherwise("left_image"),
        for_a=pl.when(straight).then(pl.col("choice") == "left").otherwise(pl.col("choice") == "right"),
        for_b=pl.when(straight).then(pl.col("choice") == "right").otherwise(pl.col("choice") == "left"),
    )
    by_pair = sides.group_by("prompt_id", "a", "b", "image_a", "image_b")
    return by_pair.agg(pl.sum("for_a", "for_b"), votes=pl.len()).collect()


def _coverage(study: Study, splits: pl.DataFrame) -> list[dict[str, int]]:
    by_comparison = splits.group_by("a", "b").agg(pl.len(), pl.sum("votes"))
    voted = {frozenset((a, b)): counts for a, b, *counts in by_comparison.iter_rows()}
    coverage = []
    for names, (identical, pairs) in pairs_of(study).overall.items():
        seen, votes = voted.get(frozenset(names), (0, 0))
        coverage.append({"votes": votes, "voted": seen, "pairs": pairs - identical})
    return coverage


def _quality(raters: dict[str, list[Any]]) -> dict[str, int]:
    """Totals over the raters who count."""
    kept = [not reason for reason in raters["excluded"]]
    totalled = ("checks", "checks_missed", "hasty", "side_biased")
    return {name: sum(filter(None, compress(raters[name], kept))) for name in totalled}


def _timeline(times: pl.Series) -> dict[str, Any] | None:
    if times.is_empty():
        return None
    fitting = (name for name, minutes in BAR_WIDTHS.items() if times[-1] - times[0] < MOST_BARS * minutes * MINUTE_MS)
    name = next(fitting, "30 days")
    width = BAR_WIDTHS[name] * MINUTE_MS
    counts = dict((times // width).value_counts().iter_rows())
    bars = [counts.get(bar, 0) for bar in range(min(counts), max(counts) + 1)]
    return {"per": name, "start_ms": min(counts) * width, "width_ms": width, "counts": bars}


def _scores(study: Study) -> dict[str, dict[str, Any]]:
    variants = {variant: scorer for scorer, variant in scoring.variants(study).items()}
    stored = Score.objects.filter(prompt__pool=study.pool, variant__in=variants).values_list("variant", flat=True)
    scorers = sorted(variants[variant] for variant in stored.distinct())
    scorers += [FID] if Metric.objects.filter(method__study=study, name=FID).exists() else []
    means = {scorer: scoring.means(study, scorer) for scorer in scorers}
    return {scorer: by_method for scorer, by_method in means.items() if by_method}


def _raters(study: Study, votes: pl.DataFrame) -> dict[str, list[Any]]:
    """By column, which is the quickest to read back. Panel ids stay in their one table."""
    table = raters.rater_table(study).select("rater", "status", "votes", "checks", "checks_missed", "excluded")
    habits = describe_raters(votes).select("rater", "median_ms", "left_share", "side_biased", "hasty")
    return table.join(habits, on="rater", how="left", maintain_order="left").to_dict(as_series=False)
