"""Taking back a rater's last answer."""

from django.db import transaction
from django.db.models import F, Q

from study.actions import counts, freezing, voting
from study.actions.dealing import TICKET_BITS
from study.actions.voting import Outcome
from study.common import sql
from study.models import Item, Rater, Trial
from study.queries import tiles

State = Trial.State


def last_answer(rater: Rater) -> Trial | None:
    """The trial that can be taken back. One that was keeps its time, so the answer before it never can."""
    trial = rater.trials.filter(answered_at__isnull=False).order_by("answered_at", "position").last()
    return trial if trial and trial.state in (State.ANSWERED, State.SKIPPED, State.REPORTED) else None


def undo(rater: Rater, ticket: int, age_ms: int) -> Outcome:
    """Make a trial pending again, under the next ticket, so that no copy of the old answer can bring that back."""
    with sql.turn(), transaction.atomic():
        freezing.lock_and_reread(rater.study)
        if voting.was_undone(rater, ticket):
            return Outcome.UNDONE
        trial = last_answer(rater)
        if trial is None or trial.ticket != ticket or ticket + 1 == 2**TICKET_BITS:
            return Outcome.GONE
        refusal = voting.refusal(rater, age_ms)
        if refusal:
            return refusal
        if trial.state == State.REPORTED:
            _drop_report(rater, trial)
        this = rater.trials.filter(pk=trial.pk)
        this.update(ticket=F("ticket") + 1, state=State.PENDING, answers="", response_ms=None)
        counts.set_held(this, True)
        counts.hold_votes(rater.trials.all())  # It may be the check that excluded them.
        counts.void(this.filter(~Q(item__status=Item.Status.LIVE) | Q(item__comparison__retired=True)))
        _keep_to_quota(rater)
        return Outcome.UNDONE


def _drop_report(rater: Rater, trial: Trial) -> None:
    """The report also ended the rater's other trials with that image."""
    reports = rater.reports.filter(image__in=tiles.images_in(trial.item))
    images = list(reports.values_list("image", flat=True))
    reports.delete()
    ended = rater.trials.filter(tiles.showing(images, "item"), state=State.VOID, item__status=Item.Status.LIVE)
    reported = list(rater.reports.values_list("image", flat=True))
    ended.exclude(tiles.showing(reported, "item")).exclude(item__comparison__retired=True).update(state=State.PENDING)


def _keep_to_quota(rater: Rater) -> None:
    """A trial that was passed over may have been replaced already."""
    excess = rater.trials.filter(state__in=[State.PENDING, State.ANSWERED]).count() - rater.quota
    if excess > 0:
        unseen = rater.trials.pending().filter(answered_at=None)
        last = sorted(
            unseen.values_list("id", "item__comparison", "position"), key=lambda row: (row[1] is None, -row[2])
        )
        counts.delete(Trial.objects.filter(id__in=[row[0] for row in last[:excess]]))
