"""A study's raters, with what each has done. This is the only table that holds panel ids."""

import polars as pl
from django.db.models import Count, Q

from study.models import Rater, Study, Trial
from study.queries import screening

PAYMENT_COLUMNS = ["panel_id", "status", "votes", "checks", "checks_missed", "excluded", "started_at", "finished_at"]


def rater_table(study: Study) -> pl.DataFrame:
    """`votes` includes attention checks, since raters cannot tell them apart and are paid for them."""
    tallies, reasons = screening.check_tallies(study), screening.exclusions(study)
    raters = study.raters.filter(preview=False).order_by("id")
    rows = [
        (
            *(rater.pseudonym, rater.panel_id, _status(study, rater), rater.votes),
            *tallies.get(rater.pk, (0, 0)),
            *(reasons.get(rater.pk), rater.created_at, rater.finished_at),
        )
        for rater in raters.annotate(votes=Count("trials", filter=Q(trials__state=Trial.State.ANSWERED)))
    ]
    types = [pl.String] * 3 + [pl.Int64] * 3 + [pl.String] + [pl.Datetime("ms", "UTC")] * 2
    return pl.DataFrame(rows, schema=dict(zip(["rater", *PAYMENT_COLUMNS], types, strict=True)), orient="row")


def _status(study: Study, rater: Rater) -> str:
    if rater.withdrawn_at:
        return "withdrawn"
    if rater.finished_at or rater.votes >= study.rules.quota:  # type: ignore[attr-defined]
        return "complete"
    return "study closed first" if study.state == Study.State.CLOSED else "incomplete"
