"""Recording answers. Each returns only after its commit, and sending one again changes nothing."""

from enum import StrEnum

from django.db import transaction
from django.db.models import Q

from study.actions import counts, freezing, states
from study.common import sql
from study.models import Rater, Report, Study, Trial
from study.models.voting import now_ms

REPORTS = {"report_left": "left", "report_right": "right"}


class Outcome(StrEnum):
    STORED = "stored"
    GONE = "gone"  # The trial is not this rater's, or its pair has left the deck.
    NOT_OFFERED = "not offered"
    PAUSED = "paused"
    CLOSED = "closed"


_ORDINARY_VOTE = """
    UPDATE study_trial SET choice = %s, answered_at = %s, response_ms = %s
    WHERE ticket = %s AND choice = '' AND held AND rater_id = (
        SELECT r.id FROM study_rater r JOIN study_study s ON s.id = r.study_id
        WHERE r.token = %s AND s.slug = %s AND s.state = 'open' AND (s.closes_at IS NULL OR s.closes_at > %s)
    )
"""


def offered(study: Study) -> set[str]:
    voting = study.rules.voting
    optional = {"tie": voting.allow_ties, "both_bad": voting.allow_both_bad}
    return {"left", "right", "skip", "broken", *REPORTS, *(choice for choice, on in optional.items() if on)}


def record(slug: str, token: str, ticket: int, choice: str, response_ms: int | None) -> Outcome:
    """Store a rater's answer to one of their own trials."""
    with sql.turn():
        if choice in ("left", "right"):
            now = now_ms()
            if sql.run(_ORDINARY_VOTE, [choice, now, response_ms, ticket, token, slug, now]).rowcount:
                return Outcome.STORED
        rater = Rater.objects.select_related("study").filter(token=token, study__slug=slug).first()
        return _record_any(rater, ticket, choice, response_ms) if rater else Outcome.GONE


@transaction.atomic
def _record_any(rater: Rater, ticket: int, choice: str, response_ms: int | None) -> Outcome:
    study = rater.study
    study.state = freezing.lock(study)
    this = rater.trials.filter(ticket=ticket)
    trial = this.select_related("pair").select_for_update(of=["self"]).first()
    if trial is None or trial.choice == Trial.Choice.VOID:
        return Outcome.GONE
    if trial.choice:
        return Outcome.STORED
    if choice not in offered(study):
        return Outcome.NOT_OFFERED
    states.close_if_due(study, dealt=0)
    if study.state != Study.State.OPEN and not rater.preview:
        return Outcome.CLOSED if study.state == Study.State.CLOSED else Outcome.PAUSED

    counts.set_held(this, choice in Trial.VOTES)
    this.update(choice="reported" if choice in REPORTS else choice, answered_at=now_ms(), response_ms=response_ms)
    if choice in REPORTS:
        _report(rater, trial, REPORTS[choice])
    return Outcome.STORED


def _report(rater: Rater, trial: Trial, side: str) -> None:
    image = trial.pair.image_b_id if (side == "left") == trial.flipped else trial.pair.image_a_id
    Report.objects.get_or_create(rater=rater, image_id=image, defaults={"prompt_id": trial.pair.prompt_id})
    again = rater.trials.filter(Q(pair__image_a=image) | Q(pair__image_b=image), choice="")
    counts.set_held(again, False)
    again.update(choice=Trial.Choice.VOID)
