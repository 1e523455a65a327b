"""A rater's pages: welcome, pairs, thanks. Opening a link creates nothing; only agreeing to take part does."""

from functools import lru_cache
from typing import Any

from django.http import Http404, HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import get_object_or_404, render
from django.utils.crypto import constant_time_compare
from django.utils.encoding import iri_to_uri
from django.utils.safestring import SafeString, mark_safe
from django.views.decorators.http import require_http_methods
from markdown_it import MarkdownIt

from study.actions import dealing, raters, states, throttle
from study.models import Rater, Study
from study.rater import access
from study.rater.votes import hand_json
from study.server.middleware import notice

CODE_GUESSES = 100

State = Study.State


@lru_cache(maxsize=64)
def markdown(text: str) -> SafeString:
    """HTML in the text stays text, and links with script schemes are dropped."""
    return mark_safe(MarkdownIt("commonmark", {"html": False}).enable("table").render(text))


def see_study(study: Study) -> HttpResponse:
    return HttpResponseRedirect(study.get_absolute_url(), status=303)


@require_http_methods(["GET", "HEAD", "POST"])
def visit(request: HttpRequest, slug: str) -> HttpResponse:
    rater = access.rater(request, slug)
    study = rater.study if rater else get_object_or_404(Study, slug=slug)
    if panel_id := access.panel_id(request, study):
        # The link decides, not the cookie: people share computers, and move from one to another.
        rater = study.raters.filter(panel_id=panel_id).first()
        if rater:
            return _enter(request, rater)
    if rater is None or (rater.withdrawn_at and not rater.panel_id and (request.POST or "again" in request.GET)):
        return _welcome(request, study, panel_id)
    if request.method == "POST":
        return see_study(study)
    if rater.withdrawn_at:
        return _page(request, "withdrawn", rater)
    hand = dealing.deal(rater, ahead=False)
    if hand.cards:
        return _page(request, "vote", rater, hand=hand, card=hand.cards[0], hand_json=hand_json(hand))
    if hand.state in (State.OPEN, State.CLOSED):
        return _thanks(request, rater, hand)
    return _not_open(study)


@require_http_methods(["GET", "HEAD", "POST"])
def withdraw(request: HttpRequest, slug: str) -> HttpResponse:
    rater = access.rater(request, slug)
    if rater is None or rater.withdrawn_at:
        return see_study(get_object_or_404(Study, slug=slug))
    if request.method != "POST":
        return _page(request, "withdraw", rater)
    raters.withdraw(rater)
    response = see_study(rater.study)
    if rater.preview:
        response.delete_cookie(access.COOKIE, path=rater.study.get_absolute_url())
    return response


def _welcome(request: HttpRequest, study: Study, panel_id: str | None) -> HttpResponse:
    states.close_if_due(study)
    if study.state != State.OPEN:
        return _not_open(study)
    if study.rules.panel and not panel_id:
        text = "Please open this study from the site that recruited you. Its link carries the id that gets you paid."
        return notice("This link is incomplete", text, 400)
    consent, error = study.consents.latest(), ""
    if request.method == "POST":
        if request.POST.get("version", str(consent.version)) != str(consent.version):
            error = "This text changed while you were reading. Please look over it again."
        else:
            error = _refusal(request, study)
        if not error:
            return _enter(request, raters.join(study, consent, panel_id))
    context = {
        "study": study,
        "rules": study.rules,
        "version": consent.version,
        "instructions": markdown(consent.instructions),
        "consent": markdown(consent.text),
        "pairs": dealing.visit_length(study),
        "error": error,
    }
    return render(request, "rater/welcome.html", context, status=403 if error else 200)


def _refusal(request: HttpRequest, study: Study) -> str:
    voting, network = study.rules.voting, access.network(request)
    if voting.access_code:
        if not throttle.allow(f"code {study.pk}", network, CODE_GUESSES):
            return "There have been too many wrong codes from your network. Please try again in an hour."
        if not constant_time_compare(request.POST.get("code", "").strip().casefold(), voting.access_code.casefold()):
            return "That is not the access code. Please check your invitation."
        throttle.refund(f"code {study.pk}", network)
    if not throttle.allow(f"join {study.pk}", network, voting.new_raters_per_address):
        return "Many people have joined from your network just now. Please try again in an hour."
    return ""


def _enter(request: HttpRequest, rater: Rater) -> HttpResponse:
    response = see_study(rater.study)
    access.remember(request, response, rater)
    return response


def _thanks(request: HttpRequest, rater: Rater, hand: dealing.Hand) -> HttpResponse:
    """A participant whom the study closed on still gets their completion code."""
    panel = rater.study.rules.panel if rater.panel_id or rater.preview else None
    way_back = panel.way_back(rater.panel_id or "preview") if panel else ""
    response = _page(request, "thanks", rater, hand=hand, panel=panel, way_back=way_back)
    if way_back and not rater.preview:
        response["Refresh"] = f"3; url={iri_to_uri(way_back)}"
    return response


def _not_open(study: Study) -> HttpResponse:
    if study.state == State.DRAFT:
        raise Http404
    if study.state == State.PAUSED:
        return notice("This study is paused", "Your place is kept. This page will go on when the study does.", 200, 30)
    return notice("This study has closed", "Thank you for your interest. It takes no more votes.", 200)


def _page(request: HttpRequest, name: str, rater: Rater, **context: Any) -> HttpResponse:
    shared = {"study": rater.study, "rules": rater.study.rules, "preview": rater.preview, "paid": bool(rater.panel_id)}
    if name == "vote":
        shared["instructions"] = markdown(rater.study.rules.instructions)
    return render(request, f"rater/{name}.html", shared | context)
