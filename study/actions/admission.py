"""What stands between joining and the first trial: the survey's first page, then the practice."""

import secrets
from dataclasses import asdict

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from study.actions import freezing, surveys
from study.config.rules import Rules
from study.models import PracticeRun, PracticeTrial, Rater, Study
from study.queries.practice import Exercise, shuffled

chance = secrets.SystemRandom()


def is_needed(rules: Rules) -> bool:
    return bool(rules.practice or (rules.survey and rules.survey.asked("before")))


def begin(rater: Rater) -> None:
    """Give a new rater their own copy of the practice, which later edits of the study do not reach."""
    study, rules = rater.study, rater.study.rules
    if rules.practice is None:
        return
    way_out = rules.practice.way_out(rules.panel).model_dump() if rules.panel else None
    run = PracticeRun.objects.create(rater=rater, must_get_right=rules.practice.must_get_right, way_out=way_out)
    digests = dict(study.illustrations.values_list("name", "digest"))
    PracticeTrial.objects.bulk_create(
        PracticeTrial(run=run, number=number, shown=asdict(shuffled(example, rules, digests, chance)))
        for number, example in enumerate(rules.practice.trials, 1)
    )


def erase(rater: Rater) -> None:
    """For a rater who withdraws. Whether they passed stays, since their pay depends on it."""
    PracticeTrial.objects.filter(run=rater.pk).delete()
    rater.responses.all().delete()


@transaction.atomic
def answer(rater: Rater, number: int, choice: str) -> PracticeTrial | None:
    """Store the answer to the rater's next practice trial. Returns that trial, with the first answer that it got."""
    state = freezing.lock(rater.study)
    trials = PracticeTrial.objects.filter(run=rater.pk, void=False)
    trial = trials.filter(right=None).first()
    if trial and trial.number == number and (state != Study.State.CLOSED or rater.preview):
        exercise = Exercise(**trial.shown)
        if choice in exercise.offered:
            trials.filter(pk=trial.pk).update(answer=choice, right=choice in exercise.accepted)
            advance(rater)
    return trials.filter(number=number, right__isnull=False).first()


@transaction.atomic
def advance(rater: Rater) -> PracticeTrial | None:
    """The rater's next practice trial. When none is left, they are admitted or turned away."""
    freezing.lock(rater.study)
    rater.refresh_from_db(fields=["admitted", "ending", "finished_at", "withdrawn_at"])
    if rater.admitted or rater.withdrawn_at:
        return None
    run = PracticeRun.objects.filter(rater=rater).first()
    if run and run.passed is None:
        trial = _next_trial(rater.study, run)
        if trial:
            return trial
        _judge(rater, run)
    if (run is None or run.passed) and not surveys.unasked(rater, "before"):
        rater.admitted = True
        rater.save(update_fields=["admitted"])
    return None


def _next_trial(study: Study, run: PracticeRun) -> PracticeTrial | None:
    """One whose picture has been replaced or removed is passed over."""
    stored = set(study.illustrations.values_list("digest", flat=True))
    for trial in run.trials.filter(right=None, void=False):
        if Exercise(**trial.shown).pictures <= stored:
            return trial
        run.trials.filter(pk=trial.pk).update(void=True)
    return None


def _judge(rater: Rater, run: PracticeRun) -> None:
    run.passed = run.trials.filter(Q(right=True) | Q(void=True)).count() >= run.must_get_right
    run.save(update_fields=["passed"])
    if not run.passed:
        rater.ending = rater.ending if rater.is_owed else Rater.Ending.UNQUALIFIED
        rater.finished_at = timezone.now()
        rater.save(update_fields=["ending", "finished_at"])
