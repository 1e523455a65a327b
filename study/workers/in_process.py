"""Jobs for a program that has opened the local home, where no server and no background process need run."""

import secrets
import threading

from django.db import connection

from study.actions import deck, job_requests, jobs
from study.errors import UserError
from study.models import Job, Study
from study.workers.runner import Runner
from study.workers.supervisor import Supervisor

_supervisor, _turn = Supervisor(), threading.Lock()
_busy: set[int] = set()  # The studies that had unfinished jobs when they were last tended.


def run_light(job: Job) -> None:
    """See a light job through, unless another process has taken it, and read it again."""
    if job.state not in Job.UNFINISHED:
        return
    job_requests.sweep()
    runner = Runner(light=True, suffix=f"/{secrets.token_hex(3)}")
    heartbeat = threading.Thread(target=_keep_alive, args=[runner], daemon=True)
    heartbeat.start()
    try:
        while Job.objects.filter(pk=job.pk, state=Job.State.QUEUED).exists() and runner.run_batch(job.study):
            pass
    finally:
        runner.close()
        heartbeat.join()
        jobs.retire(runner.name)
    job.refresh_from_db()


def _keep_alive(runner: Runner) -> None:
    try:
        runner.keep_alive()
    finally:
        connection.close()


def tend(study: Study, busy: bool) -> None:
    """Keep workers running while jobs need a model. They end with the jobs, or with this process."""
    with _turn:
        try:
            _supervisor.tend()
        except UserError as error:
            jobs.fail_queued(str(error))
        if busy:
            _busy.add(study.pk)
        elif study.pk in _busy:
            _busy.remove(study.pk)
            deck.refresh(study)  # Its worker may have been stopped before it came to that.
