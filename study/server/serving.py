"""Serving the site with Granian, beside the background process."""

import multiprocessing
import os
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from study.common import processes
from study.errors import UserError

THREADS, CONNECTIONS = 64, 8  # For each web process. Threads start only as they are needed.
MOST_WORKERS = 8
LOOPBACK = ("127.0.0.1", "::1", "localhost")


def claim_address(host: str, port: int) -> tuple[str, int]:
    """Check that we can listen there; port 0 picks a free one. Granian alone would share a port in use."""
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        with socket.create_server(address, family=family) as probe:
            return probe.getsockname()[:2]
    except OSError as error:
        reason = (error.strerror or str(error)).partition(" (")[0].lower()
        raise UserError(
            f"Cannot listen on {host}, port {port}: {reason}. Choose another with --port or --host."
        ) from None


def default_workers() -> int:
    """SQLite has one writer at a time, and only within one process can they queue fairly."""
    from study.common import parallel, sql

    return 1 if sql.is_embedded() else min(parallel.cores(), MOST_WORKERS)


def serve(host: str, port: int, workers: int | None, when_listening: Callable[[], None]) -> None:
    """Run until Ctrl-C or SIGTERM."""
    from granian import Granian
    from granian.constants import Interfaces
    from granian.log import LogLevels

    if host not in LOOPBACK and not os.environ.get("DIPTYCH_URL"):
        os.environ.setdefault("DIPTYCH_HOSTS", "*")  # A lab network, reached by whatever address this machine has.
    server = Granian(
        "diptych",
        address=host,
        port=port,
        interface=Interfaces.WSGI,
        workers=workers or default_workers(),
        blocking_threads=THREADS,
        backlog=8192,  # It also caps the requests that may wait for a thread.
        websockets=False,
        log_level=LogLevels.error,
        respawn_failed_workers=True,
        workers_kill_timeout=5,
    )
    threading.Thread(target=_announce, args=[host, port, when_listening], daemon=True).start()
    with _background_process():
        server.serve(target_loader=_application, wrap_loader=False)


def _application() -> Any:
    """Runs in each web worker. Granian's own loader would put the working folder on the import path."""
    from study.server.gateway import Gateway

    parent = multiprocessing.parent_process()
    if parent:
        processes.exit_with_parent(parent.join)
    return Gateway()


def _announce(host: str, port: int, when_listening: Callable[[], None]) -> None:
    while True:
        try:
            socket.create_connection(({"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host), port), timeout=1).close()
        except OSError:
            time.sleep(0.05)
        else:
            return when_listening()


@contextmanager
def _background_process() -> Iterator[None]:
    """Keep it running. An import that takes it down for want of memory must not end all light jobs."""
    child, ending = processes.spawn("background"), threading.Event()

    def revive() -> None:
        nonlocal child
        while not ending.wait(2):
            if child.poll() is not None:
                child = processes.spawn("background")

    watcher = threading.Thread(target=revive, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        ending.set()
        watcher.join()
        processes.end(child)
        from study.workers import background  # Only now, so that the web processes do not inherit all that it imports.

        background.retire(child.pid)
