"""The pairs that each comparison's results speak of, and how many of them are two identical images."""

from collections import Counter
from typing import NamedTuple

import polars as pl
from django.db.models import Count, Exists, OuterRef, Q

from study.common.frames import frame
from study.models import Item, Slot, Study, Trial

Counts = dict[tuple[str, str], tuple[int, int]]


class Pairs(NamedTuple):
    """For each comparison, in order, its identical pairs and all its pairs; and the same for each category."""

    overall: Counts
    by_category: dict[str, Counts]


def pairs_of(study: Study) -> Pairs:
    """A pair stays among them when one of its images is withdrawn, as its votes do. So that moves no rate."""
    compared = study.items.filter(comparison__isnull=False)
    shown = compared.exclude(status=Item.Status.WITHHELD).values_list("comparison", "prompt__category")
    identical = Count("id", filter=Q(status=Item.Status.IDENTICAL))
    same: Counter[tuple[int, str]] = Counter()
    pairs: Counter[tuple[int, str]] = Counter()
    for comparison, category, alike, count in [*shown.annotate(a=identical, b=Count("id")), *_withdrawn(study)]:
        for part in {"", category}:
            same[comparison, part] += alike
            pairs[comparison, part] += count
    names = study.arms()
    by_category: dict[str, Counts] = {}
    for comparison, category in pairs:
        if category:
            by_category.setdefault(category, {})[names[comparison]] = (
                same[comparison, category],
                pairs[comparison, category],
            )
    return Pairs({sides: (same[pk, ""], pairs[pk, ""]) for pk, sides in names.items()}, by_category)


def _withdrawn(study: Study) -> list[tuple[int, str, int, int]]:
    """By comparison and category, the identical and all pairs among those that were fit to show until a withdrawal."""
    unfit = Q(image__blank=True)
    if study.rules.safety_check:
        unfit |= ~Q(image__unsafe=False)
    never_shown = Exists(Slot.objects.filter(unfit, item=OuterRef("pk")))
    voted = Exists(Trial.objects.votes().filter(item=OuterRef("pk")))
    items = study.items.filter(voted | ~never_shown, comparison__isnull=False, status=Item.Status.WITHHELD)
    place = {"item__comparison_id": pl.Int64, "item__prompt__category": pl.String}
    slots = frame(Slot.objects.filter(item__in=items), place | {"item_id": pl.Int64, "image__pixels": pl.String})
    by_item = slots.group_by(*place, "item_id").agg(same=pl.col("image__pixels").n_unique() == 1)
    return by_item.group_by(*place).agg(pl.sum("same"), pl.len()).rows()
