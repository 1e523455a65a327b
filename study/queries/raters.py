"""A study's raters, with what each has done. This is the only table that holds panel ids."""

from collections.abc import Iterator

import polars as pl
from django.db.models import Count, Q, QuerySet

from study.models import Rater, Study, Trial
from study.queries import screening

TIME = pl.Datetime("ms", "UTC")
COLUMNS = {
    "rater": pl.String,
    "panel_id": pl.String,
    "status": pl.String,
    "votes": pl.Int64,
    "checks": pl.Int64,
    "checks_missed": pl.Int64,
    "excluded": pl.String,
    "started_at": TIME,
    "finished_at": TIME,
}


def rater_table(study: Study) -> pl.DataFrame:
    """`votes` includes attention checks, since raters cannot tell them apart and are paid for them."""
    tallies, reasons = screening.check_tallies(study), screening.exclusions(study)
    rows = [
        (
            *(rater.pseudonym, rater.panel_id, _status(rater), votes),
            *tallies.get(rater.pk, (0, 0)),
            *(reasons.get(rater.pk), rater.created_at, rater.finished_at),
        )
        for rater, votes in _with_votes(study.raters.filter(preview=False))
    ]
    return pl.DataFrame(rows, schema=COLUMNS, orient="row")  # type: ignore[arg-type]


def payment_table(study: Study) -> pl.DataFrame:
    """It says nothing of attention checks, which are no reason to refuse pay, and has no pseudonyms."""
    rows = [
        (rater.panel_id, _status(rater), votes, "yes" if rater.is_owed else "no", rater.created_at, rater.finished_at)
        for rater, votes in _with_votes(study.raters.filter(panel_id__isnull=False))
    ]
    names = ["panel_id", "status", "votes", "approve", "started_at", "finished_at"]
    return pl.DataFrame(rows, schema={name: COLUMNS.get(name, pl.String) for name in names}, orient="row")  # type: ignore[misc]


def ids_to_approve(study: Study) -> list[str]:
    return payment_table(study).filter(approve="yes")["panel_id"].to_list()


def _with_votes(raters: QuerySet[Rater]) -> Iterator[tuple[Rater, int]]:
    """Someone who cast their last vote has finished, even if their browser never asked for the last page."""
    for rater in raters.order_by("id").annotate(votes=Count("trials", filter=Q(trials__state=Trial.State.ANSWERED))):
        if rater.votes >= rater.quota:
            rater.ending = Rater.Ending.COMPLETE
        yield rater, rater.votes


def _status(rater: Rater) -> str:
    return "withdrawn" if rater.withdrawn_at else Rater.Ending(rater.ending).label
