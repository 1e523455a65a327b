"""Pages that belong to no study."""

from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_safe

from study.common import sql
from study.server.middleware import notice


@require_safe
def front(request: HttpRequest) -> HttpResponse:
    """Studies are not listed: a link is an invitation."""
    return notice("Diptych", "To take part in a study, follow the link that you were given.", 200)


@require_safe
def health(request: HttpRequest) -> HttpResponse:
    sql.run("SELECT 1")
    return HttpResponse("ok\n", content_type="text/plain")


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    return notice("Nothing here", "The link may be mistyped, or the study may not have opened yet.", 404)


def broken(request: HttpRequest) -> HttpResponse:
    return notice("Something went wrong", "Your votes so far are safe. Please reload the page.", 500)


def stale_form(request: HttpRequest, reason: str = "") -> HttpResponse:
    return notice("Please try again", "This site needs cookies to keep your place. Allow them, then reload.", 403)
