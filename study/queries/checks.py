"""What a study's attention checks can be made of."""

from django.db.models import Exists, F, OuterRef, Q, QuerySet

from study.models import Item, Output, Slot, Study
from study.queries.availability import usable_outputs

ENOUGH_OUTPUTS = 500


def sources(study: Study) -> QuerySet[Output]:
    """The outputs that automatic checks may show."""
    return usable_outputs(study).filter(method__in=study.compared_methods()).select_related("prompt", "image")


def can_be_wrong_answer(other: Output, good: Output) -> bool:
    """The same method's image for another prompt differs from the right one in nothing but its subject."""
    return (
        other.method_id == good.method_id
        and other.prompt.text != good.prompt.text
        and other.image.pixels != good.image.pixels
    )


def usable(study: Study) -> QuerySet[Item]:
    """The stored checks that the study's rules ask for, and whose images may all be shown."""
    supplied = bool(study.rules.checks and study.rules.checks.pairs)
    stock = study.items.checks().filter(supplied=supplied)
    slots = Slot.objects.filter(item__in=stock)
    if supplied:
        unfit = slots.filter(image__in=study.reviews.filter(withdrawn=True).values("image"))
    else:
        # The right answer must still be an output for the check's own prompt.
        own = Output.objects.filter(image=OuterRef("image"), prompt=OuterRef("item__prompt"))
        moved = Q(slot=F("item__right_slot")) & ~Exists(own)
        unfit = slots.filter(~Q(image__in=sources(study).values("image")) | moved)
    return stock.exclude(id__in=unfit.values("item"))


def count_possible(study: Study) -> int:
    """How many checks a new deck would have. Automatic ones are counted only as far as the rule of exclusion needs."""
    rules = study.rules.checks
    assert rules
    if rules.pairs:
        return usable(study).count()
    outputs = list(sources(study).defer("prompt__questions")[:ENOUGH_OUTPUTS])
    different = set()
    for good in outputs:
        if any(can_be_wrong_answer(other, good) for other in outputs):
            different.add((good.prompt_id, good.image.pixels))
        if len(different) == rules.exclude_after:
            break
    return len(different)
