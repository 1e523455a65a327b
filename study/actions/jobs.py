"""The life of a job: queued, leased to a worker, and finished. Leases go by the database's clock."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.db.models import Exists, F, OuterRef, QuerySet, Value
from django.db.models.functions import Now

from analysis.wording import counted
from generation.contract import Cancelled
from study.actions import freezing, history
from study.common import sql
from study.common.progress import chunks
from study.config.job_kinds import KINDS, MODEL_WORK
from study.models import Event, Job, Study, Worker
from study.models.jobs import LEASE
from study.queries.job_status import in_study, light_jobs

State = Job.State
BATCH_WEIGHT = 40
MAX_ATTEMPTS = 3


def enqueue(kind: str, **fields: Any) -> Job:
    return Job.objects.create(kind=kind, stage=KINDS[kind].stage, light=KINDS[kind].light, **fields)


def enqueue_again(kind: str, study: Study, **fields: Any) -> Job:
    """A light job that nobody follows. It takes the place of the study's ended jobs of its kind."""
    delete_all(light_jobs(kind, study, [State.DONE, State.FAILED]))
    return enqueue(kind, study=study, **fields)


def delete_all(jobs: QuerySet[Job]) -> None:
    """In pieces, because Django loads each job to see whether a request points at it."""
    for chunk in chunks(jobs.values_list("id", flat=True)):
        Job.objects.filter(id__in=chunk).only("id").delete()


def ready(light: bool, lane: str = "") -> QuerySet[Job]:
    """The jobs that could start now: with a `lane`, only its own."""
    earlier = Job.objects.filter(in_study(OuterRef("study")), prompt=OuterRef("prompt"), stage__lt=OuterRef("stage"))
    # Django writes light=False as NOT light, which SQLite does not look up in an index.
    waiting = Job.objects.filter(state=State.QUEUED, light=Value(light), due_at__lte=Now())
    if lane:
        waiting = waiting.filter(lane=lane)
    return waiting.filter(~Exists(earlier.filter(state__in=Job.UNFINISHED)))


def any_light_queued(lane: str) -> bool:
    """Whether `ready` may have something. It is cheap enough for an idle server to ask many times a second."""
    queued = "SELECT 1 FROM study_job WHERE state = 'queued' AND light = %s AND %s IN ('', lane) LIMIT 1"
    return bool(sql.run(queued, [True, lane]).fetchall())


@transaction.atomic
def claim(worker: str, light: bool, last: Job | None = None, lane: str = "") -> list[Job]:
    """Lease a batch of like jobs, for the model of the `last` if there are any, so that the worker keeps it loaded."""
    free = ready(light, lane).select_for_update(skip_locked=True).order_by("stage", "lane", "id")
    first = (free.filter(stage=last.stage, lane=last.lane).first() if last and last.lane else None) or free.first()
    if first is None:
        return []
    batch, weight = [first.pk], first.weight
    # A job whose worker died runs alone, so that if it was the cause it takes no others with it again.
    if first.prompt_id and not first.attempts:
        alike = free.filter(in_study(first.study_id), stage=first.stage, lane=first.lane, kind=first.kind, attempts=0)
        for pk, more in alike.filter(id__gt=first.pk).values_list("id", "weight")[:BATCH_WEIGHT]:
            weight += more
            if weight > BATCH_WEIGHT:
                break
            batch.append(pk)
    leased = Job.objects.filter(id__in=batch)
    leased.update(
        state=State.RUNNING, worker=worker, attempts=F("attempts") + 1, due_at=Now() + LEASE, started_at=Now()
    )
    return list(leased.select_related("study", "method", "prompt").order_by("id"))


def heartbeat(worker: str, light: bool, device: str) -> int:
    """Show that a worker lives and renew its leases. Returns how many jobs are still its own."""
    fields = {"light": light, "device": device, "seen_at": Now()}
    if not Worker.objects.filter(name=worker).update(**fields):
        Worker.objects.create(name=worker, **fields)
    return _held_by(worker).update(due_at=Now() + LEASE)


