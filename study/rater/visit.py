"""A rater's pages from the first trial on, and their ways out."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.urls import reverse
from django.utils.encoding import iri_to_uri

from study.actions import dealing, endings, raters, undoing
from study.models import Rater, Study
from study.models.voting import now_ms
from study.rater import access, ballots, joining, practice, survey, wording
from study.rater.pages import for_rater, links, pages_only, see, show
from study.rater.votes import hand_json

State = Study.State

UNDO_OFFERED_MS = 10 * 60_000
RETURN_S, RETURN_WITH_CODE_S = 10, 20


@pages_only
def visit(request: HttpRequest, slug: str) -> HttpResponse:
    rater = access.rater(request, slug)
    study = rater.study if rater else get_object_or_404(Study, slug=slug)
    with wording.speaking(study):
        # A panel's link decides, not the cookie: people share computers, and move from one to another.
        returning = access.returning_participant(request, study)
        if returning:
            return joining.enter(request, returning)
        if access.is_panel_link(request, study):
            return joining.welcome(request, study, access.panel_id(request, study))
        if rater is None and access.SEAT in request.GET and not study.rules.panel:
            return see(study.get_absolute_url())
        if rater is None or (rater.withdrawn_at and not rater.panel_id and (request.POST or "again" in request.GET)):
            return joining.welcome(request, study, None)
        if rater.preview and "welcome" in request.GET:
            return joining.welcome_to_preview(request, rater)
        return see(links(rater)["page"]) if request.method == "POST" else _go_on(request, rater)


@for_rater
def withdraw(request: HttpRequest, rater: Rater) -> HttpResponse:
    """For a researcher this leaves the preview."""
    if request.method != "POST":
        return show(request, "withdraw", rater.study, rater)
    raters.withdraw(rater)
    if not rater.preview:
        return see(links(rater)["page"])
    response = see(reverse("console:study", args=[rater.study.slug]))
    access.forget(request, response, rater)
    return response


@for_rater
def afresh(request: HttpRequest, rater: Rater) -> HttpResponse:
    """Make way for the next person at the same computer, who can then neither add to these votes nor erase them."""
    if request.method != "POST":
        return show(request, "afresh", rater.study, rater)
    response = see(rater.study.get_absolute_url())
    access.forget_all(response, rater.study)
    return response


@for_rater
def skipped(request: HttpRequest, rater: Rater) -> HttpResponse:
    if request.method == "POST":
        endings.go_back(rater)
    return see(links(rater)["page"])


def _go_on(request: HttpRequest, rater: Rater) -> HttpResponse:
    study = rater.study
    if rater.withdrawn_at:
        panel = practice.way_out(rater)
        code = panel.completion_code if panel else ""
        return show(request, "withdrawn", study, rater, owed=rater.is_owed or panel is not None, code=code)
    if not rater.admitted and (page := practice.next_page(request, rater)):
        return page
    hand = dealing.deal(rater, ahead=False)
    if hand.criteria_version != study.criteria_version:  # The question has changed this very moment.
        study.refresh_from_db()
        return _go_on(request, rater)
    if hand.cards:
        return _vote_page(request, rater, hand)
    if hand.state == State.PAUSED:
        response = show(request, "paused", study, rater)
        response["Refresh"] = joining.PAUSED_RETRY_S
        return response
    return _last_page(request, rater, hand)


def _vote_page(request: HttpRequest, rater: Rater, hand: dealing.Hand) -> HttpResponse:
    study, dealt = rater.study, hand.cards[0]
    card = ballots.Card(dealt.trial, dealt.prompt, dealt.images, dealt.reference)
    progress = ballots.progress_in(request.GET, study.rules, card)
    context = ballots.context(study.rules, card, progress=progress)
    veiled = {} if context["heading"]["prompt"] else {"prompt": context["card"]["prompt"]}
    addresses = {"address": reverse("hand", args=[study.slug]), "page": links(rater)["page"]}
    context |= {
        "hand": hand,
        "hand_json": hand_json(hand, **veiled) | addresses,
        "size": (dealt.width, dealt.height),
        "last": _to_undo(rater),
        "message": progress.message,
        "instructions": wording.html(study, rater.consent.instructions),
        "grace_minutes": Study.GRACE_MINUTES,
    }
    return show(request, "vote", study, rater, **context)


def _last_page(request: HttpRequest, rater: Rater, hand: dealing.Hand) -> HttpResponse:
    study, panel = rater.study, rater.panel
    running = study.state == State.OPEN or rater.preview
    closed = (study.state == State.CLOSED and not rater.preview) or rater.ending == Rater.Ending.CLOSED
    context = {"done": hand.done, "closed": closed, "last": _to_undo(rater) if running and not closed else ""}
    if page := survey.last_page(request, rater, context):
        return page
    if panel is None:
        return show(request, "thanks", study, rater, **context)
    if not rater.is_owed:
        has_skipped = rater.ending == Rater.Ending.SKIPPED
        may_go_back = not closed and endings.may_go_back(rater)
        return show(request, "unfinished", study, rater, has_skipped=has_skipped, may_go_back=may_go_back, **context)
    endings.dismiss(rater)
    way_back, return_s = panel.way_back(rater.panel_id or "preview"), 0
    # Nobody is taken away from a code that the panel would then ask them for.
    if way_back and panel.returns_code and not rater.preview:
        return_s = RETURN_WITH_CODE_S if panel.completion_code else RETURN_S
    context |= {"code": panel.completion_code, "way_back": way_back, "return_s": return_s}
    response = show(request, "thanks", study, rater, **context)
    if return_s:
        response["Refresh"] = f"{return_s}; url={iri_to_uri(way_back)}"
    return response


def _to_undo(rater: Rater) -> str:
    trial = undoing.last_answer(rater)
    is_recent = trial and trial.answered_at and trial.answered_at > now_ms() - UNDO_OFFERED_MS
    return f"{trial.ticket:016x}" if trial and is_recent else ""
