"""The dashboard, and its public twin."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_safe

from study.actions import cached_results
from study.console import access
from study.console.pages import Request, show, study_page
from study.models import Study


def stored(request: HttpRequest, study: Study, part: str, *, wait: bool = True) -> dict[str, Any]:
    """A part of the study's cached results as `found`, with what console/parts/age.html says about it."""
    cached, current = cached_results.latest(study, part, wait=wait)
    found = getattr(cached, part, None)
    pause = 1 if cached is None else 5 if study.state == Study.State.OPEN or not current else 0
    return {"cached": cached, "current": current, "found": found, "refresh_s": pause}


@study_page()
def results(request: Request, study: Study) -> HttpResponse:
    return show(request, "results", "Results", tab="results", **_results(request, study, wait=True))


@require_safe
def public(request: HttpRequest, slug: str) -> HttpResponse:
    study = get_object_or_404(access.published(), slug=slug)
    context = _results(request, study, wait=False)
    response = render(request, "console/public.html", context | {"study": study})
    if context["cached"] is None:
        response["Refresh"] = "2"
    return response


def _results(request: HttpRequest, study: Study, wait: bool) -> dict[str, Any]:
    context = stored(request, study, "dashboard", wait=wait)
    dashboard = context["found"]
    if dashboard:
        found, scores = dashboard["results"], dashboard["scores"]
        names, scorers = list(study.methods.values_list("name", flat=True)), sorted(scores)
        context |= {
            "found": found,
            "rows": list(zip(found["comparisons"], dashboard["coverage"], strict=True)),
            "votes_over_time": dashboard["timeline"],
            "lacking": [(name, found["missing"][name]) for name in names if found["missing"].get(name)],
            "scorers": scorers,
            "means": [(name, [scores[scorer].get(name) for scorer in scorers]) for name in names],
            "detailed": request.GET.get("detail", ""),
        }
    return context
