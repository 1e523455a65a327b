"""A study's methods, their images and their comparisons."""

from django.db.models import Count
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect

from study.actions import comparisons, freezing, job_requests, methods
from study.console.forms.methods import CopyMethodForm, MethodForm, RenameForm, kinds
from study.console.forms.uploads import ZipsForm
from study.console.pages import Request, attempt, done, go, paged, posted, row_id, show, study_page
from study.models import Method, Role, Study
from study.queries import availability
from study.server import untrusted_settings


@study_page()
def index(request: Request, study: Study) -> HttpResponse:
    expected, missing = availability.expected(study), availability.missing(study)
    rows = [(m, expected - sum(missing[m.name].values()), missing[m.name]) for m in study.methods.all()]
    context = {"rows": rows, "expected": expected, "comparisons": comparisons.current(study), "kinds": kinds()}
    if study.rules.shows_reference:
        prompts = study.pool.prompts
        context |= {"photos": prompts.exclude(reference=None).count(), "prompts": prompts.count()}
    return show(request, "methods", "Methods", tab="methods", **context)


@study_page(see=Role.EDITOR)
def upload(request: Request, study: Study) -> HttpResponse:
    form = ZipsForm(*posted(request))
    if form.is_valid():
        zips = {str(number): file for number, file in enumerate(form.cleaned_data["zips"])}
        return redirect(
            job_requests.start(request.user, "match-images", study, zips, wanted=request.GET.get("method", "")[:60])
        )
    return show(request, "upload", "Upload images", tab="methods", form=form, example=study.pool.prompts.first())


@study_page(see=Role.EDITOR)
def new(request: Request, study: Study, kind: str) -> HttpResponse:
    """With ?like=ID it starts from that method's settings, and otherwise from the model that the study uses."""
    if kind not in kinds():
        raise Http404
    if "like" in request.GET:
        start = get_object_or_404(study.methods, pk=row_id(request.GET["like"]), kind=kind).settings
    else:
        drawing = (method for method in study.methods.all() if method.generates and method.kind in kinds())
        start = next(({"model": method.settings["model"]} for method in drawing), {})
    form = MethodForm(study, kind, posted(request)[0], start)
    if form.is_valid() and form.values is not None:
        name = form.cleaned_data["name"]
        with attempt(form):
            untrusted_settings.check_settings(f"“{name}”", form.values, start)
            with methods.comparing_all(study):
                methods.save_method(study, name, kind, form.values)
            done(request, f"Added the method “{name}”")
            return go("methods", study.slug)
    return show(
        request, "form", f"New method: {kind}", tab="methods", form=form, text=f"{kinds()[kind]}.", button="Add"
    )


@study_page()
def detail(request: Request, study: Study, pk: int) -> HttpResponse:
    method = get_object_or_404(study.methods, pk=pk)
    renaming = "rename" in request.POST
    name_form = RenameForm(request.POST if renaming else None, initial={"name": method.name})
    if name_form.is_valid():
        with attempt(name_form):
            methods.rename_method(method, name_form.cleaned_data["name"])
            done(request, f"The method is now called “{method}”")
            return go("methods", study.slug)
    form = MethodForm(study, method.kind, None if renaming else posted(request)[0], method.settings, method.name)
    if form.is_valid() and form.values is not None:
        with attempt(form):
            untrusted_settings.check_settings(f"“{method}”", form.values, method.settings)
            methods.save_method(study, method.name, method.kind, form.values)
            done(request, f"Changed the method “{method}”")
            return go("methods", study.slug)
    example = method.outputs.select_related("candidate", "prompt").order_by("prompt_id", "sample").first()
    complete = method.outputs.values("prompt").annotate(n=Count("id")).filter(n__gte=study.rules.voting.samples)
    context = {
        "method": method,
        "form": form
        if method.kind == Method.IMPORT or (not example and method.kind in kinds()) or form.errors
        else None,
        "name_form": name_form if name_form.errors or method.name not in freezing.voted_methods(study) else None,
        "example": example,
        "outputs": method.outputs.count(),
        "candidates": method.draws.count(),
        "expected": availability.expected(study),
        "page": paged(request, study.pool.prompts.exclude(id__in=complete.values("prompt")), 20),
    }
    return show(request, "method", method.name, tab="methods", **context)


@study_page(see=Role.EDITOR)
def copy(request: Request, study: Study, pk: int) -> HttpResponse:
    method = get_object_or_404(study.methods, pk=pk)
    form = CopyMethodForm(request.user, method, *posted(request))
    if form.is_valid():
        target, name = form.cleaned_data["study"], form.cleaned_data["name"]
        return redirect(job_requests.start(request.user, "copy-method", target, method=method.pk, name=name))
    text = "Images that were generated or imported for the same prompts are reused."
    return show(request, "form", f"Copy “{method}”", tab="methods", form=form, text=text, button="Copy")


@study_page(see=Role.EDITOR)
def remove(request: Request, study: Study, pk: int) -> HttpResponse:
    method = get_object_or_404(study.methods, pk=pk)
    if request.method == "POST":
        return redirect(job_requests.start(request.user, "remove-method", study, method=method.pk))
    text = "Its comparisons go with it, and imported images are deleted. A method with votes cannot be removed."
    return show(request, "form", f"Remove “{method}”", tab="methods", text=text, button="Remove", danger=True)
