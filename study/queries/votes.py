"""A study's votes as one long table, which `analysis.summarise` takes.

A row is a vote between two images, a rating, a place in a ranking, or an image in a best of three or more. So a trial
has a row for each criterion, and in a ranking or a best of several, one for each method too.
"""

from collections.abc import Iterator
from typing import Any

import polars as pl

from analysis.answers import Kind
from study.common import database
from study.common.frames import frame
from study.config.criteria import CHOICE, GRADED, RANK, SCALE, Asked
from study.config.rules import Rules
from study.models import Slot, Study, Trial
from study.queries import answers, screening

PICK: Kind = "pick"
"""The kind of a choice among three or more."""

KIND_COLUMNS = {
    CHOICE: ("left", "right", "choice", "left_image", "right_image"),
    GRADED: ("left", "right", "choice", "margin", "left_image", "right_image"),
    SCALE: ("method", "rating", "rating_max", "image"),
    RANK: ("method", "rank", "trial", "place", "image"),
    PICK: ("method", "picked", "trial", "place", "image"),
}
_ORDER = (
    *("rater", "prompt", "left", "right", "choice", "margin", "method", "rating", "rating_max", "rank", "picked"),
    *("place", "trial", "criterion", "sample", "category", "excluded", "exclusion_reason", "answered_at"),
    *("response_ms", "id", "rater_id", "prompt_id", "item_id", "left_image", "right_image", "image", "reference"),
)

_TRIALS: dict[str, Any] = {
    "id": pl.Int64,
    "rater_id": pl.Int64,
    "item_id": pl.Int64,
    "layout": pl.Categorical,
    "answers": pl.Categorical,
    "answered_at": pl.Int64,
    "response_ms": pl.Int32,
}
_ITEMS = {"id": pl.Int64, "prompt_id": pl.Int64, "sample": pl.Int16, "reference_id": pl.Int64}
_SLOTS = {"item_id": pl.Int64, "slot": pl.Int8, "same_as": pl.Int8, "method_id": pl.Int64, "image_id": pl.Int64}
_PROMPTS = {"id": pl.Int64, "key": pl.Categorical, "category": pl.Categorical}
_STORED: dict[str, Any] = {"layout": pl.Categorical, "answers": pl.Categorical, "asked": pl.Int8}
_PAIRS: dict[str, Any] = _STORED | {
    "left_slot": pl.Int8,
    "right_slot": pl.Int8,
    "choice": pl.Enum(answers.CHOICES),
    "margin": pl.Int8,
}
_SINGLES: dict[str, Any] = _STORED | {
    "shown": pl.Int8,
    "place": pl.Int8,
    "rating": pl.Int8,
    "rank": pl.Int8,
    "picked": pl.Boolean,
}


def kind_of(criterion: Asked, rules: Rules) -> Kind:
    return PICK if criterion.kind == CHOICE and rules.voting.methods_per_trial > 2 else criterion.kind


def has_samples(rules: Rules) -> bool:
    """Whether a prompt has several items in one comparison. A grid is one item."""
    return rules.voting.samples > 1 and not rules.voting.grid


def columns(rules: Rules) -> list[str]:
    """Those of `votes_frame`. They follow from the settings, so a study has them before its first vote."""
    optional = {name for names in KIND_COLUMNS.values() for name in names} | {"criterion", "sample", "reference"}
    used = {name for each in rules.asked for name in KIND_COLUMNS[kind_of(each, rules)]}
    flags = {
        "criterion": bool(rules.criteria),
        "trial": len(rules.criteria) > 1,
        "sample": has_samples(rules),
        "reference": rules.shows_reference,
    }
    used |= {name for name, applies in flags.items() if applies}
    return [name for name in _ORDER if name in used or name not in optional]


def votes_frame(study: Study) -> pl.DataFrame:
    """Every vote cast on this site, in the order of casting, at one instant. No attention check or preview is one.

    Every row has rater (a pseudonym), prompt (its id), category, excluded, exclusion_reason, answered_at (Unix
    milliseconds), response_ms (of the whole trial), and the row ids id (the trial's), rater_id, prompt_id and item_id.
    `KIND_COLUMNS` has the columns of each kind of row, where images are row ids. `columns` says which others there are.
    """
    with database.consistent_read():
        trials = frame(Trial.objects.filter(rater__study=study, state=Trial.State.ANSWERED), _TRIALS)
        compared = study.items.filter(comparison__isnull=False)
        items = frame(compared, _ITEMS)
        slots = frame(Slot.objects.filter(item__in=compared), _SLOTS)
        prompts = prompts_frame(study)
        raters = frame(study.raters.filter(preview=False), {"id": pl.Int64, "pseudonym": pl.Categorical})
        slots = slots.with_columns(method=method_names(study, "method_id"))
        reasons = screening.exclusions(study)

    # A preview may have been answered under other criteria, and an attention check may show fewer images.
    trials = trials.filter(
        pl.col("rater_id").is_in(raters["id"].implode()), pl.col("item_id").is_in(items["id"].implode())
    )
    reason = pl.col("id").replace_strict(reasons, default=None, return_dtype=pl.String).cast(pl.Categorical)
    return (
        _rows(study.rules, trials, slots)
        .join(items.lazy(), left_on="item_id", right_on="id")
        .join(prompts.lazy(), on="prompt_id")
        .join(raters.lazy().with_columns(exclusion_reason=reason), left_on="rater_id", right_on="id")
        .with_columns(
            *of_criteria(study.rules),
            rater="pseudonym",
            reference="reference_id",
            trial="id",
            excluded=pl.col("exclusion_reason").is_not_null(),
        )
        .sort("answered_at", "id", "asked", *(["place", "slot"] if "method" in columns(study.rules) else []))
        .select(columns(study.rules))
        .collect()
    )


