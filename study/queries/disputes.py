"""The items on which raters disagree most, each with what its images got."""

from typing import Any

import polars as pl

from study.config.rules import Rules

MOST = 240
_ITEM = ("item_id", "criterion", "prompt_id", "sample")
_NOUNS = {"rank": "first place", "choice": "vote", "graded": "vote", "scale": "rating"}


def disputes(rules: Rules, counted: pl.DataFrame) -> list[dict[str, Any]]:
    """`counted` has the rows of `votes_frame` that count. The largest `dissent` comes first, then the most even."""
    absent = {"criterion": pl.lit(None, pl.String), "sample": pl.lit(None, pl.Int16)}
    rows = counted.lazy().with_columns(**{name: blank for name, blank in absent.items() if name not in counted})
    if "rating" in counted:
        sides = _ratings(rows)
    else:
        parts = [_votes(rows)] if "choice" in counted else []
        parts += [_firsts(rows, counted.columns)] if "method" in counted else []
        sides = pl.concat(parts, how="diagonal_relaxed")
    shown = pl.struct(pl.exclude(*_ITEM, "dissent", "size")).sort_by("method")
    items = sides.filter(pl.col("dissent") > 0).group_by(_ITEM).agg(pl.first("dissent", "size"), sides=shown)
    order = [-pl.col("dissent").cast(pl.Float64), "size", "prompt_id", "item_id", "criterion"]
    return [_explained(rules, each) for each in items.sort(order).head(MOST).collect().to_dicts()]


def _votes(rows: pl.LazyFrame) -> pl.LazyFrame:
    """Dissent is the smaller side."""
    pairs = rows.filter(pl.col("choice").is_not_null())
    sides = pl.concat(
        pairs.group_by(*_ITEM, method=side, image=f"{side}_image").agg(votes=(pl.col("choice") == side).sum())
        for side in ("left", "right")
    )
    votes = pl.col("votes")
    both = sides.group_by(*_ITEM, "method", "image").agg(votes.sum())
    return both.with_columns(size=votes.sum().over(_ITEM), dissent=(votes.sum() - votes.max()).over(_ITEM))


def _firsts(rows: pl.LazyFrame, columns: list[str]) -> pl.LazyFrame:
    """Dissent is the trials that put another image first than most did. Identical images are first together."""
    first = pl.any_horizontal(pl.col(name) == 1 for name in ("rank", "picked") if name in columns).fill_null(False)
    rows = rows.filter(pl.col("method").is_not_null()).with_columns(first=first)
    # A tie picks every image, and so prefers none.
    rows = rows.with_columns(pl.col("first") & ~pl.col("first").all().over("id", "criterion"))
    rows = rows.with_columns(size=pl.col("id").filter("first").n_unique().over(_ITEM))
    sides = rows.group_by(*_ITEM, "method", "image").agg(pl.first("size"), votes=pl.sum("first"))
    return sides.with_columns(dissent=pl.col("size") - pl.max("votes").over(_ITEM))


def _ratings(rows: pl.LazyFrame) -> pl.LazyFrame:
    """Dissent is the sum of the ratings' distances from their median."""
    rating = pl.col("rating")
    dissent = (rating - rating.median()).abs().sum()
    return rows.group_by(*_ITEM, "method", "image").agg(size=pl.len(), dissent=dissent, ratings=rating)


def _explained(rules: Rules, dispute: dict[str, Any]) -> dict[str, Any]:
    asked = next(each for each in rules.asked if dispute["criterion"] in (None, each.name))
    for side in dispute["sides"]:
        if "ratings" in side:
            counts = ((label, side["ratings"].count(number)) for number, label in enumerate(asked.labels, 1))
            side["ratings"] = [(label, count) for label, count in counts if count]
    return dispute | {"noun": _NOUNS[asked.kind], "shows_reference": asked.show_reference}
