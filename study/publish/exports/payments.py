"""The list for approving a panel's submissions."""

from typing import Any

import polars as pl

from analysis.tables import neutralise
from study.actions import history
from study.models import Study
from study.queries.payments import Payment, ids_to_approve, payment_list
from study.queries.raters import COLUMNS


def export_payments(study: Study) -> str:
    """As CSV. It leaves out pseudonyms, so it cannot be joined to a dataset."""
    schema: dict[str, Any] = {name: COLUMNS.get(name, pl.String) for name in Payment._fields}
    paid = pl.DataFrame([tuple(payment) for payment in payment_list(study)], schema=schema, orient="row")
    text = paid.with_columns(neutralise(pl.col("panel_id"))).write_csv(datetime_format="%Y-%m-%dT%H:%M:%SZ")
    history.record_export(study, "payments", paid.height)
    return text


def export_ids(study: Study) -> str:
    """For a panel's bulk approval, where they are pasted as they are."""
    ids = ids_to_approve(payment_list(study))
    history.record_export(study, "payments", len(ids))
    return "".join(f"{panel_id}\n" for panel_id in ids)
