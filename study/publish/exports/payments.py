"""The list for approving a panel's submissions."""

import polars as pl

from analysis.tables import neutralise
from study.actions import history
from study.models import Study
from study.queries.raters import PAYMENT_COLUMNS, rater_table


def export_payments(study: Study) -> str:
    """As CSV. It leaves out pseudonyms, so it cannot be joined to a dataset."""
    paid = rater_table(study).filter(pl.col("panel_id").is_not_null()).select(PAYMENT_COLUMNS)
    text = paid.with_columns(neutralise(pl.col("panel_id"))).write_csv(datetime_format="%Y-%m-%dT%H:%M:%SZ")
    history.record_export(study, "payments", paid.height)
    return text
