"""The answers to one criterion as choices between two images, for the formats that know nothing else."""

import polars as pl

from analysis.wording import listed
from study.config.criteria import RANK, SCALE, Asked
from study.config.rules import Rules
from study.errors import UserError
from study.queries import answers
from study.queries.votes import KIND_COLUMNS, PICK, kind_of

# The higher of two is preferred.
_MERIT = {SCALE: pl.col("rating"), RANK: -pl.col("rank"), PICK: pl.col("picked").cast(pl.Int8)}


def is_derived(criterion: Asked, rules: Rules) -> bool:
    """Whether its pairs are worked out from ratings, rankings or picks."""
    return kind_of(criterion, rules) in _MERIT


def criterion_named(rules: Rules, name: str | None) -> Asked:
    """Answers to different questions are never mixed, so a study with several must be told which."""
    names = listed([f"“{each.name}”" for each in rules.asked], len(rules.asked))
    if name is None and len(rules.asked) > 1:
        raise UserError(f"The study has the criteria {names}. Say which one you mean, with --criterion.")
    for each in rules.asked:
        if name is None or each.name.casefold() == name.strip().casefold():
            return each
    raise UserError(f"The study has no criterion “{name}”. It has {names}.")


def as_pairs(votes: pl.DataFrame, criterion: Asked, rules: Rules) -> pl.DataFrame:
    """The rows of `votes` on that criterion, with `left`, `right`, `choice` and their images.

    A ranking gives every two of its methods, and a pick gives the picked one against each other. Ratings give every
    two images of one prompt and sample that the same rater rated.
    """
    kind = kind_of(criterion, rules)
    if "criterion" in votes:
        votes = votes.filter(criterion=criterion.name)
    others = {name for names in KIND_COLUMNS.values() for name in names} - {"trial", *KIND_COLUMNS[kind]}
    votes = votes.drop(others, strict=False)
    if kind not in _MERIT:
        return votes
    together = [name for name in ("source", "rater", "prompt_id", "sample") if name in votes]
    if kind == SCALE:
        votes = votes.drop_nulls(["rater", "prompt_id"])
    else:
        together = ["trial"]
    rows = votes.with_row_index("row").with_columns(merit=_MERIT[kind])
    earlier = rows.select(*together, first="row", left="method", left_image="image", left_merit="merit")
    pairs = rows.join(earlier, on=together, nulls_equal=True).filter(
        pl.col("first") < pl.col("row"), pl.col("left") != pl.col("method")
    )
    left, right = pl.col("left_merit"), pl.col("merit")
    choice = pl.when(left > right).then(pl.lit("left")).when(left < right).then(pl.lit("right"))
    if kind == PICK:
        # Two that were not picked say nothing about each other, unless none was.
        none_picked = (pl.max_horizontal(left, right).max() == 0).over("trial")
        choice = choice.when(none_picked).then(pl.lit(answers.BOTH_BAD)).when(left == 1).then(pl.lit(answers.TIE))
    else:
        choice = choice.when(left == right).then(pl.lit(answers.TIE))
    return (
        pairs.with_columns(choice=choice.cast(pl.Enum(answers.CHOICES)), right="method", right_image="image")
        .drop_nulls("choice")
        .sort("row", "first")
        .drop("row", "first", "merit", "left_merit", *set(KIND_COLUMNS[kind]) - {"trial"})
    )
