"""Limits and headers that hold for every request."""

import logging
from collections.abc import Callable

from django.conf import settings
from django.db import InterfaceError, OperationalError
from django.http import HttpRequest, HttpResponse
from django.template.defaultfilters import filesizeformat
from django.template.loader import render_to_string
from django.utils import translation
from django.utils.functional import Promise
from django.utils.translation import gettext_lazy as _

from study.media import storage

POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; font-src 'self'; connect-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
API, CONSOLE, STUDIES = "/api/", "/console/", "/s/"
# docker/Caddyfile repeats these four.
MAX_REQUEST_BYTES = 16 * 2**10
MAX_FORM_BYTES = 2 * 2**20
MAX_CALL_BYTES = 128 * 2**20
MAX_UPLOAD_BYTES = 5 * 2**30

Words = str | Promise

log = logging.getLogger(__name__)


def notice(request: HttpRequest, heading: Words, text: Words, status: int, retry_s: int = 0) -> HttpResponse:
    """A page with one message, which needs no database. With `retry_s` the browser comes back by itself."""
    # Under a study's address, a cookie tells the study's language. Without one, the browser's own is the best guess.
    language = translation.get_language_from_request(request) if request.path.startswith(STUDIES) else "en"
    form = request.get_full_path() if request.method == "POST" and request.path.startswith(CONSOLE) else ""
    with translation.override(language):
        page = render_to_string("rater/notice.html", {"heading": heading, "text": text, "form": form})
    return HttpResponse(page, status=status, headers={"Retry-After": retry_s, "Refresh": retry_s} if retry_s else {})


class Guard:
    """It must come before the CSRF middleware, which reads the body."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        if request.path.startswith(API):
            request.urlconf = settings.API_URLCONF
        response = self.get_response(request)
        response.headers.setdefault("Content-Security-Policy", POLICY)
        response.headers.setdefault("Cache-Control", "no-store")
        return response

    def process_view(self, request: HttpRequest, *arguments: object) -> HttpResponse | None:
        if request.path.startswith(API):  # It reads no body before it knows the caller, and has its own limit.
            return None
        length = int(request.META.get("CONTENT_LENGTH") or 0)
        if not length and "HTTP_TRANSFER_ENCODING" in request.META:  # Django would take it for an empty request.
            return notice(request, "Length required", "A request must state its length, as browsers do.", 411)
        limit = _size_limit(request) if length > MAX_REQUEST_BYTES else MAX_REQUEST_BYTES
        if length > limit:
            return notice(request, "Too much data", f"This request may hold {filesizeformat(limit)} at most.", 413)
        return None

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if not isinstance(error, OperationalError | InterfaceError | storage.Unavailable):
            return None
        log.warning("A request will have to be repeated: %s", error)
        text = _("The study is out of reach just now. This page will try again.")
        return notice(request, _("One moment"), text, 503, retry_s=2)


def _size_limit(request: HttpRequest) -> int:
    if not request.path.startswith(CONSOLE):
        return MAX_REQUEST_BYTES
    return MAX_UPLOAD_BYTES if request.user.is_authenticated else MAX_FORM_BYTES
