"""The list of studies, and a study's way from draft to closed."""

import io
from urllib.parse import urlsplit

import segno
from django.http import Http404, HttpResponse
from django.shortcuts import redirect

from study.actions import job_requests, raters, sharing, states, studies
from study.console.forms.studies import NewStudyForm, StudyFileForm
from study.console.pages import Request, attempt, done, go, page, paged, posted, show, study_page
from study.console.views.job_requests import unattended
from study.models import JobRequest, Role, Study
from study.queries import readiness
from study.rater import joining
from study.server import access
from study.server.guards import address
from study.server.serving import LOOPBACK


@page
def index(request: Request) -> HttpResponse:
    listed = access.studies(request.user).select_related("pool").order_by("-id")
    return show(
        request, "index", "Studies", page=paged(request, listed, 30), job_requests=unattended(request.user, None)
    )


@page
def new(request: Request) -> HttpResponse:
    access.require_researcher(request.user)
    form = NewStudyForm(request.user, *posted(request), initial={key: request.GET.get(key) for key in ("pool", "slug")})
    if form.is_valid():
        slug, rules = form.cleaned_data["slug"], form.rules()
        if form.cleaned_data["file"]:
            draft = {"slug": slug, "rules": rules.model_dump(mode="json")}
            return redirect(
                job_requests.start(request.user, "read-prompts", None, form.uploads(), draft=draft, **form.options())
            )
        with attempt(form):
            study = studies.create_study(slug, form.cleaned_data["pool"], rules)
            sharing.take_ownership(study, request.user)
            done(request, "Created the study")
            return go("study", slug)
    return show(request, "new_study", "New study", form=form)


@page
def new_from_file(request: Request) -> HttpResponse:
    access.require_researcher(request.user)
    form = StudyFileForm(request.user, None, *posted(request))
    if form.is_valid():
        return redirect(job_requests.start(request.user, "define-study", text=form.text, pools=[form.pool.pk]))
    return show(request, "form", "New study from a file", form=form, button="Create the study")


@study_page()
def overview(request: Request, study: Study) -> HttpResponse:
    findings = readiness.findings(study)
    link = address(request, study.link)
    context = {
        "findings": findings,
        "todo": next((finding for finding in findings if finding.level == readiness.TODO), None),
        "link": link,
        "pays": bool(study.rules.panel) or study.raters.filter(panel_id__isnull=False).exists(),
        "local": urlsplit(link).hostname in LOOPBACK,
        "job_requests": unattended(request.user, study),
    }
    return show(request, "study", "Overview", tab="study", **context)


@study_page(see=Role.EDITOR)
def change_state(request: Request, study: Study) -> HttpResponse:
    wanted = request.POST.get("to")
    if wanted == "open":
        return redirect(job_requests.start(request.user, "open-study", study))
    with attempt(request):
        if wanted == "pause":
            states.pause_study(study)
            done(request, "Paused the study")
        elif wanted == "close":
            states.close_study(study)
            done(request, "Closed the study")
    return go("study", study.slug)


@study_page(see=Role.EDITOR)
def preview(request: Request, study: Study) -> HttpResponse:
    """A draft's pairs may be out of date, so a job builds them first, and its page comes back with `built`."""
    if request.method != "POST":
        return go("study", study.slug)
    if not study.deck_size or (study.state == Study.State.DRAFT and "built" not in request.POST):
        return redirect(job_requests.start(request.user, "preview-study", study))
    for finished in JobRequest.objects.filter(user=request.user, job__study=study, job__kind="preview-study"):
        job_requests.discard(finished)  # Or the back button would lead to its page, and so straight into a new preview.
    return joining.enter(request, raters.start_preview(study))


@study_page()
def qr_code(request: Request, study: Study) -> HttpResponse:
    if study.rules.panel:
        raise Http404  # The link works only with a participant's id in it.
    picture = io.BytesIO()
    segno.make_qr(address(request, study.get_absolute_url()), error="m").save(picture, "png", scale=16)
    return HttpResponse(picture.getvalue(), content_type="image/png")
