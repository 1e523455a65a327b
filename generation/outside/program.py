"""A running program that answers JSON lines, and its log."""

import json
import os
import queue
import signal
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from generation.contract import JSON, GenerationError, ModelUnavailable

LOG_LINES = 12
LONGEST_LINE = 2**16
POLL_S = 0.2
GRACE_S = 3
# What the worker needs to reach the study is none of the program's business, and its log is stored.
WITHHELD = ("DATABASE_URL", "CELERY_BROKER_URL", "DIPTYCH_", "PYTHONSAFEPATH")


class Stopped(GenerationError):
    """The program crashed or hung, and is no longer running."""


class Program:
    def __init__(self, command: list[str], directory: str) -> None:
        self._log: deque[str] = deque(maxlen=LOG_LINES)
        self._replies: queue.SimpleQueue[JSON | None] = queue.SimpleQueue()
        # Only POSIX looks for a relative program in the folder where it is to start.
        local = Path(directory, command[0])
        program = str(local.absolute()) if Path(command[0]).name != command[0] else command[0]
        environment = {name: value for name, value in os.environ.items() if not name.startswith(WITHHELD)}
        try:
            self._process = subprocess.Popen(
                [program, *command[1:]],
                cwd=directory,
                env=environment | {"PYTHONUNBUFFERED": "1"},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,
            )
        except OSError as error:
            raise ModelUnavailable(f'"{command[0]}" cannot be started in {directory}: {error.strerror}.') from error
        self._readers = [threading.Thread(target=read, daemon=True) for read in (self._read_output, self._read_errors)]
        for reader in self._readers:
            reader.start()

    @property
    def running(self) -> bool:
        return self._process.poll() is None

    def ask(self, request: JSON, timeout: float, check: Callable[[], None]) -> JSON:
        """The reply whose `out` is the request's. `check` raises if the work is to stop."""
        # A long prompt fills the pipe, and a program that never reads would hold us there.
        threading.Thread(target=self._write, args=[request], daemon=True).start()
        deadline = time.monotonic() + timeout
        try:
            while time.monotonic() < deadline:
                check()
                try:
                    reply = self._replies.get(timeout=POLL_S)
                except queue.Empty:
                    if self.running:
                        continue
                    reply = None  # A child of its own still holds its output open.
                if reply is None:
                    raise Stopped(self.with_log(f"The program ended with status {self.close()} before it answered."))
                if reply["out"] == request["out"]:
                    return reply
                self._log.append(json.dumps(reply))
            raise Stopped(self.with_log(f"The program gave no answer within {timeout:g} seconds, and was stopped."))
        except BaseException:
            self.close(grace=0)
            raise

    def with_log(self, message: str) -> str:
        self._readers[1].join(0.05)  # What it wrote to the other pipe just before may still be on its way.
        lines = [line[-300:] for line in self._log.copy()]
        return "\n".join([f"{message} The end of its log:", *lines]) if lines else message

    def close(self, grace: float = GRACE_S) -> int:
        """Close its input, which asks it to end, then stop whatever is left of it. Returns its exit status."""
        if self._process.stdin and grace:
            threading.Thread(target=self._close_input, daemon=True).start()
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(grace)
        if self._readers[0].is_alive() or self.running:
            if sys.platform == "win32":
                self._process.kill()
            else:
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(self._process.pid, signal.SIGKILL)
        status = self._process.wait()
        self._close_input()
        for reader in self._readers:
            reader.join(1)
        return status

    def _write(self, request: JSON) -> None:
        assert self._process.stdin
        with suppress(OSError, ValueError):  # It has ended, which `ask` reports.
            self._process.stdin.write(json.dumps(request).encode() + b"\n")
            self._process.stdin.flush()

    def _close_input(self) -> None:
        assert self._process.stdin
        with suppress(OSError):
            self._process.stdin.close()

    def _read_output(self) -> None:
        assert self._process.stdout
        with self._process.stdout as output:
            while line := output.readline(LONGEST_LINE):
                reply = _reply(line)
                if reply:
                    self._replies.put(reply)
                else:
                    self._note(line)
        self._replies.put(None)

    def _read_errors(self) -> None:
        assert self._process.stderr
        with self._process.stderr as errors:
            while line := errors.readline(LONGEST_LINE):
                self._note(line)

    def _note(self, line: bytes) -> None:
        # Of a progress bar, only its last state is kept.
        text = line.decode(errors="replace").rstrip().rpartition("\r")[2]
        if text:
            self._log.append(text)


def _reply(line: bytes) -> JSON | None:
    """A reply may follow a progress bar that left its line unfinished."""
    try:
        reply = json.loads(line[line.index(b"{") :])
    except ValueError:
        return None
    return reply if isinstance(reply.get("out"), str) else None
