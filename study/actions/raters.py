"""Raters joining, withdrawing, and being excluded."""

from django.db import transaction
from django.utils import timezone

from study.actions import counts, freezing
from study.models import Consent, Rater, Study


def join(study: Study, consent: Consent, panel_id: str | None = None) -> Rater:
    """A new rater or, for a panel id that has been here before, the same one."""
    if panel_id:
        return Rater.objects.get_or_create(study=study, panel_id=panel_id, defaults={"consent": consent})[0]
    return Rater.objects.create(study=study, consent=consent)


def start_preview(study: Study) -> Rater:
    """A rater whose votes do not count. The study's deck must be built."""
    return Rater.objects.create(study=study, consent=study.consents.latest(), preview=True)


@transaction.atomic
def withdraw(rater: Rater) -> None:
    """Erase a rater's votes. Their row stays, so that a panel id cannot take part again."""
    freezing.lock(rater.study)
    counts.set_held(rater.trials.all(), False)
    rater.trials.all().delete()
    Rater.objects.filter(pk=rater.pk).update(withdrawn_at=timezone.now(), holds_until=None)


def exclude(rater: Rater, reason: str) -> None:
    """Hide a rater's votes from results. They are kept, and exports mark them."""
    Rater.objects.filter(pk=rater.pk).update(verdict=Rater.Verdict.EXCLUDED, verdict_reason=reason)


def restore(rater: Rater, reason: str = "") -> None:
    """Count a rater's votes, even if the rule on attention checks would not."""
    Rater.objects.filter(pk=rater.pk).update(verdict=Rater.Verdict.RESTORED, verdict_reason=reason)
