"""Doing the same thing to many files at once."""

import os
import signal
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor
from functools import cache, partial
from operator import length_hint
from typing import Any, TypeVar

from django.conf import settings

from study.common import processes
from study.common.progress import chunks
from study.errors import UserError

T = TypeVar("T")
R = TypeVar("R")

BATCH = 32
AHEAD = 12  # Batches for each process, so that it works on while the caller waits for the disk.
WORTH_A_PROCESS = 500  # Images.
THREADS_REACH = 4  # Pillow releases the interpreter's lock, so threads do as well as a few processes.
THREADS_PER_CORE = 2  # One works while the other waits for the disk or the bucket.


@cache
def cores() -> int:
    """Those that we may use, which in a container or a cluster's job are fewer than the machine has."""
    from loky import cpu_count

    return cpu_count()


def in_threads(function: Callable[[T], R], items: Iterable[T], *, batch: int = BATCH) -> Generator[R, None, None]:
    """Results in order, made only a few batches ahead of their use. Large items or results want a small `batch`."""
    threads = THREADS_PER_CORE * cores()
    batch = max(1, min(batch, length_hint(items, batch * threads) // threads))
    with ThreadPoolExecutor(threads) as pool:
        yield from _ahead(pool, lambda some: [function(item) for item in some], chunks(items, batch), 2 * threads)


def on_every_core(function: Callable[[T], R], items: Sequence[T]) -> Generator[R, None, None]:
    """`in_threads` for work with too much Python in it for one interpreter. It may use the storage, but no model."""
    count = min(cores(), len(items) // WORTH_A_PROCESS)
    if count < max(2, min(cores(), THREADS_REACH)):
        yield from in_threads(function, items)
        return
    from loky import ProcessPoolExecutor

    os.environ["PYTHONSAFEPATH"] = "1"  # As -P does in processes.spawn, for the interpreters that loky starts.
    try:
        with ProcessPoolExecutor(count, initializer=_begin, initargs=(os.getpid(), settings.STORAGES)) as pool:
            yield from _ahead(pool, partial(_in_process, function), chunks(items, BATCH), AHEAD * count)
    except BrokenExecutor:
        raise UserError("A process that was working on images died. The machine may be out of memory.") from None


def finish(work: Iterable[object]) -> None:
    """See through a map whose results are not needed."""
    deque(work, maxlen=0)


def _ahead(pool: Executor, work: Callable[[list[T]], list[R]], batches: Iterable[list[T]], most: int) -> Iterator[R]:
    """Executor.map would submit every batch at once, and keep every result until it is used."""
    waiting: deque[Future[list[R]]] = deque()
    try:
        for batch in batches:
            waiting.append(pool.submit(work, batch))
            if len(waiting) == most:
                yield from waiting.popleft().result()
        while waiting:
            yield from waiting.popleft().result()
    finally:
        for unwanted in waiting:
            unwanted.cancel()


def _begin(parent: int, storages: dict[str, Any]) -> None:
    import psutil

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent decides how Ctrl-C ends the work.
    processes.exit_with_parent(psutil.Process(parent).wait)
    settings.configure(STORAGES=storages)


def _in_process(function: Callable[[T], R], batch: list[T]) -> list[R]:
    with ThreadPoolExecutor(THREADS_PER_CORE) as pool:
        return list(pool.map(function, batch))
