"""Asking a job to count a study's results, and storing what it found. A web process never does the statistics."""

import time
from datetime import datetime, timedelta
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from study.actions import jobs
from study.config.job_kinds import COUNT_RESULTS
from study.models import CachedResults, Job, Study, Worker
from study.queries import freshness, job_status

PARTS = {"dashboard", "raters", "disputes"}
PATIENCE_S = 2.0
SHORTEST_REST, REST_FACTOR = timedelta(seconds=10), 10
OLDEST = timedelta(minutes=10)  # For what neither hash notices, such as two prompts swapping categories.


def latest(study: Study, part: str, *, wait: bool = True) -> tuple[CachedResults | None, bool]:
    """The cached results with `part` loaded, unless they would mislead, and whether nothing has happened since.

    Asks for new ones if that is due and, for a small study, waits the moment that it takes.
    """
    now, small = timezone.now(), freshness.is_small(study)
    progress = freshness.progress_hash(study, small)
    valid = CachedResults.objects.filter(study=study, terms_hash=freshness.terms_hash(study)).defer(*PARTS - {part})
    found = valid.first()
    age = now - found.counted_at if found else OLDEST
    current = bool(found and progress and found.progress_hash == progress)
    if current and age < OLDEST:
        return found, True
    if found and not small and age < max(SHORTEST_REST, timedelta(seconds=found.seconds * REST_FACTOR)):
        return found, False
    # A job that is running already may have missed the last vote, which only a large study accepts.
    if not job_status.light_jobs(COUNT_RESULTS, study, [Job.State.QUEUED] if small else Job.UNFINISHED).exists():
        jobs.enqueue_again(COUNT_RESULTS, study, lane=COUNT_RESULTS)
    if small and wait and _await(valid.filter(counted_at__gte=now)):
        return valid.first(), True
    return found, current


@transaction.atomic
def store(study: Study, began: datetime, **fields: Any) -> None:
    """Keep what a job found, unless one that began later has been quicker."""
    fields |= {"counted_at": began, "seconds": (timezone.now() - began).total_seconds()}
    if not CachedResults.objects.filter(study=study, counted_at__lt=began).update(**fields):
        CachedResults.objects.bulk_create([CachedResults(study=study, **fields)], ignore_conflicts=True)


def _await(answer: QuerySet[CachedResults]) -> bool:
    deadline = time.monotonic() + (PATIENCE_S if Worker.objects.alive().filter(light=True).exists() else 0)
    while not answer.exists():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.02)
    return True
