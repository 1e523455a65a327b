"""The WSGI application that each web process runs: Django, kept from waiting on a poor connection."""

import gc
import io
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from django.core.wsgi import get_wsgi_application
from django.urls import get_resolver

from study.web.middleware import MAX_FORM_BYTES

BODY_TIMEOUT_S = 5


class Gateway:
    def __init__(self) -> None:
        self._django = get_wsgi_application()
        self._readers = ThreadPoolExecutor(64)
        get_resolver().url_patterns  # noqa: B018 - import the views now, not during the first rater's request
        self._thread = threading.local()
        gc.freeze()  # Collections then skip all that was imported, and take a millisecond instead of fifty.

    def __call__(self, environ: dict[str, Any], start_response: Callable[..., Any]) -> Iterable[bytes]:
        if not hasattr(self._thread, "has_served"):
            self._thread.has_served = True
            gc.collect()  # Granian ends idle threads, and only a collection closes their database connections.
        length = int(environ.get("CONTENT_LENGTH") or 0)
        if 0 < length <= MAX_FORM_BYTES:
            body = self._read(environ["wsgi.input"], length)
            if len(body) < length:
                start_response("408 Request Timeout", [("Connection", "close")])
                return []
            environ["wsgi.input"] = io.BytesIO(body)
        response = self._django(environ, start_response)
        if response.streaming:
            return response
        content = response.content
        response.close()
        return [content]  # Granian sends a list in one piece and with its length, and anything else in chunks.

    def _read(self, stream: Any, length: int) -> bytes:
        """Granian would wait for ever for a phone that lost its signal, and passes off half a body as a whole one."""
        try:
            return self._readers.submit(stream.read, length).result(BODY_TIMEOUT_S + length / 50_000)
        except TimeoutError:
            return b""
