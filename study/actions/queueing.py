"""Queueing the jobs that make what a study lacks."""

from collections.abc import Iterator, Sequence

from django.db import transaction
from django.db.models import Q

from analysis.wording import counted
from study.actions import freezing, history, jobs
from study.common import bulk
from study.common.progress import chunks
from study.config import recipes
from study.config.job_kinds import GENERATION, KINDS, MODEL_WORK, SCORING
from study.errors import UserError
from study.models import Event, Job, Output, Study
from study.queries.job_status import in_study
from study.queries.missing_work import Wanted, generation_jobs, scoring_jobs


def queue_generation(study: Study) -> int:
    """Queue what is missing, failed jobs included. Returns how many jobs the study now has to do."""
    return _queue(study, "generating", GENERATION, generation_jobs(study))


def queue_scoring(study: Study, scorer: str) -> int:
    """Queue a scorer for every output. Workers skip the scores that they have."""
    recipes.require_scorer(scorer)
    if not Output.objects.filter(method__study=study).exists():
        raise UserError(f"The study “{study}” has no images to score. Generate or import them first.")
    return _queue(study, f"scoring with {scorer}", SCORING, scoring_jobs(study, scorer))


@transaction.atomic
def _queue(study: Study, what: str, kinds: tuple[str, ...], wanted: Iterator[Wanted]) -> int:
    freezing.lock(study)
    ended = study.jobs.filter(kind__in=MODEL_WORK).exclude(state__in=Job.UNFINISHED)
    jobs.delete_all(ended.filter(kind__in=kinds) | ended.filter(state=Job.State.DONE))
    study.methods.filter(draws=None, jobs=None).update(revision="")
    for chunk in chunks(wanted):
        _enqueue_new(study, chunk)
    count = study.jobs.filter(kind__in=kinds).count()
    if count:
        history.record(study, Event.Kind.JOBS, f"Started {what} ({counted(count, 'job')})")
    return count


def _enqueue_new(study: Study, wanted: Sequence[Wanted]) -> None:
    """Queue those that the study does not have yet."""
    near = Job.objects.filter(in_study(study.pk), Q(prompt__in={job.prompt_id for job in wanted}) | Q(prompt=None))
    queued = set(near.values_list("kind", "lane", "method", "prompt", "arguments__count"))
    rows = (
        (*job[:4], {"count": job.candidates} if job.candidates else {}, job.weight, KINDS[job.kind].stage)
        for job in wanted
        if job[:5] not in queued
    )
    bulk.insert(Job(study=study), ["kind", "lane", "method_id", "prompt_id", "arguments", "weight", "stage"], rows)
