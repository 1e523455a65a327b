"""Whose votes count. The rule looks at attention checks alone, never at which method a rater preferred."""

from collections import Counter
from functools import cache, partial
from typing import NamedTuple

from django.db.models import QuerySet

from study.models import Rater, Study, Trial
from study.queries import answers


class Tally(NamedTuple):
    answered: int
    missed: int


def check_tallies(study: Study) -> dict[int, Tally]:
    """Attention checks by rater id."""
    checks = {pk: rest for pk, *rest in study.items.checks().values_list("id", "right_slot", "supplied")}
    criteria = list(study.criteria.all()) if checks else []
    trials = Trial.objects.votes().filter(item__in=checks).values_list("rater", "item", "layout", "answers")
    misses = cache(partial(answers.misses_check, criteria))
    answered: Counter[int] = Counter()
    missed: Counter[int] = Counter()
    for rater, item, layout, given in trials:
        answered[rater] += 1
        missed[rater] += misses(layout, given, *checks[item])
    return {rater: Tally(count, missed[rater]) for rater, count in answered.items()}


def exclusions(study: Study) -> dict[int, str]:
    """Why each excluded rater is excluded, by rater id."""
    reasons = {}
    checks = study.rules.checks
    if checks:
        reasons = {
            rater: f"missed {tally.missed} of {tally.answered} attention checks"
            for rater, tally in check_tallies(study).items()
            if tally.missed >= checks.exclude_after
        }
    for rater, decision in study.raters.exclude(decision=Rater.Decision.BY_RULE).values_list("id", "decision"):
        if decision == Rater.Decision.EXCLUDED:
            reasons[rater] = "excluded by a researcher"  # Their own words may name the rater, so datasets lack them.
        else:
            reasons.pop(rater, None)
    return reasons


def counted_votes(study: Study) -> QuerySet[Trial]:
    """The votes that results rest on."""
    votes = Trial.objects.votes().filter(rater__study=study, item__comparison__isnull=False)
    return votes.exclude(rater__in=exclusions(study))
