"""The table of raters, and excluding or restoring one."""

from collections.abc import Callable
from typing import Any

from django import forms
from django.db.models import Q
from django.http import HttpResponse
from django.shortcuts import get_object_or_404

from study.actions import raters
from study.console.forms.base import Form
from study.console.pages import Request, attempt, done, go, paged, posted, show, study_page
from study.console.views.results import stored
from study.models import Role, Study

Columns = dict[str, list[Any]]

FLAGS = ("checks_missed", "hasty", "side_biased", "uniform")
VIEWS: dict[str, tuple[str, Callable[[Columns, int], Any]]] = {
    "newest": ("Newest first", lambda table, row: row + 1),
    "votes": ("Most votes", lambda table, row: table["votes"][row] + 1),
    "flagged": ("Flagged", lambda table, row: sum(table[flag][row] or 0 for flag in FLAGS if flag in table)),
    "excluded": ("Excluded", lambda table, row: table["excluded"][row] and row + 1),
}
"""Each view lists the raters for whom its function is true, highest first."""


class DecisionForm(Form):
    reason = forms.CharField(max_length=500, help_text="For your own records. Datasets do not show it.")


@study_page()
def table(request: Request, study: Study) -> HttpResponse:
    context = stored(request, study, "raters")
    context["refresh_s"] = 0 if context["cached"] else 1
    columns: Columns = context["found"] or {"rater": []}
    view = request.GET["view"] if request.GET.get("view") in VIEWS else "newest"
    ranks = [VIEWS[view][1](columns, row) for row in range(len(columns["rater"]))]
    rows = sorted((row for row, rank in enumerate(ranks) if rank), key=ranks.__getitem__, reverse=True)
    query = request.GET.get("q", "").strip()
    if query:
        by_panel = Q(panel_id=query) if request.role >= Role.EDITOR else Q()
        names = set(study.raters.filter(Q(pseudonym__contains=query) | by_panel).values_list("pseudonym", flat=True))
        rows = [row for row in rows if columns["rater"][row] in names]
    page = paged(request, rows, 50)
    shown = [{name: column[row] for name, column in columns.items()} for row in page]
    records = {rater.pseudonym: rater for rater in study.raters.filter(pseudonym__in=[row["rater"] for row in shown])}
    context |= {"rows": [(row, records[row["rater"]]) for row in shown], "view": view, "query": query}
    context["places"] = study.rules.voting.methods_per_trial
    views = {name: label for name, (label, _) in VIEWS.items()}
    return show(request, "raters", "Raters", tab="raters", page=page, views=views, **context)


@study_page(see=Role.EDITOR)
def judge(request: Request, study: Study, pk: int, excluding: bool) -> HttpResponse:
    rater = get_object_or_404(study.raters, pk=pk, preview=False)
    form, verb = DecisionForm(*posted(request)), "Exclude" if excluding else "Restore"
    if form.is_valid():
        with attempt(form):
            (raters.exclude if excluding else raters.restore)(rater, form.cleaned_data["reason"])
            done(request, f"{verb}d the rater {rater}")
            return go("raters", study.slug)
    text = (
        "Their votes stop counting, and are kept. Go by how they worked, never by which method they preferred."
        if excluding
        else "Their votes count again, whatever their attention checks say."
    )
    return show(request, "form", f"{verb} {rater}", tab="raters", form=form, text=text, button=verb)
