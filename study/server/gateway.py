"""The WSGI application that each web process runs: Django, with many threads taking turns at few connections.

A thread that waits for a phone, a download or the image storage has no database connection, and holds up no vote.
"""

import io
import time
from collections.abc import Callable, Iterable
from queue import SimpleQueue
from threading import Semaphore
from typing import Any

from django.conf import settings
from django.core.cache import close_caches
from django.core.signals import request_finished, request_started
from django.core.wsgi import get_wsgi_application
from django.db import DEFAULT_DB_ALIAS, close_old_connections, connections, reset_queries
from django.db.backends.base.base import BaseDatabaseWrapper
from django.urls import get_resolver

from study.server.middleware import API, MAX_FORM_BYTES
from study.server.serving import CONNECTIONS

NEEDS_NO_DATABASE = ("/i/", "/static/")
TRUSTED_S = 1
CALLS, CALL_WAIT_S = CONNECTIONS // 2, 5  # The API may be slow, so it leaves half of the connections to votes.
BUSY = b'{"detail": "The site is busy with other calls. Send this again."}'


class Gateway:
    def __init__(self) -> None:
        self._django = get_wsgi_application()
        # Connections, and when each was last used. Django's own pool is for PostgreSQL alone.
        self._free: SimpleQueue[tuple[BaseDatabaseWrapper, float]] = SimpleQueue()
        for _ in range(CONNECTIONS):
            connection = connections.create_connection(DEFAULT_DB_ALIAS)
            connection.inc_thread_sharing()
            self._free.put((connection, 0))
        self._calls = Semaphore(CALLS)
        # These would cost every vote a search through connections and caches. We check a connection as we hand it out.
        request_started.disconnect(close_old_connections)
        request_finished.disconnect(close_caches)
        if not settings.DEBUG:
            request_started.disconnect(reset_queries)
        get_resolver().url_patterns  # noqa: B018 - import the views now, not during the first rater's request

    def __call__(self, environ: dict[str, Any], start_response: Callable[..., Any]) -> Iterable[bytes]:
        length = int(environ.get("CONTENT_LENGTH") or 0)
        if 0 < length <= MAX_FORM_BYTES:
            body = environ["wsgi.input"].read(length)
            if len(body) < length:  # Granian passes off half a body as a whole one.
                start_response("400 Bad Request", [])
                return []
            environ["wsgi.input"] = io.BytesIO(body)
        if environ["PATH_INFO"].startswith(NEEDS_NO_DATABASE):
            return self._respond(environ, start_response)
        if not environ["PATH_INFO"].startswith(API):
            return self._with_connection(environ, start_response)
        if not self._calls.acquire(timeout=CALL_WAIT_S):
            start_response("503 Service Unavailable", [("Content-Type", "application/json"), ("Retry-After", "2")])
            return [BUSY]
        try:
            return self._with_connection(environ, start_response)
        finally:
            self._calls.release()

    def _with_connection(self, environ: dict[str, Any], start_response: Callable[..., Any]) -> Iterable[bytes]:
        connection, used_at = self._free.get()
        connections[DEFAULT_DB_ALIAS] = connection
        try:
            if time.monotonic() - used_at > TRUSTED_S and connection.connection and not connection.is_usable():
                connection.close()  # The database has restarted meanwhile, which need not cost this request.
            return self._respond(environ, start_response)
        finally:
            del connections[DEFAULT_DB_ALIAS]
            self._free.put((connection, time.monotonic()))

    def _respond(self, environ: dict[str, Any], start_response: Callable[..., Any]) -> Iterable[bytes]:
        response: Any = self._django(environ, start_response)
        if response.streaming:
            return response
        content = response.content
        response.close()
        return [content]  # Granian sends a list in one piece and with its length, and anything else in chunks.
