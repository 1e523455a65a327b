"""A study's raters, with what each has done. This is the only table that holds panel ids."""

import polars as pl
from django.db.models import Count, Q

from analysis.tables import neutralise
from study.models import Rater, Study, Trial
from study.queries import screening

PAYMENT_COLUMNS = ["panel_id", "status", "votes", "checks", "checks_missed", "excluded", "started_at", "finished_at"]


def roster(study: Study) -> pl.DataFrame:
    """`votes` includes attention checks, since raters cannot tell them apart and are paid for them."""
    tallies, reasons = screening.check_tallies(study), screening.exclusions(study)
    raters = study.raters.filter(preview=False).order_by("id")
    rows = [
        (
            *(rater.pseudonym, rater.panel_id, _status(study, rater), rater.votes),
            *tallies.get(rater.pk, (0, 0)),
            *(reasons.get(rater.pk), rater.created_at, rater.finished_at),
        )
        for rater in raters.annotate(votes=Count("trials", filter=Q(trials__choice__in=Trial.VOTES)))
    ]
    types = [pl.String] * 3 + [pl.Int64] * 3 + [pl.String] + [pl.Datetime("ms", "UTC")] * 2
    return pl.DataFrame(rows, schema=dict(zip(["rater", *PAYMENT_COLUMNS], types, strict=True)), orient="row")


def payments_csv(study: Study) -> str:
    """The list for approving a panel's submissions. It leaves out pseudonyms, so it cannot be joined to a dataset."""
    paid = roster(study).filter(pl.col("panel_id").is_not_null()).select(PAYMENT_COLUMNS)
    return paid.with_columns(neutralise(pl.col("panel_id"))).write_csv(datetime_format="%Y-%m-%dT%H:%M:%SZ")


def _status(study: Study, rater: Rater) -> str:
    if rater.withdrawn_at:
        return "withdrawn"
    if rater.finished_at or rater.votes >= study.rules.quota:  # type: ignore[attr-defined]
        return "complete"
    return "study closed first" if study.state == Study.State.CLOSED else "incomplete"
