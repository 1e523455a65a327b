"""Diptych as a user has it: a home of its own, and commands run as real processes."""

import json
import os
import subprocess
import sys
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from benchmarks.services import free_port, kill_tree, wait_until


def is_setting(variable: str) -> bool:
    return variable.startswith(("DIPTYCH_", "DATABASE_URL", "CELERY_")) and not variable.startswith("DIPTYCH_TEST_")


class Installation:
    """Everything lives under `folder`. Keyword arguments are environment variables, such as DATABASE_URL."""

    def __init__(self, folder: Path, **variables: str) -> None:
        self.folder, self.home = folder, folder / "home"
        folder.mkdir(parents=True, exist_ok=True)
        inherited = {name: value for name, value in os.environ.items() if not is_setting(name)}
        self.env = inherited | {"DIPTYCH_HOME": str(self.home)} | variables
        self.command = [sys.executable, "-P", "-m", "study"]
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.log = folder / "log"
        self._started: list[subprocess.Popen[bytes]] = []

    def attempt(self, *arguments: Any, timeout: float = 600) -> subprocess.CompletedProcess[str]:
        command = [*self.command, *map(str, arguments)]
        return subprocess.run(command, env=self.env, cwd=self.folder, capture_output=True, text=True, timeout=timeout)

    def run(self, *arguments: Any, timeout: float = 600) -> str:
        """The output of a command that must succeed."""
        done = self.attempt(*arguments, timeout=timeout)
        if done.returncode:
            raise RuntimeError(f"diptych {' '.join(map(str, arguments))} failed:\n{done.stdout}{done.stderr}")
        return done.stdout

    def json(self, *arguments: Any) -> Any:
        return json.loads(self.run(*arguments, "--json"))

    def python(self, code: str) -> str:
        """Run code with the models imported."""
        return self.run("shell", "--verbosity=0", "--no-imports", "--command", f"from study.models import *\n{code}")

    def start(self, *arguments: Any) -> subprocess.Popen[bytes]:
        """Start a command, with its output going to `log`. `close` kills it."""
        with self.log.open("ab") as log:
            command = [*self.command, *map(str, arguments)]
            process = subprocess.Popen(command, env=self.env, cwd=self.folder, stdout=log, stderr=log)
        self._started.append(process)
        return process

    def serve(self, *arguments: Any, timeout: float = 120) -> subprocess.Popen[bytes]:
        """Start `serve`, or another command that serves, and wait until `url` answers."""
        process = self.start(*(arguments or ["serve"]), "--port", self.port)

        def answers() -> bool:
            if process.poll() is not None:
                raise RuntimeError(f"The server stopped:\n{self.log.read_text()}")
            try:
                with urllib.request.urlopen(f"{self.url}/health", timeout=10):
                    return True
            except OSError:
                return False

        wait_until(answers, "the server", timeout)
        return process

    def close(self) -> None:
        for process in self._started:
            if process.poll() is None:
                kill_tree(process)


@contextmanager
def installed(folder: Path, **variables: str) -> Iterator[Installation]:
    installation = Installation(folder, **variables)
    try:
        yield installation
    finally:
        installation.close()
