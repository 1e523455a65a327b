"""Where in a visit the attention checks come."""

import hashlib

from django.db.models import Max

from study.actions import counts
from study.config.rules import Checks
from study.models import Rater, Trial

FIRST_RUN, SECOND_RUN = 3, 5


def runs(checks: Checks, visit_length: int) -> list[int]:
    """The lengths of the runs of trials that hold one check each.

    Many raters leave early, so the first runs are short. They hold enough checks to exclude someone who misses all,
    and then enough to exclude every second person who guesses.
    """
    usual = max(2, min(checks.every, visit_length // checks.count))
    early = [FIRST_RUN] * checks.exclude_after + [SECOND_RUN] * (checks.exclude_after - 1)
    return [min(run, usual) for run in early + [usual] * checks.count][: checks.count]


def places(rater: Rater, checks: Checks, visit_length: int) -> list[int]:
    """Counted among the trials that are not passed over. The study's salt keeps a rater from working them out."""
    draws = hashlib.shake_128(f"{rater.study.salt} {rater.token}".encode()).digest(2 * checks.count)
    found, start = [], 0
    for number, run in enumerate(runs(checks, visit_length)):
        found.append(start + int.from_bytes(draws[2 * number : 2 * number + 2]) % run)
        start += run
    return found


def count_standing(rater: Rater) -> int:
    """The rater's checks that are answered or still to be."""
    return rater.trials.filter(item__comparison=None, state__in=[Trial.State.PENDING, Trial.State.ANSWERED]).count()


def free_skipped(rater: Rater) -> None:
    """Let skipped checks be dealt again, as long as other pairs come between. The caller holds the study's lock."""
    skipped = rater.trials.filter(item__comparison=None, state=Trial.State.SKIPPED)
    if not rater.trials.pending().filter(item__comparison__isnull=False).exists():
        last_vote = rater.trials.filter(state=Trial.State.ANSWERED).aggregate(at=Max("answered_at"))["at"]
        skipped = skipped.filter(answered_at__lte=last_vote or 0)
    counts.delete(skipped)
