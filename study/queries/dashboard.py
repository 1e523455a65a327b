"""What the console shows of a study's votes, as plain data that can be cached."""

from itertools import compress
from typing import Any

import polars as pl

from analysis.raters import describe_raters
from analysis.summary import Summary
from study.config.recipes import FID
from study.models import Metric, Score, Study
from study.queries import raters, results, scoring
from study.queries.disputes import disputes
from study.queries.progress import progress
from study.queries.votes import one_per_trial, votes_frame

MOST_CATEGORIES = 50
HABITS = ("median_ms", "hasty", "left_share", "side_biased", "mean_rating", "uniform")
MOST_BARS = 60
MINUTE_MS = 60_000
BAR_WIDTHS = {"minute": 1, "10 minutes": 10, "hour": 60, "6 hours": 360, "day": 1440, "week": 10_080, "30 days": 43_200}


def parts(study: Study) -> dict[str, Any]:
    """The parts of CachedResults. Call this within a consistent read."""
    votes = votes_frame(study)
    counted = votes.remove("excluded")
    trials = one_per_trial(counted)
    typed, rater_columns = results.results(study, votes), _raters(study, votes)
    dashboard = {
        "results": _trimmed(typed.to_dict()),
        "progress": progress(study, trials),
        "curves": _curves(typed.summary),
        "lacking": typed.lacking,
        "withdrawals": typed.withdrawals,
        "quality": _quality(rater_columns),
        "timeline": _timeline(trials["answered_at"]),
        "scores": _scores(study),
    }
    return {"dashboard": dashboard, "raters": rater_columns, "disputes": disputes(study.rules, counted)}


def _trimmed(found: dict[str, Any]) -> dict[str, Any]:
    """Without more categories than a page can show."""
    for part in (found, *found["sources"]):
        for comparison in part["comparisons"]:
            if part is not found or len(comparison["categories"]) > MOST_CATEGORIES:
                comparison["categories"] = []
        if part is not found or len({mean["category"] for mean in part["category_means"]}) > MOST_CATEGORIES:
            part["category_means"] = []
    return found


def _curves(summary: Summary) -> list[dict[str, Any]]:
    if not summary.baseline:
        return []
    from analysis.exhibits.curves import curve_svg  # Matplotlib takes half a second and 40 MB.

    return [{"criterion": each, "svg": svg} for each in summary.criteria if (svg := curve_svg(summary, each))]


def _quality(raters: dict[str, list[Any]]) -> dict[str, int]:
    """Totals over the raters who count."""
    kept = [not reason for reason in raters["excluded"]]
    totalled = ("checks", "checks_missed", "hasty", "side_biased", "uniform")
    return {name: sum(filter(None, compress(raters.get(name, ()), kept))) for name in totalled}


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
    habits = describe_raters(votes).select("rater", pl.selectors.by_name(HABITS, require_all=False))
    return table.join(habits, on="rater", how="left", maintain_order="left").to_dict(as_series=False)
