"""How each rater's visit ended, and which of a panel's participants to pay."""

from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from django.db.models import Count, Q, QuerySet

from study.models import Rater, Study, Trial


class Payment(NamedTuple):
    """It says nothing of attention checks, which are no reason to refuse pay, and has no pseudonym."""

    panel_id: str
    status: str
    votes: int
    approve: str
    started_at: datetime
    finished_at: datetime | None


def payment_list(study: Study) -> list[Payment]:
    return [
        Payment(
            rater.panel_id or "",
            status_of(rater),
            votes,
            "yes" if rater.is_owed else "for their time" if rater.ending == Rater.Ending.UNQUALIFIED else "no",
            rater.created_at,
            rater.finished_at,
        )
        for rater, votes in with_votes(study.raters.filter(panel_id__isnull=False))
    ]


def ids_to_approve(payments: list[Payment]) -> list[str]:
    return [payment.panel_id for payment in payments if payment.approve == "yes"]


def with_votes(raters: QuerySet[Rater]) -> Iterator[tuple[Rater, int]]:
    """Someone who cast their last vote has finished, even if their browser never asked for the last page."""
    for rater in raters.order_by("id").annotate(votes=Count("trials", filter=Q(trials__state=Trial.State.ANSWERED))):
        if rater.votes >= rater.quota:
            rater.ending = Rater.Ending.COMPLETE
        yield rater, rater.votes


def status_of(rater: Rater) -> str:
    return "withdrawn" if rater.withdrawn_at else Rater.Ending(rater.ending).label
