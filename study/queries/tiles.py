"""The images inside a slot's own, where that is a grid or a spoilt copy. Reports and rulings are about those."""

from collections.abc import Iterable

from django.db.models import Q

from study.models import Item, Slot, Study, Tile


def images_in(item: Item, slot: int | None = None) -> list[int]:
    """The ids of the drawn or imported images that an item shows, in one slot or in all."""
    where = {} if slot is None else {"slot": slot}
    tiles = list(item.tiles.filter(**where).order_by("slot", "position").values_list("slot", "image"))
    plain = item.slots.filter(**where).exclude(slot__in={number for number, _ in tiles})
    return list(dict.fromkeys([*plain.values_list("image", flat=True), *(image for _, image in tiles)]))


def inside(study: Study, image: int) -> list[int]:
    """The ids of the images that the study composed this one of. There are none for an ordinary image."""
    # Given the study in SQL, SQLite would start from it and walk all of its items.
    slots = Slot.objects.filter(image=image).select_related("item")
    slot = next((slot for slot in slots if slot.item.study_id == study.pk), None)
    return [pk for pk in images_in(slot.item, slot.slot) if pk != image] if slot else []


def showing(images: Iterable[int], item: str = "id") -> Q:
    """A filter for rows whose item, at the lookup `item`, shows any of the images, whole or as a tile."""
    slots, tiles = (model.objects.filter(image__in=images).values("item") for model in (Slot, Tile))
    return Q(**{f"{item}__in": slots}) | Q(**{f"{item}__in": tiles})
