"""A study's results."""

from dataclasses import replace
from typing import Any

import polars as pl

from analysis.answers import Question, encode_answers
from analysis.pairing import ordered_pairs
from analysis.raters import agreements, crowd_warnings
from analysis.results import Excluded, Results
from analysis.summary import Summary, summarise
from analysis.wording import counted, listed
from study.common import database
from study.models import Slot, Study, Tile
from study.models.imported_votes import OWN
from study.queries import availability, screening
from study.queries.caveats import caveats
from study.queries.looks import Looks, looks_at
from study.queries.pairs import pairs_of
from study.queries.sources import sources_of
from study.queries.votes import kind_of, one_per_trial, votes_frame


def design(study: Study, looks: Looks) -> dict[str, Any]:
    """What analysis.summarise needs besides the votes."""
    rules, pairs = study.rules, pairs_of(study)
    rated = [names[0] for names in pairs.items if len(names) == 1]
    order = list(study.methods.values_list("name", flat=True))
    return {
        "comparisons": list(pairs.overall) or ordered_pairs(sorted(rated, key=order.index)),
        "identical": pairs.overall,
        "identical_by_category": pairs.by_category,
        "live": looks.live,
        "planned_votes": looks.planned_votes,
        "questions": [
            Question(each.name if rules.criteria else None, kind_of(each, rules), tuple(each.labels))
            for each in rules.asked
        ],
        "baseline": rules.baseline,
        "majority": (rules.voting.votes_per_pair or 0) > 1,
    }


def summary(study: Study) -> Summary:
    """Of the site's own votes, which alone decide what is dealt."""
    votes = votes_frame(study)
    return summarise(votes, **design(study, looks_at(study, votes)))


def checks_by_rater(study: Study) -> pl.DataFrame:
    """`rater`, `checks`, `checks_missed` and `excluded`, also for raters who have answered nothing else."""
    tallies, excluded = screening.check_tallies(study), screening.exclusions(study)
    raters = study.raters.filter(preview=False).values_list("id", "pseudonym")
    rows = [(name, *tallies.get(pk, (0, 0)), pk in excluded) for pk, name in raters]
    schema = {"rater": pl.String, "checks": pl.Int64, "checks_missed": pl.Int64, "excluded": pl.Boolean}
    return pl.DataFrame(rows, schema=schema, orient="row")


def results(study: Study, votes: pl.DataFrame | None = None) -> Results:
    """Of all the study's votes together and, if some were imported, of each source apart.

    `votes` is the study's `votes_frame`, for a caller who has read it within the same consistent read. Whoever shows
    these to a person records a look.
    """
    with database.consistent_read():
        votes = votes_frame(study) if votes is None else votes
        return with_imports(study, votes, own_results(study, votes))


def own_results(study: Study, votes: pl.DataFrame) -> Results:
    """Of the votes that were cast on this site."""
    looks = looks_at(study, votes)
    coded, planned, checks = encode_answers(votes), design(study, looks), checks_by_rater(study)
    return Results(
        summary=summarise(coded, **planned),
        agreements=agreements(coded, planned["comparisons"]),
        excluded=Excluded(int(checks["excluded"].sum()), coded.excluded_votes),
        simulated=study.rules.simulated,
        warnings=crowd_warnings(votes, checks),
        caveats=caveats(study),
        study=study.slug,
        state=study.state,
        look=looks.cost,
        missing=availability.missing(study),
        votes_on_withdrawn=_on_withdrawn(study, votes),
    )


def with_imports(study: Study, votes: pl.DataFrame, own: Results) -> Results:
    if not study.vote_imports.exists():
        return own
    sources = sources_of(study, votes, looks_at(study, votes))
    coded, planned = encode_answers(sources.votes), design(study, sources.looks)
    apart = {OWN: own.summary}
    for each in sources.imports:
        # Which of their pairs were identical is not known.
        as_filed: dict[str, Any] = {
            "identical": None,
            "identical_by_category": None,
            "live": each.live,
            "planned_votes": each.planned_votes,
        }
        apart[each.source] = summarise(sources.votes.filter(source=each.source), **planned | as_filed)
    excluded = sources.votes.filter("excluded", pl.col("source") != OWN)["rater"].drop_nulls().n_unique()
    imported = counted(sum(apart[each.source].votes for each in sources.imports), "vote")
    names = listed([f"“{each.source}”" for each in sources.imports])
    return replace(
        own,
        summary=summarise(coded, **planned),
        agreements=agreements(coded, planned["comparisons"]),
        excluded=Excluded(own.excluded.raters + excluded, coded.excluded_votes),
        caveats=[*own.caveats, f"The results include {imported} imported from {names}."],
        sources=apart,
    )


def _on_withdrawn(study: Study, votes: pl.DataFrame) -> int:
    """The counted trials that showed an image which has since been withdrawn, alone or in a grid."""
    withdrawn = availability.withdrawn(study).values("image")
    items = [
        *Slot.objects.filter(image__in=withdrawn).values_list("item", flat=True),
        *Tile.objects.filter(image__in=withdrawn).values_list("item", flat=True),
    ]
    return one_per_trial(votes).select((pl.col("item_id").is_in(items) & ~pl.col("excluded")).sum()).item()
