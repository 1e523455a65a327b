"""What a rater's pages share: who may see them, the language, the rater's addresses, a message about the last step."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.conf import settings
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import render
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_http_methods

from study.models import Rater, Study
from study.rater import access, wording

# The page that sends a rater on names one of these in the address.
MESSAGES = {
    "reworded": _("The question has changed. Please read it again."),
    "not-counted": _("Your last answer was not counted, because the study had stopped or changed."),
    "not-undone": _("That answer could not be taken back."),
    "elsewhere": _("You had already answered that in another window. Your first answer stands."),
    "unranked": _("Please give each image a different place."),
    "reported": _("Reported. You will not see that image again."),
}

pages_only = require_http_methods(["GET", "HEAD", "POST"])


def for_rater(view: Callable[[HttpRequest, Rater], HttpResponse]) -> Callable[[HttpRequest, str], HttpResponse]:
    """A page for someone who is taking part. Anyone else is sent to the study's first page."""

    @wraps(view)
    @pages_only
    def gated(request: HttpRequest, slug: str) -> HttpResponse:
        rater = access.rater(request, slug)
        if rater is None or rater.withdrawn_at:
            return see(access.same_seat(request, slug))
        with wording.speaking(rater.study):
            return view(request, rater)

    return gated


def links(rater: Rater) -> dict[str, str]:
    """Only a volunteer's own page does without the seat, so that its address is the one to pass on."""
    home, seat = rater.study.get_absolute_url(), f"?{access.SEAT}={access.seat_of(rater.token)}"
    found = {name: f"{home}{name}{seat}" for name in ("withdraw", "afresh", "skipped")}
    return found | {"page": home + seat if rater.panel_id or rater.preview else home}


def see(address: str) -> HttpResponse:
    return HttpResponseRedirect(address, status=303)


def show(
    request: HttpRequest, name: str, study: Study, rater: Rater | None, status: int = 200, /, **context: Any
) -> HttpResponse:
    """Call it while `wording.speaking`."""
    rules, message = study.rules, context.get("message") or request.GET.get("message", "")
    context |= {
        "study": study,
        "rules": rules,
        "title": wording.own(rules.title),
        "in_pairs": rules.voting.methods_per_trial == 2,
        "message": {"name": message, "text": MESSAGES[message]} if message in MESSAGES else None,
    }
    if rater:
        context |= {"preview": rater.preview, "paid": bool(rater.panel), "links": links(rater)}
        context["seat"] = access.seat_of(rater.token)
    response = render(request, f"rater/{name}.html", context, status=status)
    if rules.language != "en" or settings.LANGUAGE_COOKIE_NAME in request.COOKIES:
        # For the pages that must do without the database.
        access.set_cookie(request, response, study, settings.LANGUAGE_COOKIE_NAME, wording.language(study))
    return response
