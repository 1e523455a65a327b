"""Whose votes count. The rule looks at attention checks alone, never at which method a rater preferred."""

from typing import NamedTuple

from django.db.models import Count, Q, QuerySet

from study.models import Rater, Study, Trial


class Tally(NamedTuple):
    answered: int
    missed: int


def check_tallies(study: Study) -> dict[int, Tally]:
    """Attention checks by rater id. Choosing the wrong image or a tie is a miss; “both bad” can be honest."""
    checks = list(study.pairs.filter(comparison=None).values_list("id", flat=True))
    miss = Q(choice="left", flipped=True) | Q(choice="right", flipped=False) | Q(choice="tie")
    answers = Trial.objects.votes().filter(pair__in=checks).values_list("rater")
    return {rater: Tally(*counts) for rater, *counts in answers.annotate(a=Count("id"), m=Count("id", filter=miss))}


def exclusions(study: Study) -> dict[int, str]:
    """Why each excluded rater is excluded, by rater id."""
    reasons = {}
    if checks := study.rules.checks:
        reasons = {
            rater: f"missed {tally.missed} of {tally.answered} attention checks"
            for rater, tally in check_tallies(study).items()
            if tally.missed >= checks.exclude_after
        }
    for rater, verdict in study.raters.exclude(verdict=Rater.Verdict.BY_RULE).values_list("id", "verdict"):
        if verdict == Rater.Verdict.EXCLUDED:
            reasons[rater] = "excluded by a researcher"  # Their own words may name the rater, so datasets lack them.
        else:
            reasons.pop(rater, None)
    return reasons


def counted_votes(study: Study) -> QuerySet[Trial]:
    """The votes that results rest on."""
    votes = Trial.objects.votes().filter(rater__study=study, pair__comparison__isnull=False)
    return votes.exclude(rater__in=exclusions(study))
