"""What the job of a request from the console has to work with."""

import shutil
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from pathlib import Path
from typing import Any

from django.conf import settings
from django.contrib.auth.models import User
from django.core.files import File
from django.core.files.storage import default_storage
from django.db import connection

from generation.contract import Cancelled
from study.actions import job_requests
from study.common.actor import Actor, Via, acting
from study.errors import UserError
from study.models import Job, JobRequest, Pool, Study
from study.workers.state import WorkerState

REPORT_S = 0.5

Result = dict[str, Any]


class RunningRequest:
    def __init__(self, job: Job, job_request: JobRequest, state: WorkerState, scratch: Path) -> None:
        self.job, self.job_request, self.scratch = job, job_request, scratch
        self.arguments = job.arguments
        self._state, self._reported_at = state, time.monotonic()

    @property
    def user(self) -> User:
        """Only the client of a local home asks without one, and for no job that needs to know."""
        assert self.job_request.user
        return self.job_request.user

    @property
    def study(self) -> Study:
        assert self.job.study
        return self.job.study

    @property
    def pools(self) -> list[Pool]:
        found = Pool.objects.in_bulk(self.arguments["pools"])
        if len(found) < len(self.arguments["pools"]):
            raise UserError("The pool has been deleted meanwhile.")
        return [found[pk] for pk in self.arguments["pools"]]

    def upload(self, role: str) -> Path:
        """An uploaded file on this machine's disk."""
        name = self.arguments["uploads"][role]
        with suppress(NotImplementedError):
            return Path(default_storage.path(name))
        path = self.scratch / role / Path(name).name
        path.parent.mkdir(exist_ok=True)
        with default_storage.open(name) as remote, path.open("wb") as local:
            shutil.copyfileobj(remote, local)
        return path

    def offer(self, path: Path) -> Result:
        """Keep a finished file for the researcher to download."""
        with path.open("rb") as file:
            return {
                "file": job_requests.keep(self.job_request, "out", File(file)),
                "name": path.name,
                "size": path.stat().st_size,
            }

    def done(self, text: str, subject: Study | Pool) -> Result:
        """Say what was done, and send the researcher on to it. If they have cancelled, undo the open transaction."""
        if connection.in_atomic_block and not JobRequest.objects.filter(job=self.job).exists():
            raise Cancelled
        return {
            "message": f"{text}.",
            **({"study": subject.slug} if isinstance(subject, Study) else {"pool": subject.pk}),
        }

    def progress(self, doing: str, done: int, total: int) -> None:
        self._state.check_stop()
        if time.monotonic() - self._reported_at > REPORT_S:
            self._reported_at = time.monotonic()
            job_requests.show_progress(self.job_request, doing, done / max(total, 1))


def handles_request(work: Callable[[RunningRequest], Result]) -> Callable[[list[Job], WorkerState], None]:
    """Make a job handler of a function that sees to one request."""

    @wraps(work)
    def handler(jobs: list[Job], state: WorkerState) -> None:
        for job in jobs:
            job_request = JobRequest.objects.filter(job=job).first()
            if job_request is None:
                raise Cancelled
            with tempfile.TemporaryDirectory(dir=settings.FILE_UPLOAD_TEMP_DIR) as scratch:
                run = RunningRequest(job, job_request, state, Path(scratch))
                with acting(Actor(Via(job.arguments.get("via", Via.CONSOLE)), job_request.user_id, run.progress)):
                    job.result = work(run)

    return handler
