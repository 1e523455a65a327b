"""A study's votes as a table."""

from typing import Any

import polars as pl

from study.common import database
from study.common.frames import frame
from study.models import Slot, Study, Trial
from study.queries import answers, screening

_TRIALS: dict[str, Any] = {
    "id": pl.Int64,
    "rater_id": pl.Int64,
    "item_id": pl.Int64,
    "layout": pl.Categorical,
    "answers": pl.Categorical,
    "answered_at": pl.Int64,
    "response_ms": pl.Int32,
}
_SLOTS = {"item_id": pl.Int64, "slot": pl.Int8, "method_id": pl.Int64, "image_id": pl.Int64}
_PROMPTS = {"id": pl.Int64, "key": pl.Categorical, "category": pl.Categorical}
_VOTE: dict[str, Any] = {"left_slot": pl.Int8, "right_slot": pl.Int8, "choice": pl.Enum(answers.CHOICES)}


def votes_frame(study: Study) -> pl.DataFrame:
    """Every vote, in the order of casting, at one instant. Attention checks and previews are not among them.

    Columns: rater (a pseudonym), prompt (its id), left, right, choice, category, excluded, exclusion_reason,
    answered_at (Unix milliseconds), response_ms, and the row ids id, rater_id, prompt_id, left_image and right_image.
    """
    with database.consistent_read():
        trials = frame(Trial.objects.filter(rater__study=study, state=Trial.State.ANSWERED), _TRIALS)
        compared = study.items.filter(comparison__isnull=False)
        items = frame(compared, {"id": pl.Int64, "prompt_id": pl.Int64})
        slots = frame(Slot.objects.filter(item__in=compared), _SLOTS)
        prompts = frame(study.pool.prompts.order_by(), _PROMPTS)
        raters = frame(study.raters.filter(preview=False), {"id": pl.Int64, "pseudonym": pl.Categorical})
        names = dict(study.methods.values_list("id", "name"))
        reasons = screening.exclusions(study)

    votes = trials.lazy().join(_decoded(trials).lazy(), on=["layout", "answers"])
    method = pl.col("method_id").replace_strict(names, return_dtype=pl.Enum(names.values()))
    for side in answers.SIDES:
        shown = slots.lazy().select("item_id", "slot", method.alias(side), pl.col("image_id").alias(f"{side}_image"))
        votes = votes.join(shown, left_on=["item_id", f"{side}_slot"], right_on=["item_id", "slot"])
    reason = pl.col("id").replace_strict(reasons, default=None, return_dtype=pl.String).cast(pl.Categorical)
    return (
        votes.join(items.lazy(), left_on="item_id", right_on="id")
        .join(prompts.lazy(), left_on="prompt_id", right_on="id")
        .join(raters.lazy().with_columns(exclusion_reason=reason), left_on="rater_id", right_on="id")
        .select(
            pl.col("pseudonym").alias("rater"),
            pl.col("key").alias("prompt"),
            *("left", "right", "choice"),
            pl.when(pl.col("category") != "").then("category").alias("category"),
            pl.col("exclusion_reason").is_not_null().alias("excluded"),
            *("exclusion_reason", "answered_at", "response_ms", "id", "rater_id", "prompt_id"),
            *("left_image", "right_image"),
        )
        .sort("answered_at", "id")
        .collect()
    )


def _decoded(trials: pl.DataFrame) -> pl.DataFrame:
    """A million trials have only a few different layouts and answers, so each is decoded once."""
    different = trials.select("layout", "answers").unique()
    votes = [tuple(answers.decode(*stored)) for stored in different.iter_rows()]
    return different.hstack(pl.DataFrame(votes, schema=_VOTE, orient="row"))
