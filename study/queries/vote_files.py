"""A file of votes in a study's own terms. Whatever the study does not know is refused by name."""

import re
from collections import defaultdict
from collections.abc import Collection
from typing import Any

import numpy as np
import polars as pl

from analysis.answers import Part, encode_answers
from analysis.votefiles import VoteFile
from analysis.votefiles.cells import tidy
from analysis.votes import CHOICES, TIE, Votes
from analysis.wording import counted, listed
from study.common.validation import suggestion
from study.config.criteria import CHOICE, GRADED, RANK, SCALE, Asked
from study.errors import UserError
from study.models import Study
from study.queries.sources import STORED
from study.queries.votes import PICK, kind_of, methods_in

MOST_NAMED = 10
LARGEST_SAMPLE, LONGEST_MS = 2**15 - 1, 2**31 - 1
_MATCHED: dict[str, Any] = STORED | {"rater": pl.String}
_KINDS = {
    CHOICE: "choices between two images",
    GRADED: "graded preferences",
    RANK: "rankings",
    PICK: "picks among several images",
    SCALE: "ratings",
}


def matched(study: Study, file: VoteFile, criterion: str | None) -> tuple[pl.DataFrame, list[str]]:
    """The file's rows with the columns `STORED`, and notes on what was left out. Raters still have the file's names."""
    votes = file.votes
    nothing = pl.repeat(None, votes.height, dtype=pl.String, eager=True)
    given = {name: votes.get_column(name, default=nothing).cast(pl.String) for name in ("rater", "prompt", "criterion")}
    methods = _methods(study, methods_in(votes))
    votes = votes.with_columns(criterion=_criteria(study, given["criterion"], criterion))
    times = votes.get_column("response_ms", default=nothing).cast(pl.Float64)
    context = pl.DataFrame(
        {
            "rater": given["rater"],
            "prompt_id": _prompts(study, given["prompt"], file.texts),
            "sample": _samples(votes.get_column("sample", default=nothing)),
            "criterion": votes["criterion"],
            "excluded": votes.get_column("excluded", default=nothing.is_not_null()),
            "response_ms": pl.select(pl.when(times.is_between(0, LONGEST_MS)).then(times.round())).to_series(),
        }
    )
    asked, parts, trials, void = {each.name: each for each in study.rules.asked}, [], 0, 0
    for name, part in encode_answers(votes).parts.items():
        _check_kind(study, asked[str(name)], part)
        rows = _answers(part, methods).with_columns(pl.col("trial") + trials + 1).hstack(context[part.rows.row])
        parts.append(rows.filter(~part.void))
        trials, void = trials + part.size, void + int(part.void.sum())
    rows = pl.concat([pl.DataFrame(schema=_MATCHED), *parts], how="diagonal_relaxed")
    if rows.is_empty():
        raise UserError("No vote in the file compares two different methods.")
    notes = [f"Left out: {counted(void, 'vote')} with only one method."] if void else []
    return rows.cast(pl.Schema(_MATCHED)), notes


def _quoted(names: Collection[str]) -> str:
    return listed([f"“{name[:80]}”" for name in sorted(names)], MOST_NAMED)


def _unknown(study: Study, noun: str, names: Collection[str], advice: str) -> UserError:
    return UserError(f"The study “{study}” has no {noun} {_quoted(names)}. {advice.strip()} Nothing was imported.")


def _methods(study: Study, named: set[str]) -> dict[str, int]:
    exact = dict(study.methods.values_list("name", "id"))
    known = {tidy(name): pk for name, pk in exact.items()} | exact
    unknown = named - known.keys()
    if unknown:
        advice = suggestion(min(unknown), exact) if exact else "Add its methods first."
        raise _unknown(study, "method", unknown, advice)
    return known


def _criteria(study: Study, named: pl.Series, default: str | None) -> pl.Series:
    """Without a name, a row is on `default`, or else on the study's only criterion."""
    asked = study.rules.asked
    known = {each.name.casefold(): each.name for each in asked}
    if default is None and len(asked) > 1 and named.has_nulls():
        raise UserError(
            f"The study has the criteria {_quoted(known.values())}, and the file does not say which one each vote "
            "answers. Say which with --criterion, or add a column called criterion. Nothing was imported."
        )
    named = named.fill_null(default or asked[0].name)
    unknown = [name for name in {*named.unique(), default or asked[0].name} if name.casefold() not in known]
    if unknown:
        raise _unknown(study, "criterion", unknown, f"It has {_quoted(known.values())}.")
    return named.replace_strict({name: known[name.casefold()] for name in named.unique()})


