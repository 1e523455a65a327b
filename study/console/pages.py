"""What the console's views share: the gates in front of them, and the frame around their pages."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied
from django.core.paginator import Page, Paginator
from django.db import transaction
from django.forms import BaseForm
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_http_methods

from analysis.errors import InputError
from study.actions import accounts, states
from study.common.actor import Actor, Via, acting
from study.errors import UserError
from study.models import Role, Study
from study.server import access, middleware
from study.server.advice import for_console

View = Callable[..., HttpResponseBase]

# The page that shows how a zip was matched has its pictures inside it.
POLICY = middleware.POLICY.replace("img-src 'self'", "img-src 'self' data:")


class Request(HttpRequest):
    """A request that has passed a gate. `study` and `role` are set on a study's pages."""

    user: User
    study: Study
    role: int


def open_page(view: View) -> View:
    """A page of the console that needs no login."""

    @wraps(view)
    @require_http_methods(["GET", "HEAD", "POST"])
    def guarded(request: Request, **arguments: Any) -> HttpResponseBase:
        try:
            if any(
                "\0" in value for given in (request.GET, request.POST, arguments) for value in map(str, given.values())
            ):
                raise Http404  # PostgreSQL refuses to even search for such a text.
            with acting(Actor(Via.CONSOLE, request.user.pk, progress=None)):
                response = view(request, **arguments)
        except Http404:
            response = refuse(request, "Not found", "It does not exist, or it has not been shared with you.", 404)
        except PermissionDenied as error:
            response = refuse(request, "Not allowed", str(error), 403)
        response["Content-Security-Policy"] = POLICY
        return response

    return guarded


def page(view: View) -> View:
    """A page for anyone who has logged in."""
    return open_page(login_required(view))


def study_page(see: int = Role.VIEWER, change: int = Role.EDITOR) -> Callable[[View], View]:
    """A page of the study with the URL's slug. It takes the role `see` to get it, and `change` too to post to it."""

    def gate(view: View) -> View:
        @page
        @wraps(view)
        def gated(request: Request, slug: str, **arguments: Any) -> HttpResponseBase:
            least = max(see, change) if request.method == "POST" else see
            request.study, request.role = access.study(request.user, slug, least)
            states.close_if_due(request.study, dealt=0)
            return view(request, request.study, **arguments)

        return gated

    return gate


def pool_page(*, editing: bool = False, posting_edits: bool = True) -> Callable[[View], View]:
    """A page of the pool with the URL's id."""

    def gate(view: View) -> View:
        @page
        @wraps(view)
        def gated(request: Request, pk: int, **arguments: Any) -> HttpResponseBase:
            pool = get_object_or_404(access.pools(request.user), pk=pk)
            if editing or (posting_edits and request.method == "POST"):
                access.require_pool_editor(request.user, pool)
            return view(request, pool, **arguments)

        return gated

    return gate


def show(request: Request, template: str, title: str, **context: Any) -> HttpResponse:
    section = request.path.split("/")[2]
    frame: dict[str, Any] = {"title": title, "section": section if section in ("pools", "account") else "studies"}
    if request.user.is_authenticated:
        frame["guest"] = accounts.is_guest(request.user)
    if hasattr(request, "study"):
        frame |= {"study": request.study, "edits": request.role >= Role.EDITOR, "owns": request.role >= Role.OWNER}
    return render(request, f"console/{template}.html", frame | context)


def refuse(request: Request, title: str, text: str, status: int) -> HttpResponse:
    response = show(request, "refusal", title, text=text)
    response.status_code = status
    return response


def posted(request: HttpRequest) -> tuple[Any, Any]:
    """The arguments that bind a form to a POST, and leave it blank otherwise."""
    return (request.POST, request.FILES) if request.method == "POST" else (None, None)


@contextmanager
def attempt(where: BaseForm | HttpRequest) -> Iterator[None]:
    """All or nothing. A refusal skips the rest of the block, and shows on the form or at the top of the next page."""
    try:
        with transaction.atomic():
            yield
    except (UserError, InputError) as error:
        if isinstance(where, BaseForm):
            where.add_error(None, for_console(str(error)))
        else:
            messages.error(where, for_console(str(error)))


def done(request: Request, text: str) -> None:
    """Confirm a change on the next page."""
    messages.success(request, f"{text}.")


def go(name: str, *arguments: Any) -> HttpResponse:
    return redirect(f"console:{name}", *arguments)


def paged(request: HttpRequest, items: Any, size: int) -> Page:
    return Paginator(items, size).get_page(request.GET.get("page"))


def row_id(text: str) -> int:
    if not (text.isascii() and text.isdecimal() and len(text) < 19):
        raise Http404
    return int(text)


def chosen_id(request: HttpRequest, button: str) -> int:
    return row_id(request.POST.get(button, ""))
