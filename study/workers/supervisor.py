"""Seeing to it that queued jobs have a worker."""

import subprocess
from importlib.util import find_spec
from typing import Self

from django.conf import settings

from study.actions import jobs
from study.common import processes
from study.errors import UserError
from study.models import Job, Worker
from study.workers.runner import worker_name

NEEDS_EXTRA = "Generating and scoring need PyTorch. Install Diptych with its extra: pip install '.[generate]'"
FALSE_STARTS = 3


def can_run_models() -> bool:
    return all(find_spec(module) for module in ("torch", "diffusers", "transformers"))


def can_have_worker() -> bool:
    return bool(settings.BROKER_URL) or can_run_models()


def require_worker() -> None:
    """Refuse work that nothing could ever do."""
    if not can_have_worker():
        raise UserError(NEEDS_EXTRA)


class Supervisor:
    """With no broker configured, runs a worker of our own for as long as jobs wait. Call `tend` now and then."""

    def __init__(self) -> None:
        self._child: subprocess.Popen[bytes] | None = None
        self._false_starts = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stop(crashed=False)

    def tend(self) -> bool:
        """Returns whether there is a worker, ours or anyone's."""
        if self._child and self._child.poll() is not None:
            self._note_crash(self._child)
        if not Job.objects.filter(state__in=Job.UNFINISHED, light=False).exists():
            self._stop(crashed=False)  # That frees the GPU.
            return True
        if self._child or Worker.objects.alive().filter(light=False).exists():
            return True
        if not settings.BROKER_URL and can_run_models():
            self._child = processes.spawn("worker")
        return self._child is not None

    def _note_crash(self, child: subprocess.Popen[bytes]) -> None:
        started = Worker.objects.filter(name=worker_name(child.pid)).exists()
        self._false_starts = 0 if started else self._false_starts + 1
        self._stop(crashed=True)
        if self._false_starts >= FALSE_STARTS:
            self._false_starts = 0
            raise UserError(f"The worker does not start (exit status {child.returncode}). Try `diptych worker`.")

    def _stop(self, crashed: bool) -> None:
        child, self._child = self._child, None
        if child:
            processes.end(child)
            jobs.retire(worker_name(child.pid), crashed=crashed)
