"""The API of this machine's home, called within the caller's own process. Import this before Django is set up."""

import io
import os
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, BinaryIO, NamedTuple
from urllib.parse import unquote

from study.config import environment
from study.errors import UserError

ADDRESS = "127.0.0.1:8000"  # Where `diptych serve` listens by default, which raters' links go by.
SETTINGS = "study.settings"


class Reply(NamedTuple):
    status: int
    headers: dict[str, str]
    body: BinaryIO


class Home:
    """Each call runs in a thread of its own: Django refuses to work in one with an event loop, as a notebook's has."""

    def __init__(self) -> None:
        _set_up()
        from django.core.handlers.wsgi import WSGIHandler

        from study.common import database

        _apart(database.prepare)
        self._django: Any = WSGIHandler()

    def call(self, method: str, path: str, query: str, content_type: str, body: bytes) -> Reply:
        from django.conf import settings

        from study.api.gate import LOCAL

        if environment.home() != settings.HOME:
            raise UserError(f"This process has opened the home {settings.HOME}, and cannot change to another.")
        faults: list[Exception] = []
        environ = {
            "REQUEST_METHOD": method,
            "PATH_INFO": unquote(path, "latin-1"),
            "QUERY_STRING": query,
            "CONTENT_TYPE": content_type,
            "CONTENT_LENGTH": str(len(body)),
            "HTTP_HOST": ADDRESS,
            "wsgi.url_scheme": "https" if settings.SECURE_SSL_REDIRECT else "http",
            "wsgi.input": io.BytesIO(body),
            LOCAL: faults,
        }
        with _sparing("PYTHONSAFEPATH"):  # Work on many images sets it for the processes that it starts.
            reply = _apart(lambda: self._respond(environ))
        if faults:
            raise faults[0]
        return reply

    def _respond(self, environ: dict[str, Any]) -> Reply:
        response: Any = self._django(environ, lambda *_: None)
        if response.streaming:  # A download, whose reader closes it.
            return Reply(response.status_code, dict(response.headers), response.file_to_stream)
        response.close()
        return Reply(response.status_code, dict(response.headers), io.BytesIO(response.content))


def _apart(work: Any) -> Any:
    """No connection to the database outlives the call, so the caller's process is safe to fork."""
    from django.db import connections

    def tidily() -> Any:
        try:
            return work()
        finally:
            connections.close_all()

    thread = ThreadPoolExecutor(1)
    try:
        return thread.submit(tidily).result()
    finally:
        thread.shutdown(wait=False)


def _set_up() -> None:
    import django
    from django.apps import apps
    from django.conf import settings

    if not settings.configured:
        with _sparing("DJANGO_SETTINGS_MODULE", "TZ"):
            os.environ["DJANGO_SETTINGS_MODULE"] = SETTINGS
            settings.INSTALLED_APPS  # noqa: B018 - load them now
        if sys.platform != "win32":
            time.tzset()  # Loading them has set the time zone of the whole process.
        settings.LOGGING_CONFIG = None  # Configuring it would close the log files of a training run.
    if "study" not in settings.INSTALLED_APPS:
        raise UserError("This process runs another Django project. Serve Diptych, and connect to it by its URL.")
    if not apps.ready:
        django.setup()


@contextmanager
def _sparing(*variables: str) -> Iterator[None]:
    """The caller's environment is as it was afterwards."""
    before = {name: os.environ.get(name) for name in variables}
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
