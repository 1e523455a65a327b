"""How far a study with `votes_per_pair` is from giving every item that many counted votes."""

from django.db.models import Count, QuerySet

from study.config.job_kinds import GENERATION, REFRESH_DECK
from study.models import Item, Job, Study
from study.queries import screening


def planned_votes(study: Study) -> int | None:
    wanted = study.rules.voting.votes_per_pair
    return wanted * _items(study).count() if wanted else None


def is_reached(study: Study) -> bool:
    wanted, items = study.rules.voting.votes_per_pair, _items(study)
    if not wanted or items.filter(dealt__lt=wanted).exists() or _awaits_items(study):
        return False
    counted = screening.counted_votes(study).filter(item__in=items).values("item").annotate(votes=Count("id"))
    return 0 < items.count() == counted.filter(votes__gte=wanted).count()


def _awaits_items(study: Study) -> bool:
    """A method has joined and has no images yet, or images are being drawn or prepared."""
    working = study.jobs.filter(kind__in=[*GENERATION, REFRESH_DECK], state__in=Job.UNFINISHED)
    return study.comparisons.filter(retired=False, items=None).exists() or working.exists()


def _items(study: Study) -> QuerySet[Item]:
    dealing = study.comparisons.filter(retired=False)
    return Item.objects.filter(comparison__in=dealing, status=Item.Status.LIVE)
