"""Making raters' copies of the images that items are about to show."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager

from study.actions import cleanup
from study.common.parallel import finish, on_every_core
from study.common.progress import Progress, chunks, tracked
from study.media import renditions
from study.models import Image, Item, Slot, Study
from study.queries.canvas import Frame

Copy = tuple[int, Frame]  # An image's id, and how an item shows it.


@contextmanager
def copies(study: Study, needed: Collection[Copy], progress: Progress) -> Iterator[None]:
    """Make those that no live item has yet. Any that no item has after the block, even a failed one, are deleted."""
    orders = _orders(study, needed)
    try:
        finish(tracked(on_every_core(renditions.make, orders), "Preparing images for raters", len(orders), progress))
        yield
    finally:
        if orders:
            cleanup.drop_renditions(study, [order.path for order in orders], {image for image, _ in needed})


def _orders(study: Study, needed: Collection[Copy]) -> list[renditions.Order]:
    orders = {}
    for chunk in chunks(sorted(needed)):
        ids = {image for image, _ in chunk}
        files = {pk: file for pk, *file in Image.objects.filter(id__in=ids).values_list("id", "sha256", "extension")}
        # Given the study in SQL, SQLite would start from it and walk all of its items.
        slots = Slot.objects.filter(image__in=ids)
        shown = set(slots.values_list("item__study", "item__status", "image", "item__width", "item__height"))
        for image, (width, height, fit) in chunk:
            if (study.pk, Item.Status.LIVE, image, width, height) not in shown:
                path = renditions.path_of(study.salt, image, width, height)
                sha256, extension = files[image]
                orders[path] = renditions.Order(sha256, extension, path, (width, height), fit)
    return list(orders.values())
