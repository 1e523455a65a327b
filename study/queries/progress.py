"""How far each comparison has come. Nothing here shows who is winning."""

from typing import Any

import polars as pl

from study.common.frames import frame
from study.models import Item, Study
from study.queries import planned_size
from study.queries.pairs import pairs_of


def progress(study: Study, trials: pl.DataFrame) -> dict[str, Any]:
    """`trials` has a row of `votes_frame` for each trial that counts."""
    return {"trials": trials.height, "planned": planned_size.of(study), "comparisons": _comparisons(study, trials)}


def _comparisons(study: Study, trials: pl.DataFrame) -> list[dict[str, Any]]:
    """`items` are those that raters get or got. Of the `live` ones, `complete` have their `votes_per_pair`."""
    schema = {"id": pl.Int64, "comparison_id": pl.Int64, "status": pl.Categorical}
    items = frame(study.items.filter(comparison__isnull=False), schema).lazy().rename({"id": "item_id"})
    votes, live = pl.col("votes"), pl.col("status") == Item.Status.LIVE.value
    by_item = items.join(trials.lazy().group_by("item_id").len("votes"), on="item_id", how="left")
    enough = live & (votes >= (study.rules.voting.votes_per_pair or 1))
    totals = by_item.group_by("comparison_id").agg(
        votes.sum(), voted=votes.count(), live=live.sum(), complete=enough.sum()
    )
    raters = trials.lazy().join(items, on="item_id").group_by("comparison_id").agg(raters=pl.n_unique("rater_id"))
    table = totals.join(raters, on="comparison_id", how="left").fill_null(0).collect()
    counted = table.rows_by_key("comparison_id", named=True, unique=True)
    nothing = dict.fromkeys(("votes", "voted", "live", "complete", "raters"), 0)
    sizes, retired = pairs_of(study).items, study.arms(retired=True)
    return [
        {"methods": names, "retired": pk in retired, "items": sizes[names][1] - sizes[names][0]}
        | counted.get(pk, nothing)
        for pk, names in study.arms().items()
    ]
