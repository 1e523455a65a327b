"""Looking over how uploaded images were matched, and settling what was unclear."""

from typing import Any

from django.http import HttpResponse
from django.shortcuts import redirect

from study.actions import job_requests
from study.console.forms.uploads import NamingForm, ZipNamesForm
from study.console.pages import Request, show
from study.models import Job, JobRequest

Choices = dict[str, dict[str, Any]]


def matched(request: Request, job_request: JobRequest, job: Job) -> HttpResponse:
    assert job.result
    zips, given = {found["role"]: found for found in job.result["zips"]}, request.POST
    choices: Choices = {role: dict(job.arguments.get("choices", {}).get(role, {})) for role in zips}
    namings = {role: NamingForm(role, choices[role], given if given.get("again") == role else None) for role in zips}
    importing = request.method == "POST" and not given.keys() & {"reading", "afresh", "again"}
    form = ZipNamesForm(request.study, list(zips.values()), given if importing else None)
    if form.is_valid() and not form.needs_another_look():
        job_requests.proceed(job_request, "store-images", imports=form.imports())
        return redirect(job_request)
    if form.is_valid() or _settle(given, zips, namings, choices):
        for role, choice in choices.items():
            name = (given.get(f"name-{role}") or choice.get("method") or "")[:60].strip()
            choice["method"] = name if name.isprintable() else ""
        job_requests.proceed(job_request, "match-images", choices=choices)
        return redirect(job_request)
    rows = [(found, form.fields_of(role), namings[role]) for role, found in zips.items()]
    context = {"job_request": job_request, "job": job, "found": job.result, "form": form, "zips": rows}
    return show(request, "matched", "Check the images", tab="methods", **context)


def _settle(given: Any, zips: Choices, namings: dict[str, NamingForm], choices: Choices) -> bool:
    """Put what the pressed button says into `choices`. Returns whether it said anything."""
    for role, found in zips.items():
        readings = {f"{role} {at}": reading["keys"] for at, reading in enumerate(found.get("readings", []))}
        if given.get("reading") in readings:
            choices[role] |= readings[given["reading"]]
        elif given.get("afresh") == role:
            choices[role]["afresh"] = True
        elif namings[role].is_valid():
            choices[role] |= namings[role].values or {}
        else:
            continue
        return True
    return False
