"""How a visit ends. That alone decides who is paid: attention checks never do."""

from math import ceil

from django.db import transaction
from django.db.models import Exists, Max, OuterRef
from django.utils import timezone

from study.actions import counts, freezing
from study.models import Rater, Study, Trial

Ending = Rater.Ending

AT_WORK_MS = 5 * 60_000  # Whoever voted this shortly before voting stopped was cut short.
STILL_THERE_MS = 30 * 60_000  # The same, for someone whose page shows that they are still there.
MAY_PASS = 1 / 5  # The share of a visit that may stay without a vote when no other pairs are left.


def finish(rater: Rater, done: int, passed: int) -> None:
    """Record that the rater has run out of pairs, with so many votes and so many pairs skipped or reported."""
    expected = min(rater.quota, done + passed)
    if not expected:
        ending = Ending.CLOSED  # The study had nothing to show them.
    elif done and expected - done <= ceil(MAY_PASS * expected):
        ending = Ending.COMPLETE
    else:
        ending = Ending.SKIPPED
    if rater.is_owed and ending != Ending.COMPLETE:
        ending = Ending(rater.ending)
    if ending != rater.ending or not rater.finished_at:
        _record(rater, ending=ending, finished_at=timezone.now(), holds_until=None)


def dismiss(rater: Rater) -> None:
    """Record that a paid rater is getting their code. If a closed study opens again before that, they go on."""
    if not rater.finished_at:
        _record(rater, finished_at=timezone.now())


def resume(rater: Rater) -> None:
    """Record that the rater has pairs to answer again."""
    if rater.ending and not rater.is_owed:
        _record(rater, ending=Ending.NONE, finished_at=None)


def end_all(study: Study) -> None:
    """End the visits that are under way in a study that has just closed."""
    assert study.stopped_at is not None
    under_way = study.raters.filter(ending=Ending.NONE, preview=False, withdrawn_at=None)
    recent = Trial.objects.filter(
        rater=OuterRef("pk"), state=Trial.State.ANSWERED, answered_at__gte=study.stopped_at - AT_WORK_MS
    )
    under_way.filter(Exists(recent)).update(ending=Ending.CLOSED)
    under_way.update(ending=Ending.LEFT)


def note_presence(rater: Rater) -> None:
    """A closed study has heard from the rater's vote page. If they were only slow or offline, they did not leave."""
    study = rater.study
    rater.refresh_from_db(fields=["ending"])
    if rater.ending != Ending.LEFT or study.stopped_at is None or not study.is_within_grace:
        return
    last_vote = rater.trials.votes().aggregate(at=Max("answered_at"))["at"]
    only_passed = last_vote is None and rater.trials.filter(state__in=Trial.PASSED).exists()
    if not only_passed and (last_vote or 1000 * rater.created_at.timestamp()) >= study.stopped_at - STILL_THERE_MS:
        _record(rater, ending=Ending.CLOSED)


def may_go_back(rater: Rater) -> bool:
    """Whether a paid rater who is short of votes has pairs to make them up with."""
    if not rater.panel or rater.ending != Ending.SKIPPED:
        return False
    return rater.trials.filter(state__in=[Trial.State.SKIPPED, Trial.State.BROKEN]).exists()


@transaction.atomic
def go_back(rater: Rater) -> None:
    """Forget which pairs the rater skipped or could not load, so that they are dealt again."""
    state = freezing.lock(rater.study)
    if may_go_back(rater) and (state != Study.State.CLOSED or rater.preview):
        counts.delete(rater.trials.filter(state__in=[Trial.State.SKIPPED, Trial.State.BROKEN]))
        resume(rater)


def _record(rater: Rater, **fields: object) -> None:
    Rater.objects.filter(pk=rater.pk).update(**fields)
    for name, value in fields.items():
        setattr(rater, name, value)
