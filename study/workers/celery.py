"""The Celery worker, with a named task for each queue. A message asks for the next batch of one study's jobs.

The worker that gets it leases the batch in the database, does it, and sends the message for the one after. So a
message that is lost, doubled or delivered late does no harm, and idle workers send their own when work waits.
"""

import logging
import os
import socket
import threading
import warnings
from collections.abc import Collection
from functools import partial
from typing import Any

from celery import Celery, signals
from celery.exceptions import SecurityWarning
from django.conf import settings
from kombu.exceptions import OperationalError

from study.actions import jobs
from study.config.job_kinds import DRAW, KINDS, LIGHT, MODEL_QUEUES, QUEUES, SCORE
from study.errors import UserError
from study.models import Job, Study, Worker
from study.queries.job_status import on_queues
from study.workers.runner import Runner, surviving

log = logging.getLogger(__name__)

# With none configured, the broker is embedded in the worker, which is then the only one to send messages.
app = Celery("diptych", broker=settings.BROKER_URL or "memory://", fixups=[])
app.conf.update(
    task_routes={f"diptych.{queue}": {"queue": queue} for queue in QUEUES},
    task_ignore_result=True,
    # No limit, so that a lost acknowledgement cannot stop a worker from listening. Nothing is hoarded: a solo worker
    # takes no messages while it is busy.
    worker_prefetch_multiplier=0,
    worker_enable_remote_control=bool(settings.BROKER_URL),
    worker_send_task_events=bool(settings.BROKER_URL),
    worker_hijack_root_logger=False,
    worker_redirect_stdouts=False,
    broker_connection_retry_on_startup=True,
    broker_connection_max_retries=None,
    broker_channel_error_retry=True,
)
if settings.BROKER_URL.startswith("redis"):  # kombu sets no timeouts, and would wait for ever on a vanished server.
    app.conf.broker_transport_options = {
        "socket_timeout": 15,
        "socket_connect_timeout": 5,
        "socket_keepalive": True,
        # No message needs to come back, and kombu crashes the worker if it puts one back while Redis is away.
        "ack_emulation": False,
    }
elif not settings.BROKER_URL:
    app.conf.broker_transport_options = {"polling_interval": 0.05}

_runners: dict[str, Runner] = {}  # This process's, by queue.


@app.task(name=f"diptych.{DRAW}")
def draw(study: str | None) -> dict[str, Any] | None:
    return _work(DRAW, study)


@app.task(name=f"diptych.{SCORE}")
def score(study: str | None) -> dict[str, Any] | None:
    return _work(SCORE, study)


@app.task(name=f"diptych.{LIGHT}")
def light(study: str | None) -> dict[str, Any] | None:
    return _work(LIGHT, study)


TASKS = {DRAW: draw, SCORE: score, LIGHT: light}


def _work(queue: str, slug: str | None) -> dict[str, Any] | None:
    """What was done, for Celery's monitors. A worker changes its model only when the one that it holds has no work."""
    runner, batch = _runners[queue], []
    with surviving("A batch of jobs"):
        job = runner.next_job()
        if job and KINDS[job.kind].queue == queue:
            batch = runner.run_batch(Study.objects.filter(slug=slug).first(), queue)
        ask_for_more(runner)
    return {"kind": batch[0].kind, "jobs": len(batch), "images": sum(job.weight for job in batch)} if batch else None


def ask_for_more(runner: Runner) -> None:
    job = runner.next_job()
    if job is None:
        return
    try:
        _send(job)
    except OperationalError as error:
        log.warning("The broker is not available, so jobs will wait for it: %s", error)


def wake_all() -> None:
    """Tell the workers on the configured broker that there is work, or say that the broker cannot be reached."""
    try:
        with app.connection_for_write(connect_timeout=5) as connection:
            connection.ensure_connection(max_retries=0)
            for worker in Worker.objects.alive().filter(light=False):
                job = jobs.first_of(jobs.ready(False).filter(on_queues(worker.queues)))
                if job:
                    _send(job, connection=connection)
    except (OperationalError, KeyError) as error:
        raise UserError(f"The broker at CELERY_BROKER_URL cannot be used: {error} The jobs stay queued.") from None


def _send(job: Job, **options: Any) -> None:
    TASKS[KINDS[job.kind].queue].apply_async([job.study.slug if job.study else None], retry=False, **options)


def runners_for(queues: Collection[str], peers: int = 1) -> list[Runner]:
    """Jobs that need a model have one runner, whichever their queue, so that they take turns on the device."""
    heavy = [queue for queue in MODEL_QUEUES if queue in queues]
    runners = [Runner(light=False, queues=heavy, peers=peers)] if heavy else []
    return [*runners, Runner(light=True, suffix="/light")] if LIGHT in queues else runners


def run_worker(runners: list[Runner]) -> None:
    """Serve their queues in this process, one batch at a time, which is what a GPU wants."""
    _runners.update({queue: runner for runner in runners for queue in runner.queues})

    def start(**_: Any) -> None:
        for runner in runners:
            threading.Thread(target=runner.keep_alive, args=[partial(ask_for_more, runner)], daemon=True).start()

    def stop(**_: Any) -> None:
        for runner in runners:
            runner.close()

    signals.worker_ready.connect(start)
    signals.worker_shutting_down.connect(stop)
    warnings.simplefilter("ignore", SecurityWarning)  # About running as root, which pickled messages make unsafe.
    options = ["--pool=solo", "--loglevel=ERROR", "--without-gossip", "--without-mingle"]
    options += [f"--queues={','.join(_runners)}", f"--hostname=diptych-{os.getpid()}@{socket.gethostname()}"]
    if not settings.BROKER_URL:
        options.append("--without-heartbeat")
    try:
        app.worker_main(["--quiet", "worker", *options])
    finally:
        stop()
        for runner in runners:
            runner.state.release()
            jobs.retire(runner.name)
