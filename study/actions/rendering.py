"""Making raters' copies of the images that items are about to show."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from study.actions import cleanup
from study.common.parallel import finish
from study.common.progress import Progress, chunks
from study.media import batches, renditions
from study.models import Image, Item, Study
from study.queries.availability import copies_of
from study.queries.canvas import Frame


class Copy(NamedTuple):
    """An image's id, and how an item shows it."""

    image: int
    frame: Frame
    is_reference: bool


def needed_by(frame: Frame, images: Iterable[int], reference: int | None) -> set[Copy]:
    """The copies that an item shows."""
    own = {Copy(image, frame, False) for image in images}
    return own | {Copy(reference, frame, True)} if reference else own


@contextmanager
def copies(study: Study, needed: Collection[Copy], progress: Progress) -> Iterator[None]:
    """Make those that no live item has yet. Any that no item has after the block, even a failed one, are deleted."""
    orders = _orders(study, needed)
    try:
        finish(batches.store_all(renditions.make, orders, "Preparing images for raters", progress))
        yield
    finally:
        if orders:
            cleanup.drop_renditions(study, [order.path for order in orders], {copy.image for copy in needed})


def _orders(study: Study, needed: Collection[Copy]) -> list[renditions.Order]:
    orders = {}
    for chunk in chunks(sorted(needed)):
        ids = {copy.image for copy in chunk}
        rows = Image.objects.filter(id__in=ids).values_list("id", "sha256", "extension", "width", "height")
        files = {pk: (sha256, extension, (width, height)) for pk, sha256, extension, width, height in rows}
        shown = {path for path, status in copies_of(study.pk, study.salt, ids) if status == Item.Status.LIVE}
        for image, frame, is_reference in chunk:
            sha256, extension, own_size = files[image]
            if is_reference:
                path = renditions.reference_path_of(study.salt, image, *frame.size)
                size, fit = renditions.scaled(own_size, max(frame.size)), ""
            else:
                path, size, fit = renditions.path_of(study.salt, image, *frame.size), frame.size, frame.fit
            if path not in shown:
                orders[path] = renditions.Order(sha256, extension, path, size, fit)
    return list(orders.values())
