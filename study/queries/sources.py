"""A study's own votes together with those that were imported, each marked with its source."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from study.common.frames import frame
from study.models import ImportedVote, Study, VoteImport
from study.models.imported_votes import OWN
from study.queries import answers
from study.queries.looks import Looks
from study.queries.votes import method_names, of_criteria, prompts_frame

STORED: dict[str, Any] = {
    "rater": pl.Categorical,
    "prompt_id": pl.Int64,
    "sample": pl.Int16,
    "criterion": pl.String,
    "trial": pl.Int64,
    "method_id": pl.Int64,
    "other_id": pl.Int64,
    "choice": pl.Enum(answers.CHOICES),
    "margin": pl.Int8,
    "rating": pl.Int8,
    "rank": pl.Int8,
    "picked": pl.Boolean,
    "excluded": pl.Boolean,
    "response_ms": pl.Int32,
}


@dataclass(frozen=True)
class Sources:
    """`votes` is the study's `votes_frame` and then each import's rows. Only with imports has it a column `source`.

    An imported row has no time, no images and no row ids but its prompt's. `looks` is for all the votes together.
    """

    votes: pl.DataFrame
    imports: list[VoteImport]
    looks: Looks


def sources_of(study: Study, votes: pl.DataFrame, looks: Looks) -> Sources:
    """Call this within the consistent read that the study's own `votes` and `looks` came from."""
    imports = list(study.vote_imports.all())
    if not imports:
        return Sources(votes, imports, looks)
    names = pl.Enum([OWN, *(each.source for each in imports)])
    parts, trials = [votes.with_columns(source=pl.lit(OWN, names))], votes["id"].max() or 0
    prompts = prompts_frame(study)
    for each in imports:
        rows = _rows(study, each).join(prompts, on="prompt_id", how="left", maintain_order="left")
        rows = rows.with_columns(pl.col("trial") + trials, source=pl.lit(each.source, names))
        trials = rows["trial"].max() or trials
        # The study's criteria have the same kinds as the file's, but only the file may tell samples apart.
        wanted = {*votes.columns, "source", *(["sample"] if rows["sample"].count() else [])}
        parts.append(rows.select(name for name in rows.columns if name in wanted))
    # One study's plan says nothing of several together.
    together = Looks(live=looks.live or looks.imports_seen or any(each.live for each in imports), seen=True)
    return Sources(pl.concat(parts, how="diagonal"), imports, together)


def _rows(study: Study, origin: VoteImport) -> pl.DataFrame:
    stored = frame(ImportedVote.objects.filter(origin=origin).order_by("id"), STORED)
    positions = {each.name: at for at, each in enumerate(study.rules.asked)}
    method, is_pair = method_names(study, "method_id"), pl.col("other_id").is_not_null()
    return stored.with_columns(asked=pl.col("criterion").replace_strict(positions)).with_columns(
        *of_criteria(study.rules),
        left=pl.when(is_pair).then(method),
        right=method_names(study, "other_id"),
        method=pl.when(~is_pair).then(method),
        exclusion_reason=pl.when("excluded").then(pl.lit("excluded in its file")).cast(pl.Categorical),
    )
