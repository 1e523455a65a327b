"""A study's raters, with what each has done, as a table."""

import polars as pl

from study.models import Study
from study.queries import screening
from study.queries.payments import status_of, with_votes

TIME = pl.Datetime("ms", "UTC")
COLUMNS = {
    "rater": pl.String,
    "panel_id": pl.String,
    "status": pl.String,
    "votes": pl.Int64,
    "checks": pl.Int64,
    "checks_missed": pl.Int64,
    "excluded": pl.String,
    "started_at": TIME,
    "finished_at": TIME,
}


def rater_table(study: Study) -> pl.DataFrame:
    """`votes` includes attention checks, since raters cannot tell them apart and are paid for them."""
    tallies, reasons = screening.check_tallies(study), screening.exclusions(study)
    rows = [
        (
            *(rater.pseudonym, rater.panel_id, status_of(rater), votes),
            *tallies.get(rater.pk, (0, 0)),
            *(reasons.get(rater.pk), rater.created_at, rater.finished_at),
        )
        for rater, votes in with_votes(study.raters.filter(preview=False))
    ]
    return pl.DataFrame(rows, schema=COLUMNS, orient="row")  # type: ignore[arg-type]
