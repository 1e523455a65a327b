"""The welcome page. Opening a link creates nothing; only agreeing to take part does."""

from django.http import Http404, HttpRequest, HttpResponse
from django.utils.crypto import constant_time_compare
from django.utils.translation import gettext as _

from study.actions import dealing, raters, states, throttle
from study.models import Consent, Rater, Study
from study.rater import access, wording
from study.rater.pages import links, see, show

CODE_GUESSES = 100
PAUSED_RETRY_S = 30


def welcome(request: HttpRequest, study: Study, panel_id: str | None) -> HttpResponse:
    states.close_if_due(study)
    if study.state != Study.State.OPEN:
        return _not_open(request, study)
    if study.rules.panel and not panel_id:
        text = _("Please open this study from the site that recruited you. Its link carries the id that gets you paid.")
        return show(request, "notice", study, None, 400, heading=_("This link is incomplete"), text=text)
    if "decline" in request.POST:
        return _declined(request, study, None)
    if request.method != "POST":
        return _form(request, study, None)
    consent = study.consents.latest()
    if any(request.POST.get(name, value) != value for name, value in _terms(study, consent).items()):
        return _form(request, study, None, _("This text changed while you were reading. Please look over it again."))
    error = _refusal(request, study)
    return _form(request, study, None, error) if error else enter(request, raters.join(study, consent, panel_id))


def welcome_to_preview(request: HttpRequest, rater: Rater) -> HttpResponse:
    if "decline" in request.POST:
        return _declined(request, rater.study, rater)
    return see(links(rater)["page"]) if request.method == "POST" else _form(request, rater.study, rater)


def enter(request: HttpRequest, rater: Rater) -> HttpResponse:
    """A preview begins at the welcome page, which everyone else has passed."""
    response = see(links(rater)["page"] + ("&welcome" if rater.preview else ""))
    access.remember(request, response, rater)
    return response


def _form(request: HttpRequest, study: Study, rater: Rater | None, error: str = "") -> HttpResponse:
    consent = study.consents.latest()
    context = {
        "terms": _terms(study, consent),
        "instructions": wording.html(study, consent.instructions),
        "consent": wording.html(study, consent.text),
        "questions": [wording.own(each.question) for each in study.rules.asked],
        "trials": dealing.visit_length(study, study.rules.quota),
        "error": error,
    }
    return show(request, "welcome", study, rater, 403 if error else 200, **context)


def _terms(study: Study, consent: Consent) -> dict[str, str]:
    """What a rater agrees to. The form sends it back, in case it changes while they read."""
    practice = study.rules.practice
    pass_mark = f"{practice.must_get_right}of{len(practice.trials)}" if practice else "none"
    return {"version": str(consent.version), "practice": pass_mark}


def _declined(request: HttpRequest, study: Study, rater: Rater | None) -> HttpResponse:
    heading = _("You have not taken part, and nothing about you is stored")
    text = _("Please return your submission on the site that recruited you.")
    return show(request, "notice", study, rater, heading=heading, text=text)


def _refusal(request: HttpRequest, study: Study) -> str:
    voting, network = study.rules.voting, access.network(request)
    if voting.access_code:
        if not throttle.allow(f"code {study.pk}", network, CODE_GUESSES):
            return _("There have been too many wrong codes from your network. Please try again in an hour.")
        if not constant_time_compare(request.POST.get("code", "").strip().casefold(), voting.access_code.casefold()):
            return _("That is not the access code. Please check your invitation.")
        throttle.refund(f"code {study.pk}", network)
    if not throttle.allow(f"join {study.pk}", network, voting.new_raters_per_address):
        return _("Many people have joined from your network just now. Please try again in an hour.")
    return ""


def _not_open(request: HttpRequest, study: Study) -> HttpResponse:
    if study.state == Study.State.DRAFT:
        raise Http404
    if study.state == Study.State.CLOSED:
        text = _("Thank you for your interest. It takes no more votes.")
        return show(request, "notice", study, None, heading=_("This study has closed"), text=text)
    text = _("The study is paused. This page will go on when the study does.")
    response = show(request, "notice", study, None, heading=_("This study is paused"), text=text)
    response["Refresh"] = PAUSED_RETRY_S
    return response
