"""Raters' answers to the practice and the survey, for the researcher's own use. No dataset has them."""

import polars as pl

from analysis.tables import neutralise
from study.actions import history
from study.models import Study
from study.queries import responses


def export_survey(study: Study) -> str:
    """As CSV, with a row for each answer. `rater` is the pseudonym that the votes have."""
    schema = dict.fromkeys(responses.SurveyAnswer._fields, pl.String)
    return _csv(study, "survey", pl.DataFrame(responses.survey_answers(study), schema=schema, orient="row"))


def export_practice(study: Study) -> str:
    types = (pl.String, pl.Int64, pl.String, pl.String, pl.Boolean, pl.Boolean)
    schema = dict(zip(responses.PracticeAnswer._fields, types, strict=True))
    return _csv(study, "practice", pl.DataFrame(responses.practice_answers(study), schema=schema, orient="row"))


def _csv(study: Study, what: str, table: pl.DataFrame) -> str:
    text = table.with_columns(neutralise(pl.col(pl.String))).write_csv()
    history.record_export(study, what, table.height)
    return text
