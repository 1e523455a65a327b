"""Recording answers. Each returns only after its commit, and sending one again changes nothing."""

from enum import StrEnum
from typing import NamedTuple

from django.db import transaction

from study.actions import counts, freezing, states
from study.common import sql
from study.models import Criterion, ImageReport, Rater, Study, Trial
from study.models.voting import now_ms
from study.queries import answers

PASSES = {"skip": Trial.State.SKIPPED.value, "broken": Trial.State.BROKEN.value}
REPORTS = {f"report_{side}": side for side in answers.SIDES}


class Outcome(StrEnum):
    STORED = "stored"
    GONE = "gone"  # The trial is not this rater's, or its item has left the deck.
    NOT_OFFERED = "not offered"
    PAUSED = "paused"
    CLOSED = "closed"


class _Criteria(NamedTuple):
    version: str
    criteria: list[Criterion]


class _Ending(NamedTuple):
    """What a choice makes of a trial."""

    state: str
    answers: str = ""


# By slug, as this process last read them. _ANSWER matches no row if they have changed since.
_known_criteria: dict[str, _Criteria] = {}

# A trial that is passed over stays held until its rater's next deal, which has the lock that the counts need.
_ANSWER = """
    UPDATE study_trial SET state = %s, answers = %s, answered_at = %s, response_ms = %s
    WHERE ticket = %s AND state = 'pending' AND held AND rater_id = (
        SELECT r.id FROM study_rater r JOIN study_study s ON s.id = r.study_id
        WHERE r.token = %s AND s.slug = %s AND s.criteria_version = %s
          AND s.state = 'open' AND (s.closes_at IS NULL OR s.closes_at > %s)
    )
"""


def record(slug: str, token: str, ticket: int, choice: str, response_ms: int | None) -> Outcome:
    """Store a rater's answer to one of their own trials."""
    with sql.turn():
        known = _known_criteria.get(slug)
        if known and _store_without_lock(known, slug, token, ticket, choice, response_ms):
            return Outcome.STORED
        rater = Rater.objects.select_related("study").filter(token=token, study__slug=slug).first()
        if rater is None:
            return Outcome.GONE
        if known is None or known.version != rater.study.criteria_version:
            known = _known_criteria[slug] = _Criteria(rater.study.criteria_version, list(rater.study.criteria.all()))
            if _store_without_lock(known, slug, token, ticket, choice, response_ms):
                return Outcome.STORED
        return _store_under_lock(rater, ticket, choice, response_ms)


def _ending(criteria: list[Criterion], choice: str) -> _Ending | None:
    if choice in PASSES:
        return _Ending(PASSES[choice])
    encoded = answers.encode(criteria, [choice])
    return _Ending(Trial.State.ANSWERED.value, encoded) if encoded else None


def _store_without_lock(
    known: _Criteria, slug: str, token: str, ticket: int, choice: str, response_ms: int | None
) -> bool:
    ending = _ending(known.criteria, choice)
    if ending is None:
        return False
    now = now_ms()
    return sql.run(_ANSWER, [*ending, now, response_ms, ticket, token, slug, known.version, now]).rowcount > 0


@transaction.atomic
def _store_under_lock(rater: Rater, ticket: int, choice: str, response_ms: int | None) -> Outcome:
    """For a report, a preview or a trial that had gone back into the deck, and to say why an answer is refused."""
    study = rater.study
    study.state = freezing.lock(study)
    this = rater.trials.filter(ticket=ticket)
    trial = this.select_related("item").select_for_update(of=["self"]).first()
    if trial is None or trial.state == Trial.State.VOID:
        return Outcome.GONE
    if trial.state != Trial.State.PENDING:
        return Outcome.STORED
    ending = _Ending(Trial.State.REPORTED) if choice in REPORTS else _ending(list(study.criteria.all()), choice)
    if ending is None:
        return Outcome.NOT_OFFERED
    states.close_if_due(study, dealt=0)
    if study.state != Study.State.OPEN and not rater.preview:
        return Outcome.CLOSED if study.state == Study.State.CLOSED else Outcome.PAUSED

    counts.set_held(this, ending.state == Trial.State.ANSWERED)
    this.update(**ending._asdict(), answered_at=now_ms(), response_ms=response_ms)
    if choice in REPORTS:
        _report(rater, trial, REPORTS[choice])
    return Outcome.STORED


def _report(rater: Rater, trial: Trial, side: str) -> None:
    image = trial.item.slots.get(slot=answers.slot_on(trial.layout, side)).image_id
    about = {"study_id": rater.study_id, "prompt_id": trial.item.prompt_id}
    ImageReport.objects.get_or_create(rater=rater, image_id=image, defaults=about)
    counts.void(rater.trials.filter(item__slots__image=image))
