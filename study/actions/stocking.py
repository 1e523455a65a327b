"""Working out how a study's stored items differ from those that its outputs call for, and storing the difference."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache, partial
from typing import NamedTuple

from study.actions import freezing, rendering
from study.actions.composing import Composite
from study.common import bulk
from study.common.hashing import digest
from study.media.renditions import Size
from study.models import Item, Slot, Study, Tile
from study.models.voting import new_order
from study.queries import canvas, spreads
from study.queries.canvas import Frame
from study.queries.spreads import Spread

LIVE, IDENTICAL, WITHHELD = Item.Status.LIVE.value, Item.Status.IDENTICAL.value, Item.Status.WITHHELD.value
ORDERS = 2**31

Key = tuple[int | None, ...]  # An item's prompt, sample and reference, then the ids of its samples' images.


class Stored(NamedTuple):
    pk: int
    frame: Frame
    status: str
    images: list[int]


class Planned(NamedTuple):
    """An item as it should be. `stored` is the one that is so already, apart from its status.

    `images` has the id of each slot's, and is empty while one of them is a grid that has yet to be composed.
    """

    spread: Spread
    status: str
    frame: Frame
    images: Sequence[int]
    stored: Stored | None

    @property
    def grids(self) -> list[Composite]:
        """Those to compose before it can be stored."""
        return [] if self.images else [Composite.of(entry, self.frame) for entry in self.spread.entries]

    @property
    def needs(self) -> set[rendering.Copy]:
        """The renditions that must be made before raters can be dealt it."""
        if self.status != LIVE or (self.stored and self.stored.status == LIVE):
            return set()
        shown = (image for image, twin in zip(self.images, _twins(self.spread), strict=False) if twin is None)
        return rendering.needed_by(self.frame, shown, self.spread.reference)


def plan(
    study: Study, prompts: Collection[int] | None, composed: Mapping[Composite, int]
) -> Iterator[tuple[list[Planned], list[int]]]:
    """Some at a time: the items that the outputs call for, and the ids of stored ones that they do not."""
    frozen, is_grid = freezing.has_own_votes(study), study.rules.voting.grid
    retired = set(study.arms("id", retired=True))
    frame_of = cache(partial(canvas.item_frame, study.rules, fit=canvas.chosen_fit(study)))
    wanted = study.pool.prompts.values_list("id", flat=True) if prompts is None else prompts
    for comparison, some, found in spreads.in_batches(study, wanted):
        stored, planned = _stored(comparison, some, is_grid), []
        rated = _frames(study, some) if frozen and study.rules.voting.methods_per_trial == 1 else {}
        for spread in found:
            status = WITHHELD if spread.is_withheld else IDENTICAL if spread.is_identical else LIVE
            images = [sample.image for entry in spread.entries for sample in entry]
            key, frame = (spread.prompt, spread.sample, spread.reference, *images), frame_of(spread.sizes)
            if frame and (spread.prompt, spread.sample) in rated:  # A method that joins later must not stand out.
                frame = Frame(*rated[spread.prompt, spread.sample], frame.fit)
            # Once there are votes, an item stays as raters have seen it.
            if key in stored and (stored[key].frame == frame or (frozen and stored[key].frame.width)):
                kept = stored.pop(key)
                planned.append(Planned(spread, status, kept.frame, kept.images, kept))
            elif not frame or comparison in retired:  # Even an identical item would move its results.
                continue
            elif not is_grid:
                planned.append(Planned(spread, status, frame, images, None))
            elif status != WITHHELD:  # What may not be shown is not copied into a grid either.
                grids = [Composite.of(entry, frame) for entry in spread.entries]
                images = [composed[grid] for grid in grids] if all(grid in composed for grid in grids) else []
                planned.append(Planned(spread, status, frame, images, None))
        yield planned, [item.pk for item in stored.values()]


def store(study: Study, planned: list[Planned]) -> None:
    """`planned` are of one comparison. The caller holds the study's lock."""
    for item in planned:
        if item.stored and item.status != item.stored.status:
            Item.objects.filter(id=item.stored.pk).update(status=item.status)
    new = {(item.spread.prompt, item.spread.sample): item for item in planned if item.images and not item.stored}
    if not new:
        return
    comparison, rules = planned[0].spread.comparison, study.rules
    rows = (
        (
            *place,
            spread.reference,
            status,
            spreads.fingerprint(rules, spread.prompt, spread.reference, spread.looks),
            _order(study, spread),
            *frame,
        )
        for place, (spread, status, frame, *_) in new.items()
    )
    columns = ["prompt_id", "sample", "reference_id", "status", "fingerprint", "order", *Frame._fields]
    bulk.insert(Item(study=study, comparison_id=comparison), columns, rows)
    near = Item.objects.filter(comparison=comparison, prompt__in={prompt for prompt, _ in new})
    added = {pk: new[p, s] for pk, p, s in near.values_list("id", "prompt", "sample") if (p, s) in new}
    slots = (
        (pk, slot, entry[0].method, image, twin)
        for pk, item in added.items()
        for slot, (entry, image, twin) in enumerate(
            zip(item.spread.entries, item.images, _twins(item.spread), strict=True)
        )
    )
    bulk.insert(Slot(), ["item_id", "slot", "method_id", "image_id", "same_as"], slots)
    if rules.voting.grid:
        tiles = (
            (pk, slot, position, sample.image)
            for pk, item in added.items()
            for slot, entry in enumerate(item.spread.entries)
            for position, sample in enumerate(entry)
        )
        bulk.insert(Tile(), ["item_id", "slot", "position", "image_id"], tiles)


def _order(study: Study, spread: Spread) -> int:
    """Its place among the items that were dealt equally often. Every prompt has a turn before any has a second sample.

    Ratings are compared prompt by prompt, so every method's items come in the same order.
    """
    is_rated = len(spread.entries) == 1
    drawn = int(digest(study.salt, spread.prompt, spread.sample), 16) % ORDERS if is_rated else new_order()
    return (spread.sample * ORDERS + drawn) // study.rules.voting.samples


def _twins(spread: Spread) -> list[int | None]:
    """For each slot, the lowest one that looks the same, unless that is itself."""
    looks = spread.looks
    return [None if looks.index(look) == slot else looks.index(look) for slot, look in enumerate(looks)]


def _frames(study: Study, prompts: list[int]) -> dict[tuple[int, int], Size]:
    """By prompt and sample, the size at which the study shows the images that are rated."""
    items = Item.objects.filter(comparison__in=list(study.arms("id")), prompt__in=prompts)
    return {(p, s): (width, height) for p, s, width, height in items.values_list("prompt", "sample", "width", "height")}


def _stored(comparison: int, prompts: list[int], is_grid: bool) -> dict[Key, Stored]:
    items = Item.objects.filter(comparison=comparison, prompt__in=prompts)
    slots = _by_item(Slot.objects.filter(item__in=items).order_by("item_id", "slot").values_list("item", "image"))
    tiles = Tile.objects.filter(item__in=items).order_by("item_id", "slot", "position")
    samples = _by_item(tiles.values_list("item", "image")) if is_grid else slots
    rows = items.values_list("id", "prompt", "sample", "reference", "status", *Frame._fields)
    return {
        (prompt, sample, reference, *samples[pk]): Stored(pk, Frame(*frame), status, slots[pk])
        for pk, prompt, sample, reference, status, *frame in rows
    }


def _by_item(rows: Iterable[tuple[int, int]]) -> dict[int, list[int]]:
    images = defaultdict(list)
    for item, image in rows:
        images[item].append(image)
    return images
