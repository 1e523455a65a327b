"""A study's settings and study file, and copying or deleting it."""

from django.http import HttpResponse
from django.shortcuts import redirect
from django.utils.http import content_disposition_header

from study.actions import freezing, illustrations, job_requests, studies
from study.config import studyfile
from study.console.forms.settings import (
    PicturesForm,
    RulesForms,
    ask_first,
)
from study.console.forms.studies import CopyStudyForm, DeleteStudyForm, StudyFileForm
from study.console.pages import Request, attempt, chosen_id, done, go, posted, show, study_page
from study.models import Role, Study
from study.server import access
from study.server.guards import consequences, guard_pool, lacking_pictures, require_pictures, without_secrets


@study_page()
def settings(request: Request, study: Study) -> HttpResponse:
    voted = freezing.has_votes(study)
    forms = RulesForms(study, posted(request)[0], voted=voted, edits=request.role >= Role.EDITOR)
    if forms.is_valid():
        with attempt(forms.whole):
            freezing.lock_and_reread(study)
            rules = forms.rules()
            guard_pool(request.user, study, rules.question_writer)
            ask_first(forms.whole, consequences(study, rules))
            changed = studies.update_study(study, study.pool, rules)
            if changed:
                done(request, f"Changed {', '.join(changed)}")
            return go("study", study.slug)
        study.refresh_from_db()
    lacking = lacking_pictures(study, study.rules)
    return show(request, "settings", "Settings", tab="settings", forms=forms, voted=voted, lacking=lacking)


@study_page(see=Role.EDITOR)
def pictures(request: Request, study: Study) -> HttpResponse:
    if "remove" in request.POST:
        for picture in study.illustrations.filter(pk=chosen_id(request, "remove")):
            with attempt(request):
                illustrations.remove(picture)
        return go("pictures", study.slug)
    form = PicturesForm(study, *posted(request))
    if form.is_valid():
        with attempt(form):
            illustrations.store(study, form.prepared())
            return go("pictures", study.slug)
    context = {"pictures": study.illustrations.defer("jpeg"), "lacking": lacking_pictures(study, study.rules)}
    return show(request, "pictures", "Example pictures", tab="settings", form=form, **context)


@study_page()
def download_file(request: Request, study: Study) -> HttpResponse:
    methods = {method.name: studyfile.MethodSpec(method.kind, method.settings) for method in study.methods.all()}
    rules, text = study.rules, ""
    if request.role < Role.EDITOR:
        rules = without_secrets(rules)
        text = "# Any access code, completion code and completion URL are left out. Editors of the study get them.\n"
    compare, retired = list(study.arms().values()) or None, list(study.arms(retired=True).values())
    text += studyfile.dumps(study.slug, study.pool.name, rules, methods, compare, retired)
    headers = {"Content-Disposition": content_disposition_header(True, f"{study}.toml")}
    return HttpResponse(text, content_type="application/toml", headers=headers)


@study_page(see=Role.EDITOR)
def upload_file(request: Request, study: Study) -> HttpResponse:
    form = StudyFileForm(request.user, study, *posted(request))
    if form.is_valid():
        with attempt(form):
            guard_pool(request.user, study, form.rules.question_writer)
            require_pictures(study, form.rules)
            ask_first(form, consequences(study, form.rules))
            return redirect(
                job_requests.start(request.user, "define-study", study, text=form.text, pools=[form.pool.pk])
            )
    text = "The study is made to agree with the file. A method that the file lacks is removed, with its images."
    return show(request, "form", "Upload a study file", tab="settings", form=form, text=text, button="Apply the file")


@study_page(see=Role.EDITOR)
def copy(request: Request, study: Study) -> HttpResponse:
    form = CopyStudyForm(access.own_pools(request.user).filter(pk=study.pool_id).exists(), *posted(request))
    if form.is_valid():
        return redirect(job_requests.start(request.user, "copy-study", study, **form.cleaned_data))
    text = "The copy is a draft of your own with the same prompts, methods and settings, and no votes."
    return show(request, "form", "Copy this study", tab="settings", form=form, text=text, button="Copy")


@study_page(see=Role.OWNER)
def delete(request: Request, study: Study) -> HttpResponse:
    form = DeleteStudyForm(study, freezing.has_votes(study), *posted(request))
    if form.is_valid():
        with_votes = form.cleaned_data.get("with_votes", False)
        return redirect(job_requests.start(request.user, "delete-study", doomed=study.pk, with_votes=with_votes))
    text = "This deletes the study, and the images that only it uses, for good. Its pool stays."
    return show(
        request, "form", "Delete this study", tab="settings", form=form, text=text, button="Delete", danger=True
    )
