"""The addresses that the vote page talks to. They answer a plain form with a redirect, and the script with JSON."""

import json
import re
from typing import Any

from django.http import Http404, HttpRequest, HttpResponse, HttpResponseRedirect
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST, require_safe

from study.actions import dealing, voting
from study.actions.voting import Outcome
from study.media import renditions, storage
from study.rater import access

STATUS = {Outcome.STORED: 200, Outcome.NOT_OFFERED: 400, Outcome.GONE: 404, Outcome.PAUSED: 409, Outcome.CLOSED: 410}
TICKET = re.compile("[0-3][0-9a-f]{15}")
MILLISECONDS = re.compile("[0-9]{1,9}")


def hand_json(hand: dealing.Hand) -> dict[str, Any]:
    return {"done": hand.done, "total": hand.total, "cards": [card._asdict() for card in hand.cards]}


@csrf_exempt  # Another site cannot know a trial's ticket, which does all that a CSRF token would.
@require_POST
def vote(request: HttpRequest, slug: str) -> HttpResponse:
    ticket, ms = request.POST.get("trial", ""), request.POST.get("ms", "")
    outcome = Outcome.GONE
    if TICKET.fullmatch(ticket):
        response_ms = int(ms) if MILLISECONDS.fullmatch(ms) else None
        outcome = voting.record(
            slug, access.token(request), int(ticket, 16), request.POST.get("choice", ""), response_ms
        )
    if request.META.get("HTTP_ACCEPT") != "application/json":
        return HttpResponseRedirect(f"/s/{slug}/", status=303)
    return _json({"outcome": outcome}, STATUS[outcome])


@csrf_exempt  # It changes nothing that opening the study's link would not, and only this site can read the reply.
@require_POST
def hand(request: HttpRequest, slug: str) -> HttpResponse:
    rater = access.rater(request, slug)
    if rater is None or rater.withdrawn_at:
        return _json({"outcome": Outcome.GONE}, 404)
    return _json(hand_json(dealing.deal(rater, ahead=True)), 200)


@require_safe
def rendition(request: HttpRequest, name: str) -> HttpResponse:
    """With no date or tag of the file's, which could tell the order in which images were made."""
    try:
        data = storage.read(renditions.path(name))
    except FileNotFoundError:
        raise Http404 from None
    headers = {"Cache-Control": "public, max-age=31536000, immutable", "X-Robots-Tag": "noindex"}
    return HttpResponse(data, content_type="image/jpeg", headers=headers)


def _json(body: dict[str, Any], status: int) -> HttpResponse:
    return HttpResponse(json.dumps(body), content_type="application/json", status=status)
