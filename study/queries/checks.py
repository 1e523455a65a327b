"""What a study's attention checks can be made of."""

from typing import NamedTuple

from django.db.models import Exists, F, OuterRef, Q, QuerySet

from study.config.criteria import SCALE
from study.config.rules import Rules
from study.models import Item, Output, Slot, Study, Tile
from study.queries.availability import usable_outputs, withdrawn
from study.queries.spreads import Entry, entries_of, look_of

ENOUGH_OUTPUTS = 500


class Source(NamedTuple):
    """What a method shows for a prompt. `reference` is the photo that raters see beside it."""

    method: int
    prompt: int
    text: str
    reference: int | None
    entry: Entry
    look: str


def spoils(rules: Rules) -> bool:
    """Whether the wrong image of an automatic check is also blurred and speckled.

    Another prompt's image is plainly wrong only in one comparison that is about the prompt. It may well look better,
    deserve a high rating, or show the same subject as a reference.
    """
    first, *others = rules.asked
    return bool(others) or first.kind == SCALE or first.show_reference or not first.show_prompt


def outputs(study: Study) -> QuerySet[Output]:
    """Those that automatic checks may show."""
    return usable_outputs(study).filter(method__in=study.compared_methods())


def sources(study: Study, most: int, *, at_random: bool) -> list[Source]:
    with_reference = study.rules.shows_reference
    chosen = outputs(study).filter(sample=0) if study.rules.voting.grid else outputs(study)
    chosen = chosen.filter(_has_reference(study)) if with_reference else chosen
    chosen = chosen.order_by("?") if at_random else chosen
    rows = list(chosen.values_list("method", "prompt", "sample", "prompt__text", "prompt__reference")[:most])
    entries = entries_of(study, {row[0] for row in rows}, {row[1] for row in rows})
    return [
        Source(method, prompt, text, reference if with_reference else None, entry, look_of(entry))
        for method, prompt, sample, text, reference in rows
        if (entry := entries.get((method, prompt, sample))) and not any(each.withheld for each in entry)
    ]


def can_be_wrong_answer(other: Source, good: Source) -> bool:
    """The same method's image for another prompt or photo differs from the right one in nothing but its subject."""
    return (
        other.method == good.method
        and (other.text, other.reference) != (good.text, good.reference)
        and other.look != good.look
    )


def usable(study: Study) -> QuerySet[Item]:
    """The stored checks that the study's rules ask for, and whose images may all be shown."""
    supplied = bool(study.rules.checks and study.rules.checks.pairs)
    stock = study.items.checks().filter(supplied=supplied)
    slots = Slot.objects.filter(item__in=stock)
    if study.rules.shows_reference:
        stock = stock.filter(_has_reference(study))
    if supplied:
        return stock.exclude(id__in=slots.filter(image__in=withdrawn(study).values("image")).values("item"))
    # The right answer must still be an output for the check's own prompt.
    own = Output.objects.filter(image=OuterRef("image"), prompt=OuterRef("item__prompt"))
    unfit = ~Q(image__in=outputs(study).values("image")) | (Q(slot=F("item__right_slot")) & ~Exists(own))
    composed = Exists(Tile.objects.filter(item=OuterRef("item"), slot=OuterRef("slot")))
    tiles = Tile.objects.filter(unfit, item__in=slots.values("item"))
    return stock.exclude(id__in=slots.filter(unfit, ~composed).values("item")).exclude(id__in=tiles.values("item"))


def count_possible(study: Study) -> int:
    """How many checks a new deck would have. Automatic ones are counted only as far as the rule of exclusion needs."""
    rules = study.rules.checks
    assert rules
    if rules.pairs:
        return usable(study).count()
    found, different = sources(study, ENOUGH_OUTPUTS, at_random=False), set()
    for good in found:
        if any(can_be_wrong_answer(other, good) for other in found):
            different.add((good.prompt, good.look))
        if len(different) == rules.exclude_after:
            break
    return len(different)


def _has_reference(study: Study) -> Q:
    """For rows with a prompt."""
    return Q(prompt__reference__isnull=False) & ~Q(prompt__reference__in=withdrawn(study).values("image"))
