"""A study's votes as a table, and its results."""

from typing import TYPE_CHECKING, Any

import polars as pl
from django.db import connection
from django.db.models import Count, Q, QuerySet

import analysis
from study.common import database
from study.models import Pair, Study, Trial
from study.queries import availability, screening

if TYPE_CHECKING:
    from analysis import Summary

_VOTES = {
    "id": pl.Int64,
    "rater_id": pl.Int64,
    "pair_id": pl.Int64,
    "flipped": pl.Boolean,
    "choice": pl.Enum(Trial.VOTES),
    "answered_at": pl.Int64,
    "response_ms": pl.Int32,
}
_PAIRS = dict.fromkeys(
    ["id", "prompt_id", "comparison__a_id", "comparison__b_id", "image_a_id", "image_b_id"], pl.Int64
)


def frame(rows: QuerySet[Any], schema: dict[str, Any]) -> pl.DataFrame:
    """The fields that `schema` names as a table, read in pieces and without the ORM's cost per row."""
    pieces = [pl.DataFrame(schema=schema)]
    with connection.chunked_cursor() as cursor:
        cursor.execute(*rows.values_list(*schema).query.sql_with_params())
        while piece := cursor.fetchmany(50_000):
            pieces.append(pl.DataFrame(piece, schema=schema, orient="row"))
    return pl.concat(pieces, rechunk=True)


def votes_frame(study: Study) -> pl.DataFrame:
    """Every vote, in the order of casting, at one instant. Attention checks and previews are not among them.

    Columns: rater (a pseudonym), prompt (its id), left, right, choice, category, excluded, exclusion_reason,
    answered_at (Unix milliseconds), response_ms, and the row ids id, rater_id, prompt_id, left_image and right_image.
    """
    with database.snapshot():
        votes = frame(Trial.objects.filter(rater__study=study, choice__in=Trial.VOTES), _VOTES)
        pairs = frame(study.pairs.filter(comparison__isnull=False), _PAIRS)
        prompts = frame(
            study.pool.prompts.order_by(), {"id": pl.Int64, "key": pl.Categorical, "category": pl.Categorical}
        )
        raters = frame(study.raters.filter(preview=False), {"id": pl.Int64, "pseudonym": pl.Categorical})
        names = dict(study.methods.values_list("id", "name"))
        reasons = screening.exclusions(study)

    def side(when_straight: str, when_flipped: str) -> pl.Expr:
        return pl.when("flipped").then(when_flipped).otherwise(when_straight)

    method = pl.Enum(names.values())
    reason = pl.col("id").replace_strict(reasons, default=None, return_dtype=pl.String).cast(pl.Categorical)
    return (
        votes.lazy()
        .join(pairs.lazy(), left_on="pair_id", right_on="id")
        .join(prompts.lazy(), left_on="prompt_id", right_on="id")
        .join(raters.lazy().with_columns(exclusion_reason=reason), left_on="rater_id", right_on="id")
        .select(
            pl.col("pseudonym").alias("rater"),
            pl.col("key").alias("prompt"),
            side("comparison__a_id", "comparison__b_id").replace_strict(names, return_dtype=method).alias("left"),
            side("comparison__b_id", "comparison__a_id").replace_strict(names, return_dtype=method).alias("right"),
            "choice",
            pl.when(pl.col("category") != "").then("category").alias("category"),
            pl.col("exclusion_reason").is_not_null().alias("excluded"),
            *("exclusion_reason", "answered_at", "response_ms", "id", "rater_id", "prompt_id"),
            side("image_a_id", "image_b_id").alias("left_image"),
            side("image_b_id", "image_a_id").alias("right_image"),
        )
        .sort("answered_at", "id")
        .collect()
    )


def design(study: Study) -> dict[str, Any]:
    """What analysis.summarise needs besides the votes."""
    names = {pk: (a, b) for pk, a, b in study.comparisons.values_list("id", "a__name", "b__name")}
    shown = study.pairs.filter(comparison__isnull=False).exclude(status=Pair.Status.WITHHELD)
    identical = Count("id", filter=Q(status=Pair.Status.IDENTICAL))
    overall = dict.fromkeys(names.values(), (0, 0))
    by_category: dict[str, dict[tuple[str, str], tuple[int, int]]] = {}
    for pk, category, same, pairs in shown.values_list("comparison", "prompt__category").annotate(
        a=identical, b=Count("id")
    ):
        overall[names[pk]] = (overall[names[pk]][0] + same, overall[names[pk]][1] + pairs)
        if category:
            by_category.setdefault(category, {})[names[pk]] = (same, pairs)
    return {
        "comparisons": list(names.values()),
        "identical": overall,
        "identical_by_category": by_category,
        "live": study.state != Study.State.CLOSED or study.rules.voting.adaptive,
    }


def summary(study: Study, votes: pl.DataFrame | None = None) -> "Summary":
    votes = votes_frame(study) if votes is None else votes
    return analysis.summarise(votes, **design(study))


def results(study: Study, votes: pl.DataFrame | None = None) -> dict[str, Any]:
    """What `diptych results --json` prints."""
    with database.snapshot():
        votes = votes_frame(study) if votes is None else votes
        excluded = votes.filter("excluded")
        return (
            {"study": study.slug, "state": study.state, "simulated": study.rules.simulated}
            | summary(study, votes).to_dict()
            | {
                "excluded": {"raters": excluded["rater_id"].n_unique(), "votes": excluded.height},
                "missing": availability.missing(study),
            }
        )
