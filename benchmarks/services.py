"""Private PostgreSQL and Redis servers on loopback, for benchmarks and tests to start, kill and throw away."""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import psutil
import psycopg
import redis


class NotInstalled(Exception):
    pass


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_until(condition: Callable[[], Any], what: str, timeout: float = 120) -> Any:
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {timeout} s for {what}.")
        time.sleep(0.05)
    return value


def kill_tree(process: subprocess.Popen[Any]) -> None:
    """SIGKILL a process that we started and all that it started, as a power cut would."""
    with suppress(psutil.NoSuchProcess):
        root = psutil.Process(process.pid)
        root.suspend()
        for member in [*root.children(recursive=True), root]:
            with suppress(psutil.NoSuchProcess):
                member.kill()
    process.wait()


class Service:
    """A server in a temporary folder. It keeps its port and its data across `kill` and `start`."""

    user: str | None = None
    stop_signal = signal.SIGTERM

    def __init__(self) -> None:
        self.port = free_port()

    def __enter__(self) -> Self:
        self.folder = Path(tempfile.mkdtemp(prefix="diptych-service-"))
        self.set_up()
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.process.send_signal(self.stop_signal)
        self.process.wait()
        shutil.rmtree(self.folder)

    def start(self) -> None:
        self.process = self._launch()
        wait_until(self._answers, type(self).__name__)

    def kill(self) -> None:
        kill_tree(self.process)

    def set_up(self) -> None:
        """Prepare `folder`, once."""

    def command(self) -> list[Any]:
        raise NotImplementedError

    def ping(self) -> None:
        raise NotImplementedError

    def _launch(self) -> subprocess.Popen[bytes]:
        with (self.folder / "log").open("ab") as log:
            return subprocess.Popen(self.command(), stdout=log, stderr=log, cwd=self.folder, user=self.user)

    def _answers(self) -> bool:
        if self.process.poll() is not None:  # What a killed predecessor held may take a moment to be freed.
            self.process = self._launch()
        try:
            self.ping()
        except (psycopg.OperationalError, redis.ConnectionError):
            return False
        return True


class Postgres(Service):
    """With PostgreSQL's default settings, so every commit waits for the disk."""

    stop_signal = signal.SIGQUIT

    def __init__(self) -> None:
        super().__init__()
        debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda path: float(path.parts[-3]))
        if not (initdb := debian[-1] if debian else shutil.which("initdb")):
            raise NotInstalled("PostgreSQL is not installed")
        self.programs = Path(initdb).resolve().parent
        self.user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root.

    def set_up(self) -> None:
        if self.user:
            shutil.chown(self.folder, self.user)
        options = ["--username=diptych", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync"]
        command = [self.programs / "initdb", *options, "data"]
        subprocess.run(command, check=True, capture_output=True, cwd=self.folder, user=self.user)

    def command(self) -> list[Any]:
        return [self.programs / "postgres", "-D", "data", "-h", "127.0.0.1", "-p", str(self.port), "-k", self.folder]

    def ping(self) -> None:
        psycopg.connect(self.url("postgres")).close()

    def url(self, database: str) -> str:
        return f"postgres://diptych@127.0.0.1:{self.port}/{database}"

    def new_database(self) -> str:
        """The URL of an empty database."""
        name = f"d{secrets.token_hex(6)}"
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)


class Redis(Service):
    def __init__(self) -> None:
        super().__init__()
        if not shutil.which("redis-server"):
            raise NotInstalled("Redis is not installed")
        self.url = f"redis://127.0.0.1:{self.port}/0"

    def command(self) -> list[Any]:
        return ["redis-server", "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]

    def ping(self) -> None:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", self.port)):
                raise redis.ConnectionError
