"""Invitation links. Each is shown once, on a page that can be reloaded without making another."""

from django.urls import reverse

from study.actions import accounts
from study.console.pages import Request
from study.models import Study
from study.server.guards import address


def make(request: Request, study: Study | None = None, role: int | None = None) -> None:
    """Follow it with a redirect to the page that calls `fresh_link`."""
    request.session[_key(study)] = accounts.invite(request.user, study, role)


def fresh_link(request: Request, study: Study | None = None) -> str:
    secret = request.session.pop(_key(study), None)
    return address(request, reverse("console:join", args=[secret])) if secret else ""


def _key(study: Study | None) -> str:
    return f"invitation to {study.pk if study else 'the site'}"
