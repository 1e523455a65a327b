"""Seeing to it that queued jobs have workers."""

import os
import subprocess
from contextlib import suppress
from functools import cached_property
from typing import Self

from django.conf import settings

from generation import gpus
from study.actions import jobs
from study.common import processes
from study.config.job_kinds import ENDPOINT_LANE, MODEL_QUEUES
from study.errors import UserError
from study.models import Job, Study, Worker
from study.queries.job_status import OUTSIDE_WORK, on_queues
from study.workers.runner import can_run_models, worker_name

NEEDS_EXTRA = "Generating and scoring need PyTorch. Install Diptych with its extra: pip install '.[generate]'"
FALSE_STARTS = 3
PAID_WAIT_S = 300


def can_have_worker(study: Study | None = None) -> bool:
    """For a study's unfinished jobs, or for any job at all."""
    if settings.BROKER_URL or can_run_models():
        return True
    return (
        study is not None
        and not study.jobs.filter(light=False, state__in=Job.UNFINISHED).exclude(OUTSIDE_WORK).exists()
    )


def require_worker(study: Study | None = None) -> None:
    """Refuse work that nothing could ever do."""
    if not can_have_worker(study):
        raise UserError(NEEDS_EXTRA)


class Supervisor:
    """Runs workers of our own for as long as jobs wait. Call `tend` now and then.

    It runs as many as `workers` says. Without that it runs one for each GPU, unless a broker is configured or other
    workers serve the waiting jobs.
    """

    def __init__(self, workers: int | None = None) -> None:
        self._wanted = workers
        self._children: dict[int, subprocess.Popen[bytes]] = {}  # By their place, which decides their GPU.
        self._false_starts = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self._await_paid_images()
        finally:
            self._stop_all()

    def tend(self) -> list[str]:
        """Returns the queues on which jobs wait with no worker, ours or anyone's."""
        for place, child in list(self._children.items()):
            if child.poll() is not None:
                self._note_crash(place)
        unfinished = Job.objects.filter(state__in=Job.UNFINISHED, light=False)
        if not unfinished.exists():
            self._stop_all()  # That frees the GPUs.
            return []
        served = {queue for queues in Worker.objects.alive().values_list("queues", flat=True) for queue in queues}
        unserved = [one for one in MODEL_QUEUES if one not in served and unfinished.filter(on_queues([one])).exists()]
        if self._wanted or self._children or (unserved and not settings.BROKER_URL):
            possible = unfinished if can_run_models() else unfinished.filter(OUTSIDE_WORK)
            self._start(possible[: self._size].count())
        return [] if self._children else unserved

    @cached_property
    def _gpus(self) -> list[str]:
        return gpus.visible()

    @property
    def _size(self) -> int:
        return self._wanted or len(self._gpus) or 1

    def _start(self, count: int) -> None:
        free = [place for place in range(self._size) if place not in self._children]
        for place in free[: max(count - len(self._children), 0)]:
            self._children[place] = processes.spawn("worker", f"--peers={count}", variables=self._variables(place))

    def _variables(self, place: int) -> dict[str, str]:
        variables = {"CUDA_VISIBLE_DEVICES": self._gpus[place % len(self._gpus)]} if self._gpus else {}
        if self._size > 1 and "OMP_NUM_THREADS" not in os.environ:
            from study.common.parallel import cores

            variables["OMP_NUM_THREADS"] = str(cores() // self._size or 1)  # Or each would take all the cores.
        return variables

    def _note_crash(self, place: int) -> None:
        child = self._children[place]
        started = Worker.objects.filter(name=worker_name(child.pid)).exists()
        self._false_starts = 0 if started else self._false_starts + 1
        self._stop(place, crashed=True)
        if self._false_starts >= FALSE_STARTS:
            self._false_starts = 0
            raise UserError(f"The worker does not start (exit status {child.returncode}). Try `diptych worker`.")

    def _await_paid_images(self) -> None:
        """A worker that is asked to stop first stores the images that an endpoint is already making."""
        paying = Job.objects.filter(state=Job.State.RUNNING, lane__startswith=ENDPOINT_LANE)
        for child in self._children.values():
            if paying.filter(worker=worker_name(child.pid)).exists():
                child.terminate()
                with suppress(subprocess.TimeoutExpired):
                    child.wait(PAID_WAIT_S)

    def _stop_all(self) -> None:
        for place in list(self._children):
            self._stop(place, crashed=False)

    def _stop(self, place: int, crashed: bool) -> None:
        child = self._children.pop(place)
        processes.end(child)
        jobs.retire(worker_name(child.pid), crashed=crashed)
