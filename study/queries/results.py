"""A study's results."""

from typing import Any

import polars as pl

from analysis.raters import agreements, crowd_warnings
from analysis.results import Excluded, Results
from analysis.summary import Summary, summarise
from analysis.votes import encode
from study.common import database
from study.models import Study
from study.queries import availability, screening
from study.queries.caveats import caveats
from study.queries.looks import looks_at
from study.queries.pairs import pairs_of
from study.queries.votes import votes_frame


def design(study: Study, votes: pl.DataFrame) -> dict[str, Any]:
    """What analysis.summarise needs besides the study's `votes_frame`."""
    pairs, looks = pairs_of(study), looks_at(study, votes)
    return {
        "comparisons": list(pairs.overall),
        "identical": pairs.overall,
        "identical_by_category": pairs.by_category,
        "live": looks.live,
        "planned_votes": looks.planned_votes,
    }


def summary(study: Study) -> Summary:
    votes = votes_frame(study)
    return summarise(votes, **design(study, votes))


def checks_by_rater(study: Study) -> pl.DataFrame:
    """`rater`, `checks`, `checks_missed` and `excluded`, also for raters who have answered nothing else."""
    tallies, excluded = screening.check_tallies(study), screening.exclusions(study)
    raters = study.raters.filter(preview=False).values_list("id", "pseudonym")
    rows = [(name, *tallies.get(pk, (0, 0)), pk in excluded) for pk, name in raters]
    schema = {"rater": pl.String, "checks": pl.Int64, "checks_missed": pl.Int64, "excluded": pl.Boolean}
    return pl.DataFrame(rows, schema=schema, orient="row")


def results(study: Study, votes: pl.DataFrame | None = None) -> Results:
    """`votes` is the study's `votes_frame`, for a caller who has read it within the same consistent read.

    Whoever shows these to a person records a look.
    """
    with database.consistent_read():
        votes = votes_frame(study) if votes is None else votes
        coded, planned, checks = encode(votes), design(study, votes), checks_by_rater(study)
        withdrawn = list(study.reviews.filter(withdrawn=True).values_list("image", flat=True))
        on_withdrawn = pl.any_horizontal(pl.col("left_image", "right_image").is_in(withdrawn))
        return Results(
            summary=summarise(coded, **planned),
            agreements=agreements(coded, planned["comparisons"]),
            excluded=Excluded(int(checks["excluded"].sum()), int(coded.excluded.sum())),
            simulated=study.rules.simulated,
            warnings=crowd_warnings(votes, checks),
            caveats=caveats(study),
            study=study.slug,
            state=study.state,
            look=looks_at(study, votes).cost,
            missing=availability.missing(study),
            votes_on_withdrawn=votes.select((on_withdrawn & ~pl.col("excluded")).sum()).item(),
        )
