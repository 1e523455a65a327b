"""Pools and their prompts."""

import json
from typing import Any

from django.db.models import Count, Q
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect

from study.actions import job_requests, pools
from study.console.forms import pools as forms
from study.console.pages import Request, attempt, done, go, page, paged, pool_page, posted, show
from study.inputs.limits import FILE_TYPES
from study.inputs.rows import PromptRow
from study.models import Pool, Prompt
from study.queries.prompt_search import containing
from study.server import access

MOST_CATEGORIES = 200


def search(request: Request, pool: Pool) -> dict[str, Any]:
    """The `prompts` that the query string asks for, and what console/parts/search.html shows."""
    query, category = request.GET.get("q", "").strip(), request.GET.get("category", "")
    prompts = pool.prompts.filter(containing(query) | Q(key=query)) if query else pool.prompts.all()
    counts = pool.prompts.exclude(category="").values_list("category").annotate(Count("id")).order_by("category")
    return {
        "prompts": prompts.filter(category=category) if category else prompts,
        "categories": counts[:MOST_CATEGORIES],
        "category": category,
        "query": query,
    }


@page
def index(request: Request) -> HttpResponse:
    listed = paged(request, access.pools(request.user).order_by("name"), 30)
    sizes = dict(Prompt.objects.filter(pool__in=list(listed)).values_list("pool").annotate(Count("id")).order_by())
    return show(request, "pools", "Pools", page=listed, rows=[(pool, sizes.get(pool.pk, 0)) for pool in listed])


@page
def new(request: Request) -> HttpResponse:
    access.require_researcher(request.user)
    if "fetch" in request.POST:
        return redirect(job_requests.start(request.user, "fetch-pool"))
    form = forms.NewPoolForm(*posted(request))
    if form.is_valid():
        name = form.cleaned_data["name"]
        return redirect(
            job_requests.start(request.user, "read-prompts", None, form.uploads(), name=name, **form.options())
        )
    return show(request, "form", "New pool", form=form, button="Read the file")


@page
def merge(request: Request) -> HttpResponse:
    access.require_researcher(request.user)
    form = forms.MergeForm(request.user, *posted(request))
    if form.is_valid():
        given = form.cleaned_data
        kind, ids = "find-duplicates" if given["similar"] else "merge-pools", [pool.pk for pool in given["pools"]]
        return redirect(
            job_requests.start(request.user, kind, pools=ids, name=given["name"], threshold=given["threshold"])
        )
    text = "This makes a new pool, and leaves the others as they are."
    return show(request, "form", "Merge pools", form=form, text=text, button="Merge")


@pool_page(posting_edits=False)
def detail(request: Request, pool: Pool) -> HttpResponse:
    if "copy" in request.POST:
        access.require_researcher(request.user)
        return redirect(job_requests.start(request.user, "copy-pool", pools=[pool.pk]))
    if request.method == "POST":
        what = request.POST.get("export")
        if what not in FILE_TYPES:
            raise Http404
        return redirect(job_requests.start(request.user, "export-pool", pools=[pool.pk], what=what))
    found = search(request, pool)
    context = {
        "page": paged(request, found.pop("prompts"), 50),
        "editable": access.may_edit_pool(request.user, pool),
        "own": access.own_pools(request.user).filter(pk=pool.pk).exists(),
        "studies": access.studies(request.user).filter(pool=pool),
        "events": pool.events.select_related("user").order_by("-id")[:20],
    }
    return show(request, "pool", pool.name, pool=pool, file_types=FILE_TYPES, **context, **found)


@pool_page(editing=True)
def add(request: Request, pool: Pool) -> HttpResponse:
    form = forms.AddPromptsForm(*posted(request))
    if form.is_valid():
        options = form.options() | {"pools": [pool.pk], "replace": form.cleaned_data["replace"]}
        return redirect(job_requests.start(request.user, "read-prompts", None, form.uploads(), **options))
    return show(request, "form", "Import into this pool", pool=pool, form=form, button="Read the file")


@pool_page(posting_edits=False)
def sample(request: Request, pool: Pool) -> HttpResponse:
    access.require_researcher(request.user)
    form = forms.SampleForm(*posted(request), initial={"name": f"{pool.name[:90]}-sample"})
    if form.is_valid():
        return redirect(job_requests.start(request.user, "sample-pool", pools=[pool.pk], **form.cleaned_data))
    text = (
        f"This makes a new pool from a random part of these {pool.prompts.count():,} prompts, stratified by category."
    )
    return show(request, "form", "Sample a subset", pool=pool, form=form, text=text, button="Sample")


@pool_page(editing=True)
def credit(request: Request, pool: Pool) -> HttpResponse:
    form = forms.CreditForm(*posted(request), initial={"source": pool.credit, "licence": pool.licence})
    if form.is_valid():
        pools.set_credit(pool, **form.cleaned_data)
        done(request, "Changed the source and licence")
        return go("pool", pool.pk)
    return show(request, "form", "Source and licence", pool=pool, form=form, button="Save")


@pool_page(editing=True)
def delete(request: Request, pool: Pool) -> HttpResponse:
    if request.method == "POST":
        return redirect(job_requests.start(request.user, "delete-pool", doomed=pool.pk))
    text = "This deletes its prompts for good. A pool that a study uses cannot be deleted."
    return show(request, "form", "Delete this pool", pool=pool, text=text, button="Delete", danger=True)


@pool_page(editing=True)
def new_prompt(request: Request, pool: Pool) -> HttpResponse:
    return _edit(request, pool, None)


@pool_page()
def prompt(request: Request, pool: Pool, prompt_id: int) -> HttpResponse:
    found = get_object_or_404(pool.prompts, pk=prompt_id)
    if "remove" not in request.POST:
        return _edit(request, pool, found)
    with attempt(request):
        pools.remove_prompts(pool, [found])
        done(request, f"Removed prompt {found}")
    return go("pool", pool.pk)


def _edit(request: Request, pool: Pool, found: Prompt | None) -> HttpResponse:
    form = forms.PromptForm(pool, found, *posted(request))
    rows = forms.question_forms(found.questions if found else [], posted(request)[0])
    if form.is_valid() and rows.is_valid():
        with attempt(form):
            questions = forms.edited_questions(rows, found.questions if found else [])
            done(request, _save(pool, found, form.cleaned_data, questions))
            return go("pool", pool.pk)
    context = {"pool": pool, "prompt": found, "editable": access.may_edit_pool(request.user, pool)}
    return show(request, "prompt", f"Prompt {found}" if found else "New prompt", form=form, questions=rows, **context)


def _save(pool: Pool, found: Prompt | None, given: dict[str, Any], questions: list[dict[str, Any]]) -> str:
    # The reader brings polars, which a web process does without until somebody edits a prompt.
    from study.inputs.questions import parse_overrides, parse_questions

    where = f"Prompt {given['key']}"
    content = {
        "text": given["text"],
        "category": given["category"],
        "questions": questions
        if found and questions == found.questions
        else parse_questions(json.dumps(questions), where),
        "overrides": parse_overrides(given["overrides"], where),
    }
    if found is None:
        pools.import_prompts(pool.name, [PromptRow(given["key"], **content)], {})
        return f"Added prompt {given['key']}"
    changed = {field: value for field, value in content.items() if value != getattr(found, field)}
    pools.edit_prompt(found, keep_images=given.get("keep_images", False), **changed)
    return f"Changed the {' and '.join(changed)} of prompt {found}" if changed else f"Left prompt {found} as it was"