def _prompts(study: Study, named: pl.Series, texts: dict[str, str]) -> pl.Series:
    """A prompt is named by its id or by its text. Where the file has both, they must agree with the pool."""
    by_key, by_text = {}, defaultdict(list)
    for pk, key, text in study.pool.prompts.values_list("id", "key", "text").iterator():
        by_key[key] = pk
        by_text[tidy(text)].append(pk)
    found, contradicted = {}, []
    unknown: list[str] = []
    ambiguous: list[str] = []
    for name in named.drop_nulls().unique():
        same_text = by_text.get(tidy(texts.get(name, name)), [])
        # A table with one empty cell stores its whole numbers as 1.0, 2.0 and so on.
        keyed = by_key.get(name) or by_key.get(re.sub(r"^(\d+)\.0$", r"\1", name))
        if keyed and name in texts and keyed not in same_text:
            contradicted.append(name)
        elif keyed or len(same_text) == 1:
            found[name] = keyed or same_text[0]
        else:
            (ambiguous if same_text else unknown).append(name)
    if unknown:
        raise _unknown(study, "prompt", unknown, "Name each prompt by its id or its text in the study's pool.")
    if contradicted:
        raise UserError(
            f"The file and the pool have different texts for {_quoted(contradicted)}. Nothing was imported."
        )
    if ambiguous:
        raise UserError(
            f"Several of the pool's prompts match {_quoted(ambiguous)}. Use their ids. Nothing was imported."
        )
    return named.replace_strict(found, default=None, return_dtype=pl.Int64)


def _samples(given: pl.Series) -> pl.Series:
    numbers = given.cast(pl.String).cast(pl.Float64, strict=False)
    unfit = given.filter(given.is_not_null() & ~numbers.is_in(np.arange(LARGEST_SAMPLE, dtype=float)).fill_null(False))
    if len(unfit):
        raise UserError(f"A sample is a whole number from 0, not “{str(unfit[0])[:80]}”. Nothing was imported.")
    return numbers


def _check_kind(study: Study, criterion: Asked, part: Part) -> None:
    kind = kind_of(criterion, study.rules)
    only_ties = isinstance(part.rows, Votes) and not (part.rows.choice < TIE).any()  # They have no margin.
    if part.kind != kind and not (kind == GRADED and only_ties):
        which = f"The criterion “{criterion.name}”" if study.rules.criteria else "The study"
        raise UserError(
            f"{which} collects {_KINDS[kind]}, and the file holds {_KINDS[part.kind]}. Different kinds of answer are "
            "never pooled. Nothing was imported."
        )
    scale, steps = part.scale, len(criterion.labels)
    fits = scale.whole and scale.lowest == 1 and (scale.highest == steps if scale.given else scale.highest <= steps)
    if kind == SCALE and not fits:
        raise UserError(
            f"The study's ratings are whole numbers from 1 to {steps}, and the file's are not: its scale runs from "
            f"{scale.lowest:g} to {scale.highest:g}{'' if scale.whole else ', with fractions'}. Nothing was imported."
        )


def _answers(part: Part, methods: dict[str, int]) -> pl.DataFrame:
    """A row for each of the part's, with its methods, its answer, and its trial counted from 0."""
    rows = part.rows
    ids = np.array([methods[name] for name in rows.methods])
    if isinstance(rows, Votes):
        choices = pl.Series(CHOICES).gather(rows.choice)
        votes = pl.DataFrame({"method_id": ids[rows.left], "other_id": ids[rows.right], "choice": choices})
        return votes.with_columns(margin=pl.Series(rows.margin).replace(0, None), trial=np.arange(len(rows)))
    marks = pl.DataFrame({"method_id": ids[rows.method], "trial": rows.trial, "value": rows.value})
    value = pl.col("value")
    answer = {
        SCALE: value.alias("rating"),
        RANK: value.rank("min").over("trial").alias("rank"),
        PICK: (value > 0).alias("picked"),
    }
    return marks.with_columns(answer[part.kind]).drop("value")
