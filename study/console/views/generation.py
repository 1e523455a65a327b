"""Following and steering the jobs that draw and score."""

import tempfile
from datetime import timedelta
from pathlib import Path
from typing import Any

from django.conf import settings
from django.db.models import Min, Sum
from django.http import HttpResponse
from django.shortcuts import redirect
from django.utils import timezone

from analysis.wording import counted
from study.actions import job_requests, jobs
from study.config import recipes
from study.config.job_kinds import KINDS, MODEL_WORK
from study.console.forms.scores import ScoresForm
from study.console.pages import Request, attempt, done, go, posted, show, study_page
from study.errors import UserError
from study.models import Job, Method, Study, Worker
from study.queries import availability, job_status
from study.queries.readiness import needs_worker
from study.server.guards import all_outside, require_means
from study.workers import supervisor

RECENT = timedelta(minutes=10)
MOST_TO_ESTIMATE = 20_000  # Prompts times methods. The estimate goes through every job.
MOST_FAILURES = 20


@study_page()
def generation(request: Request, study: Study) -> HttpResponse:
    upload = ScoresForm(*posted(request)) if "import" in request.POST else ScoresForm()
    if upload.is_valid():
        with attempt(upload):
            done(request, _import_scores(study, upload))
            return go("generation", study.slug)
    if request.method == "POST" and not upload.is_bound:
        return _steer(request, study)
    steps = job_status.steps(study)
    busy = any(step.finished < step.total for step in steps)
    pace = _pace(study) if busy else {}
    methods = list(study.methods.all())
    context: dict[str, Any] = {
        "steps": [(step, _time_left(step, pace.get(step.label))) for step in steps],
        "busy": busy,
        "refresh_s": 2 if busy else 0,
        "delay": job_status.delay(study) if busy else "",
        "failures": job_status.failures(study)[:MOST_FAILURES],
        "cancelled": study.jobs.filter(kind__in=MODEL_WORK, state=Job.State.CANCELLED).exists(),
        "workers": Worker.objects.alive().filter(light=False),
        "generates": study.rules.safety_check or any(method.kind != Method.IMPORT for method in methods),
        "obstacle": "" if all_outside(methods) or supervisor.can_have_worker() else supervisor.NEEDS_EXTRA,
        "remote": bool(settings.BROKER_URL),
        "upload": upload,
        "scorers": recipes.scorer_kinds(),
    }
    if not busy:
        context |= _outlook(study, methods)
    return show(request, "generation", "Generation", tab="generation", **context)


def _import_scores(study: Study, upload: ScoresForm) -> str:
    from study.actions.imported_scores import import_scores  # It brings polars, which serving raters does without.

    file = upload.cleaned_data["file"]
    with tempfile.TemporaryDirectory(dir=settings.FILE_UPLOAD_TEMP_DIR) as folder:
        path = Path(folder, file.name)
        path.write_bytes(file.read())
        return import_scores(study, path, lower_is_better=upload.cleaned_data["lower_is_better"])[1]


def _outlook(study: Study, methods: list[Method]) -> dict[str, Any]:
    missing = availability.missing(study)
    if not any(needs_worker(method, missing[method.name]) for method in methods):
        return {"complete": True}
    if study.pool.prompts.count() * len(methods) > MOST_TO_ESTIMATE:
        return {}
    from study.queries import missing_work  # It brings NumPy, which serving raters does without.

    try:
        estimate = missing_work.estimate(study)
    except UserError as error:
        return {"obstacle": str(error)}
    return {"estimate": estimate, "to_draw": sum(estimate.images.values())}


def _steer(request: Request, study: Study) -> HttpResponse:
    with attempt(request):
        if "cancel" in request.POST:
            done(request, f"Cancelled {counted(jobs.cancel(study), 'job')}")
        else:
            scorer = request.POST.get("scorer", "")
            require_means(study, scorer)
            return redirect(job_requests.start(request.user, "plan", study, scorer=scorer))
    return go("generation", study.slug)


def _pace(study: Study) -> dict[str, float]:
    """Images a second in each step, going by the last few minutes."""
    now = timezone.now()
    recent = study.jobs.filter(finished_at__gt=now - RECENT, kind__in=MODEL_WORK, state=Job.State.DONE)
    rows = recent.values_list("kind").annotate(Sum("weight"), Min("started_at"))
    return {KINDS[kind].label: weight / max((now - began).total_seconds(), 1) for kind, weight, began in rows}


def _time_left(step: job_status.Step, pace: float | None) -> str:
    if not pace or step.finished == step.total:
        return ""
    minutes = round((step.total - step.finished) / pace / 60)
    if minutes < 90:
        return f"about {counted(minutes, 'minute')} left" if minutes else "under a minute left"
    return f"about {counted(round(minutes / 60), 'hour')} left"
