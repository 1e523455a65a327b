"""Asking upkeep for a study's results, and storing its answer. The web process never does the statistics itself.

Two hashes say how a stored snapshot stands. If `basis` has changed, its numbers are wrong and must not be shown. If
only `extent` has, more has come in since, and they may be shown with their age.
"""

import time
from datetime import datetime, timedelta
from typing import Any

from django.db.models import Count, F, Max, Q, QuerySet
from django.utils import timezone

from study.common.hashing import digest
from study.models import Metric, Output, Rater, Score, Snapshot, Study, Trial, Worker

SMALL = 20_000  # Trials or pairs. Up to here, every new vote is counted before a page is shown.
PATIENCE_S = 2.0
SHORTEST_REST, REST_FACTOR = timedelta(seconds=10), 10
OLDEST = timedelta(minutes=10)  # For what neither hash notices, such as two prompts swapping categories.


def basis(study: Study) -> str:
    """Changes when the researcher or a rater takes something back, or the study's terms change."""
    judged = study.raters.filter(~Q(verdict=Rater.Verdict.BY_RULE) | Q(withdrawn_at__isnull=False))
    return digest(
        [study.state, study.pool_id, study.config],
        list(study.comparisons.values_list("id", flat=True)),
        [
            (pk, verdict, bool(gone))
            for pk, verdict, gone in judged.order_by("id").values_list("id", "verdict", "withdrawn_at")
        ],
        list(study.reviews.order_by("image").values_list("image", "withdrawn")),
    )


def is_small(study: Study) -> bool:
    return max(study.deck_size, sum(study.comparisons.values_list("dealt", flat=True))) <= SMALL


def extent(study: Study, small: bool) -> str:
    """Empty where it cannot be told quickly: nothing short of counting them reveals a large study's new votes."""
    if not small and study.state == Study.State.OPEN:
        return ""
    return digest(
        Trial.objects.filter(rater__study=study).exclude(choice="").count() if small else None,
        study.raters.aggregate(all=Count("id"), finished=Count("finished_at")),
        [study.deck_size, Output.objects.filter(method__study=study).count()],
        list(study.methods.values_list("id", flat=True)),
        list(study.pool.prompts.values_list("category").annotate(Count("id")).order_by("category")),
        [Score.objects.aggregate(last=Max("id")), Metric.objects.aggregate(last=Max("id"))],
    )


def latest(study: Study, part: str, *, wait: bool = True) -> tuple[Snapshot | None, bool]:
    """The snapshot with `part` loaded, unless it would mislead, and whether nothing has happened since it was taken.

    Asks for a new one if that is due and, for a small study, waits the moment that it takes.
    """
    small = is_small(study)
    now_basis, now_extent = basis(study), extent(study, small)
    stored = Snapshot.objects.filter(study=study).defer(*{"results", "raters", "disputes"} - {part})
    found = stored.first()
    valid = found if found and found.basis == now_basis else None
    age = timezone.now() - valid.taken_at if valid and valid.taken_at else OLDEST
    current = bool(valid and now_extent and valid.extent == now_extent)
    if current and age < OLDEST:
        return valid, True
    if not small and valid and age < max(SHORTEST_REST, timedelta(seconds=valid.seconds * REST_FACTOR)):
        return valid, False
    if small or not found or found.asked == found.answered:
        asked = _ask(study)
        if small and wait and _await(stored.filter(answered__gte=asked)):
            return stored.first(), True
    return valid, current


def wanted() -> QuerySet[Snapshot]:
    """Quick ones first."""
    return Snapshot.objects.filter(asked__gt=F("answered")).order_by("seconds")


def store(study: Study, asked: int, began: datetime, **fields: Any) -> None:
    seconds = (timezone.now() - began).total_seconds()
    newer = Snapshot.objects.filter(study=study, answered__lt=asked)
    newer.update(answered=asked, taken_at=began, seconds=seconds, **fields)


def _ask(study: Study) -> int:
    Snapshot.objects.bulk_create([Snapshot(study=study)], ignore_conflicts=True)
    Snapshot.objects.filter(study=study).update(asked=F("asked") + 1)
    return Snapshot.objects.values_list("asked", flat=True).get(study=study)


def _await(answer: QuerySet[Snapshot]) -> bool:
    deadline = time.monotonic() + (PATIENCE_S if Worker.objects.alive().filter(chores=True).exists() else 0)
    while not answer.exists():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.02)
    return True
