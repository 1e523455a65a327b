"""Waiting for a job, looking over what it found, and fetching what it made."""

from collections.abc import Callable
from typing import Any

from django.contrib import messages
from django.contrib.auth.models import User
from django.core.files.storage import default_storage
from django.db.models import QuerySet
from django.http import FileResponse, Http404, HttpResponse, HttpResponseBase
from django.shortcuts import redirect

from study.actions import job_requests
from study.config.job_kinds import KINDS
from study.console import job_pages
from study.console.pages import Request, go, page, row_id, show, study_page
from study.console.views import uploads
from study.models import Job, JobRequest, Prompt, Role, Study, Worker
from study.publish import exports
from study.server import access
from study.server.advice import for_console
from study.server.guards import is_outdated

MOST_TWINS = 1000
NEXT_PAGES = {"plan": "generation", "remove-method": "methods", "import-votes": "earlier_votes"}
DOWNLOADS = ("export-study", "export-pool")


def unattended(user: User, study: Study | None) -> QuerySet[JobRequest]:
    """The user's requests that are running, have failed or wait for an answer. Finished ones need no attention."""
    mine = JobRequest.objects.filter(user=user, job__isnull=False, job__study=study).select_related("job")
    waiting = ("read-prompts", "match-images", "match-photos", "find-duplicates")
    return (mine.exclude(job__state=Job.State.DONE) | mine.filter(job__kind__in=waiting)).order_by("-id")[:10]


@page
def detail(request: Request, key: str) -> HttpResponse:
    if not JobRequest.objects.filter(key=key, job__isnull=False).exists():
        return job_pages.after_the_end(request, key)
    going_on = request.method == "POST" and "discard" not in request.POST
    found, job = access.job_request(request.user, key, to_continue=going_on)
    if job.study:
        request.study, request.role = access.study(request.user, job.study.slug, Role.VIEWER)
    if "discard" in request.POST:
        job_requests.discard(found)
        return go("study", job.study.slug) if job.study else go("index")
    if going_on:
        _require_pool_editor(request, job)
    if job.state == Job.State.DONE:
        return OUTCOMES.get(job.kind, _move_on)(request, found, job)
    if going_on and job.state == Job.State.FAILED:
        if "doomed" in job.arguments:  # The right to delete may have gone since it was asked for.
            raise Http404
        job_requests.proceed(found, job.kind)
        return redirect(found)
    alone = not Worker.objects.alive().filter(light=job.light).exists()
    context = {"busy": job.state in Job.UNFINISHED, "alone": alone, "form_address": job_pages.form_of(job)}
    return _show(request, "job", found, KINDS[job.kind].label, **context)


def _require_pool_editor(request: Request, job: Job) -> None:
    if job.kind in ("read-prompts", "store-prompts", "match-photos", "store-photos"):
        for pool in access.pools(request.user).filter(id__in=job.arguments.get("pools", [])):
            access.require_pool_editor(request.user, pool)


def _show(request: Request, template: str, job_request: JobRequest, title: str, **context: Any) -> HttpResponse:
    assert job_request.job
    return show(
        request, template, title, job_request=job_request, job=job_request.job, found=job_request.job.result, **context
    )


def _move_on(request: Request, job_request: JobRequest, job: Job) -> HttpResponse:
    """The work is saved, so the request is no longer needed. A poll is told to reload, and so does not use it up."""
    result = job.result or {}
    if "X-Poll" in request.headers:
        return HttpResponse()
    if "message" in result:
        messages.success(request, for_console(result["message"]))
    response = _see_result(job, result)
    job_pages.remember_destination(request, job_request.key, response["Location"])
    job_requests.discard(job_request)
    return response


def _see_result(job: Job, result: dict[str, Any]) -> HttpResponse:
    if "study" in result:
        return go(NEXT_PAGES.get(job.kind, "study"), result["study"])
    if "pool" in result:
        return go("pool", result["pool"])
    return go("pools" if job.kind == "delete-pool" else "index")