def one_per_trial(votes: pl.DataFrame) -> pl.DataFrame:
    """The first row of each trial. Targets, quotas and planned sizes count these."""
    return votes.filter(pl.col("trial").is_first_distinct()) if "trial" in votes else votes


def methods_in(votes: pl.DataFrame) -> set[str]:
    named = (votes[name].drop_nulls().unique() for name in ("left", "right", "method") if name in votes)
    return {method for methods in named for method in methods}


def prompts_frame(study: Study) -> pl.DataFrame:
    prompts = frame(study.pool.prompts.order_by(), _PROMPTS).rename({"id": "prompt_id", "key": "prompt"})
    return prompts.with_columns(pl.when(pl.col("category") != "").then("category").alias("category"))


def method_names(study: Study, column: str) -> pl.Expr:
    """For a column of row ids. The names sort as the study lists them."""
    names = dict(study.methods.values_list("id", "name"))
    return pl.col(column).replace_strict(names, default=None, return_dtype=pl.Enum(names.values()))


def of_criteria(rules: Rules) -> list[pl.Expr]:
    """The columns that follow from `asked`, a row's criterion by its position."""
    asked = dict(enumerate(rules.asked))
    names = {at: each.name for at, each in asked.items()}
    steps = {at: len(each.labels) or None for at, each in asked.items()}
    position = pl.col("asked")
    return [
        position.replace_strict(names, return_dtype=pl.Enum(names.values())).alias("criterion"),
        position.replace_strict(steps, return_dtype=pl.Int8).alias("rating_max"),
    ]


def _rows(rules: Rules, trials: pl.DataFrame, slots: pl.DataFrame) -> pl.LazyFrame:
    """The trials with their answers and methods."""
    pairs, singles = _decoded(rules, trials)
    parts, wanted = [], columns(rules)
    if "left" in wanted:
        votes = trials.lazy().join(pairs.lazy(), on=["layout", "answers"])
        for side in answers.SIDES:
            shown = slots.lazy().select("item_id", "slot", **{side: "method", f"{side}_image": "image_id"})
            votes = votes.join(shown, left_on=["item_id", f"{side}_slot"], right_on=["item_id", "slot"])
        parts.append(votes)
    if "method" in wanted:
        # An answer about an image holds for its twins, which were not shown.
        shown = slots.lazy().select("item_id", "slot", "method", image="image_id", shown=pl.coalesce("same_as", "slot"))
        rows = trials.lazy().join(singles.lazy(), on=["layout", "answers"]).join(shown, on=["item_id", "shown"])
        if "rank" in wanted and slots["same_as"].count():
            rows = rows.with_columns(pl.col("rank").rank("min").over("id", "asked").cast(pl.Int8))
        parts.append(rows)
    return pl.concat(parts, how="diagonal")


def _decoded(rules: Rules, trials: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Rows about two images, and rows about one. Many trials share a layout and answers, which are decoded once."""
    kinds, slots = tuple(each.kind for each in rules.asked), rules.voting.methods_per_trial
    pairs: list[tuple[Any, ...]] = []
    singles: list[tuple[Any, ...]] = []
    for layout, stored in trials.select("layout", "answers").unique().iter_rows():
        for asked, answer in enumerate(answers.read(kinds, slots, layout, stored)):
            if isinstance(answer, answers.Vote):
                pairs.append((layout, stored, asked, *answer))
            else:
                singles += [(layout, stored, asked, *each) for each in _of_each_image(layout, answer, slots)]
    return pl.DataFrame(pairs, schema=_PAIRS, orient="row"), pl.DataFrame(singles, schema=_SINGLES, orient="row")


def _of_each_image(layout: str, answer: answers.Answer, slots: int) -> Iterator[tuple[Any, ...]]:
    for place, slot in enumerate(answers.as_shown(layout, {slot: slot for slot in range(slots)}), 1):
        rating = answer.rating if isinstance(answer, answers.Rating) else None
        rank = answer.slots.index(slot) + 1 if isinstance(answer, answers.Ranking) else None
        picked = slot in answer.slots if isinstance(answer, answers.Pick) else None
        yield slot, place, rating, rank, picked
