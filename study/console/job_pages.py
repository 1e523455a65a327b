"""Where a job's page leads: back to its form after a refusal, and on to its result once it is gone."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import reverse

from study.console.pages import Request
from study.models import Job

# By kind of job: the page that asks for it, with a study and without one.
FORMS = {
    "define-study": ("upload_file", "new_from_file"),
    "copy-study": ("copy_study", "index"),
    "match-images": ("upload", "index"),
    "store-images": ("upload", "index"),
    "match-photos": ("photos", "index"),
    "store-photos": ("photos", "index"),
    "import-votes": ("earlier_votes", "index"),
    "copy-method": ("methods", "index"),
    "remove-method": ("methods", "index"),
    "plan": ("generation", "index"),
    "export-study": ("downloads", "index"),
    "delete-study": ("study", "index"),
}
DESTINATIONS = "destinations of jobs"
MOST_DESTINATIONS = 20


def form_of(job: Job) -> str:
    with_study, without = FORMS.get(job.kind, ("study", "pools"))
    pools = job.arguments.get("pools", [])
    if job.kind in ("read-prompts", "store-prompts"):
        if job.arguments.get("draft"):
            return f"{reverse('console:new_study')}?slug={job.arguments['draft']['slug']}"
        return reverse("console:add_prompts", args=pools[:1]) if pools else reverse("console:new_pool")
    if job.kind == "sample-pool" and pools:
        return reverse("console:sample", args=pools[:1])
    return reverse(f"console:{with_study}", args=[job.study.slug]) if job.study else reverse(f"console:{without}")


def remember_destination(request: Request, key: str, address: str) -> None:
    """For a second tab, a reload or the back button."""
    earlier = request.session.get(DESTINATIONS, [])
    request.session[DESTINATIONS] = [*earlier, [key, address]][-MOST_DESTINATIONS:]


def after_the_end(request: Request, key: str) -> HttpResponse:
    """For the page of a job that has been finished or dismissed, and is forgotten."""
    if "X-Poll" in request.headers:
        return HttpResponse()
    destination = dict(request.session.get(DESTINATIONS, [])).get(key)
    if destination is None:
        messages.info(request, "That task has ended.")
    return redirect(destination or "console:index")
