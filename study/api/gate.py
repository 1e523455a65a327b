"""What every call passes: the token, the limits on its body, and the name under which the history records it."""

import json
import math
from collections.abc import Callable
from functools import wraps
from typing import Any, cast

from django.core.files.uploadhandler import MemoryFileUploadHandler
from django.http import HttpRequest
from ninja.errors import HttpError
from ninja.parser import Parser
from ninja.security import HttpBearer

from study.actions import tokens
from study.api.callers import Caller, Request
from study.common.actor import Actor, Via, acting
from study.common.progress import silent
from study.server.middleware import MAX_CALL_BYTES

LOCAL = "diptych.local"  # In the WSGI environment, where no header can put it. It collects our own faults.
DEEPEST = 20


class Token(HttpBearer):
    """It reads the body too, since only a caller with a token may send a large one."""

    def __call__(self, request: HttpRequest) -> Caller:
        caller = Caller(None) if LOCAL in request.META else super().__call__(request)
        if caller is None:
            raise HttpError(401, "This needs a token that has not been revoked, sent as “Authorization: Bearer …”.")
        _read(cast(Request, request))
        return caller

    def authenticate(self, request: HttpRequest, token: str) -> Caller | None:
        user = tokens.holder(token)
        return Caller(user) if user else None


class Parsed(Parser):
    def parse_body(self, request: HttpRequest) -> Any:
        return cast(Request, request).json


class InMemory(MemoryFileUploadHandler):
    """For files of any size, which the limit on a call bounds. They are decoded at once, so a disk would only cost."""

    def handle_raw_input(self, *_: Any, **__: Any) -> None:
        self.activated = True


def as_caller(view: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(view)
    def act(request: Request, **arguments: Any) -> Any:
        user = request.auth.user
        # On a site, slow work that follows a change is left to the background process. The local home has none.
        with acting(Actor(Via.API, user.pk, None) if user else Actor(Via.API, None, silent)):
            return view(request, **arguments)

    return act


def _read(request: Request) -> None:
    length = int(request.META.get("CONTENT_LENGTH") or 0)
    if not length and "HTTP_TRANSFER_ENCODING" in request.META:
        raise HttpError(411, "A request must state its length.")
    if length > MAX_CALL_BYTES:
        raise HttpError(413, f"A request may hold {MAX_CALL_BYTES // 2**20} MB at most. Send it in parts.")
    request.json = None
    _require_storable([request.path, *request.GET.values()])
    if request.content_type == "multipart/form-data":
        request.upload_handlers = [InMemory(request)]
    elif length:
        request._body = request.read()  # `body` would apply the limit that is meant for forms.
        try:
            request.json = json.loads(request.body)
        except (ValueError, RecursionError) as error:
            raise HttpError(400, f"The body is not valid JSON: {error}.") from None
        _require_storable(request.json)


def _require_storable(value: Any, depth: int = 0) -> None:
    """JSON can hold more than the databases can."""
    if isinstance(value, str):
        if "\0" in value or not (value.isascii() or value.encode(errors="replace").decode() == value):
            raise HttpError(400, "A text holds a NUL character or half of a surrogate pair, which cannot be stored.")
    elif isinstance(value, dict | list):
        if depth == DEEPEST:
            raise HttpError(400, f"The body is nested more than {DEEPEST} deep.")
        for each in (*value, *value.values()) if isinstance(value, dict) else value:
            _require_storable(each, depth + 1)
    elif isinstance(value, float) and not math.isfinite(value):
        raise HttpError(400, "A number is infinite or NaN, which cannot be stored.")
