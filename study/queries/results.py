"""A study's results."""

from typing import Any

import polars as pl
from django.db.models import Count, Q

from analysis.raters import agreement
from analysis.results import Excluded, Results
from analysis.summary import Summary, summarise
from analysis.votes import encode
from study.common import database
from study.models import Item, Study
from study.queries import availability
from study.queries.caveats import caveats
from study.queries.votes import votes_frame


def design(study: Study) -> dict[str, Any]:
    """What analysis.summarise needs besides the votes."""
    names = study.arms()
    shown = study.items.filter(comparison__isnull=False).exclude(status=Item.Status.WITHHELD)
    identical = Count("id", filter=Q(status=Item.Status.IDENTICAL))
    overall = dict.fromkeys(names.values(), (0, 0))
    by_category: dict[str, dict[tuple[str, str], tuple[int, int]]] = {}
    for pk, category, same, pairs in shown.values_list("comparison", "prompt__category").annotate(
        a=identical, b=Count("id")
    ):
        overall[names[pk]] = (overall[names[pk]][0] + same, overall[names[pk]][1] + pairs)
        if category:
            by_category.setdefault(category, {})[names[pk]] = (same, pairs)
    return {
        "comparisons": list(names.values()),
        "identical": overall,
        "identical_by_category": by_category,
        "live": study.state != Study.State.CLOSED or study.rules.voting.adaptive,
    }


def summary(study: Study) -> Summary:
    return summarise(votes_frame(study), **design(study))


def results(study: Study, votes: pl.DataFrame | None = None) -> Results:
    """`votes` is the study's `votes_frame`, for a caller who has read it within the same consistent read."""
    with database.consistent_read():
        votes = votes_frame(study) if votes is None else votes
        coded, planned = encode(votes), design(study)
        return Results(
            summary=summarise(coded, **planned),
            agreement=agreement(coded, planned["comparisons"]),
            excluded=Excluded.among(coded),
            simulated=study.rules.simulated,
            caveats=caveats(study),
            study=study.slug,
            state=study.state,
            missing=availability.missing(study),
        )
