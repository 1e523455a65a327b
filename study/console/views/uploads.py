"""Looking over how uploaded images and photos were matched, and settling what was unclear."""

from typing import Any

from django.http import HttpResponse
from django.shortcuts import redirect

from study.actions import job_requests
from study.console.forms.uploads import NamingForm, PhotosForm, PhotoTermsForm, ZipNamesForm
from study.console.pages import Request, posted, show, study_page
from study.models import Job, JobRequest, Role, Study
from study.server import access


class _Check:
    """The zips that a job has matched, and what the researcher has said about the names in each."""

    def __init__(self, request: Request, job_request: JobRequest, job: Job) -> None:
        assert job.result
        self.request, self.job_request, self.job, given = request, job_request, job, request.POST
        self.zips = {found["role"]: found for found in job.result["zips"]}
        self.choices = {role: dict(job.arguments.get("choices", {}).get(role, {})) for role in self.zips}
        self.namings = {
            role: NamingForm(role, self.choices[role], given if given.get("again") == role else None)
            for role in self.zips
        }
        importing = request.method == "POST" and not given.keys() & {"reading", "afresh", "again"}
        self.data = given if importing else None

    def settle(self) -> bool:
        """Put what the pressed button says into `choices`. Returns whether it said anything."""
        given = self.request.POST
        for role, found in self.zips.items():
            readings = {f"{role} {at}": reading["keys"] for at, reading in enumerate(found.get("readings", []))}
            if given.get("reading") in readings:
                self.choices[role] |= readings[given["reading"]]
            elif given.get("afresh") == role:
                self.choices[role]["afresh"] = True
            elif self.namings[role].is_valid():
                self.choices[role] |= self.namings[role].values or {}
            else:
                continue
            return True
        return False

    def proceed(self, kind: str, **arguments: Any) -> HttpResponse:
        job_requests.proceed(self.job_request, kind, choices=self.choices, **arguments)
        return redirect(self.job_request)

    def show(self, title: str, fields: dict[str, list[Any]], **context: Any) -> HttpResponse:
        rows = [(found, fields[role], self.namings[role]) for role, found in self.zips.items()]
        context |= {"job_request": self.job_request, "job": self.job, "found": self.job.result, "zips": rows}
        return show(self.request, "matched", title, tab="methods", **context)


def matched(request: Request, job_request: JobRequest, job: Job) -> HttpResponse:
    check = _Check(request, job_request, job)
    form = ZipNamesForm(request.study, list(check.zips.values()), check.data)
    if form.is_valid() and not form.needs_another_look():
        return check.proceed("store-images", imports=form.imports())
    if form.is_valid() or check.settle():
        for role, choice in check.choices.items():
            name = (request.POST.get(f"name-{role}") or choice.get("method") or "")[:60].strip()
            choice["method"] = name if name.isprintable() else ""
        return check.proceed("match-images")
    return check.show("Check the images", {role: form.fields_of(role) for role in check.zips}, form=form)


@study_page(see=Role.EDITOR)
def photos(request: Request, study: Study) -> HttpResponse:
    access.require_pool_editor(request.user, study.pool)
    form = PhotosForm(*posted(request))
    if form.is_valid():
        uploads = {"0": form.cleaned_data["photos"]}
        return redirect(job_requests.start(request.user, "match-photos", study, uploads, pools=[study.pool_id]))
    prompts = study.pool.prompts
    context = {"example": prompts.first(), "prompts": prompts.count(), "had": prompts.exclude(reference=None).count()}
    return show(request, "photos", "Reference photos", tab="methods", form=form, **context)


def photos_matched(request: Request, job_request: JobRequest, job: Job) -> HttpResponse:
    check = _Check(request, job_request, job)
    ((role, found),) = check.zips.items()
    form = PhotoTermsForm(found, check.data)
    if form.is_valid() and "error" not in found:
        return check.proceed("store-photos", pairing=found["pairing"], afresh=form.cleaned_data.get("moved", False))
    if check.settle():
        return check.proceed("match-photos")
    return check.show("Check the photos", {role: list(form)}, photos=True)
