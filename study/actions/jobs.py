"""The life of a job: queued, leased to a worker, and finished. Leases go by the database's clock."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.db.models import Exists, F, OuterRef, Q, QuerySet, Value
from django.db.models.functions import Now

from analysis.wording import counted
from generation.contract import Cancelled
from study.actions import freezing, history
from study.common import sql
from study.common.progress import chunks
from study.config.job_kinds import ENDPOINT_LANE, KINDS, MODEL_QUEUES, MODEL_WORK
from study.models import Event, Job, Study, Worker
from study.models.jobs import LEASE
from study.queries.job_status import in_study, light_jobs

State = Job.State
BATCH_WEIGHT = 40
MAX_ATTEMPTS = 3
ANY = Q()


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
    if not light:  # An endpoint is served by one worker at a time, so its `concurrency` holds however many there are.
        in_use = Job.objects.filter(state=State.RUNNING, lane__startswith=ENDPOINT_LANE)
        waiting = waiting.exclude(lane__in=in_use.values("lane"))
    return waiting.filter(~Exists(earlier.filter(state__in=Job.UNFINISHED)))


def any_light_queued(lane: str) -> bool:
    """Whether `ready` may have something. It is cheap enough for an idle server to ask many times a second."""
    queued = "SELECT 1 FROM study_job WHERE state = 'queued' AND light = %s AND %s IN ('', lane) LIMIT 1"
    return bool(sql.run(queued, [True, lane]).fetchall())


def first_of(free: QuerySet[Job], last: Job | None = None) -> Job | None:
    """The job to do next: one for the model of the `last` if there is any, so that the worker keeps it loaded."""
    free = free.order_by("stage", "lane", "id")
    return (free.filter(stage=last.stage, lane=last.lane).first() if last and last.lane else None) or free.first()


@transaction.atomic
def claim(worker: str, light: bool, last: Job | None = None, only: Q = ANY, peers: int = 1) -> list[Job]:
    """Lease a batch of like jobs. `peers` is how many workers there are at least, counting those still starting."""
    free = ready(light).filter(only).select_for_update(skip_locked=True).order_by("stage", "lane", "id")
    first = first_of(free, last)
    if first is None or (first.lane.startswith(ENDPOINT_LANE) and not _has_endpoint_to_itself(first)):
        return []
    batch, weight = [first.pk], first.weight
    # A job whose worker died runs alone, so that if it was the cause it takes no others with it again.
    if first.prompt_id and not first.attempts:
        most = _fair_weight(first, peers)
        alike = free.filter(in_study(first.study_id), stage=first.stage, lane=first.lane, kind=first.kind, attempts=0)
        for pk, more in alike.filter(id__gt=first.pk).values_list("id", "weight")[:most]:
            weight += more
            if weight > most:
                break
            batch.append(pk)
    leased = Job.objects.filter(id__in=batch)
    leased.update(
        state=State.RUNNING, worker=worker, attempts=F("attempts") + 1, error="", due_at=Now() + LEASE, started_at=Now()
    )
    return list(leased.select_related("study", "method", "prompt").order_by("id"))


def heartbeat(worker: str, light: bool, device: str, queues: Sequence[str] = MODEL_QUEUES) -> int:
    """Show that a worker lives and renew its leases. Returns how many jobs are still its own."""
    fields = {"light": light, "queues": list(queues), "device": device, "seen_at": Now()}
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
    """End jobs with their `result`, or with an error: this one, or their own. Those that the worker lost are left."""
    with transaction.atomic():
        for job in jobs:
            reason = error or job.error
            state = State.FAILED if reason else State.DONE
            _held_by(worker).filter(pk=job.pk).update(state=state, error=reason, result=job.result, finished_at=Now())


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


def _fair_weight(first: Job, peers: int) -> int:
    """Batches shrink as a lane runs out, so that no worker is left with a long one while the others have nothing."""
    workers = max(peers, Worker.objects.alive().filter(light=False).count())
    if workers == 1 or first.lane.startswith(ENDPOINT_LANE):
        return BATCH_WEIGHT
    lane = Job.objects.filter(state=State.QUEUED, light=Value(False), stage=first.stage, lane=first.lane)
    left = lane[: BATCH_WEIGHT * 2 * workers].count() * first.weight
    return max(1, min(BATCH_WEIGHT, left // (2 * workers)))


def _has_endpoint_to_itself(first: Job) -> bool:
    """Two workers that claim at the same moment meet at the lock on the lane's oldest job."""
    lane = Job.objects.filter(state__in=Job.UNFINISHED, light=Value(False), stage=first.stage, lane=first.lane)
    lane.select_for_update().order_by("id").first()
    return not lane.filter(state=State.RUNNING).exists()


def _held_by(worker: str) -> QuerySet[Job]:
    return Job.objects.filter(state=State.RUNNING, worker=worker)


def _give_up_or_requeue(jobs: QuerySet[Job]) -> None:
    error = f"Its worker died {MAX_ATTEMPTS} times. The machine may be running out of memory."
    jobs.filter(attempts__gte=MAX_ATTEMPTS).update(state=State.FAILED, error=error, finished_at=Now())
    jobs.update(state=State.QUEUED, due_at=Now())
