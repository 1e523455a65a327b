"""What a task's job has to work with."""

import shutil
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.files import File
from django.core.files.storage import default_storage
from django.db import connection

from generation.contract import Cancelled
from study.actions import history, job_requests
from study.errors import UserError
from study.models import Job, Pool, Study, Task
from study.workers.state import Bench

REPORT_S = 0.5

Result = dict[str, Any]


class Errand:
    def __init__(self, job: Job, task: Task, bench: Bench, scratch: Path) -> None:
        self.job, self.task, self.user, self.arguments, self.scratch = job, task, task.user, job.arguments, scratch
        self._bench, self._reported_at = bench, time.monotonic()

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
        (path := self.scratch / role / Path(name).name).parent.mkdir(exist_ok=True)
        with default_storage.open(name) as remote, path.open("wb") as local:
            shutil.copyfileobj(remote, local)
        return path

    def offer(self, path: Path) -> Result:
        """Keep a finished file for the researcher to download."""
        with path.open("rb") as file:
            return {
                "file": job_requests.keep(self.task, "out", File(file)),
                "name": path.name,
                "size": path.stat().st_size,
            }

    def changed(self, text: str, subject: Study | Pool) -> Result:
        """Log what was done, and send the researcher on to it. If they have cancelled, undo the open transaction."""
        if connection.in_atomic_block and not Task.objects.filter(job=self.job).exists():
            raise Cancelled
        history.record(self.user, text, subject)
        return {
            "message": f"{text}.",
            **({"study": subject.slug} if isinstance(subject, Study) else {"pool": subject.pk}),
        }

    def progress(self, doing: str, done: int, total: int) -> None:
        self._bench.check_stop()
        if time.monotonic() - self._reported_at > REPORT_S:
            self._reported_at = time.monotonic()
            job_requests.report(self.task, doing, done / max(total, 1))


def errand(work: Callable[[Errand], Result]) -> Callable[[list[Job], Bench], None]:
    """Make a job handler of a function that sees to one task."""

    @wraps(work)
    def handler(jobs: list[Job], bench: Bench) -> None:
        for job in jobs:
            if (task := Task.objects.filter(job=job).first()) is None:
                raise Cancelled
            with tempfile.TemporaryDirectory(dir=settings.FILE_UPLOAD_TEMP_DIR) as scratch:
                job.result = work(Errand(job, task, bench, Path(scratch)))

    return handler
