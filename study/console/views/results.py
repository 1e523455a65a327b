"""The dashboard, and its public twin."""

from typing import Any

from django.http import HttpRequest, HttpResponse

from study.actions import cached_results
from study.actions.looks import record_look
from study.console import criteria
from study.console.pages import Request, go, show, study_page
from study.models import Role, Study

# The parts of the cached results that show who is winning, and where the history says that they were seen.
REVEALING = {"dashboard": "on the page of results", "disputes": "on the page of disagreements"}


def stored(request: HttpRequest, study: Study, part: str, *, wait: bool = True, public: str = "") -> dict[str, Any]:
    """A part of the study's cached results as `found`, with what console/parts/age.html says about it.

    If it is `veiled`, the page must show nothing of who is winning. Otherwise the look has been recorded.
    A `public` page, which that names for the history, is never veiled.
    """
    cached, current = cached_results.latest(study, part, wait=wait)
    found = getattr(cached, part, None)
    pause = 1 if cached is None else 5 if study.state == Study.State.OPEN or not current else 0
    veiled = part in REVEALING and not public and not _may_see_rates(request, study)
    if found and part in REVEALING and not veiled:
        record_look(study, public or REVEALING[part])
    if veiled and part == "disputes":
        found = None
    return {"cached": cached, "current": current, "found": found, "refresh_s": pause, "veiled": veiled}


def _may_see_rates(request: HttpRequest, study: Study) -> bool:
    """Looking costs nothing once a study has closed, or if its intervals are to hold under looks anyway."""
    return study.state == Study.State.CLOSED or study.rules.voting.adaptive or _agreed(study) in request.session


def _agreed(study: Study) -> str:
    """The session's key for having asked to see the win rates. A new study never inherits it from a deleted one."""
    return f"sees-rates:{study.pk}:{study.created_at.timestamp()}"


@study_page(change=Role.VIEWER)
def results(request: Request, study: Study) -> HttpResponse:
    if request.method == "POST":
        request.session[_agreed(study)] = True
        return go("results", study.slug)
    return show(request, "results", "Results", tab="results", **dashboard(request, study, wait=True))


def dashboard(request: HttpRequest, study: Study, wait: bool, public: str = "") -> dict[str, Any]:
    """The context of console/parts/results.html."""
    context = stored(request, study, "dashboard", wait=wait, public=public)
    cached = context["found"]
    if cached:
        found, scores = cached["results"], cached["scores"]
        names, scorers = list(study.methods.values_list("name", flat=True)), sorted(scores)
        context |= {
            "found": found,
            "veiled": context["veiled"] and found["votes"] > 0,
            "look_cost": found["look"],
            "sections": criteria.sections(study.rules, found, cached["progress"]),
            "progress": cached["progress"],
            "item": {1: "image", 2: "pair"}.get(study.rules.voting.methods_per_trial, "set"),
            "curves": cached["curves"],
            "votes_over_time": cached["timeline"],
            "lacking": [(name, cached["lacking"][name]) for name in names if name in cached["lacking"]],
            "withdrawals": cached["withdrawals"],
            "quality": cached["quality"],
            "scorers": scorers,
            "means": [(name, [scores[scorer].get(name) for scorer in scorers]) for name in names],
            "detailed": request.GET.get("detail", ""),
        }
    return context
