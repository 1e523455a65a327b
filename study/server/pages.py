"""Pages that belong to no study."""

from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_safe

from study.common import sql
from study.server.middleware import notice


@require_safe
def front(request: HttpRequest) -> HttpResponse:
    """Studies are not listed: a link is an invitation."""
    return notice(request, "Diptych", "To take part in a study, follow the link that you were given.", 200)


@require_safe
def health(request: HttpRequest) -> HttpResponse:
    sql.run("SELECT 1")
    return HttpResponse("ok\n", content_type="text/plain")


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    return notice(request, _("Nothing here"), _("The link may be mistyped, or the study may not have opened yet."), 404)


def broken(request: HttpRequest) -> HttpResponse:
    return notice(request, _("Something went wrong"), _("Your votes so far are safe. Please reload the page."), 500)


def stale_form(request: HttpRequest, reason: str = "") -> HttpResponse:
    text = _("This site needs cookies to keep your place. Allow them, then reload.")
    return notice(request, _("Please try again"), text, 403)
