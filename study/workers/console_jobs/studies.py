"""The changes to a study that take long once it is large."""

from django.db import transaction

from analysis.wording import counted
from study.actions import applying, copies, curating, deck, methods, queueing, sharing, states, studies
from study.config import studyfile
from study.errors import UserError
from study.models import Job, Method, Study
from study.workers.console_jobs.running import Result, RunningRequest, handles_request
from study.workers.state import WorkerState


@handles_request
def open_(run: RunningRequest) -> Result:
    states.open_study(run.study, run.progress)
    return run.done("Opened the study", run.study)


@handles_request
def preview(run: RunningRequest) -> Result:
    states.prepare_preview(run.study, run.progress)
    return {}


def refresh(jobs: list[Job], state: WorkerState) -> None:
    """Actions queue this themselves, so it has no request."""
    for job in jobs:
        assert job.study
        deck.refresh_and_dequeue(job.study, lambda *_: state.check_stop())


@handles_request
def plan(run: RunningRequest) -> Result:
    """Queue the jobs for a scorer or, without one, for the missing images."""
    scorer = run.arguments.get("scorer")
    if scorer:
        queueing.queue_scoring(run.study, scorer)
        return run.done(f"Started scoring with {scorer}", run.study)
    queued = queueing.queue_generation(run.study)
    if queued:
        return run.done(f"Started generating ({counted(queued, 'job')})", run.study)
    return {"message": "The study has all the images that its methods can make.", "study": run.study.slug}


@handles_request
def define(run: RunningRequest) -> Result:
    """Apply an uploaded study file, which the form has checked, to the request's study or to a new one."""
    file = studyfile.parse(run.arguments["text"], run.scratch)
    (pool,) = run.pools
    with transaction.atomic():
        if run.job.study is None:  # Creating it first refuses a slug that somebody has taken meanwhile.
            sharing.take_ownership(studies.create_study(file.slug, pool, file.rules), run.user)
        study = applying.define(file, pool)
        return run.done("Applied a study file", study)


@handles_request
def copy(run: RunningRequest) -> Result:
    slug, pool = run.arguments["slug"], run.study.pool
    with transaction.atomic():
        if run.arguments["own_pool"]:
            pool = curating.copy_pool(pool, curating.free_name(f"{slug}-prompts"), run.user)
        twin = copies.copy_study(run.study, slug, pool)
        sharing.take_ownership(twin, run.user)
        return run.done(f"Copied from “{run.study}”", twin)


@handles_request
def delete(run: RunningRequest) -> Result:
    """The job names its study among its arguments, or it would be deleted with it."""
    study = Study.objects.filter(pk=run.arguments["doomed"]).first()
    if study:
        copies.delete_study(study, with_votes=run.arguments["with_votes"])
    return {"message": "Deleted the study."}


@handles_request
def copy_method(run: RunningRequest) -> Result:
    """Into the request's study."""
    original, name = _method(run), run.arguments["name"]
    with transaction.atomic(), methods.comparing_all(run.study):
        methods.copy_method(original, run.study, name)
        return run.done(f"Added “{name}”, a copy of “{original}”", run.study)


@handles_request
def remove_method(run: RunningRequest) -> Result:
    method = _method(run)
    with transaction.atomic():
        methods.remove_method(method)
        return run.done(f"Removed the method “{method}”", run.study)


def _method(run: RunningRequest) -> Method:
    method = Method.objects.filter(pk=run.arguments["method"]).first()
    if method:
        return method
    raise UserError("The method has been removed meanwhile.")
