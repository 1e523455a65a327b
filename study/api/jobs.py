"""Work that takes too long for a request. The console's jobs do it, and the caller asks how far they have come."""

from typing import Any, Literal

from django.core.files.storage import default_storage
from django.http import FileResponse, Http404
from django.shortcuts import get_object_or_404
from ninja import Router, Status
from ninja.errors import HttpError
from pydantic import BaseModel, Field

from study.actions import job_requests
from study.api.callers import Request
from study.api.errors import for_caller
from study.api.schemas import JSON, answers
from study.common.actor import Via
from study.config.job_kinds import KINDS
from study.models import Job, JobRequest, Study
from study.server import access, guards
from study.workers import in_process

router = Router(tags=["Jobs"])

FILE = {"responses": {200: {"description": "The file", "content": {"application/octet-stream": {}}}}}


class JobInfo(BaseModel):
    key: str
    state: Literal["queued", "running", "done", "failed", "cancelled"]
    doing: str
    progress: float = Field(description="From 0 to 1.")
    error: str
    notes: list[str] = Field(description="Sentences on what it did, or left out.")
    file: str | None = Field(description="The name of the file that it made, which /jobs/{key}/file gives.")


def start(request: Request, kind: str, study: Study | None, **arguments: Any) -> Status[JSON]:
    """The same request gets the same job until that has ended, and then takes its place."""
    user, arguments = request.auth.user, arguments | {"via": Via.API.value}
    for earlier in JobRequest.objects.filter(user=user, job__kind=kind, job__study=study).select_related("job"):
        assert earlier.job
        if earlier.job.arguments == arguments | {"uploads": {}}:
            if earlier.job.state in Job.UNFINISHED:
                return Status(202, _describe(request, earlier))
            job_requests.discard(earlier)
    return Status(202, _describe(request, job_requests.start(user, kind, study, **arguments)))


def _describe(request: Request, found: JobRequest) -> JSON:
    job = found.job
    assert job
    if found.user_id is None:
        in_process.run_light(job)
    result = job.result or {}
    return {
        "key": found.key,
        "state": job.state,
        "doing": found.doing or KINDS[job.kind].label,
        "progress": 1 if job.state == Job.State.DONE else job.progress,
        "error": for_caller(request, job.error),
        "notes": [*filter(None, [result.get("message")]), *result.get("notes", [])],
        "file": result.get("name"),
    }


def _find(request: Request, key: str) -> JobRequest:
    user = request.auth.user
    if user:
        access.job_request(user, key)
    return get_object_or_404(JobRequest, user=user, key=key, job__arguments__via=Via.API.value)


@router.get("/jobs/{key}", response=answers(JobInfo))
def get_job(request: Request, key: str) -> Any:
    """A job and its file are kept for a day."""
    return _describe(request, _find(request, key))


@router.delete("/jobs/{key}", response=answers(None, 204))
def discard_job(request: Request, key: str) -> Any:
    """Stops the job, or deletes the file that it made."""
    job_requests.discard(_find(request, key))
    return Status(204, None)


@router.get("/jobs/{key}/file", response=answers(None), openapi_extra=FILE)
def get_file(request: Request, key: str) -> Any:
    job = _find(request, key).job
    if not (job and job.result and "file" in job.result):
        raise HttpError(404, "This job has made no file, or not yet.")
    if guards.is_outdated(job):
        raise HttpError(409, "Votes or images have been withdrawn since this file was made. Ask for a new export.")
    try:
        file = default_storage.open(job.result["file"])
    except FileNotFoundError:
        raise Http404 from None
    response = FileResponse(
        file, as_attachment=True, filename=job.result["name"], content_type="application/octet-stream"
    )
    response.block_size = 2**20
    return response
