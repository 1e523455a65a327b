"""How many counted votes a study is meant to end with. A trial is one vote, however many criteria it has."""

from django.db.models import Q

from study.models import Item, Study
from study.queries import quorum
from study.queries.screening import counted_votes


def of(study: Study) -> int | None:
    """Its target or, with `votes_per_pair`, a full share for each item that is dealt, and what the others have."""
    voting = study.rules.voting
    if not voting.votes_per_pair:
        return voting.target_votes
    others = counted_votes(study).filter(Q(item__status=Item.Status.WITHHELD) | Q(item__comparison__retired=True))
    return (quorum.planned_votes(study) or 0) + others.count() or None


def pairs(study: Study) -> int:
    """The size of its deck, which a withdrawal or a retired comparison does not change."""
    return study.items.filter(comparison__isnull=False).count()