def reclaim_abandoned() -> None:
    """Queue again the jobs of workers that have died."""
    _give_up_or_requeue(Job.objects.filter(state=State.RUNNING, due_at__lt=Now()))
    Worker.objects.filter(seen_at__lt=Now() - LEASE).delete()


def retire(worker: str, *, crashed: bool = False) -> None:
    """Take back a stopped worker's jobs now, without waiting for their leases to end."""
    if crashed:
        _give_up_or_requeue(_held_by(worker))
    else:
        hand_back(worker)
    Worker.objects.filter(name=worker).delete()


def hand_back(worker: str, reason: str = "", delay: timedelta = timedelta()) -> None:
    """Return a worker's jobs to the queue, through no fault of theirs."""
    _held_by(worker).update(state=State.QUEUED, attempts=F("attempts") - 1, due_at=Now() + delay, error=reason)


def finish(worker: str, jobs: Sequence[Job], error: str = "") -> None:
    """End jobs with their `result`, or with an error. Does nothing to those that the worker has lost meanwhile."""
    state = State.FAILED if error else State.DONE
    with transaction.atomic():
        for job in jobs:
            _held_by(worker).filter(pk=job.pk).update(state=state, error=error, result=job.result, finished_at=Now())


def fail_like(job: Job, error: str) -> None:
    """Fail the queued jobs that need the same models as `job`, rather than try to load them for each."""
    alike = Job.objects.filter(study=job.study_id, method=job.method_id, kind=job.kind, lane=job.lane)
    alike.filter(state=State.QUEUED).update(state=State.FAILED, error=error, finished_at=Now())


def fail_queued(error: str) -> None:
    """Fail every queued job that needs a model, because no worker can be had."""
    Job.objects.filter(state=State.QUEUED, light=False).update(state=State.FAILED, error=error, finished_at=Now())


def restart(jobs: QuerySet[Job]) -> None:
    """Make running jobs begin again, because what they read has changed. The caller holds the study's lock."""
    jobs.filter(state=State.RUNNING).update(state=State.QUEUED, attempts=0, due_at=Now())


@contextmanager
def committing(jobs: Sequence[Job]) -> Iterator[None]:
    """A transaction for storing what a study's jobs made, unless they were cancelled or restarted meanwhile."""
    assert jobs[0].study
    with transaction.atomic():
        freezing.lock(jobs[0].study)
        if _held_by(jobs[0].worker).filter(id__in=[job.pk for job in jobs]).count() < len(jobs):
            raise Cancelled
        yield


def report_progress(job: Job, share: float) -> None:
    Job.objects.filter(pk=job.pk).update(progress=share)


@transaction.atomic
def cancel(study: Study) -> int:
    """Cancel a study's jobs that need a model. One that is running stops at its worker's next heartbeat."""
    unfinished = study.jobs.filter(kind__in=MODEL_WORK, state__in=Job.UNFINISHED)
    count = unfinished.update(state=State.CANCELLED, finished_at=Now())
    if count:
        history.record(study, Event.Kind.JOBS, f"Cancelled {counted(count, 'job')}")
    return count


def forget(job_id: int) -> None:
    """Delete a job, which also stops it."""
    Job.objects.filter(pk=job_id).delete()


def _held_by(worker: str) -> QuerySet[Job]:
    return Job.objects.filter(state=State.RUNNING, worker=worker)


def _give_up_or_requeue(jobs: QuerySet[Job]) -> None:
    error = f"Its worker died {MAX_ATTEMPTS} times. The machine may be running out of memory."
    jobs.filter(attempts__gte=MAX_ATTEMPTS).update(state=State.FAILED, error=error, finished_at=Now())
    jobs.update(state=State.QUEUED, due_at=Now())
