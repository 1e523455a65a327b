"""How far a study with `votes_per_pair` is from giving every item that many counted votes."""

from django.db.models import Count, QuerySet

from study.models import Item, Study
from study.queries import screening


def planned_votes(study: Study) -> int | None:
    wanted = study.rules.voting.votes_per_pair
    return wanted * _items(study).count() if wanted else None


def is_reached(study: Study) -> bool:
    wanted, items = study.rules.voting.votes_per_pair, _items(study)
    if not wanted or items.filter(dealt__lt=wanted).exists():
        return False
    counted = screening.counted_votes(study).filter(item__in=items).values("item").annotate(votes=Count("id"))
    return 0 < items.count() == counted.filter(votes__gte=wanted).count()


def _items(study: Study) -> QuerySet[Item]:
    dealing = study.comparisons.filter(retired=False)
    return Item.objects.filter(comparison__in=dealing, status=Item.Status.LIVE)
