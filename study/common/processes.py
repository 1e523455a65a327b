"""Child processes that never outlive the command that started them."""

import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress

import psutil

PARENT_VARIABLE = "DIPTYCH_PARENT_PID"
POLL_S = 0.25


def spawn(*arguments: str, variables: Mapping[str, str] = {}) -> subprocess.Popen[bytes]:
    """Run a `diptych` command. It has its own session, so Ctrl-C reaches only us and we decide how it stops."""
    # -P keeps the working folder off the path, where a user's own analysis.py would shadow ours.
    command = [sys.executable, "-P", "-m", "study", *arguments, "--child"]
    # On Windows a virtual environment's launcher stands between us and the child.
    environment = {**os.environ, **variables, PARENT_VARIABLE: str(os.getpid())}
    return subprocess.Popen(
        command, env=environment, stdin=subprocess.DEVNULL, stdout=sys.__stderr__, start_new_session=True
    )


def end(child: subprocess.Popen[bytes]) -> None:
    """Children keep nothing that the database or a whole file does not hold, so they need no time to tidy up."""
    below = _descendants(child.pid) if child.poll() is None else []
    child.kill()
    _kill(below)
    child.wait()


def exit_with_parent(wait_for_its_end: Callable[[], object] | None = None) -> None:
    """Exit when the parent does, even if it is killed. By default that is the process that called `spawn`."""

    def watch() -> None:
        (wait_for_its_end or _wait_for_spawner)()
        _kill(_descendants(os.getpid()))
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _wait_for_spawner() -> None:
    """Not by reading a pipe: on Windows, a thread that waits on standard input makes imports hang."""
    with suppress(psutil.NoSuchProcess):
        parent = psutil.Process(int(os.environ.get(PARENT_VARIABLE, os.getppid())))
        while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
            time.sleep(POLL_S)


def _descendants(pid: int) -> list[psutil.Process]:
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).children(recursive=True)
    return []


def _kill(processes: list[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.Error):
            process.kill()
