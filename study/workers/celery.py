"""The Celery worker. A message carries nothing: it wakes a worker, which then takes a batch from the database.

So a message that is lost, doubled or delivered late does no harm, and idle workers send their own when work waits.
"""

import logging
import threading
import warnings
from typing import Any

from celery import Celery, signals
from celery.exceptions import SecurityWarning
from django.conf import settings
from kombu.exceptions import OperationalError

from generation.devices import best_device
from generation.quiet import quieten
from study.actions import jobs
from study.errors import UserError
from study.models import Worker
from study.workers.runner import Runner, surviving

QUEUE = "diptych"

log = logging.getLogger(__name__)

# With none configured, the broker is embedded in the worker, which is then the only one to send messages.
app = Celery("diptych", broker=settings.BROKER_URL or "memory://", fixups=[])
app.conf.update(
    task_default_queue=QUEUE,
    task_ignore_result=True,
    # No limit. An acknowledgement that fails while Redis is away never frees its place, and the worker would stop
    # listening for good. Nothing is hoarded: a solo worker takes no messages while it is busy.
    worker_prefetch_multiplier=0,
    worker_enable_remote_control=False,
    worker_hijack_root_logger=False,
    worker_redirect_stdouts=False,
    broker_connection_retry_on_startup=True,
    broker_connection_max_retries=None,
    broker_channel_error_retry=True,
)
if settings.BROKER_URL.startswith("redis"):  # kombu sets no timeouts, and would wait for ever on a vanished server.
    app.conf.broker_transport_options = {"socket_timeout": 15, "socket_connect_timeout": 5, "socket_keepalive": True}


@app.task(name="diptych.work")
def work() -> None:
    with surviving("A batch of jobs"):
        if app.runner.run_batch():
            wake()


def wake() -> None:
    try:
        work.apply_async(retry=False)
    except OperationalError as error:
        log.warning("The broker is not available, so jobs will wait for it: %s", error)


def wake_all() -> None:
    """Tell the workers on the configured broker that there is work, or say that the broker cannot be reached."""
    try:
        with app.connection_for_write(connect_timeout=5) as connection:
            connection.ensure_connection(max_retries=0)
            for _ in Worker.objects.alive().filter(light=False):
                work.apply_async(connection=connection, retry=False)
    except (OperationalError, KeyError) as error:
        raise UserError(f"The broker at CELERY_BROKER_URL cannot be used: {error} The jobs stay queued.") from None


def run_worker() -> None:
    """Serve the queue in this process, one batch at a time, which is what a GPU wants."""
    app.runner = runner = Runner(light=False)

    def start(**_: Any) -> None:
        threading.Thread(target=runner.keep_alive, args=[wake], daemon=True).start()

    def stop(**_: Any) -> None:
        runner.close()

    signals.worker_ready.connect(start)
    signals.worker_shutting_down.connect(stop)
    quieten()
    warnings.simplefilter("ignore", SecurityWarning)  # About running as root, which pickled messages make unsafe.
    runner.device = str(best_device())
    options = ["--pool=solo", "--loglevel=ERROR", "--without-gossip", "--without-mingle", "--without-heartbeat"]
    try:
        app.worker_main(["--quiet", "worker", *options])
    finally:
        runner.close()
        jobs.retire(runner.name)
