"""Handing a researcher's request to a job, with the files that go in and come out."""

import re
import shutil
import time
from collections.abc import Mapping
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from typing import Any

from django.conf import settings
from django.contrib.auth.models import User
from django.core.files import File
from django.core.files.storage import default_storage
from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from study.actions import jobs
from study.models import Job, JobRequest, Study

LIFE = timedelta(days=1)
UPLOAD_TIME = timedelta(hours=1)  # A request has no job until its files are stored, or once its study is deleted.
SECOND_STEPS = {"match-images": ["store-images"], "match-photos": ["store-photos"], "read-prompts": ["store-prompts"]}


def start(
    user: User | None,
    kind: str,
    study: Study | None = None,
    uploads: Mapping[str, File] | None = None,
    **arguments: Any,
) -> JobRequest:
    """The job finds each upload under `arguments["uploads"]`. Storing them is slow: call this outside a transaction."""
    kinds = [kind, *SECOND_STEPS.get(kind, ())]
    refused = Q(job__state=Job.State.FAILED) | Q(job__state=Job.State.DONE, job__result__refused=True)
    for superseded in JobRequest.objects.filter(refused, user=user, job__kind__in=kinds, job__study=study):
        discard(superseded)
    job_request = JobRequest.objects.create(user=user)
    stored = {role: keep(job_request, role, file) for role, file in (uploads or {}).items()}
    with transaction.atomic():
        job_request.job = jobs.enqueue(kind, study=study, arguments=arguments | {"uploads": stored})
        job_request.save(update_fields=["job"])
    return job_request


def keep(job_request: JobRequest, role: str, file: File) -> str:
    """Store a file under its own name, which readers quote and go by, and return its name in the storage."""
    name = re.sub(r"[^\w .,+&()@=-]", "_", Path(file.name or "").name).strip(". ") or "file"
    path = f"{job_request.folder}/{role}/{name.encode()[-200:].decode(errors='ignore')}"
    job_request.files = sorted({*job_request.files, path})
    job_request.save(update_fields=["files"])  # First, so that a crash leaves no file that nothing knows of.
    return default_storage.save(path, file)


@transaction.atomic
def proceed(job_request: JobRequest, kind: str, **more: Any) -> None:
    """Follow an ended job with the next one. Of two clicks on the same button, only one does."""
    assert job_request.job
    if Job.objects.filter(pk=job_request.job.pk).exclude(state__in=Job.UNFINISHED).delete()[0]:
        following = jobs.enqueue(kind, study=job_request.job.study, arguments=job_request.job.arguments | more)
        JobRequest.objects.filter(pk=job_request.pk).update(job=following, doing="", created_at=timezone.now())


def show_progress(job_request: JobRequest, doing: str, share: float) -> None:
    assert job_request.job
    JobRequest.objects.filter(pk=job_request.pk).update(doing=doing[:200])
    jobs.report_progress(job_request.job, share)


def discard(job_request: JobRequest) -> None:
    """Stop its job and remove its files, with any that a crash left half written."""
    if job_request.job_id:
        jobs.forget(job_request.job_id)
    folders = sorted({name.rpartition("/")[0] for name in job_request.files})
    for folder in [*folders, job_request.folder] if folders else []:
        with suppress(FileNotFoundError):
            for name in default_storage.listdir(folder)[1]:
                default_storage.delete(f"{folder}/{name}")
            default_storage.delete(folder)
    job_request.delete()


def sweep() -> None:
    """Remove old requests with their files, and what an interrupted upload or job left on the disk."""
    now = timezone.now()
    old = Q(job__finished_at__lt=now - LIFE) | Q(job=None, created_at__lt=now - UPLOAD_TIME)
    for job_request in JobRequest.objects.filter(old):
        discard(job_request)
    for path in Path(str(settings.FILE_UPLOAD_TEMP_DIR)).iterdir():
        if path.stat().st_mtime < time.time() - LIFE.total_seconds():
            shutil.rmtree(path) if path.is_dir() else path.unlink()
