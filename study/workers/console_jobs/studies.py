"""The changes to a study that take long once it is large."""

from django.db import transaction

from analysis.wording import counted
from study.actions import applying, curating, deck, methods, queueing, sharing, states, studies
from study.config import studyfile
from study.errors import UserError
from study.models import Method, Study
from study.workers.console_jobs.running import Errand, Result, errand


@errand
def open_(job: Errand) -> Result:
    states.open_study(job.study, job.progress)
    return job.changed("Opened the study", job.study)


@errand
def preview(job: Errand) -> Result:
    deck.build(job.study, job.progress)
    if problems := states.obstacles(job.study):
        raise UserError(" ".join(problems))
    return {}


@errand
def refresh(job: Errand) -> Result:
    deck.refresh(job.study, job.progress)
    return {"study": job.study.slug}


@errand
def plan(job: Errand) -> Result:
    """Queue the jobs for a scorer or, without one, for the missing images."""
    if scorer := job.arguments.get("scorer"):
        queueing.queue_scoring(job.study, scorer)
        return job.changed(f"Started scoring with {scorer}", job.study)
    if queued := queueing.queue_generation(job.study):
        return job.changed(f"Started generating ({counted(queued, 'job')})", job.study)
    return {"message": "The study has all the images that its methods can make.", "study": job.study.slug}


@errand
def define(job: Errand) -> Result:
    """Apply an uploaded study file, which the form has checked, to the task's study or to a new one."""
    file = studyfile.parse(job.arguments["text"], job.scratch)
    (pool,) = job.pools
    with transaction.atomic():
        if job.job.study is None:  # Creating it first refuses a slug that somebody has taken meanwhile.
            sharing.take_ownership(studies.create_study(file.slug, pool, file.rules), job.user)
        study = applying.define(file, pool)
        result = job.changed("Applied a study file", study)
    deck.refresh(study, job.progress)
    return result


@errand
def copy(job: Errand) -> Result:
    slug, pool = job.arguments["slug"], job.study.pool
    with transaction.atomic():
        if job.arguments["own_pool"]:
            pool = curating.copy_pool(pool, curating.free_name(f"{slug}-prompts"), job.user)
        twin = studies.copy_study(job.study, slug, pool)
        sharing.take_ownership(twin, job.user)
        return job.changed(f"Copied from “{job.study}”", twin)


@errand
def delete(job: Errand) -> Result:
    """The job names its study among its arguments, or it would be deleted with it."""
    if study := Study.objects.filter(pk=job.arguments["doomed"]).first():
        studies.delete_study(study, with_votes=job.arguments["with_votes"])
    return {"message": "Deleted the study."}


@errand
def copy_method(job: Errand) -> Result:
    """Into the task's study."""
    original, name = _method(job), job.arguments["name"]
    with transaction.atomic(), methods.comparing_all(job.study):
        methods.copy_method(original, job.study, name)
        result = job.changed(f"Added “{name}”, a copy of “{original}”", job.study)
    deck.refresh(job.study, job.progress)
    return result


@errand
def remove_method(job: Errand) -> Result:
    with transaction.atomic():
        methods.remove_method(method := _method(job))
        result = job.changed(f"Removed the method “{method}”", job.study)
    deck.refresh(job.study, job.progress)
    return result


def _method(job: Errand) -> Method:
    if method := Method.objects.filter(pk=job.arguments["method"]).first():
        return method
    raise UserError("The method has been removed meanwhile.")
