"""Whether something that was made from a study earlier, such as cached results or a download, still holds.

If `terms_hash` has changed since, it is wrong and must not be shown. If only `progress_hash` has, more has come in,
and it may be shown with its age.
"""

from django.db.models import Count, Max, Q

from study.common.hashing import digest
from study.models import Event, Metric, Output, Rater, Score, Study, Trial
from study.queries.shareable import awaiting_review

SMALL = 20_000  # Trials or items. Up to here, every new vote is counted before a page is shown.


def terms_hash(study: Study) -> str:
    """Changes when the researcher or a rater takes something back, or the study's terms change."""
    judged = study.raters.filter(~Q(decision=Rater.Decision.BY_RULE) | Q(withdrawn_at__isnull=False)).order_by("id")
    return digest(
        [study.state, study.closed_at and study.closed_at.isoformat(), study.pool_id, study.config],
        list(study.comparisons.values_list("id", "retired")),
        [(pk, decision, bool(gone)) for pk, decision, gone in judged.values_list("id", "decision", "withdrawn_at")],
        list(study.reviews.order_by("image").values_list("image", "withdrawn")),
        list(study.vote_imports.values_list("source", "digest")),
    )


def download_hash(study: Study) -> str:
    """A download may hold images, so it also ends when one is reported, flagged, replaced or removed."""
    kinds = [Event.Kind.IMAGES, Event.Kind.METHOD, Event.Kind.PROMPTS]
    edits = Event.objects.filter(Q(study=study) | Q(pool=study.pool_id), kind__in=kinds).aggregate(Max("id"))
    return digest(terms_hash(study), sorted(awaiting_review(study)), edits)


def is_small(study: Study) -> bool:
    votes = sum(study.comparisons.values_list("dealt", flat=True)) + sum(
        study.vote_imports.values_list("votes", flat=True)
    )
    return max(study.deck_size, votes) <= SMALL


def progress_hash(study: Study, small: bool) -> str:
    """Empty where it cannot be told quickly: nothing short of counting them reveals a large study's new votes."""
    # Answers that were given in time may still arrive during a pause, and for a while after closing.
    is_over = study.state == Study.State.DRAFT or (study.state == Study.State.CLOSED and not study.is_within_grace)
    if not small and not is_over:
        return ""
    ended = Trial.objects.filter(rater__study=study).exclude(state=Trial.State.PENDING)
    return digest(
        study.state != Study.State.CLOSED and study.events.filter(kind=Event.Kind.LOOK).exists(),
        ended.aggregate(Count("id"), Max("answered_at")) if small else None,
        study.raters.aggregate(all=Count("id"), finished=Count("finished_at")),
        [study.deck_size, Output.objects.filter(method__study=study).count()],
        list(study.methods.values_list("id", flat=True)),
        list(study.pool.prompts.values_list("category").annotate(Count("id")).order_by("category")),
        [Score.objects.aggregate(last=Max("id")), Metric.objects.aggregate(last=Max("id"))],
    )
