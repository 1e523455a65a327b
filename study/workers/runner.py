"""Taking a batch of jobs from the database and seeing it through, for Celery workers and for light jobs alike."""

import errno
import logging
import os
import socket
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from importlib.util import find_spec
from pkgutil import resolve_name

from django.db import InterfaceError, OperationalError, close_old_connections
from django.db.models import Q

from analysis.errors import InputError
from generation.contract import Cancelled, GenerationError, ModelUnavailable
from study.actions import deck
from study.actions import jobs as actions
from study.config.job_kinds import COMMAND_LANE, ENDPOINT_LANE, KINDS, LIGHT, MODEL_QUEUES
from study.errors import UserError
from study.media import storage
from study.models import Job, Study, Worker
from study.queries.job_status import OUTSIDE_WORK, in_study, on_queues
from study.workers.state import WorkerState

BEAT_S = 2
DISK_FULL = "The disk is full. Work goes on by itself once there is room."

log = logging.getLogger(__name__)


def can_run_models() -> bool:
    return all(find_spec(module) for module in ("torch", "diffusers", "transformers"))


def worker_name(pid: int) -> str:
    return f"{socket.gethostname()[:80]}:{pid}"


@contextmanager
def surviving(what: str) -> Iterator[None]:
    """One round of a loop that must outlast a database or broker that is away for a while."""
    try:
        yield
    except UserError:
        raise
    except Exception as error:
        log.warning("%s failed and will be tried again: %s", what, error, exc_info=not _is_outage(error))
    close_old_connections()


class Runner:
    def __init__(
        self, *, light: bool, lane: str = "", suffix: str = "", queues: Sequence[str] = MODEL_QUEUES, peers: int = 1
    ) -> None:
        self.name = worker_name(os.getpid()) + suffix
        self.light, self.lane, self.queues, self._peers = light, lane, [LIGHT] if light else list(queues), peers
        self._own = on_queues(self.queues) & (Q(lane=lane) if lane else Q())
        if not light and not can_run_models():
            self._own &= OUTSIDE_WORK
        self.state = WorkerState()
        self.closing = threading.Event()
        self._last: Job | None = None
        self._busy = False
        self._turn = threading.Lock()  # A heartbeat must not fall between a claim and `_busy`.
        actions.retire(self.name, crashed=True)  # A restarted container has the name of the worker that died in it.

    def next_job(self) -> Job | None:
        """The job that its next batch would begin with."""
        return (
            None if self.closing.is_set() else actions.first_of(actions.ready(self.light).filter(self._own), self._last)
        )

    def run_batch(self, study: Study | None = None, queue: str = "") -> list[Job]:
        """Do one batch, if any is ready, and return it. It is of this study and queue, where they are given."""
        only = self._own & (Q(in_study(study.pk)) if study else Q()) & (on_queues([queue]) if queue else Q())
        with self._turn:
            batch = [] if self.closing.is_set() else actions.claim(self.name, self.light, self._last, only, self._peers)
            if not batch:
                return []
            self.state.stop.clear()
            self._busy, self._last = True, batch[0]
        try:
            self._attempt(batch)
            deck.refresh_if_last(batch[0])
        except Cancelled:
            actions.hand_back(self.name)
        except OSError as error:
            reason = _storage_trouble(error)
            if not reason:
                raise
            actions.hand_back(self.name, reason, timedelta(seconds=5))
        finally:
            self._busy = False
        return batch

    def keep_alive(self, when_idle: Callable[[], None] | None = None) -> None:
        """Renew leases, notice cancellation and pick up after dead workers, until closing. Run it in a thread."""
        while True:
            with surviving("The heartbeat"):
                with self._turn:
                    if not self._busy:
                        actions.hand_back(self.name)  # Whatever a database outage kept us from finishing.
                    if not self._beat() and self._busy:
                        self.state.stop.set()
                actions.reclaim_abandoned()
                if when_idle and not self._busy:
                    when_idle()
            if self.closing.wait(BEAT_S):
                return

    def close(self) -> None:
        self.closing.set()
        self.state.stop.set()

    def _beat(self) -> int:
        return actions.heartbeat(self.name, self.light, self.state.device, self.queues)

    def _find_device(self, job: Job) -> None:
        """Only when a job needs it, since importing torch takes seconds. It is put on record before the work begins."""
        outside = job.lane.startswith((COMMAND_LANE, ENDPOINT_LANE))
        if not self.light and not outside and self.state.device == Worker.NO_DEVICE:
            self.state.find_device()
            if Worker.objects.filter(name=self.name).exists():
                self._beat()

    def _attempt(self, batch: list[Job]) -> None:
        try:
            self._find_device(batch[0])
            resolve_name(KINDS[batch[0].kind].handler)(batch, self.state)
        except Exception as error:
            if isinstance(error, Cancelled) or _is_outage(error) or _storage_trouble(error):
                raise
            self._blame(batch, error)
        else:
            actions.finish(self.name, batch)

    def _blame(self, batch: list[Job], error: Exception) -> None:
        """Find the jobs that are at fault by splitting the batch. Handlers skip what is done already."""
        if isinstance(error, ModelUnavailable):
            parts = [[job for job in batch if job.method_id == method] for method in {job.method_id for job in batch}]
        else:
            parts = [half for half in (batch[: len(batch) // 2], batch[len(batch) // 2 :]) if half]
        if len(parts) > 1:
            for part in parts:
                self._attempt(part)
            return
        expected = isinstance(error, GenerationError | UserError | InputError)
        if not expected:
            log.error("A %s job failed.", batch[0].kind, exc_info=error)
        reason = (str(error) if expected else f"{type(error).__name__}: {error}").replace("\0", "")
        actions.finish(self.name, batch, reason)
        if isinstance(error, ModelUnavailable):
            actions.fail_like(batch[0], reason)


def _storage_trouble(error: Exception) -> str:
    if isinstance(error, storage.Unavailable):
        return f"{error.strerror}. Work goes on by itself once it can."
    return DISK_FULL if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT) else ""


def _is_outage(error: Exception) -> bool:
    return isinstance(error, OperationalError | InterfaceError)
