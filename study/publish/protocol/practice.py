"""What raters did before they could vote. It goes by the practice that each one got, and not by today's settings."""

from collections.abc import Iterator

import polars as pl

from analysis.wording import counted
from study.models import PracticeRun, Study
from study.queries import responses


def practice(study: Study, counted_votes: pl.DataFrame) -> Iterator[str]:
    versions = responses.versions(study)
    for version in versions:
        took = version.passed + version.failed
        if not took:
            continue
        trials = f"Before voting, {counted(took, 'rater')} answered {counted(version.trials, 'practice trial')}"
        if version.must_get_right:
            yield (
                f"{trials} with feedback and had to get {version.must_get_right} right at the first try; "
                f"{version.failed:,} did not, and cast no votes."
            )
        else:
            yield f"{trials} with feedback."
    practised = set(PracticeRun.objects.filter(rater__study=study).values_list("rater", flat=True))
    voters = set(counted_votes["rater_id"].unique()) & set(study.raters.values_list("id", flat=True))
    if versions and voters - practised:
        yield f"The results include {counted(len(voters - practised), 'rater')} who joined while there was no practice."
