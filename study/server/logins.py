"""Sessions, accounts and messages, for the console alone. Raters have none, and a vote would pay for all three."""

from collections.abc import Callable
from typing import Any

from django.contrib.auth.middleware import AuthenticationMiddleware
from django.contrib.messages.middleware import MessageMiddleware
from django.contrib.sessions.middleware import SessionMiddleware
from django.http import HttpRequest, HttpResponse

from study.server.middleware import CONSOLE


class ConsoleLogins:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self._without = get_response
        self._with: Any = get_response
        for middleware in (MessageMiddleware, AuthenticationMiddleware, SessionMiddleware):
            self._with = middleware(self._with)

    def __call__(self, request: HttpRequest) -> HttpResponse:
        return self._with(request) if request.path.startswith(CONSOLE) else self._without(request)
