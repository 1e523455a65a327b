"""Making the grids and spoilt images that items are about to show."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import NamedTuple

from study.actions import cleanup, images
from study.common.progress import Progress, chunks
from study.media import batches, composites
from study.models import Image
from study.queries.canvas import Frame
from study.queries.spreads import Entry


class Composite(NamedTuple):
    """A picture to make of the images with the ids `tiles`."""

    tiles: tuple[int, ...]
    frame: Frame
    spoilt: bool = False

    @classmethod
    def of(cls, entry: Entry, frame: Frame, *, spoilt: bool = False) -> "Composite":
        return cls(tuple(sample.image for sample in entry), frame, spoilt)


@contextmanager
def composed(wanted: Collection[Composite], progress: Progress) -> Iterator[dict[Composite, int]]:
    """Gives the id of each one's image. Any that no item shows after the block, even a failed one, is deleted."""
    made: dict[Composite, int] = {}
    orders = _orders(wanted)
    in_order = iter(orders)
    try:
        for stored in batches.store_all(composites.make, list(orders.values()), "Composing images", progress):
            ids = images.register(stored)
            made |= zip(islice(in_order, len(stored)), (ids[original.sha256] for original in stored), strict=True)
        yield made
    finally:
        if made:
            images.arrived(made.values())
            cleanup.drop_images_after_commit()


def _orders(wanted: Collection[Composite]) -> dict[Composite, composites.Order]:
    """Without those whose images were deleted just now."""
    paths: dict[int, str] = {}
    for ids in chunks({image for composite in wanted for image in composite.tiles}):
        paths |= {image.pk: image.path for image in Image.objects.filter(id__in=ids).only("sha256", "extension")}
    return {
        each: composites.Order(tuple(paths[pk] for pk in each.tiles), each.frame.size, each.frame.fit, each.spoilt)
        for each in sorted(wanted)
        if all(pk in paths for pk in each.tiles)
    }
