"""Whether a study already has the votes of a file, which would then count twice."""

import hashlib

import polars as pl

from study.common.frames import frame
from study.errors import UserError
from study.models import Study, VoteImport
from study.queries.sources import STORED
from study.queries.votes import votes_frame

_OUTCOMES = ("choice", "rating", "rank", "picked")
_ANSWER = [name for name in STORED if name not in ("trial", "excluded", "response_ms")]


def digest_of(rows: pl.DataFrame) -> str:
    """The same for the same answers, in whatever order and format they came. Stored rows hold it."""
    return hashlib.sha256(rows.select(_ANSWER).sort(_ANSWER).write_csv().encode()).hexdigest()


def refuse_own_export(study: Study, rows: pl.DataFrame) -> None:
    """`rows` have the file's names for raters. Our pseudonyms are random, so a vote that recurs is no coincidence."""
    own = votes_frame(study)
    method = pl.coalesce(name for name in ("left", "method") if name in own)
    ids = dict(study.methods.values_list("name", "id"))
    own = own.with_columns(method_id=method.cast(pl.String).replace_strict(ids, return_dtype=pl.Int64))
    keys = {name: rows.schema[name] for name in ("rater", "prompt_id", "method_id", *_OUTCOMES) if name in own}
    known = [own.select(list(keys)), *(frame(each.rows.all(), keys) for each in study.vote_imports.all())]
    met = pl.concat(table.with_columns(pl.col("rater").cast(pl.String)) for table in known)
    repeated = rows.drop_nulls("rater").join(met, on=list(keys), how="semi", nulls_equal=True)
    if repeated.height:
        raise UserError(
            f"The file has votes of “{repeated['rater'][0]}” that “{study}” has already, so they would count twice. "
            "It looks like an export of this study. Nothing was imported."
        )


def import_with(study: Study, rows: pl.DataFrame) -> VoteImport | None:
    """The import that has all of these rows, whose raters have their pseudonyms. One that they contain is refused."""
    if rows["rater"].has_nulls() or rows["prompt_id"].has_nulls():
        return None  # Without both, equal rows may well be different votes.
    for origin in study.vote_imports.all():
        earlier = frame(origin.rows.all(), dict(rows.schema))
        if _within(rows, earlier):
            return origin
        if _within(earlier, rows):
            raise UserError(
                f"The file also has every vote from “{origin.source}”, which would count twice. Remove that import "
                "first. Nothing was imported."
            )
    return None


def _within(some: pl.DataFrame, all_: pl.DataFrame) -> bool:
    return some.join(all_, on=_ANSWER, how="anti", nulls_equal=True).is_empty()
