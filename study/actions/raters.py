"""Raters joining, withdrawing, and being excluded."""

from contextlib import nullcontext

from django.db import transaction
from django.utils import timezone

from study.actions import admission, counts, freezing, history
from study.models import Consent, Event, Rater, Study


def join(study: Study, consent: Consent, panel_id: str | None = None) -> Rater:
    """A new rater or, for a panel id that has been here before, the same one."""
    return _add(study, panel_id, consent=consent)


def start_preview(study: Study) -> Rater:
    """A rater whose votes do not count. The study's deck must be built."""
    return _add(study, None, consent=study.consents.latest(), preview=True)


def _add(study: Study, panel_id: str | None, **fields: object) -> Rater:
    admitted = not admission.is_needed(study.rules)
    fields |= {"terms": _terms(study), "admitted": admitted}
    with nullcontext() if admitted else transaction.atomic():
        if panel_id:
            rater, is_new = Rater.objects.get_or_create(study=study, panel_id=panel_id, defaults=fields)
        else:
            rater, is_new = Rater.objects.create(study=study, **fields), True
        if is_new and not admitted:
            admission.begin(rater)
    return rater


def _terms(study: Study) -> dict[str, object]:
    rules = study.rules
    return {"quota": rules.quota, "panel": rules.panel.model_dump() if rules.panel else None}


@transaction.atomic
def withdraw(rater: Rater) -> None:
    """Erase a rater's votes. Their row stays, so that a panel id cannot take part again."""
    freezing.lock(rater.study)
    counts.delete(rater.trials.all())
    admission.erase(rater)
    rater.reports.update(rater=None)
    staying = Rater.objects.filter(pk=rater.pk, withdrawn_at=None)
    if staying.update(withdrawn_at=timezone.now(), holds_until=None) and not rater.preview:
        history.record(rater.study, Event.Kind.RATER, "A rater withdrew, which erased their votes")


def exclude(rater: Rater, reason: str) -> None:
    """Hide a rater's votes from results. They are kept, and exports mark them."""
    _decide(rater, Rater.Decision.EXCLUDED, reason)


def restore(rater: Rater, reason: str = "") -> None:
    """Count a rater's votes, even if the rule on attention checks would not."""
    _decide(rater, Rater.Decision.RESTORED, reason)


@transaction.atomic
def _decide(rater: Rater, decision: Rater.Decision, reason: str) -> None:
    """The reason stays out of the history, since it may name the rater."""
    freezing.lock(rater.study)
    counts.hold_votes(rater.trials.all())
    this = Rater.objects.filter(pk=rater.pk)
    before = this.select_for_update().values("pseudonym", "decision").get()
    this.update(decision=decision, decision_reason=reason)
    after = {"pseudonym": rater.pseudonym, "decision": decision}
    history.record(rater.study, Event.Kind.RATER, f"{decision.label} the rater {rater}", before, after)
