"""The addresses that the vote page talks to. They answer a plain form with a redirect, and the script with JSON."""

import base64
import json
import re
from typing import Any

from django.http import Http404, HttpRequest, HttpResponse, QueryDict
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST, require_safe

from study.actions import dealing, endings, undoing, voting
from study.actions.voting import Outcome
from study.media import renditions, storage
from study.models import Illustration, Study
from study.rater import access, ballots
from study.rater.pages import see

TICKET = re.compile("[0-3][0-9a-f]{15}")
MILLISECONDS = re.compile("[0-9]{1,9}")
STATUS = {Outcome.NOT_OFFERED: 400, Outcome.GONE: 404, Outcome.PAUSED: 409, Outcome.CLOSED: 410}
EARLIER = {Outcome.STORED_BEFORE: "same", Outcome.OTHER_STORED_BEFORE: "other"}
CACHED_FOR_GOOD = {"Cache-Control": "public, max-age=31536000, immutable", "X-Robots-Tag": "noindex"}


def hand_json(hand: dealing.Hand, **instead: Any) -> dict[str, Any]:
    """`instead` replaces fields of every card."""
    cards = [card._asdict() | instead for card in hand.cards]
    return {
        "state": hand.state,
        "version": hand.criteria_version,
        "done": hand.done,
        "total": hand.total,
        "cards": cards,
    }


@csrf_exempt  # Another site cannot know a trial's ticket, which does all that a CSRF token would.
@require_POST
def vote(request: HttpRequest, slug: str) -> HttpResponse:
    """An answer, or with `undo` the taking back of one. `age` says how long ago the rater gave it."""
    form = request.POST
    outcome = _undo(request, slug) if "undo" in form else _answer(request, slug)
    if request.META.get("HTTP_ACCEPT") != "application/json":
        return see(access.same_seat(request, slug, **_next_query(outcome, form)))
    if outcome in EARLIER:
        return _json({"outcome": Outcome.STORED, "earlier": EARLIER[outcome]}, 200)
    return _json({"outcome": outcome}, STATUS.get(outcome, 200))


@csrf_exempt  # It changes nothing that opening the study's link would not, and only this site can read the reply.
@require_POST
def hand(request: HttpRequest, slug: str) -> HttpResponse:
    """With `look` it deals nothing, so that a page which nobody attends to keeps no trials from other raters."""
    rater = access.rater(request, slug)
    if rater is None or rater.withdrawn_at:
        return _json({"outcome": Outcome.GONE}, 404)
    dealt = dealing.look(rater) if "look" in request.POST else dealing.deal(rater, ahead=True)
    if dealt.state == Study.State.CLOSED:
        endings.note_presence(rater)
    return _json(hand_json(dealt), 200)


@require_safe
def rendition(request: HttpRequest, name: str) -> HttpResponse:
    """With no date or tag of the file's, which could tell the order in which images were made."""
    try:
        data = storage.read(renditions.path(name))
    except FileNotFoundError:
        raise Http404 from None
    return HttpResponse(data, content_type="image/jpeg", headers=CACHED_FOR_GOOD)


@require_safe
def illustration(request: HttpRequest, slug: str, digest: str) -> HttpResponse:
    jpeg = Illustration.objects.filter(study__slug=slug, digest=digest).values_list("jpeg", flat=True).first()
    if jpeg is None:
        raise Http404
    return HttpResponse(base64.b64decode(jpeg), content_type="image/jpeg", headers=CACHED_FOR_GOOD)


def _answer(request: HttpRequest, slug: str) -> Outcome:
    form = request.POST
    ticket = form.get("trial", "")
    if not TICKET.fullmatch(ticket):
        return Outcome.GONE
    choices, response_ms, age_ms = ballots.choices(form), _milliseconds(form, "ms"), _age(form)
    return voting.record(slug, access.token(request), int(ticket, 16), choices, response_ms, age_ms)


def _undo(request: HttpRequest, slug: str) -> Outcome:
    rater, ticket = access.rater(request, slug), request.POST.get("undo", "")
    if rater is None or not TICKET.fullmatch(ticket):
        return Outcome.GONE
    return undoing.undo(rater, int(ticket, 16), _age(request.POST))


def _milliseconds(form: QueryDict, name: str) -> int | None:
    text = form.get(name, "")
    return int(text) if MILLISECONDS.fullmatch(text) else None


def _age(form: QueryDict) -> int:
    return _milliseconds(form, "age") or 0


def _next_query(outcome: Outcome, form: QueryDict) -> dict[str, list[str]]:
    if outcome == Outcome.NOT_OFFERED and ballots.choices(form):  # Most likely, criteria remain. The page will know.
        return ballots.carried(form)
    message = _message(outcome, form)
    return {"message": [message]} if message else {}


def _message(outcome: Outcome, form: QueryDict) -> str:
    """What the next page tells a rater without JavaScript."""
    if outcome in STATUS:
        return "not-undone" if "undo" in form else "not-counted"
    if outcome == Outcome.OTHER_STORED_BEFORE:
        return "elsewhere"
    return "reported" if form.get("choice") in voting.REPORTS else ""


def _json(body: dict[str, Any], status: int) -> HttpResponse:
    return HttpResponse(json.dumps(body), content_type="application/json", status=status)