def _prompts_read(request: Request, job_request: JobRequest, job: Job) -> HttpResponse:
    assert job.result
    if request.method != "POST":
        return _show(request, "read_prompts", job_request, "Check the prompts")
    if "columns" not in job.result:
        job_requests.proceed(job_request, "store-prompts")
    elif request.POST.get("column") in job.result["columns"]:
        job_requests.proceed(job_request, "read-prompts", column=request.POST["column"])
    return redirect(job_request)


def _duplicates_found(request: Request, job_request: JobRequest, job: Job) -> HttpResponse:
    assert job.result
    if request.method == "POST":
        job_requests.proceed(job_request, "merge-pools", without=[row_id(pk) for pk in request.POST.getlist("without")])
        return redirect(job_request)
    twins = job.result["twins"][:MOST_TWINS]
    prompts = Prompt.objects.select_related("pool").filter(id__in=[pk for twin in twins for pk in twin[:2]])
    by_id = {prompt.pk: prompt for prompt in prompts}
    rows = [(by_id[a], by_id[b], similarity) for a, b, similarity in twins if a in by_id and b in by_id]
    return _show(
        request, "duplicates", job_request, "Near-duplicates", rows=rows, more=len(job.result["twins"]) - len(twins)
    )


def _made(request: Request, job_request: JobRequest, job: Job) -> HttpResponse:
    return _show(request, "download", job_request, "Download", tab="downloads", outdated=is_outdated(job))


OUTCOMES: dict[str, Callable[[Request, JobRequest, Job], HttpResponse]] = {
    "read-prompts": _prompts_read,
    "match-images": uploads.matched,
    "match-photos": uploads.photos_matched,
    "find-duplicates": _duplicates_found,
    "preview-study": lambda request, job_request, job: _show(request, "preview", job_request, "Preview"),
    "explain": lambda request, job_request, job: _show(
        request, "explained", job_request, "How methods parse it", tab="gallery"
    ),
    **dict.fromkeys(DOWNLOADS, _made),
}


@page
def file(request: Request, key: str) -> HttpResponseBase:
    if not JobRequest.objects.filter(key=key, job__isnull=False).exists():
        return job_pages.after_the_end(request, key)
    found, job = access.job_request(request.user, key)
    if job.kind not in DOWNLOADS or job.state != Job.State.DONE or not job.result:
        raise Http404
    if is_outdated(job):
        return redirect(found)
    try:
        response = FileResponse(
            default_storage.open(job.result["file"]), as_attachment=True, filename=job.result["name"]
        )
    except FileNotFoundError:
        raise Http404 from None
    response.block_size = 2**20
    return response


@study_page(change=Role.VIEWER)
def downloads(request: Request, study: Study) -> HttpResponse:
    if request.method == "POST":
        what = request.POST.get("what", "")
        if what not in ("report", "payments", *exports.FORMATS):
            raise Http404
        access.study(request.user, study.slug, access.role_to_download(what))
        criterion = request.POST.get(f"criterion-{what}")
        if criterion is not None and criterion not in study.rules.criteria:
            raise Http404
        for earlier in _made_for(request.user, study).filter(job__arguments__what=what):
            job_requests.discard(earlier)  # One of each kind at a time, so that repeated clicks cannot fill the disk.
        return redirect(job_requests.start(request.user, "export-study", study, what=what, criterion=criterion))
    formats = {name: format.summary.replace("`", "") for name, format in exports.FORMATS.items()}
    made = _made_for(request.user, study).filter(job__state=Job.State.DONE).select_related("job").order_by("-id")
    by_one = [name for name, each in exports.FORMATS.items() if each.one_criterion and len(study.rules.criteria) > 1]
    return show(request, "downloads", "Downloads", tab="downloads", formats=formats, made=made, by_one=by_one)


def _made_for(user: User, study: Study) -> QuerySet[JobRequest]:
    return JobRequest.objects.filter(user=user, job__study=study, job__kind="export-study")
