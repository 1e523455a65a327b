"""How far a study's jobs have come."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from django.db.models import Count, F, Min, OuterRef, Q, QuerySet, Sum, Value
from django.db.models.lookups import Exact

from study.config.job_kinds import COMMAND_LANE, ENDPOINT_LANE, KINDS, MODEL_WORK
from study.models import Job, Study

OUTSIDE_WORK = Q(lane__startswith=COMMAND_LANE) | Q(lane__startswith=ENDPOINT_LANE)


@dataclass
class Step:
    """One kind of job, counted in images."""

    label: str
    total: int = 0
    finished: int = 0


@dataclass(frozen=True)
class Failure:
    method: str
    reason: str
    prompts: int
    example: str


def in_study(study: int | OuterRef | None) -> Exact:
    """The sum keeps SQLite from starting with the study, and walking all of its jobs for each one that it tests."""
    return Exact(F("study") + 0, study)


def on_queues(queues: Collection[str]) -> Q:
    return Q(kind__in=[name for name, kind in KINDS.items() if kind.queue in queues])


def light_jobs(kind: str, study: Study, states: Iterable[str]) -> QuerySet[Job]:
    return Job.objects.filter(in_study(study.pk), state__in=states, light=Value(True), kind=kind)


def steps(study: Study, kinds: tuple[str, ...] = MODEL_WORK) -> list[Step]:
    found = {kind: Step(KINDS[kind].label) for kind in kinds}
    for kind, state, weight in study.jobs.filter(kind__in=kinds).values_list("kind", "state").annotate(Sum("weight")):
        found[kind].total += weight
        found[kind].finished += 0 if state in Job.UNFINISHED else weight
    return [step for step in found.values() if step.total]


def failures(study: Study, kinds: tuple[str, ...] = MODEL_WORK) -> list[Failure]:
    """Failed jobs, grouped by method and reason, commonest first."""
    failed = study.jobs.filter(kind__in=kinds, state=Job.State.FAILED).values_list("method__name", "lane", "error")
    rows = failed.annotate(count=Count("id"), example=Min("prompt__key")).order_by("-count", "stage")
    return [Failure(method or lane, error, count, example or "") for method, lane, error, count, example in rows]


def delay(study: Study) -> str:
    """Why queued jobs were handed back, if they were: a full disk, say."""
    return study.jobs.filter(state=Job.State.QUEUED).exclude(error="").values_list("error", flat=True).first() or ""
