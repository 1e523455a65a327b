"""Which images may leave the installation, in a dataset or a report, and which wait for a researcher's review.

This is stricter than what raters may see: an image that is flagged or reported is held back until somebody keeps it.
"""

from django.db.models import Count, Exists, OuterRef, QuerySet

from study.models import Draw, Image, ImageReport, Output, Slot, Study, Tile
from study.queries.availability import usable_outputs, withdrawn


def awaiting_review(study: Study) -> dict[int, int]:
    """The ids of the images that wait, each with its number of new reports, most first. A flagged one may have 0."""
    found = dict(_new_reports(study).values_list("image").annotate(count=Count("id")).order_by("-count", "image"))
    # Given the study in SQL, SQLite would start from it and walk all of its draws.
    draws = Draw.objects.filter(candidate__image__in=_flagged(study)).values_list("candidate__image", "method__study")
    return found | {image: 0 for image, owner in sorted(draws) if owner == study.pk and image not in found}


def shareable_outputs(study: Study) -> QuerySet[Output]:
    reported = _new_reports(study).values("image")
    return usable_outputs(study).exclude(image__in=reported).exclude(image__in=_flagged(study))


def shareable_grids(study: Study) -> QuerySet[Image]:
    """The grids that raters compare, without any that has an image in it which may not go out."""
    if not study.rules.voting.grid:
        return Image.objects.none()
    slots = Slot.objects.filter(item__study=study, item__comparison__isnull=False)
    tiles = Tile.objects.filter(item=OuterRef("item"), slot=OuterRef("slot"))
    barred = slots.filter(Exists(tiles.exclude(image__in=shareable_outputs(study).values("image"))))
    return Image.objects.filter(id__in=slots.values("image")).exclude(id__in=barred.values("image"))


def shareable_references(study: Study) -> QuerySet[Image]:
    """The photos that raters see beside the images."""
    photos = Image.objects.filter(id__in=study.items.exclude(reference=None).values("reference"))
    photos = photos.exclude(id__in=withdrawn(study).values("image")).exclude(id__in=_flagged(study))
    return photos.exclude(id__in=_new_reports(study).values("image"))


def _new_reports(study: Study) -> QuerySet[ImageReport]:
    """Those made in a preview count too: a researcher who objects to an image means it."""
    return ImageReport.objects.filter(study=study, reviewed=False)


def _flagged(study: Study) -> QuerySet[Image]:
    """Also where it was another study's safety check that flagged them."""
    return Image.objects.filter(unsafe=True).exclude(id__in=study.reviews.values("image"))
