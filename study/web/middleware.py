"""Limits and headers that hold for every request."""

import logging
from collections.abc import Callable

from django.db import InterfaceError, OperationalError
from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string

POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; font-src 'self'; connect-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
MAX_REQUEST_BYTES = 16 * 2**10
CONSOLE = "/console/"

log = logging.getLogger(__name__)


def notice(heading: str, text: str, status: int, retry_s: int = 0) -> HttpResponse:
    """A page with one message, which needs no database. With `retry_s` the browser comes back by itself."""
    page = render_to_string("rater/notice.html", {"heading": heading, "text": text})
    return HttpResponse(page, status=status, headers={"Retry-After": retry_s, "Refresh": retry_s} if retry_s else {})


class Guard:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        length = request.META.get("CONTENT_LENGTH") or "0"
        if not request.path.startswith(CONSOLE) and (not length.isdecimal() or int(length) > MAX_REQUEST_BYTES):
            response = notice("Too much data", f"A request may hold {MAX_REQUEST_BYTES // 2**10} kB at most.", 413)
        else:
            response = self.get_response(request)
        response.headers.setdefault("Content-Security-Policy", POLICY)
        response.headers.setdefault("Cache-Control", "no-store")
        return response

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if not isinstance(error, OperationalError | InterfaceError):
            return None
        log.warning("The database is not available: %s", error)
        return notice("One moment", "The study is out of reach just now. This page will try again.", 503, retry_s=2)
