"""Adding files of votes that were cast elsewhere, and taking them out again."""

from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect

from study.actions import imported_votes, job_requests
from study.console.forms.votes import EarlierVotesForm
from study.console.pages import Request, attempt, chosen_id, done, go, posted, show, study_page
from study.models import Role, Study


@study_page(see=Role.EDITOR)
def index(request: Request, study: Study) -> HttpResponse:
    if "remove" in request.POST:
        source = get_object_or_404(study.vote_imports, pk=chosen_id(request, "remove")).source
        with attempt(request):
            imported_votes.remove_import(study, source)
            done(request, f"Removed the votes from “{source}”")
        return go("earlier_votes", study.slug)
    form = EarlierVotesForm(study, *posted(request))
    if form.is_valid():
        uploads = {"file": form.cleaned_data["file"]}
        return redirect(job_requests.start(request.user, "import-votes", study, uploads, options=form.options()))
    imports = study.vote_imports.order_by("id")
    return show(request, "earlier_votes", "Earlier votes", tab="results", form=form, imports=imports)
