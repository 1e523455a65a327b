"""The items behind attention checks. Callers hold the study's lock."""

import random
import re
from collections.abc import Iterator

from study.common.hashing import fingerprint_of
from study.models import Image, Item, Output, Slot, Study
from study.queries import checks

VARIETY = 5  # Checks in stock for each one that a rater gets, so that answers cannot be passed around.
RIVALS = 20
RIGHT_SLOT = 0


def add(study: Study, prompt: int, good: Image, bad: Image, *, supplied: bool) -> None:
    item = study.items.create(
        prompt_id=prompt,
        right_slot=RIGHT_SLOT,
        supplied=supplied,
        status=Item.Status.WITHHELD,  # until `update` has seen that both images can be shown
        fingerprint=fingerprint_of(prompt, good.pixels, bad.pixels),
    )
    Slot.objects.bulk_create(Slot(item=item, slot=slot, image=image) for slot, image in enumerate([good, bad]))


def supplied(study: Study) -> set[tuple[str, int, int]]:
    """The researcher's own checks, each as its prompt's id and the ids of its good and its bad image."""
    items = study.items.checks().filter(supplied=True).select_related("prompt").prefetch_related("slots")
    images = {item: {slot.slot == item.right_slot: slot.image_id for slot in item.slots.all()} for item in items}
    return {(item.prompt.key, is_right[True], is_right[False]) for item, is_right in images.items()}


def supply(study: Study, wanted: set[tuple[str, int, int]]) -> None:
    """Add checks in the form that `supplied` gives."""
    for key, *images in sorted(wanted):
        good, bad = (Image.objects.get(pk=image) for image in images)
        add(study, study.pool.prompts.get(key=key).pk, good, bad, supplied=True)


def update(study: Study, rendered: set[int]) -> None:
    """Withhold the checks whose images are gone and, unless the researcher supplies them, make more of `rendered`."""
    rules = study.rules.checks
    if not rules:
        return
    stock = study.items.checks()
    lacking = 0 if rules.pairs or not rendered else rules.count * VARIETY - checks.usable(study).count()
    if lacking > 0:
        some = checks.sources(study).order_by("?")[: max(checks.ENOUGH_OUTPUTS, lacking * 4)]
        outputs = [output for output in some if output.image_id in rendered]
        for good, bad in _mismatches(outputs, lacking, set(stock.values_list("fingerprint", flat=True))):
            add(study, good.prompt_id, good.image, bad.image, supplied=False)
    live = list(checks.usable(study).values_list("id", flat=True))
    stock.filter(id__in=live).update(status=Item.Status.LIVE)
    stock.exclude(id__in=live).update(status=Item.Status.WITHHELD)


def _mismatches(outputs: list[Output], wanted: int, taken: set[int]) -> Iterator[tuple[Output, Output]]:
    """Set outputs against the same method's image for the prompt, among a few, that shares the fewest words."""
    enough = len(taken) + wanted
    for good in outputs:
        rivals = [other for other in outputs if checks.can_be_wrong_answer(other, good)]
        if not rivals:
            continue
        words = _words(good)
        bad = min(random.sample(rivals, min(RIVALS, len(rivals))), key=lambda other: len(words & _words(other)))
        fingerprint = fingerprint_of(good.prompt_id, good.image.pixels, bad.image.pixels)
        if fingerprint not in taken:
            taken.add(fingerprint)
            yield good, bad
        if len(taken) == enough:
            return


def _words(output: Output) -> set[str]:
    return set(re.findall(r"\w{3,}", output.prompt.text.lower()))
