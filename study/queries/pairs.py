"""The pairs that each comparison's results speak of, and how many of them are two identical images.

An item of three or more methods holds a pair for every two. Only an item whose images are all the same goes unshown
and counts as identical here. In any other, two identical images are shown as one, and reach the results as a tie.
"""

from itertools import combinations
from typing import NamedTuple

import polars as pl
from django.db.models import Count, Exists, OuterRef, Q

from analysis.pairing import ordered_pairs
from study.common.frames import frame
from study.models import Item, Slot, Study, Trial
from study.queries.votes import columns

Counts = dict[tuple[str, str], tuple[int, int]]


class Pairs(NamedTuple):
    """For every two methods that meet, in order, their identical pairs and all their pairs; and the same by category.

    `items` has the identical and all items of each comparison, by its methods.
    """

    overall: Counts
    by_category: dict[str, Counts]
    items: dict[tuple[str, ...], tuple[int, int]]


def pairs_of(study: Study) -> Pairs:
    """A pair stays among them when one of its images is withdrawn, as its votes do. So that moves no rate."""
    compared = study.items.filter(comparison__isnull=False)
    shown = compared.exclude(status=Item.Status.WITHHELD).values_list("comparison", "prompt__category")
    identical = Count("id", filter=Q(status=Item.Status.IDENTICAL))
    names, within = study.arms(), pairs_within(study)
    items = dict.fromkeys(names.values(), (0, 0))
    overall: Counts = dict.fromkeys(meeting(study), (0, 0))
    by_category: dict[str, Counts] = {}
    for comparison, category, *counts in [*shown.annotate(a=identical, b=Count("id")), *_withdrawn(study)]:
        items[names[comparison]] = _plus(items[names[comparison]], counts)
        for pair in within[comparison]:
            for table in [overall, by_category.setdefault(category, {})] if category else [overall]:
                table[pair] = _plus(table.get(pair, (0, 0)), counts)
    return Pairs(overall, by_category, items)


def meeting(study: Study) -> list[tuple[str, str]]:
    """Every two methods that meet in some trial, in the order and with the sides that results give them."""
    pairs = dict.fromkeys(pair for within in pairs_within(study).values() for pair in within)
    if "left" in columns(study.rules):
        return list(pairs)
    order = list(study.methods.values_list("name", flat=True))
    return [pair for pair in ordered_pairs(order, study.rules.baseline) if pair in pairs]


def pairs_within(study: Study) -> dict[int, list[tuple[str, str]]]:
    """By comparison. Votes keep the sides of its arms. For rankings and picks, the order of methods decides."""
    arms = study.arms()
    if "left" in columns(study.rules):
        return {comparison: list(combinations(names, 2)) for comparison, names in arms.items()}
    order = list(study.methods.values_list("name", flat=True))
    return {
        comparison: ordered_pairs(sorted(names, key=order.index), study.rules.baseline)
        for comparison, names in arms.items()
    }


def _plus(total: tuple[int, int], more: list[int]) -> tuple[int, int]:
    return total[0] + more[0], total[1] + more[1]


def _withdrawn(study: Study) -> list[tuple[int, str, int, int]]:
    """By comparison and category, the identical and all items among those that were fit to show until a withdrawal."""
    items = study.items.filter(comparison__isnull=False, status=Item.Status.WITHHELD)
    if not study.rules.voting.grid:  # A grid is composed only of images that are fit to show.
        unfit = Q(image__blank=True)
        if study.rules.safety_check:
            unfit |= ~Q(image__unsafe=False)
        never_shown = Exists(Slot.objects.filter(unfit, item=OuterRef("pk")))
        items = items.filter(Exists(Trial.objects.votes().filter(item=OuterRef("pk"))) | ~never_shown)
    place = {"item__comparison_id": pl.Int64, "item__prompt__category": pl.String}
    slots = frame(Slot.objects.filter(item__in=items), place | {"item_id": pl.Int64, "image__pixels": pl.String})
    same = (pl.col("image__pixels").n_unique() == 1) & (pl.len() > 1)
    return slots.group_by(*place, "item_id").agg(same=same).group_by(*place).agg(pl.sum("same"), pl.len()).rows()
