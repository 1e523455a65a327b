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
from study.models import Job, Study, Task

LIFE = timedelta(days=1)
UPLOAD_TIME = timedelta(hours=1)  # A task has no job until its files are stored, or once its study is deleted.


def start(
    user: User, kind: str, study: Study | None = None, uploads: Mapping[str, File] | None = None, **arguments: Any
) -> Task:
    """The job finds each upload under `arguments["uploads"]`. Storing them is slow: call this outside a transaction."""
    for superseded in Task.objects.filter(user=user, job__kind=kind, job__study=study, job__state=Job.State.FAILED):
        discard(superseded)
    task = Task.objects.create(user=user)
    stored = {role: keep(task, role, file) for role, file in (uploads or {}).items()}
    with transaction.atomic():
        task.job = jobs.enqueue(kind, study=study, arguments=arguments | {"uploads": stored})
        task.save(update_fields=["job"])
    return task


def keep(task: Task, role: str, file: File) -> str:
    """Store a file under its own name, which readers quote and go by, and return its name in the storage."""
    name = re.sub(r"[^\w .,+&()@=-]", "_", Path(file.name or "").name).strip(". ") or "file"
    path = f"{task.folder}/{role}/{name.encode()[-200:].decode(errors='ignore')}"
    task.files = sorted({*task.files, path})
    task.save(update_fields=["files"])  # First, so that a crash leaves no file that nothing knows of.
    return default_storage.save(path, file)


@transaction.atomic
def proceed(task: Task, kind: str, **more: Any) -> None:
    """Follow an ended job with the next one. Of two clicks on the same button, only one does."""
    assert task.job
    if Job.objects.filter(pk=task.job.pk).exclude(state__in=Job.UNFINISHED).delete()[0]:
        following = jobs.enqueue(kind, study=task.job.study, arguments=task.job.arguments | more)
        Task.objects.filter(pk=task.pk).update(job=following, doing="", created_at=timezone.now())


def report(task: Task, doing: str, share: float) -> None:
    assert task.job
    Task.objects.filter(pk=task.pk).update(doing=doing[:200])
    jobs.report_progress(task.job, share)


def discard(task: Task) -> None:
    """Stop its job and remove its files, with any that a crash left half written."""
    if task.job_id:
        jobs.forget(task.job_id)
    for folder in [*{name.rpartition("/")[0] for name in task.files}, task.folder] if task.files else []:
        with suppress(FileNotFoundError):
            for name in default_storage.listdir(folder)[1]:
                default_storage.delete(f"{folder}/{name}")
            default_storage.delete(folder)
    task.delete()


def sweep() -> None:
    """Remove old tasks with their files, and what an interrupted upload or chore left on the disk."""
    now = timezone.now()
    old = Q(job__finished_at__lt=now - LIFE) | Q(job=None, created_at__lt=now - UPLOAD_TIME)
    for task in Task.objects.filter(old):
        discard(task)
    for path in Path(str(settings.FILE_UPLOAD_TEMP_DIR)).iterdir():
        if path.stat().st_mtime < time.time() - LIFE.total_seconds():
            shutil.rmtree(path) if path.is_dir() else path.unlink()
