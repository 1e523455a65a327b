"""What a rater's pages share: the study's language, the rater's own addresses, and a message about the last step."""

from typing import Any

from django.conf import settings
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import render
from django.utils.translation import gettext_lazy as _

from study.models import Rater, Study
from study.rater import access, wording

# The page that sends a rater on names one of these in the address.
MESSAGES = {
    "changed": _("The question has changed. Please read it again."),
    "not-counted": _("Your last answer was not counted, because the study had stopped or changed."),
    "not-undone": _("That answer could not be taken back."),
    "elsewhere": _("You had already answered that pair in another window. Your first answer stands."),
    "reported": _("Reported. You will not see that image again."),
}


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
    rules, message = study.rules, request.GET.get("message", "")
    context |= {
        "study": study,
        "rules": rules,
        "title": wording.own("title", rules.title),
        "question": wording.own("question", rules.question),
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
